"""Training data as integers, and the pairs in it that get a weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from chainfield.errors import InputError, LimitError
from chainfield.features.matrix import FeatureMatrix
from chainfield.native.fingerprints import number_distinct
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.limits import check_label_count, check_memory

# A transition's number, from * K + to, has to fit where a label's does.
MAX_EDGE_LABELS = 256
_RUN_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Examples:
    """N tokens in B sequences, with A attributes and K labels."""

    features: FeatureMatrix
    attribute_count: int
    label_count: int
    labels: Array  # (N,) int32; K + s means "one of candidates[s]"
    candidates: Array | None = None  # (S, K) bool; a row that is all True means "unknown"
    sequence_weights: Array | None = None  # (B,) float64
    edge_features: FeatureMatrix | None = None  # attributes of the transition into each token, numbered apart
    edge_attribute_count: int = 0

    def check(self, ranks: Ranks = ALONE) -> None:
        """Refuse what cannot be trained on."""
        if self.features.token_count == 0:
            raise InputError("there is no training data. Give at least one sequence with a token in it.")
        check_label_count(self.label_count)
        if self.edge_features is not None and self.label_count > MAX_EDGE_LABELS:
            raise LimitError(
                f"the data has {self.label_count:,} labels, and the limit with transition features is "
                f"{MAX_EDGE_LABELS}. Merge rare labels, or leave those features out."
            )
        weights, count = self.sequence_weights, len(self.features.offsets) - 1
        if weights is not None and np.shape(weights) != (count,):
            raise InputError(f"there are {count} sequences but {np.size(weights)} weights. Give one for each.")
        if weights is not None:
            for wrong in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
                raise InputError(f"sequence {wrong}: its weight is {weights[wrong]}. Give a finite number, 0 or more.")
        if self.candidates is not None:
            impossible = np.append(np.zeros(self.label_count, bool), ~self.candidates.any(axis=1))
            for token in np.flatnonzero(impossible[self.labels])[:1]:
                sequence = np.searchsorted(self.features.offsets, token, "right") - 1
                place = f"sequence {sequence}, token {token - self.features.offsets[sequence]}"
                raise InputError(f"{place}: its set of labels is empty. Give at least one, or mark it unknown.")
        if not any(ranks.gather(bool(self.token_weights().any()))):
            raise InputError(
                "there is nothing to learn from: every sequence has the weight 0 or only unknown labels. "
                "Label some tokens of a sequence that counts."
            )

    @cached_property
    def counted_weights(self) -> Array:
        """(B,) float64: the sequences' weights, but 0 where no label is known."""
        offsets = self.features.offsets
        weights = np.ones(len(offsets) - 1) if self.sequence_weights is None else self.sequence_weights
        if self.candidates is not None:
            known = np.append(0, np.cumsum(np.take(self.evidence().any(axis=1), self.labels)))
            weights = np.where(np.diff(known[offsets]) > 0, weights, 0.0)
        return as_kernel_array(weights, np.float64)

    def token_weights(self) -> Array:
        """(N,) float64: the counted weight of each token's sequence."""
        return np.repeat(self.counted_weights, np.diff(self.features.offsets))

    def evidence(self) -> Array:
        """(K + S, K) bool: the labels that each value of `labels` speaks for. "Unknown" speaks for none."""
        known = np.eye(self.label_count, dtype=bool)
        if self.candidates is None:
            return known
        return np.concatenate([known, self.candidates & ~self.candidates.all(axis=1, keepdims=True)])

    def masks(self, width: int) -> Array | None:
        """(K + S, width) float32: -inf for the labels that each value of `labels` rules out, else 0."""
        if self.candidates is None:
            return None
        allowed = np.concatenate([np.eye(self.label_count, dtype=bool), self.candidates])
        masks = np.zeros((len(allowed), width), np.float32)
        masks[:, : self.label_count][~allowed] = -np.inf
        return masks

    def transition_counts(self) -> Array:
        """(K, K): the summed weight of the places where two labels stand side by side, or may."""
        allowed, steps, earlier, later = self._steps()
        weights = np.bincount(steps[steps >= 0], self.token_weights()[steps >= 0], len(earlier))
        counts = np.zeros((self.label_count, self.label_count))
        known = np.maximum(earlier, later) < self.label_count
        counts[earlier[known], later[known]] = weights[known]
        partial, run = np.flatnonzero(~known), _RUN_CELLS // self.label_count
        for batch in np.split(partial, range(run, len(partial), run)):
            counts += (allowed[earlier[batch]].T * weights[batch]) @ allowed[later[batch]]
        return counts

    def states(self) -> "Observations":
        """The features, beside the labels of the tokens that count."""
        labels = np.where(self.token_weights() > 0, self.labels, -1).astype(np.int32)
        bits = _packed(self.evidence())
        return Observations(self.features, self.attribute_count, self.label_count, labels, bits, self.token_weights())

    def edges(self) -> "Observations":
        """The edge features, with each transition as one of K * K labels: from * K + to."""
        assert self.edge_features is not None
        allowed, steps, earlier, later = self._steps()
        cells = self.label_count**2
        check_memory(len(earlier) * cells, "listing the transitions", "Use fewer different sets of labels.")
        bits = _packed((allowed[earlier, :, None] & allowed[later, None, :]).reshape(-1, cells))
        return Observations(self.edge_features, self.edge_attribute_count, cells, steps, bits, self.token_weights())

    def _steps(self) -> tuple[Array, Array, Array, Array]:
        """The labels (K + S, K) that each value allows, the number (N,) of the step into each token or -1,
        and the two values of each distinct step. A step between two unknown labels shows nothing.
        """
        evidence = self.evidence()
        unknown = evidence.sum(axis=1) == 0
        follows = np.append(self.token_weights() > 0, False)
        follows[self.features.offsets] = False
        tokens = np.flatnonzero(follows)
        tokens = tokens[~(unknown[self.labels[tokens - 1]] & unknown[self.labels[tokens]])]
        codes = self.labels[tokens - 1].astype(np.int64) * len(evidence) + self.labels[tokens]
        steps = np.full(len(self.labels), -1, np.int32)
        distinct, steps[tokens] = number_distinct(codes)
        return evidence | unknown[:, None], steps, *np.divmod(distinct, len(evidence))


