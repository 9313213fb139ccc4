"""A teacher's scores on disk, so that a run which was cut short labels no text twice."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from chainfield.document import Document
from chainfield.errors import ModelFileError, OutputError
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.jobs.identity import digest_of
from chainfield.models.interface import Model, Scores
from chainfield.native.jit import Array
from chainfield.runtime import store
from chainfield.runtime.files import PathLike

_PARTS = ("emissions", "transitions", "start", "end")


@dataclass(frozen=True, eq=False)
class CachedModel(Model):
    """Each batch has a file, named by a digest of the teacher and the text. So any rank, or later run, can use it."""

    model: Model
    identity: bytes  # of the model
    folder: Path
    files: set[Path] = field(default_factory=set)  # those that this run has read or written

    @classmethod
    def of(cls, model: Model, folder: PathLike) -> Self:
        """The model, with its scores kept in a folder that only the user can open."""
        try:
            Path(folder).mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise OutputError(
                f"{folder}: cannot make this folder ({error.strerror}). Choose another --cache."
            ) from None
        return cls(model, str(model.contents().checksum()).encode(), Path(folder))

    @property
    def columns(self) -> list[str]:
        return self.model.columns

    def contents(self) -> store.Contents:
        return self.model.contents()

    def with_threads(self, threads: int) -> Self:
        return replace(self, model=self.model.with_threads(threads))

    def weigh(self, chain: int, features: Callable[[Numbering], FeatureMatrix]) -> Array:
        return self.model.weigh(chain, features)

    def has(self, documents: Sequence[Document]) -> bool:
        """Whether this batch was labelled before."""
        return self._path(documents).exists()

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        path = self._path(documents)
        self.files.add(path)
        # A file that is missing or damaged is simply made again.
        with suppress(ModelFileError), store.opened(path) as saved:
            chains: list[dict[str, Any]] = [
                {part: saved.arrays.get(f"{chain}/{part}") for part in _PARTS}
                for chain in range(saved.settings["chains"])
            ]
            return [Scores(**parts) for parts in chains]
        scores = self.model.scores(documents)
        arrays = {f"{chain}/{part}": getattr(one, part) for chain, one in enumerate(scores) for part in _PARTS}
        kept = {name: array for name, array in arrays.items() if array is not None}
        store.save(path, store.Contents({"chains": len(scores)}, kept))
        return scores

    def discard(self) -> None:
        """Delete this run's files, and the folder if no others are in it."""
        for path in self.files:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, documents: Sequence[Document]) -> Path:
        digest = hashlib.sha256(self.identity + b"".join(map(digest_of, documents)))
        return self.folder / f"{digest.hexdigest()[:32]}.scores"
