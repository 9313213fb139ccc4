"""The loss over all training data and its gradient, shared out between threads."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.labels import Constraints
from chainfield.linear.design import Block, Design
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.likelihood import Targets, crf_loss
from chainfield.linear.weights import Weights
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import aligned_zeros
from chainfield.native.threads import run_each, split_evenly

Loss = Callable[[Lattice, Targets, Array, Array, Array], float]
# A block's scores and residuals stay in cache between the steps that use them.
_BLOCK_CELLS = 250_000
# With less work than this, a thread costs more than it saves.
_CELLS_PER_THREAD = 30_000


class Objective:
    """A function of the parameters: the weights of `pairs`, then those of the `free_transitions` (K, K) bool."""

    def __init__(
        self,
        examples: Examples,
        pairs: Pairs,
        free_transitions: Array,
        threads: int,
        constraints: Constraints | None = None,
        loss: Loss = crf_loss,
    ) -> None:
        features = examples.features
        self.pairs, self.free_transitions, self.constraints, self.loss = (pairs, free_transitions, constraints, loss)
        self.size = len(pairs) + int(free_transitions.sum())
        self._token_count, weights = features.token_count, examples.sequence_weights
        self._mean_weight = 1.0 if weights is None else float(np.diff(features.offsets) @ weights) / self._token_count
        # The loss's rounding error: the lattice is float32.
        self.noise = 4e-7 * self._token_count * self._mean_weight
        self._uses, self._squares = np.zeros((2, examples.attribute_count))
        _count_uses(features.attributes, features.values_or_one, self._uses, self._squares)
        self.design = Design(pairs, self._uses, examples.label_count)
        threads = min(threads, 1 + self._token_count * self.design.width // _CELLS_PER_THREAD)
        self._shards = run_each(lambda run: _Shard(self, examples, *run), split_evenly(features.offsets, threads))
        self._spare_gradients = np.empty((len(self._shards) - 1, self.size))

    def __call__(self, parameters: Array, gradient: Array) -> float:
        """The loss. Writes its gradient."""
        transitions = self.weights(parameters).transitions
        if self.constraints is not None:
            transitions += self.constraints.transitions
        lattice = Lattice(transitions, np.float32)
        jobs = zip(self._shards, [gradient, *self._spare_gradients], strict=True)
        losses = run_each(lambda job: job[0].evaluate(lattice, parameters, job[1]), jobs)
        if len(self._spare_gradients):
            cuts = np.linspace(0, self.size, len(self._shards) + 1).astype(np.int64).tolist()
            run_each(lambda cut: _add_rows(self._spare_gradients, *cut, gradient), pairwise(cuts))
        return sum(losses)

    def curvatures(self) -> Array:
        """A guess at the Hessian's diagonal, for the optimiser.

        Large values count in full. Frequency counts only to the power 0.3: frequent attributes overlap,
        and along their differences the curvature is just the penalty's.
        """
        uses = np.maximum(self._uses, 1.0)
        states = np.repeat(uses**0.3 * np.maximum(self._squares / uses, 1.0), self.pairs.sizes)
        transition = max(self._token_count / len(self.free_transitions), 1.0) ** 0.3
        return np.append(states, np.full(self.size - len(states), transition))

    def weights(self, parameters: Array) -> Weights:
        """The model that the parameters stand for. Its state weights share their memory."""
        transitions = np.zeros(self.free_transitions.shape)
        transitions[self.free_transitions] = parameters[len(self.pairs) :]
        return Weights(self.pairs, parameters[: len(self.pairs)], transitions)


class _Shard:
    """One thread's sequences and working memory."""

    def __init__(self, objective: Objective, examples: Examples, first: int, stop: int) -> None:
        self._design, self._loss, self._constraints = objective.design, objective.loss, objective.constraints
        self._free_transitions, self._pair_count = objective.free_transitions, len(objective.pairs)
        offsets, width = examples.features.offsets[first : stop + 1], objective.design.width
        masks = _masks(examples, width)
        self._blocks: list[tuple[Block, Targets]] = []
        for start, end in split_evenly(offsets, 1 + int(offsets[-1] - offsets[0]) * width // _BLOCK_CELLS):
            features = examples.features.sequences(first + start, first + end)
            labels = examples.labels[offsets[start] : offsets[end]]
            weights = examples.sequence_weights
            weights = np.ones(end - start) if weights is None else weights[first + start : first + end]
            partial = np.any(labels >= examples.label_count)
            targets = Targets(features.offsets, weights, labels, masks if partial else None)
            self._blocks.append((self._design.lay_out(features), targets))
        most_tokens = max(len(targets.labels) for _, targets in self._blocks)
        self._scores, self._residuals = aligned_zeros((2, most_tokens, width), np.float32)
        self._weight_table, self._gradient_table = self._design.new_tables()

    def evaluate(self, lattice: Lattice, parameters: Array, gradient: Array) -> float:
        design, labels = self._design, lattice.label_count
        design.fill_table(parameters, self._weight_table)
        gradient.fill(0.0)
        edges, loss, undrained = lattice.zero_edges(1), 0.0, 0
        for block, targets in self._blocks:
            scores, residuals = self._scores[: len(targets.labels)], self._residuals[: len(targets.labels)]
            design.score(block, parameters, self._weight_table, scores)
            if self._constraints is not None:
                _add_to_ends(targets.offsets, self._constraints.start, self._constraints.end, scores)
            loss += self._loss(lattice, targets, scores, residuals, edges)
            design.add_gradient(block, residuals, self._gradient_table, gradient)
            undrained += len(scores)
            if undrained >= design.tokens_between_drains:
                design.drain_table(self._gradient_table, gradient)
                undrained = 0
        design.drain_table(self._gradient_table, gradient)
        gradient[self._pair_count :] = edges[0, :labels, :labels][self._free_transitions]
        return loss


def _masks(examples: Examples, width: int) -> Array | None:
    if examples.candidates is None:
        return None
    allowed = np.concatenate([np.eye(examples.label_count, dtype=bool), examples.candidates])
    masks = np.zeros((len(allowed), width), np.float32)
    masks[:, : examples.label_count][~allowed] = -np.inf
    return masks


@kernel
def _count_uses(attributes: Array, values: Array, uses: Array, squares: Array) -> None:
    for entry in range(len(attributes)):
        value = values[min(entry, len(values) - 1)]
        if attributes[entry] >= 0 and value != 0.0:
            uses[attributes[entry]] += 1.0
            squares[attributes[entry]] += value * value


@kernel
def _add_to_ends(offsets: Array, start: Array, end: Array, scores: Array) -> None:
    for sequence in range(len(offsets) - 1):
        if offsets[sequence + 1] > offsets[sequence]:
            for label in range(len(start)):
                scores[offsets[sequence], label] += start[label]
                scores[offsets[sequence + 1] - 1, label] += end[label]


@kernel
def _add_rows(rows: Array, first: int, stop: int, total: Array) -> None:
    own = total[first:stop]
    for index in range(len(rows)):
        row = rows[index][first:stop]
        for column in range(len(own)):
            own[column] += row[column]
