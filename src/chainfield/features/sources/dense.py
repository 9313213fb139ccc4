"""Sources that give every token a vector of numbers, such as a pretrained table or an encoder's states."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from chainfield.document import Document
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents

if TYPE_CHECKING:
    from chainfield.features.vectors.table import VectorTable


class DenseSource(ABC):
    """Each of its D numbers is a feature, with a weight for every label. It is never changed."""

    stored_as: ClassVar[str]  # its name and version, as in `models.kinds.DENSE_SOURCES`
    is_slow: ClassVar[bool] = False  # too slow to score dev data again and again in training
    # If not empty, a token's vector depends only on the words at these offsets from it, and `word_scores` works.
    word_offsets: ClassVar[tuple[int, ...]] = ()

    @property
    @abstractmethod
    def width(self) -> int:
        """D."""

    @property
    @abstractmethod
    def parts(self) -> list[tuple[str, int, slice]]:
        """For `explain`, the parts of its vector: each one's name, the offset of its word, and its numbers."""

    @abstractmethod
    def vectors(self, documents: Sequence[Document]) -> Array:
        """(N, D) float32, for tokenised documents laid end to end."""

    @abstractmethod
    def table(self) -> "VectorTable":
        """Its table of sub-words, for a student to take over."""

    def standardised(self, vectors: Array, sum_over_shards: Callable[[Array], Array]) -> Self:
        """Bring its `vectors` of the training data to a fit scale, in place, and return the source that gives those."""
        return self

    def word_scores(self, words: list[str], weights: Array) -> Array:
        """(W, offsets, L): what each word adds to a token that has it at each of `word_offsets`, by weights (D, L)."""
        raise NotImplementedError

    def folded(self, weights: Array) -> tuple[Self, Array]:
        """A source that keeps only what trained weights (D, L) make use of, and the weights for that one."""
        return self, weights

    def with_threads(self, threads: int) -> Self:
        """The source with a limit on the threads that it starts itself."""
        return self

    @abstractmethod
    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        """Add its arrays to those of the model file, and return its settings."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        """The reverse of `stored`, with every value checked."""
