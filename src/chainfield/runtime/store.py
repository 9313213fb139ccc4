"""The model file: a safetensors file whose one metadata entry holds a version, a checksum and settings."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, get_origin, get_type_hints

import numpy as np
from numpy.typing import DTypeLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from chainfield.errors import LimitError, MissingExtraError, ModelFileError
from chainfield.native.jit import Array, as_kernel_array
from chainfield.runtime.files import PathLike, write_atomically
from chainfield.runtime.ledger import Barrier, input_barriers, note_input

FORMAT_VERSION = 2
_ENTRY = "chainfield"
_MOST_SETTINGS_BYTES = 99_000_000  # safetensors allows a header of 100 MB
Record = TypeVar("Record")


@dataclass(frozen=True, eq=False)
class Contents:
    """What a file holds: settings that JSON can spell, and named arrays."""

    settings: dict[str, Any]
    arrays: dict[str, Array]
    version: int = FORMAT_VERSION  # of the format that they were read in

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> Array:
        """A stored array, checked, because kernels trust it. None in `shape` is any size."""
        array = self.arrays[name]
        sizes_fit = all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
        require(array.dtype == dtype and sizes_fit, f"{name} has the wrong type or shape")
        require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} is not finite")
        return as_kernel_array(array, dtype)

    def checksum(self) -> int:
        """A CRC-32 of the settings and of every array."""
        described = [self.settings, [(name, a.dtype.str, a.shape) for name, a in sorted(self.arrays.items())]]
        checksum = zlib.crc32(json.dumps(described).encode())
        for _, array in sorted(self.arrays.items()):
            checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
        return checksum

    def with_part(self, name: str, part: "Contents") -> "Contents":
        """These contents with others inside them, which `part` gives back. An array that both have is kept once."""
        shared = [
            key for key, array in part.arrays.items() if key in self.arrays and np.array_equal(array, self.arrays[key])
        ]
        arrays = {f"{name}/{key}": array for key, array in part.arrays.items() if key not in shared}
        return Contents(
            self.settings | {name: part.settings, f"{name}/shared": shared}, self.arrays | arrays, self.version
        )

    def part(self, name: str) -> "Contents":
        """What `with_part` put in under that name."""
        prefix = f"{name}/"
        arrays = {key.removeprefix(prefix): array for key, array in self.arrays.items() if key.startswith(prefix)}
        shared = {key: self.arrays[key] for key in self.settings.get(f"{name}/shared", ())}
        return Contents(self.settings[name], arrays | shared, self.version)


def require(condition: Any, problem: str) -> None:
    """A check on a file's contents, inside `opened`."""
    if not condition:
        raise ValueError(problem)


def record(kind: type[Record], stored: dict[str, Any]) -> Record:
    """The reverse of `asdict`, checked, for a dataclass of strings, numbers and tuples of strings."""
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
    for name, value in values.items():
        wanted = get_type_hints(kind)[name]
        if get_origin(wanted) is tuple:
            fits = isinstance(value, tuple) and all(isinstance(item, str) for item in value)
        else:
            fits = isinstance(value, wanted)
        require(fits, f"its setting {name} is invalid")
    return kind(**values)


def check_version(version: int, name: str) -> None:
    """Refuse a format that is newer than this release."""
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{name}: a newer Chainfield wrote this model, in format {version}; "
            f"this release reads up to format {FORMAT_VERSION}. Upgrade Chainfield."
        )


def save(path: PathLike, contents: Contents, barriers: frozenset[Barrier] = frozenset()) -> None:
    """Write the file atomically.

    A model can reveal its training text. So it keeps out whoever the `barriers`, or the run's inputs, keep out.
    """
    with write_atomically(path, barriers | input_barriers()) as stream:
        stream.write(to_bytes(contents))


def to_bytes(contents: Contents) -> bytes:
    """The bytes of the file."""
    arrays = {name: np.require(array, requirements="C") for name, array in contents.arrays.items()}
    checksum = Contents(contents.settings, arrays).checksum()
    entry = json.dumps({"version": contents.version, "crc32": checksum, "settings": contents.settings})
    if len(json.dumps(entry)) > _MOST_SETTINGS_BYTES:
        raise LimitError("the model's labels, words and settings are over 99 MB of text. Use fewer or shorter ones.")
    return serialize(arrays, {_ENTRY: entry})


def is_wapiti_model(path: PathLike) -> bool:
    """Whether the file starts as Wapiti's models do. If it cannot be read, `opened` says why."""
    # Looking into a pipe would use it up.
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                return stream.read(5) == b"#mdl#"
    return False


@contextmanager
def opened(path: PathLike, may_be_replaced: bool = False) -> Iterator[Contents]:
    """A file's contents. Whatever the block finds missing or wrong in them is reported as damage."""
    name = os.fspath(path)
    if not may_be_replaced:
        note_input(name)
    try:
        with open(name, "rb") as stream:  # also says why a file cannot be read, which safetensors does not
            if stream.read(4) == b"lCRF":
                raise ModelFileError(f"{name}: this is a CRFsuite model. Open it in Python, with CRF.from_crfsuite.")
        with safe_open(name, "np") as file:
            entry = json.loads((file.metadata() or {})[_ENTRY])
            check_version(entry["version"], name)
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        contents = Contents(entry["settings"], arrays, entry["version"])
        require(entry["version"] >= 1 and contents.checksum() == entry["crc32"], "its checksum is wrong")
        yield contents
    except (ModelFileError, LimitError, MissingExtraError):
        raise
    except OSError as error:
        raise ModelFileError(f"{name}: cannot read it ({error.strerror or error}). Check the path.") from None
    except (
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise ModelFileError(
            f"{name}: this is not a Chainfield model, or it is damaged ({error}). Copy or train it again."
        ) from None
