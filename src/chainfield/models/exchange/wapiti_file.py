"""Wapiti's model file: a header, then patterns, labels and feature names as netstrings, then numbered weights."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chainfield.errors import LimitError, ModelFileError
from chainfield.features.patterns.filling import encoded, is_legacy
from chainfield.features.patterns.syntax import Pattern
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, display_name, open_input
from chainfield.runtime.limits import check_label_count
from chainfield.runtime.store import require

_MEMM = b"1"
# Sums of weights must stay finite over any sequence.
_LARGEST_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class WapitiModel:
    """What the file holds. Each feature has a block of weights, and the blocks lie end to end."""

    patterns: list[Pattern]
    labels: list[str]
    features: list[bytes]
    indexes: Array  # (W,) int64, rising: where the weights other than 0 lie
    values: Array  # (W,) float64
    encoding: str | None = None  # of its labels and features, if that is not UTF-8

    @property
    def last_column(self) -> int:
        """The highest column that a pattern reads."""
        return max((macro.column for pattern in self.patterns for macro in pattern.macros), default=0)


def block_layout(features: list[bytes], label_count: int) -> tuple[Array, Array]:
    """(F,) each: where each feature's K weights for labels start, and where its K·K for transitions do.

    A `u` feature has only the former, a `b` only the latter, and a `*` both.
    """
    initials = np.array([name[:1] for name in features], "S1")
    state_sizes = np.where(np.isin(initials, [b"u", b"*"]), label_count, 0)
    edge_sizes = np.where(np.isin(initials, [b"b", b"*"]), label_count**2, 0)
    edge_starts = np.cumsum(state_sizes + edge_sizes) - edge_sizes
    return edge_starts - state_sizes, edge_starts


def read(path: PathLike, encoding: str | None = None) -> WapitiModel:
    """Read a model, with every number checked. `encoding` counts only if the model is not in UTF-8."""
    with open_input(path) as stream:
        content = stream.read()
    try:
        return _decode(io.BytesIO(content), display_name(path), encoding)
    except (LimitError, ModelFileError):
        raise
    except (ValueError, OverflowError) as error:
        problem = f"this Wapiti model is damaged ({str(error)[:200]}). Copy or train it again."
        raise ModelFileError(f"{display_name(path)}: {problem}") from None


def encode(model: WapitiModel) -> Iterator[bytes]:
    """The file's bytes, a section at a time."""
    yield b"#mdl#2#%d\n#rdr#%d/%d/0\n" % (len(model.values), len(model.patterns), model.last_column)
    patterns, labels = (encoded(map(str, texts), model.encoding) for texts in (model.patterns, model.labels))
    yield _netstrings(patterns)
    for names in (labels, model.features):
        yield b"#qrk#%d\n" % len(names) + _netstrings(names)
    weights = zip(model.indexes.tolist(), model.values.tolist(), strict=True)
    yield "".join(f"{index}={value.hex()}\n" for index, value in weights).encode()


def _netstrings(strings: list[bytes]) -> bytes:
    return b"".join(b"%d:%b,\n" % (len(string), string) for string in strings)


def _decode(stream: io.BytesIO, name: str, encoding: str | None) -> WapitiModel:
    def header(form: bytes) -> tuple[bytes, ...]:
        if (found := re.fullmatch(form, stream.readline().rstrip())) is None:
            raise ValueError(f"a {form[:5].decode()} line is missing")
        return found.groups()

    def table() -> list[bytes]:
        names = _read_netstrings(stream, int(header(rb"#qrk#(\d+)")[0]))
        require(len(set(names)) == len(names), "a name is repeated")
        return names

    # Releases before 1.4 wrote neither the kind nor the reader's third number.
    kind, weight_count = header(rb"#mdl#(?:([012])#)?(\d+)")
    count, reads_lines_apart = header(rb"#rdr#(\d+)/\d+(?:/(\d+))?")
    pattern_count = int(count)
    if int(reads_lines_apart or 0):
        problem = "this Wapiti model was trained with --me, which reads each line alone."
        raise ModelFileError(f"{name}: {problem} Give a CRF that was trained with --pattern.")
    if kind == _MEMM or not pattern_count:
        problem = "is a MEMM" if pattern_count else "was trained without patterns"
        raise ModelFileError(f"{name}: this Wapiti model {problem}. Give a CRF that was trained with --pattern.")
    pattern_lines = _read_netstrings(stream, pattern_count)
    if not all(map(_is_utf8, pattern_lines)):
        raise ModelFileError(f"{name}: this Wapiti model's patterns are not UTF-8. Convert its data, and train again.")
    patterns = [Pattern.parse(line.decode()) for line in pattern_lines]
    label_names, features = table(), table()
    require(label_names, "it has no labels")
    check_label_count(len(label_names))
    if all(map(_is_utf8, label_names)) and _are_from_utf8(features, patterns):
        encoding = None
    elif not is_legacy(encoding):
        problem = "this Wapiti model was trained on text that is not UTF-8."
        raise ModelFileError(f"{name}: {problem} Name that text's encoding with --encoding, such as latin-1 or euc-jp.")
    labels = [label.decode(encoding or "utf-8") for label in label_names]

    lines = stream.read()
    weights = [line.split("=") for line in lines.decode("ascii").split()]
    require(len(weights) == int(weight_count), f"it has {len(weights):,} of its {int(weight_count):,} weights")
    require(lines.endswith(b"\n") or not weights, "its last line is cut short")
    indexes = np.array([int(index) for index, _ in weights], np.int64)
    values = np.array([float.fromhex(value) if "x" in value.lower() else float(value) for _, value in weights])
    require(np.all(np.abs(values) <= _LARGEST_WEIGHT), "a weight is not finite")
    size = block_layout([*features, b""], len(labels))[0][-1]
    require(np.all(np.diff(indexes, prepend=-1, append=size) > 0), "a weight is out of place")
    return WapitiModel(patterns, labels, features, indexes, values, encoding)


def _are_from_utf8(features: list[bytes], patterns: list[Pattern]) -> bool:
    """Whether most names beyond ASCII are UTF-8. Those with a match in them say nothing: it may cut a character."""
    with_matches = [pattern for pattern in patterns if any(macro.command in "mM" for macro in pattern.macros)]
    openings = tuple(pattern.texts[0].encode() for pattern in with_matches)
    telling = [name for name in features if not (name.isascii() or name.startswith(openings))]
    return 2 * sum(map(_is_utf8, telling)) >= len(telling)


def _is_utf8(name: bytes) -> bool:
    return name.decode(errors="ignore").encode() == name


def _read_netstrings(stream: io.BytesIO, count: int) -> list[bytes]:
    strings = []
    for _ in range(count):
        digits, _, rest = stream.readline().partition(b":")
        length = int(digits) if digits.isdigit() else -1
        if 0 <= len(rest) <= length:  # the string has a line break in it
            rest += stream.read(length - len(rest)) + stream.readline()
        require(length >= 0 and rest[length:].rstrip() == b",", "a name is cut short, or has a wrong length")
        strings.append(rest[:length])
    return strings
