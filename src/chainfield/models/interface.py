"""What a tagger asks of its two parts: a model turns documents into scores, and a head turns scores into answers.

A tagger has one or more chains over the same tokens. The model scores them all, and each has a head of its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.chain.transitions import Transitions
from chainfield.document import Column, Document
from chainfield.errors import InputError
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureFunction
from chainfield.labels import Constraints, LabelSet
from chainfield.native.jit import Array
from chainfield.pages import FieldSpec
from chainfield.runtime.store import Contents

if TYPE_CHECKING:
    from chainfield.features.names import FeatureNames
    from chainfield.features.vectors.table import VectorTable
    from chainfield.linear.weights import Weights


@dataclass(eq=False, slots=True)
class Scores:
    """The scores of one chain with K labels, over the N tokens of some documents."""

    emissions: Array  # (N, K)
    transitions: Array  # (K, K), or (N, K, K) where [t] leads into token t
    start: Array | None = None  # (K,)
    end: Array | None = None  # (K,)
    # These go with the fields above, so make a changed copy with the methods below, and never with `replace`.
    _checked: dict[Constraints | None, Transitions] = field(default_factory=dict)  # the latest only
    _widened: dict[int, "Scores"] = field(default_factory=dict)  # by the count of added labels; without emissions
    _padded: Array | None = None  # (N, W), of which `emissions` is a view

    def with_emissions(self, emissions: Array) -> "Scores":
        """The scores of other tokens. A (K, K) matrix of transitions is checked and laid out once for all such."""
        return Scores(emissions, self.transitions, self.start, self.end, self._checked, self._widened)

    def with_padded_emissions(self, padded: Array) -> "Scores":
        """As `with_emissions`, given rows (N, W) as wide as a `Lattice`'s. With many labels a copy would be slow."""
        emissions = padded[:, : self.emissions.shape[1]]
        return Scores(emissions, self.transitions, self.start, self.end, self._checked, self._widened, padded)

    def with_added_labels(self, count: int) -> "Scores":
        """A copy with so many more labels after the others. All that scores them is 0."""
        if count not in self._widened:
            start, end = (None if scores is None else with_zeros(scores, count) for scores in (self.start, self.end))
            transitions = with_zeros(self.transitions, count, axes=2)
            self._widened[count] = Scores(np.empty((0, transitions.shape[-1])), transitions, start, end)
        return self._widened[count].with_emissions(with_zeros(self.emissions, count))

    def of_tokens(self, tokens: Array, added: Array) -> "Scores":
        """The scores of some of the tokens (n,), with more emissions (n, K) added."""
        if self.transitions.ndim == 3:
            return Scores(self.emissions[tokens] + added, self.transitions[tokens], self.start, self.end)
        return self.with_emissions(self.emissions[tokens] + added)

    def chain(self, sentence_bounds: Array, constraints: Constraints | None) -> ChainBatch:
        """The sentences' chains, with all that `constraints` forbid at -inf."""
        transitions = self._checked.get(constraints)
        if transitions is None:
            self._checked.clear()
            transitions = self._checked[constraints] = self._constrained(constraints)
        return ChainBatch.with_transitions(self.emissions, sentence_bounds, transitions, self._padded)

    def _constrained(self, constraints: Constraints | None) -> Transitions:
        transitions, start, end = self.transitions, self.start, self.end
        if constraints is not None:
            transitions = transitions + constraints.transitions
            start = constraints.start if start is None else start + constraints.start
            end = constraints.end if end is None else end + constraints.end
        token_count, label_count = self.emissions.shape
        return Transitions(token_count, label_count, transitions, start, end)


def with_zeros(scores: Array, count: int, axes: int = 1) -> Array:
    """A copy with so many zeros at the end of each of its last `axes`. `np.pad` would take longer than a sentence."""
    widened = np.zeros((*scores.shape[:-axes], *(size + count for size in scores.shape[-axes:])))
    widened[tuple(map(slice, scores.shape))] = scores
    return widened


