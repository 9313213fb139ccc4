"""What the inner chain learns from: the inside of every span, given the true spans round it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chainfield.document import WORD, Column, Document, join_offsets, joined_bounds, joined_columns
from chainfield.features.derived.folds import Folds
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import TokenSpans
from chainfield.linear.examples import Examples
from chainfield.models.nested.head import INNER_SCHEME, InnerHead, outer_features
from chainfield.models.nested.layers import Regions, layers_of
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array


def inner_examples(
    head: InnerHead, documents: Sequence[Document], examples: Examples, index: FingerprintIndex, folds: Folds
) -> tuple[Examples, FingerprintIndex]:
    """From the outer chain's examples and the index of their features: the inner chain's, and an index of both."""
    layers, _ = layers_of(documents, head.whole_sentences)
    regions, tokens, tags, offsets = inner_sequences(layers, documents, head.whole_sentences)
    words, index = joined_columns(documents, [WORD])[WORD], FingerprintIndex(index.fingerprints)
    pairs = enumerate(zip(layers, regions, strict=True), 1)
    seen = FeatureMatrix.concatenate([outer_features(words, *pair, depth, index.add) for depth, pair in pairs])
    shared, attributes = folds.shared_index(index, seen.attributes)

    def at_tokens(features: FeatureMatrix) -> FeatureMatrix:
        return replace(features.rows(tokens), offsets=offsets)

    inner = Examples(
        FeatureMatrix.side_by_side([at_tokens(examples.features), replace(seen, attributes=attributes)]),
        len(shared),
        len(head.labels),
        tags.numbered_by(head.labels.names),
        edge_features=examples.edge_features and at_tokens(examples.edge_features),
        edge_attribute_count=examples.edge_attribute_count,
    )
    return inner, shared


def inner_sequences(
    layers: list[TokenSpans], documents: Sequence[Document], whole_sentences: bool
) -> tuple[list[Regions], Array, Column, Array]:
    """The regions of each layer; and laid end to end their tokens, the next layer's tags, and their offsets."""
    bounds, nothing = joined_bounds(documents), layers[0].select(np.empty(0, np.int64))
    regions = [Regions.around(layer, bounds, whole_sentences) for layer in layers]
    inside = zip(regions, [*layers[1:], nothing], strict=True)
    tags = Column.concatenate([INNER_SCHEME.tags_for(part.packed(layer), part.offsets) for part, layer in inside])
    tokens = np.concatenate([part.tokens for part in regions])
    return regions, tokens, tags, join_offsets([part.offsets for part in regions])
