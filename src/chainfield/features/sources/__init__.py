"""Feature sources. Each turns documents into features, and a linear model weighs those of all its sources together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

from chainfield.document import Document
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.word_templates import WordTemplates
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents

# From a sentence's tokens to a feature dict, or a list of names, for each.
FeatureFunction = Callable[[list[str]], Sequence[Any]]
# One token's features, each with its name and its value.
NamedValues = list[tuple[str, float]]


class FeatureSource(ABC):
    """One source of features. It is never changed, so threads may share it."""

    stored_as: ClassVar[str]  # its name and version, as in `models.kinds.FEATURE_SOURCES`
    needs_function: ClassVar[bool] = False
    function: FeatureFunction | None = None

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The keys of `Document.columns` that it reads."""

    @abstractmethod
    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        """The features of tokenised documents laid end to end, with their fingerprints numbered by `number`."""

    @property
    def by_word(self) -> WordTemplates | None:
        """The same features as templates, whose share for each word a model can keep. None if they are no such."""
        return None

    def named_features(self, document: Document, tokens: range) -> Iterator[NamedValues] | None:
        """The features of each of `tokens` by name, for `explain`. None if they have no names."""
        return None

    def template_names(self) -> list[str]:
        """The forms that its features take, for `explain`."""
        return []

    def with_function(self, function: FeatureFunction) -> Self:
        """A restored source, given the user's function if it `needs_function`."""
        return self

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        """Add its arrays to those of the model file, and return its settings."""
        return {}

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        """The reverse of `stored`, with every value checked."""
        return cls()