@dataclass(frozen=True, eq=False)
class Observations:
    """The attributes of N tokens, beside the labels that each token speaks for."""

    features: FeatureMatrix
    attribute_count: int
    label_count: int
    rows: Array  # (N,) int32: the token's row of `label_bits`; -1 is skipped
    label_bits: Array  # (rows, words) uint64
    weights: Array  # (N,) float64

    def seen_pairs(self) -> "Pairs":
        """The pairs that occur together on some token, even with the value 0; and all those of dense attributes."""
        shape = (self.attribute_count, self.label_bits.shape[1])
        check_memory(8 * shape[0] * shape[1], "listing the weights", "Use fewer features or labels.")
        seen = np.zeros(shape, np.uint64)
        seen[: self.features.dense_count] = _packed(np.ones((1, self.label_count), bool))
        _mark_seen(self.features.starts, self.features.attributes, self.rows, self.label_bits, seen)
        if (bundles := self.features.bundles) is not None:
            bundle_bits = np.zeros((len(bundles), shape[1]), np.uint64)
            starts = np.arange(len(self.rows) + 1) * bundles.of_tokens.shape[1]
            _mark_seen(starts, bundles.of_tokens.ravel(), self.rows, self.label_bits, bundle_bits)
            rows = np.arange(len(bundles), dtype=np.int32)
            _mark_seen(bundles.members.starts, bundles.members.attributes, rows, bundle_bits, seen)
        starts = np.zeros(len(seen) + 1, np.int64)
        np.cumsum(np.bitwise_count(seen).sum(axis=1), out=starts[1:])
        labels = np.empty(starts[-1], np.uint16)
        _list_bits(seen, labels)
        return Pairs(starts, labels)

    def frequencies(self, pairs: "Pairs") -> Array:
        """(P,): each pair's sum of |value| * weight. A dense attribute's is infinite."""
        features, sums = self.features.without_bundles(), np.zeros(len(pairs))
        tokens = features.starts, features.attributes, features.values_or_one
        _sum_values(tokens, self.rows, self.label_bits, self.weights, pairs.starts, pairs.labels, sums)
        sums[: pairs.starts[features.dense_count]] = np.inf
        return sums


