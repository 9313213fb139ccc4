"""From feature dicts to chains, by a model's weights."""

from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any, TypeVar

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.chain.lattice import Lattice
from chainfield.crfsuite.choices import in_step, label_mask, listed
from chainfield.crfsuite.model import NamedModel
from chainfield.crfsuite.single import Workspace
from chainfield.errors import InfeasibleError
from chainfield.features.dicts import CHUNK_TOKENS, FeatureDictReader, NamedFeatures, Vectors, vector_names
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.weights import Weights
from chainfield.native.fingerprints import fingerprint_strings
from chainfield.native.jit import Array

# (emissions, offsets, transitions) -> emissions, for a model that is normalised in another way.
Adjustment = Callable[[Array, Array, Array], Array]
Answer = TypeVar("Answer")
# With edge features each token has a matrix. A batch holds about this many of their cells.
_EDGE_CELLS = 2_000_000
# A reader that a long sequence made larger than this is not kept for the next call.
_SPARE_BYTES = 1 << 20


class Decoder:
    """Threads may share it."""

    def __init__(self, model: NamedModel, adjust: Adjustment | None = None) -> None:
        self.model, self.adjust = model, adjust
        self.numbers = {label: number for number, label in enumerate(model.labels)}
        self._lattice = Lattice(model.weights.transitions)
        self._vector_weights: dict[tuple[str, int], Array] = {}
        self._spare_workspaces: list[Workspace] = []
        self._is_plain = adjust is None and model.edge_attributes is None

    def workspace(self) -> Workspace:
        """New working memory for one sequence at a time."""
        return Workspace(self.model, self._lattice)

    def answer(self, question: Callable[[Workspace], Answer], sequence: Any) -> Answer:
        """`best_labels` or `marginals` of one sequence, in a spare workspace."""
        try:
            workspace = self._spare_workspaces.pop()
        except IndexError:
            workspace = self.workspace()
        reader = workspace.reader
        reader.add(sequence)
        answer = question(workspace)
        if len(reader.data) <= _SPARE_BYTES and not reader.vectors:
            reader.offsets.pop()
            self._spare_workspaces.append(workspace)
        return answer

    def best_labels(self, workspace: Workspace) -> list[str]:
        """Of the one sequence that the workspace's reader holds, if any."""
        labels = workspace.best_labels() if self._is_plain and not workspace.reader.vectors else None
        if labels is None:
            path = self.chain(workspace.reader.features()).viterbi()[0]
            labels = list(map(self.model.labels.__getitem__, path.tolist()))
        return labels

    def marginals(self, workspace: Workspace) -> Array:
        """(n, K), as `best_labels`."""
        found = self._posteriors(workspace)
        return self.chain(workspace.reader.features()).marginals() if found is None else found[2]

    def log_prob(self, workspace: Workspace, path: Array) -> float:
        """The log-probability of a path (n,) through the workspace's sequence."""
        found = self._posteriors(workspace)
        if found is None:
            return self.chain(workspace.reader.features()).log_prob(path).item()
        steps = self.model.weights.transitions[path[:-1], path[1:]]
        return min(found[0][np.arange(len(path)), path].sum() + steps.sum() - found[1], 0.0)

    def chains(
        self, X: Iterable[Any], allowed: Any = None, forbidden: Any = None, threads: int | None = 1
    ) -> Iterator[ChainBatch]:
        """The sequences' scores, a few thousand tokens at a time.

        `allowed` and `forbidden` have the shape of y. A set or None may also stand for a sequence, or for all.
        """
        rules = {"allowed": allowed, "forbidden": forbidden}
        rows = in_step(X=X, **{name: None if isinstance(rule, Set) else rule for name, rule in rules.items()})
        reader, masks = FeatureDictReader(dict(self.model.widths)), []
        batch = batch_tokens(len(self.numbers), self.model.edge_attributes is not None)
        for number, (sequence, *sequence_rules) in enumerate(rows):
            count = reader.add(sequence, number)
            if allowed is not None or forbidden is not None:
                sequence_rules = [
                    rule if isinstance(rule, Set) else given
                    for rule, given in zip(rules.values(), sequence_rules, strict=True)
                ]
                masks.append(self._permitted(sequence_rules[0], sequence_rules[1], count, number))
            if reader.offsets[-1] >= batch:
                yield self.chain(reader.take(), masks, threads)
                masks = []
        if len(reader.offsets) > 1:
            yield self.chain(reader.take(), masks, threads)

    def chain(self, chunk: NamedFeatures, masks: list[Array] | None = None, threads: int | None = 1) -> ChainBatch:
        """`masks` has an (n, K) bool array of the permitted labels for each sequence."""
        model, fingerprints, edges = self.model, chunk.fingerprints(), None
        emissions = model.weights.emissions(chunk.numbered(model.attributes.index.find(fingerprints)))
        for vectors in chunk.vectors:
            emissions[vectors.tokens] += vectors.rows @ self._weights_for(vectors)
        if model.edge_attributes is not None:
            edges = chunk.numbered(model.edge_attributes.index.find(fingerprints))
        permitted = np.concatenate(masks) if masks else None
        return chain_of(model.weights, emissions, chunk.offsets, edges, self.adjust, threads, permitted)

    def _posteriors(self, workspace: Workspace) -> tuple[Array, float, Array] | None:
        return workspace.posteriors() if self._is_plain and not workspace.reader.vectors else None

    def _weights_for(self, vectors: Vectors) -> Array:
        """(D, K). They are found by name, so that a model from a CRFsuite file takes arrays too."""
        key = vectors.key, vectors.rows.shape[1]
        if key not in self._vector_weights:
            attributes = self.model.attributes.index.find(fingerprint_strings(vector_names(*key))[:, 0])
            one_each = FeatureMatrix(np.array([0, key[1]]), np.arange(key[1] + 1), attributes)
            self._vector_weights[key] = self.model.weights.emissions(one_each).copy()
        return self._vector_weights[key]

    def _permitted(self, allowed: Any, forbidden: Any, count: int, number: int) -> Array:
        if allowed is None and forbidden is None:
            return np.ones((count, len(self.numbers)), bool)
        mask = self._mask(allowed, count, number, True) & ~self._mask(forbidden, count, number, False)
        if not mask.any(axis=1).all():
            token = mask.any(axis=1).argmin()
            raise InfeasibleError(f"sequence {number}, token {token}: no label is left for it. Forbid less.")
        return mask

    def _mask(self, rule: Any, count: int, number: int, default: bool) -> Array:
        if rule is None or isinstance(rule, Set):
            return label_mask([rule], self.numbers, number, 0, default).repeat(count, axis=0)
        return label_mask(listed(rule, count, number), self.numbers, number, 0, default)


def batch_tokens(label_count: int, has_edges: bool) -> int:
    """How many tokens to score at once. With edge features each has a matrix, so fewer fit."""
    return min(CHUNK_TOKENS, 1 + _EDGE_CELLS // label_count**2) if has_edges else CHUNK_TOKENS


def chain_of(
    weights: Weights,
    emissions: Array,
    offsets: Array,
    edges: FeatureMatrix | None,
    adjust: Adjustment | None,
    threads: int | None,
    permitted: Array | None = None,
) -> ChainBatch:
    """The chains of scored sequences. `permitted` (N, K) bool rules out the labels where it is False."""
    transitions = weights.transitions if edges is None else weights.edge_scores(edges)
    if adjust is not None:
        emissions = adjust(emissions, offsets, transitions)
    if permitted is not None:
        emissions = np.where(permitted, emissions, -np.inf)
    return ChainBatch(emissions, offsets, transitions, threads=threads)
