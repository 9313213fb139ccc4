"""Features from a function that the user wrote."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from chainfield.document import WORD, Document
from chainfield.errors import InputError
from chainfield.features.dicts import read_in_chunks
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureFunction, FeatureSource, NamedValues


@dataclass(frozen=True, eq=False)
class FunctionSource(FeatureSource):
    """A model file holds no code, so a restored source has no function until `load` gives it one."""

    stored_as = "function.v1"
    needs_function = True
    function: FeatureFunction | None = None

    @property
    def columns(self) -> list[str]:
        return [WORD]

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        chunks = read_in_chunks(self._call(documents))
        features = FeatureMatrix.concatenate([chunk.numbered(number(chunk.fingerprints())) for chunk in chunks])
        if features.dense is not None:
            problem = "the feature function gave a vector."
            raise InputError(f"{problem} Give each number a name, as in {{'x0': 0.5, 'x1': 2.0}}.")
        return features

    def named_features(self, document: Document, tokens: range) -> Iterator[NamedValues]:
        chunks = read_in_chunks(self._call([document]))
        every_token = (named for chunk in chunks for named in chunk.by_token(range(len(chunk.starts) - 1)))
        return islice(every_token, tokens.start, tokens.stop)

    def with_function(self, function: FeatureFunction) -> Self:
        return replace(self, function=function)

    def _call(self, documents: Sequence[Document]) -> Iterator[Sequence[Any]]:
        assert self.function is not None
        for document in documents:
            for rows in document.sentences:
                count = rows.stop - rows.start
                given = self.function(document.tokens[rows]) if count else []
                if isinstance(given, str | dict) or not np.iterable(given) or len(given := list(given)) != count:
                    problem = f"for a sentence of {count} tokens the feature function gave {given!r:.60}."
                    raise document.error(f"{problem} Return a list with a dict for each token.", rows.start)
                yield given