@dataclass(frozen=True, eq=False)
class Overview:
    """What `explain` can show of a model's first chain without any text."""

    feature_count: int
    weight_count: int
    templates: list[str]
    transitions: Array  # (K, K): the scores that all tokens share
    has_edge_features: bool  # if so, each token adds transition scores of its own


class Model(ABC):
    """Scores documents. A model is never changed, so threads may share it."""

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The keys of `Document.columns` that it reads."""

    @abstractmethod
    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        """The scores of each chain, in the order of the tagger's heads. The documents are tokenised and not empty."""

    @abstractmethod
    def contents(self) -> Contents:
        """Its part of the model file. Its kind's `restore` reads this back."""

    @property
    def feature_function(self) -> FeatureFunction | None:
        """The user's function that it calls. A model file cannot hold one."""
        return None

    def with_feature_function(self, function: FeatureFunction | None, file_name: str) -> Self:
        """The model that was loaded from `file_name`, with the function that was passed to `load`."""
        if function is not None:
            problem = "this model was trained without a feature function. Leave `features` out."
            raise InputError.at(file_name, None, problem)
        return self

    def with_threads(self, threads: int) -> Self:
        """The model with a limit on the threads that it starts itself. Most models start none."""
        return self

    def vector_table(self) -> "VectorTable | None":
        """Its pretrained table of sub-words, which a student can take over. None if it has none."""
        return None

    def weigh(self, chain: int, features: Callable[[Numbering], FeatureMatrix]) -> Array:
        """(n, K): what a head's own features add to the emissions of a chain. Only a linear model can say."""
        raise NotImplementedError

    def named_weights(self) -> "tuple[FeatureNames, Weights] | None":
        """All that another toolkit needs to give the same scores. None if that is more than weights of features."""
        return None

    def overview(self) -> Overview | None:
        """None for a model that has no feature weights."""
        return None

    def contributions(self, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]] | None:
        """For each of `tokens`, the names of its F features and what they add to the first chain's emissions (F, K).

        None for a model whose features have no names.
        """
        return None


@dataclass(slots=True)
class Wanted:
    """What a caller of the tagger wants, beside the best tags."""

    spans: bool = False
    confidence: bool = False
    nbest: int = 0
    min_confidence: float | None = None  # every span that is so likely, and not those of the best path


@dataclass(frozen=True, eq=False)
class Scored:
    """What a head that `follows_others` gets in place of a ready chain, for the N tokens of some documents."""

    scores: Scores
    words: Column  # (N,), as the model read them
    sentence_bounds: Array
    weigh: Callable[[Callable[[Numbering], FeatureMatrix]], Array]  # `Model.weigh` for its chain


class Head(ABC):
    """One of a tagger's chains: its labels, the paths that it allows, and what a path means for a document."""

    stored_as: ClassVar[str]  # its key in `kinds.HEADS`
    follows_others: ClassVar[bool] = False  # its chain depends on the answers of earlier heads: see `follow_up`
    name: str
    labels: LabelSet

    @property
    @abstractmethod
    def has_spans(self) -> bool:
        """Whether its paths mark spans, and not a plain tag for each token."""

    @property
    def fields(self) -> list[FieldSpec]:
        """The fields of a scan that it fills."""
        return []

    @abstractmethod
    def chain(self, scores: Scores, documents: Sequence[Document]) -> ChainBatch:
        """The model's scores for the documents, with every ill-formed path forbidden."""

    @abstractmethod
    def annotate(self, documents: Sequence[Document], chain: ChainBatch, wanted: Wanted) -> list[Document]:
        """The documents with this chain's answers added to those of earlier heads.

        `chain` has the sentences of those documents that are not empty.
        """

    def follow_up(self, documents: Sequence[Document], scored: Scored, wanted: Wanted) -> list[Document]:
        """In place of `chain` and `annotate`, for a head that `follows_others`."""
        raise NotImplementedError

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Its part of the model file."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        """The reverse of `settings`, with every value checked."""
