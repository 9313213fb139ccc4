"""The loss over all training data and its gradient, shared out between threads."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import Constraints
from chainfield.linear.bundles import BundleSweep
from chainfield.linear.curvature import CurvatureGuess
from chainfield.linear.design import Design, count_uses
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.likelihood import Targets, crf_loss
from chainfield.linear.parameters import ParameterLayout
from chainfield.linear.products import add_product
from chainfield.linear.steps import EdgeLattices
from chainfield.linear.weights import Weights
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.native.simd import aligned_zeros
from chainfield.native.threads import run_each, split_evenly
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.limits import check_memory

Loss = Callable[[Lattice, Targets, Array, Array, Array], float]
# A block's scores and residuals stay in cache between the steps that use them.
_BLOCK_BYTES = 8_000_000
# With less work than this, a thread costs more than it saves.
_BYTES_PER_THREAD = 240_000
# A reproducible objective rounds each probability to a multiple of this: an error of 2e-6 at most.
_GRID = 2.0**-18
_BYTES_PER_CELL, _BYTES_PER_EDGE_CELL = 8, 48


class Objective:
    """A function of the parameters, which are in the order of `ParameterLayout`."""

    def __init__(
        self,
        examples: Examples,
        pairs: Pairs,
        free_transitions: Array,
        threads: int,
        constraints: Constraints | None = None,
        loss: Loss = crf_loss,
        edge_pairs: Pairs | None = None,
        ranks: Ranks = ALONE,
        reproducible: bool = False,
    ) -> None:
        """This rank's share. A `reproducible` one sums to the same bits however threads and ranks share the
        sequences, if every feature's value and sequence's weight is 1.
        """
        features, labels = examples.features, examples.label_count
        self.constraints, self.loss, self._grid = constraints, loss, _GRID if reproducible else 0.0
        self.layout = ParameterLayout(pairs, free_transitions, edge_pairs, features.dense_count)
        self.size = self.layout.size
        # The loss's rounding error: the lattice is float32.
        self.noise = 4e-7 * sum(ranks.gather(float(np.diff(features.offsets) @ examples.counted_weights)))
        # Counts of all ranks, so that each lays an attribute out alike, and adds up a token's score in one order.
        self._uses = ranks.sum(count_uses(features, examples.attribute_count))
        self.design, self.edge_design = Design(pairs, self._uses[0], labels, self._grid), None
        if features.dense is not None:
            squares = np.einsum("nd,nd->d", features.dense, features.dense, dtype=float)
            # In parts, because the vectors may lie on disk and a mask of them all not fit in memory.
            parts = np.array_split(features.dense, 1 + features.dense.nbytes // _BLOCK_BYTES)
            uses = sum(np.count_nonzero(part, 0) for part in parts)
            self._uses[:, : features.dense_count] += ranks.sum(np.stack([uses, squares]))
        self.bytes_per_token = _BYTES_PER_CELL * self.design.width
        if edge_pairs is not None and examples.edge_features is not None:
            self._edge_uses = ranks.sum(count_uses(examples.edge_features, examples.edge_attribute_count))
            self.edge_design = Design(edge_pairs, self._edge_uses[0], labels**2, self._grid)
            self.bytes_per_token += _BYTES_PER_EDGE_CELL * self.edge_design.width
            longest = int(np.diff(features.offsets).max())
            job = f"a sequence of {longest:,} tokens with transition features"
            check_memory(longest * self.bytes_per_token, job, "Split it into shorter ones.")
        threads = min(threads, 1 + features.token_count * self.bytes_per_token // _BYTES_PER_THREAD)
        self._shards = run_each(lambda run: _Shard(self, examples, *run), split_evenly(features.offsets, threads))
        self._spare_gradients = np.empty((len(self._shards) - 1, self.size))
        evidence = examples.evidence().astype(np.float32)
        self._pair_counts = ranks.sum(reduce(np.add, run_each(lambda shard: shard.count_pairs(evidence), self._shards)))
        self._transition_counts = ranks.sum(examples.transition_counts())

    def __call__(self, parameters: Array, gradient: Array) -> float:
        """The loss. Writes its gradient."""
        transitions = self.weights(parameters).transitions
        if self.constraints is not None:
            transitions += self.constraints.transitions
        lattice = Lattice(transitions, np.float32, self._grid)
        jobs = zip(self._shards, [gradient, *self._spare_gradients], strict=True)
        losses = run_each(lambda job: job[0].evaluate(lattice, parameters, job[1]), jobs)
        if len(self._spare_gradients):
            cuts = np.linspace(0, self.size, len(self._shards) + 1).astype(np.int64).tolist()
            run_each(lambda cut: _add_rows(self._spare_gradients, *cut, gradient), pairwise(cuts))
        return sum(losses)

    def curvatures(self, stops_early: bool = False) -> Array:
        """A guess at the Hessian's diagonal, for the optimiser: see `curvature.py`."""
        layout, threads = self.layout, len(self._shards)
        guess = CurvatureGuess(len(layout.free_transitions), stops_early)
        curvatures = np.empty(self.size)
        curvatures[layout.states] = guess.of_pairs(layout.pairs, self._uses, self._pair_counts, threads)
        curvatures[layout.transitions] = guess.of_variances(self._transition_counts[layout.free_transitions])
        if layout.edge_pairs is not None:
            curvatures[layout.edges] = guess.of_pairs(layout.edge_pairs, self._edge_uses, None, threads)
        return curvatures

    def weights(self, parameters: Array) -> Weights:
        """The model that the parameters stand for. Its state weights share their memory."""
        return self.layout.weights(parameters)


