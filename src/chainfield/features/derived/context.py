"""Derived columns that depend on a token's neighbours, and not only on its own word."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from chainfield.document import Column, Document
from chainfield.features.view_sets import Trait, ViewSet
from chainfield.native.jit import Array, as_kernel_array


class Traits(NamedTuple):
    """What a Context knows of N tokens. Trait i of token t is the pair of_words[words[t], first + i]."""

    of_words: Array  # (words, views, 2) uint64
    first: int
    words: Array  # (N,) int32

    @classmethod
    def of(cls, views: ViewSet, words: Column) -> "Traits":
        """Those views of a column's words."""
        of_words = views.fingerprints(words.values).swapaxes(0, 1)
        return cls(as_kernel_array(of_words, np.uint64), 0, as_kernel_array(words.codes, np.int32))


class Context(ABC):
    """F columns that follow from some views of each word, its traits. A tagger keeps those for the words it has met."""

    fields: ClassVar[tuple[str, ...]]  # the names of the columns
    trait_views: ClassVar[tuple[Trait, ...]]
    spellings: list[str]

    @abstractmethod
    def codes(self, traits: Traits, documents: Sequence[Document]) -> Array:
        """(F, N) int32, for documents laid end to end. Codes count the `spellings`, then the words in lower case."""

    def columns(self, words: Column, documents: Sequence[Document]) -> dict[str, Column]:
        """The same as strings, for documents whose tokens are `words`."""
        codes = self.codes(Traits.of(ViewSet(self.trait_views), words), documents)
        return spelled_columns(self.fields, codes, [*self.spellings, *map(str.lower, words.values)])


def spelled_columns(fields: Sequence[str], codes: Array, spellings: list[str]) -> dict[str, Column]:
    """Each row of `codes` (F, N) as a column that holds only the spellings which it uses."""
    columns = {}
    for field, row in zip(fields, codes, strict=True):
        is_used = np.bincount(row) > 0
        values = [spellings[code] for code in np.flatnonzero(is_used).tolist()]
        columns[field] = Column(values, (np.cumsum(is_used, dtype=np.int32) - 1)[row])
    return columns
