"""What a tagger asks of a model: scores on a chain, and contents for the model file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from chainfield.document import Document
from chainfield.native.jit import Array
from chainfield.store import Contents


@dataclass(frozen=True, eq=False)
class Scores:
    """The arguments of a ChainBatch over the N tokens of some documents."""

    emissions: Array  # (N, K)
    transitions: Array  # (K, K), or (N, K, K) where [t] leads into token t
    start: Array | None = None
    end: Array | None = None


class Model(Protocol):
    """Its module also has `fit(documents, labels, options, progress)` and `restore(contents, labels)`."""

    @property
    def columns(self) -> list[str]:
        """The keys of `Document.columns` that it reads."""

    def scores(self, documents: Sequence[Document]) -> Scores:
        """Safe to call from several threads."""

    def contents(self) -> Contents: ...
