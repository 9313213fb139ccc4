"""Dense sources in the linear model: what `--vectors` and `--encoder` add to any kind's own features.

In training their numbers are the first attributes, which the engine multiplies as a matrix. Afterwards each source
takes its weights with it, and is free to compute its scores in a faster way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from chainfield.data.runs import sentence_runs
from chainfield.document import Document, in_batches
from chainfield.features.matrix import FeatureMatrix
from chainfield.features.sources.dense import DenseSource
from chainfield.linear.products import product
from chainfield.models.kinds import DENSE_SOURCES, stored_class
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_strings
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.runtime.hub import located
from chainfield.runtime.spill import large_array
from chainfield.runtime.store import Contents

if TYPE_CHECKING:
    from chainfield.models.options import PretrainedOptions
    from chainfield.models.run import Run

_BATCH_TOKENS = 8192


@dataclass(frozen=True, eq=False)
class DenseFeatures:
    """The dense sources that the options ask for, and their vectors for the training data."""

    sources: tuple[DenseSource, ...] = ()
    vectors: Array | None = None  # (N, D) float32: those of all the sources, side by side

    @classmethod
    def learn(
        cls, documents: Sequence[Document], options: "PretrainedOptions", run: "Run", ready: Sequence[DenseSource] = ()
    ) -> Self:
        """Fetch what is asked for, and run it over the tokenised documents once.

        The `ready` sources come first. They are those of another model, and keep the scale that its weights know.
        """
        fetched = list(_sources(documents, options, run))
        sources = [*(source.with_threads(thread_count(run.threads)) for source in ready), *fetched]
        if not sources:
            return cls()
        token_count, first = sum(map(len, documents)), 0
        vectors = large_array((token_count, sum(source.width for source in sources)), "the tokens' vectors")
        with run.progress.counting("computing vectors", token_count) as advance:
            for batch in in_batches(_short_documents(documents), _BATCH_TOKENS):
                count = sum(map(len, batch))
                np.concatenate([source.vectors(batch) for source in sources], 1, out=vectors[first : first + count])
                first += count
                advance(count)
        blocks = np.split(vectors, np.cumsum([source.width for source in sources])[:-1], axis=1)
        pairs = zip(fetched, blocks[len(ready) :], strict=True)
        return cls((*ready, *(source.standardised(block, run.ranks.sum) for source, block in pairs)), vectors)

    def new_index(self) -> FingerprintIndex:
        """An index for the model's other features, whose first D numbers are taken."""
        if self.vectors is None:
            return FingerprintIndex()
        # No reader lets a NUL into a text, so no other feature has such a name.
        return FingerprintIndex(fingerprint_strings([f"\0{number}" for number in range(self.vectors.shape[1])])[:, 0])

    def added_to(self, features: FeatureMatrix, first_token: int = 0) -> FeatureMatrix:
        """The other features of the tokens from `first_token` on, numbered by `new_index`, with their vectors."""
        if self.vectors is None:
            return features
        return replace(features, dense=self.vectors[first_token : first_token + features.token_count])

    def untrained(self) -> tuple["DenseWeights", ...]:
        """The sources as a model holds them, with weights for no labels yet."""
        return tuple(DenseWeights(source, np.empty((source.width, 0))) for source in self.sources)


@dataclass(frozen=True, eq=False)
class DenseWeights:
    """A source, with its weights for the L labels of all a model's chains."""

    source: DenseSource
    matrix: Array  # (D, L) float64

    def scores(self, documents: Sequence[Document]) -> Array:
        """(N, L): what the source adds to each token's score for each label."""
        return product(self.source.vectors(documents), self.matrix)

    def folded(self) -> "DenseWeights":
        """The same scores, or nearly, from a source that is as small as it can be."""
        source, matrix = self.source.folded(self.matrix)
        return DenseWeights(source, matrix.astype(np.float64))

    def contributions(self, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]]:
        """For each of `tokens`, the names of its vector's F parts, and what they add to each label (F, L)."""
        vectors, bounds = self.source.vectors([document]), document.sentence_bounds
        for token, after in zip(tokens, np.searchsorted(bounds, tokens, "right"), strict=True):
            parts = [part for part in self.source.parts if bounds[after - 1] <= token + part[1] < bounds[after]]
            names = [f"{name}[{offset}]={document.tokens[token + offset]}" for name, offset, _ in parts]
            yield names, np.array([vectors[token, numbers] @ self.matrix[numbers] for _, _, numbers in parts])

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        """Add its arrays to those of the model file, and return its settings."""
        arrays[f"{self.source.stored_as}/weights"] = self.matrix
        return {"type": self.source.stored_as, **self.source.stored(arrays)}

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents, label_count: int) -> Self:
        """The reverse of `stored`."""
        source = stored_class(DENSE_SOURCES, settings["type"]).restore(settings, contents)
        return cls(source, contents.array(f"{settings['type']}/weights", np.float64, source.width, label_count))


def _short_documents(documents: Sequence[Document]) -> Iterator[Document]:
    """A file of sentences is cut up, so that progress can be shown. A text stays whole, as it does in tagging."""
    for document in filter(len, documents):
        yield from [document] if document.is_one_text else sentence_runs(document, _BATCH_TOKENS // 8)


def _sources(documents: Sequence[Document], options: "PretrainedOptions", run: "Run") -> Iterator[DenseSource]:
    # These are imported only for those who use them. An encoder needs PyTorch, and a table does not.
    if options.vectors is not None:
        yield stored_class(DENSE_SOURCES, "vectors.v2").learn(options.vectors, documents, run)
    if options.encoder is not None:
        yield stored_class(DENSE_SOURCES, "encoder.v1").learn(located(options.encoder), options.layers, documents, run)