class _Shard:
    """One thread's sequences and working memory."""

    def __init__(self, objective: Objective, examples: Examples, first: int, stop: int) -> None:
        self._loss, self._constraints, self._layout = objective.loss, objective.constraints, objective.layout
        offsets, masks = examples.features.offsets[first : stop + 1], examples.masks(objective.design.width)
        cuts = split_evenly(offsets, 1 + int(offsets[-1] - offsets[0]) * objective.bytes_per_token // _BLOCK_BYTES)
        runs = [(first + start, first + end) for start, end in cuts if offsets[end] > offsets[start]]
        self._states, self._edges = _Sweep(objective.design, examples.features, runs), None
        if objective.edge_design is not None and examples.edge_features is not None:
            self._edges = _Sweep(objective.edge_design, examples.edge_features, runs)
            self._lattices = EdgeLattices(examples.label_count, self._edges.most_tokens)
        self._targets = []
        for start, end in runs:
            bounds = examples.features.offsets[start : end + 1]
            labels, weights = examples.labels[bounds[0] : bounds[-1]], examples.counted_weights[start:end]
            partial = np.any(labels >= examples.label_count)
            self._targets.append(Targets(bounds - bounds[0], weights, labels, masks if partial else None, bounds[0]))

    def count_pairs(self, evidence: Array) -> Array:
        """(P,): each pair's sum of values, on the tokens that speak for its label as `Examples.evidence` says."""
        counts = np.zeros(len(self._layout.pairs))
        self._states.gradient = counts
        for block, targets in enumerate(self._targets):
            residuals = self._states.residuals(block)
            residuals[:, : evidence.shape[1]] = evidence[targets.labels]
            self._states.add_gradient(block)
        self._states.finish()
        return counts

    def evaluate(self, lattice: Lattice, parameters: Array, gradient: Array) -> float:
        layout, labels = self._layout, lattice.label_count
        gradient.fill(0.0)
        self._states.begin(parameters[layout.states], gradient[layout.states])
        if self._edges is not None:
            self._edges.begin(parameters[layout.edges], gradient[layout.edges])
        edges, loss = lattice.zero_edges(1), 0.0
        for block, targets in enumerate(self._targets):
            scores, residuals = self._states.score(block)
            if self._constraints is not None:
                _add_to_ends(targets.offsets, self._constraints.start, self._constraints.end, scores)
            if self._edges is None:
                loss += self._loss(lattice, targets, scores, residuals, edges)
            else:
                edge_scores, edge_residuals = self._edges.score(block)
                token_lattice, token_edges = self._lattices.begin(lattice, edge_scores)
                loss += self._loss(token_lattice, targets, scores, residuals, token_edges)
                self._lattices.finish(edge_residuals, edges[0])
                self._edges.add_gradient(block)
            self._states.add_gradient(block)
        self._states.finish()
        if self._edges is not None:
            self._edges.finish()
        gradient[layout.transitions] = edges[0, :labels, :labels][layout.free_transitions]
        return loss


class _Sweep:
    """One thread's pass over the blocks of a feature matrix: weights to scores, and residuals to a gradient."""

    def __init__(self, design: Design, features: FeatureMatrix, runs: list[tuple[int, int]]) -> None:
        parts = (features.sequences(*run) for run in runs)
        self._design, self._blocks = design, [(design.lay_out(part), _vectors(part)) for part in parts]
        self._flushes = design.schedule_flushes([block for block, _ in self._blocks])
        self.most_tokens = max((len(vectors) for _, vectors in self._blocks), default=0)
        self._scores, self._residuals = aligned_zeros((2, self.most_tokens, design.width), np.float32)
        self._weight_table, self._sums = design.new_tables()
        self._bundles = None
        if features.bundles is not None:
            token_runs = [slice(features.offsets[first], features.offsets[stop]) for first, stop in runs]
            self._bundles = BundleSweep(design, features.bundles, token_runs)
        # The vectors' attributes come first and have every label, so their weights are a matrix.
        self._vector_shape = count, labels = features.dense_count, design.label_count
        self._vector_pairs = slice(count * labels)
        self._vector_weights = aligned_zeros((count, design.width), np.float32)
        self._vector_gradient = aligned_zeros((count, design.width), np.float64)

    def begin(self, weights: Array, gradient: Array) -> None:
        self._weights, self.gradient = weights, gradient
        self._design.fill_table(weights, self._weight_table)
        if self._bundles is not None:
            self._bundles.begin(weights, self._weight_table)
        self._vector_weights[:, : self._design.label_count] = weights[self._vector_pairs].reshape(self._vector_shape)
        self._vector_gradient.fill(0.0)

    def score(self, number: int) -> tuple[Array, Array]:
        """A block's scores (n, W), and room for its residuals."""
        block, vectors = self._blocks[number]
        scores = self._scores[: len(vectors)]
        self._design.score(block, self._weights, self._weight_table, scores)
        if self._bundles is not None:
            self._bundles.add_scores(number, scores)
        if vectors.size:
            add_product(self._design.registers, vectors, self._vector_weights, scores)
        return scores, self.residuals(number)

    def residuals(self, number: int) -> Array:
        return self._residuals[: len(self._blocks[number][1])]

    def add_gradient(self, number: int) -> None:
        block, vectors = self._blocks[number]
        residuals = self.residuals(number)
        self._design.add_gradient(block, self._flushes[number], residuals, self._sums, self.gradient)
        if self._bundles is not None:
            self._bundles.add_residuals(number, residuals)
        if vectors.size:
            add_product(self._design.registers, vectors, residuals, self._vector_gradient, transposed=True)

    def finish(self) -> None:
        if self._bundles is not None:
            self._bundles.finish(self._sums, self.gradient)
        self._design.collect(self._sums, self.gradient)
        self.gradient[self._vector_pairs] += self._vector_gradient[:, : self._design.label_count].ravel()


def _vectors(features: FeatureMatrix) -> Array:
    return as_kernel_array(
        np.empty((features.token_count, 0)) if features.dense is None else features.dense, np.float32
    )


@kernel
def _add_to_ends(offsets: Array, start: Array, end: Array, scores: Array) -> None:
    for sequence in range(len(offsets) - 1):
        if offsets[sequence + 1] > offsets[sequence]:
            for label in range(len(start)):
                scores[offsets[sequence], label] += start[label]
                scores[offsets[sequence + 1] - 1, label] += end[label]


@kernel
def _add_rows(rows: Array, first: int, stop: int, total: Array) -> None:
    sums = total[first:stop]
    for index in range(len(rows)):
        row = rows[index][first:stop]
        for column in range(len(sums)):
            sums[column] += row[column]
