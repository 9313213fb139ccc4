"""What a tagger asks of a model: scores on a chain, and contents for the model file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from chainfield.chain import ChainBatch
from chainfield.document import Document
from chainfield.labels import Constraints
from chainfield.native.jit import Array
from chainfield.store import Contents


@dataclass(frozen=True, eq=False)
class Scores:
    """The arguments of a ChainBatch over the N tokens of some documents."""

    emissions: Array  # (N, K)
    transitions: Array  # (K, K), or (N, K, K) where [t] leads into token t
    start: Array | None = None
    end: Array | None = None

    def chain(self, sentence_bounds: Array, rules: Constraints | None) -> ChainBatch:
        """The sentences' chains, with what `rules` forbid at -inf."""
        transitions, start, end = self.transitions, self.start, self.end
        if rules is not None:
            transitions = transitions + rules.transitions
            start = rules.start if start is None else start + rules.start
            end = rules.end if end is None else end + rules.end
        return ChainBatch(self.emissions, sentence_bounds, transitions, start, end, threads=1)


class Model(Protocol):
    """Its module also has `fit(documents, labels, options, progress)` and `restore(contents, labels)`."""

    @property
    def columns(self) -> list[str]:
        """The keys of `Document.columns` that it reads."""

    def scores(self, documents: Sequence[Document]) -> Scores:
        """Safe to call from several threads."""

    def contents(self) -> Contents: ...
