"""A user's feature function, whose features join those of the templates."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.features.dicts import spell
from chainfield.features.matrix import FeatureMatrix
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.options import FeatureFunction


def with_custom_features(
    features: FeatureMatrix,
    function: FeatureFunction,
    documents: Sequence[Document],
    index: FingerprintIndex,
    learn: bool = False,
) -> FeatureMatrix:
    """`features`, and after each token's own what `function` gives it. With `learn`, `index` gains the new ones."""
    number = index.add if learn else index.find
    chunks = spell(_call(function, documents))
    own = FeatureMatrix.concatenate([chunk.numbered(number(chunk.fingerprints())) for chunk in chunks])
    if own.dense is not None:
        raise InputError("the feature function gave a vector. Give each number a name, as in {'x0': 0.5, 'x1': 2.0}.")
    places, values = np.repeat(features.starts[1:], np.diff(own.starts)), None
    if own.values is not None or features.values is not None:
        values = np.insert(
            np.broadcast_to(features.values_or_one, features.attributes.shape), places, own.values_or_one
        )
    attributes = np.insert(features.attributes, places, own.attributes)
    return FeatureMatrix(features.offsets, features.starts + own.starts, attributes, values)


def _call(function: FeatureFunction, documents: Sequence[Document]) -> Iterator[Sequence[Any]]:
    for document in documents:
        for rows in document.sentences:
            count = rows.stop - rows.start
            given = function(document.tokens[rows]) if count else []
            if isinstance(given, str | dict) or not np.iterable(given) or len(given := list(given)) != count:
                problem = f"for a sentence of {count} tokens the feature function gave {given!r:.60}."
                raise document.error(f"{problem} Return a list with a dict for each token.", rows.start)
            yield given