@dataclass(frozen=True, eq=False)
class Pairs:
    """The (attribute, label) pairs that have a weight: attribute a has labels[starts[a]:starts[a + 1]]."""

    starts: Array  # (A + 1,) int64
    labels: Array  # (P,) uint16

    @classmethod
    def every(cls, attribute_count: int, label_count: int) -> "Pairs":
        """A pair for each attribute with each label."""
        starts = np.arange(attribute_count + 1, dtype=np.int64) * label_count
        return cls(starts, np.tile(np.arange(label_count, dtype=np.uint16), attribute_count))

    @classmethod
    def from_codes(cls, codes: Array, attribute_count: int, label_count: int) -> "Pairs":
        """The reverse of `codes`, which may repeat and be in any order."""
        # They come as sorted runs, which a stable sort merges twenty times as fast as np.unique hashes them.
        codes = np.sort(codes, kind="stable")
        attributes, labels = np.divmod(codes[np.diff(codes, prepend=-1) > 0], label_count)
        return cls(np.searchsorted(attributes, np.arange(attribute_count + 1)), labels.astype(np.uint16))

    @classmethod
    def seen(cls, examples: Examples) -> "Pairs":
        """The pairs that occur together in the examples."""
        return examples.states().seen_pairs()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def sizes(self) -> Array:
        """(A,): how many labels each attribute has."""
        return np.diff(self.starts)

    @property
    def attributes(self) -> Array:
        """(P,): the attribute of each pair."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def where(self, keep: Array) -> "Pairs":
        """The pairs that a (P,) bool mask keeps. Attributes keep their numbers."""
        return Pairs(np.concatenate([[0], np.cumsum(keep)])[self.starts], self.labels[keep])

    def codes(self, label_count: int) -> Array:
        """(P,) int64: attribute * label_count + label."""
        return self.attributes * label_count + self.labels

    def joined(self, other: "Pairs", label_count: int) -> "Pairs":
        """These pairs and those of `other`, which may have fewer attributes."""
        if not len(other):
            return self
        codes = np.concatenate([self.codes(label_count), other.codes(label_count)])
        return self.from_codes(codes, len(self.starts) - 1, label_count)


def _packed(rows: Array) -> Array:
    """Rows of bools as rows of uint64."""
    bits = np.packbits(rows, axis=1, bitorder="little")
    return np.ascontiguousarray(np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)])).view(np.uint64)


@kernel
def _mark_seen(starts: Array, attributes: Array, rows: Array, label_bits: Array, seen: Array) -> None:
    for token in range(len(rows)):
        for word in range(seen.shape[1] if rows[token] >= 0 else 0):
            bits = label_bits[rows[token], word]
            if bits:
                for entry in range(starts[token], starts[token + 1]):
                    if attributes[entry] >= 0:
                        seen[attributes[entry], word] |= bits


@kernel
def _sum_values(
    tokens: tuple[Array, Array, Array],
    rows: Array,
    label_bits: Array,
    weights: Array,
    pair_starts: Array,
    pair_labels: Array,
    sums: Array,
) -> None:
    starts, attributes, values = tokens
    for token in range(len(rows)):
        for entry in range(starts[token], starts[token + 1]):
            if rows[token] >= 0 and attributes[entry] >= 0:
                bits, amount = label_bits[rows[token]], abs(values[min(entry, len(values) - 1)]) * weights[token]
                for pair in range(pair_starts[attributes[entry]], pair_starts[attributes[entry] + 1]):
                    if (bits[pair_labels[pair] // 64] >> np.uint64(pair_labels[pair] % 64)) & np.uint64(1):
                        sums[pair] += amount


@kernel
def _list_bits(seen: Array, labels: Array) -> None:
    pair = 0
    for attribute in range(len(seen)):
        for word in range(seen.shape[1]):
            bits = seen[attribute, word]
            while bits:
                labels[pair] = 64 * word + np.intp(trailing_zeros(bits))
                pair += 1
                bits &= bits - np.uint64(1)
