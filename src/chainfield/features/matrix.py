"""The attributes of every token in a batch, as integers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainfield.document import join_offsets
from chainfield.errors import InputError
from chainfield.native.jit import Array
from chainfield.runtime.limits import check_memory

# From fingerprints (n,) uint64 to numbers (n,) int32: an index's `add` in training, and its `find` in tagging.
Numbering = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Bundles:
    """Sets of attributes that many tokens share, such as all those of one word. Their values are 1."""

    of_tokens: Array  # (N, G) int32: the bundles that each token has
    members: "FeatureMatrix"  # its "tokens" are the bundles

    def __len__(self) -> int:
        return self.members.token_count


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """Token t has the attributes in starts[t]:starts[t + 1]; sequence b has the tokens offsets[b]:offsets[b + 1]."""

    offsets: Array  # (B + 1,) int64
    starts: Array  # (N + 1,) int64, from 0
    attributes: Array  # (entries,) int32; -1 is skipped
    values: Array | None = None  # (entries,) float64; None where all are 1
    dense: Array | None = None  # (N, D) float32: each token's values of the attributes 0 to D - 1
    bundles: Bundles | None = None  # further attributes, which the entries leave out

    @property
    def token_count(self) -> int:
        """N, the number of tokens."""
        return len(self.starts) - 1

    @property
    def dense_count(self) -> int:
        """D, the length of each token's vector; 0 if there are none."""
        return 0 if self.dense is None else self.dense.shape[1]

    @property
    def values_or_one(self) -> Array:
        """The values as kernels take them: a single number stands for every entry."""
        return np.ones(1) if self.values is None else self.values

    def sequences(self, first: int, stop: int) -> "FeatureMatrix":
        """Sequences first:stop, sharing memory with this matrix."""
        tokens = slice(self.offsets[first], self.offsets[stop])
        starts = self.starts[tokens.start : tokens.stop + 1]
        entries = slice(starts[0], starts[-1])
        return FeatureMatrix(
            self.offsets[first : stop + 1] - self.offsets[first],
            starts - starts[0],
            self.attributes[entries],
            None if self.values is None else self.values[entries],
            None if self.dense is None else self.dense[tokens],
            None if self.bundles is None else replace(self.bundles, of_tokens=self.bundles.of_tokens[tokens]),
        )

    def rows(self, tokens: Array) -> "FeatureMatrix":
        """The features of some tokens, as one sequence."""
        sizes = self.starts[tokens + 1] - self.starts[tokens]
        starts = np.append(0, np.cumsum(sizes))
        entries = np.arange(starts[-1]) + np.repeat(self.starts[tokens] - starts[:-1], sizes)
        values = None if self.values is None else self.values[entries]
        dense = None if self.dense is None else self.dense[tokens]
        bundles = None if self.bundles is None else replace(self.bundles, of_tokens=self.bundles.of_tokens[tokens])
        return FeatureMatrix(np.array([0, len(tokens)]), starts, self.attributes[entries], values, dense, bundles)

    def without_bundles(self) -> "FeatureMatrix":
        """The same features, with an entry for each attribute of a token's bundles."""
        if self.bundles is None:
            return self
        members = self.bundles.members.rows(self.bundles.of_tokens.ravel())
        listed = FeatureMatrix(self.offsets, members.starts[:: self.bundles.of_tokens.shape[1]], members.attributes)
        return self.side_by_side([replace(self, bundles=None), listed])

    def without_vectors(self) -> "FeatureMatrix":
        """The same features, with an entry for each number of `dense`."""
        if self.dense is None:
            return self
        count = self.dense_count
        check_memory(40 * self.dense.size, "listing the vectors' numbers", "Train with L-BFGS, which need not.")
        places = np.repeat(self.starts[:-1], count)
        attributes = np.insert(self.attributes, places, np.tile(np.arange(count, dtype=np.int32), self.token_count))
        values = np.insert(np.broadcast_to(self.values_or_one, self.attributes.shape), places, self.dense.ravel())
        starts = self.starts + count * np.arange(len(self.starts))
        return replace(self, starts=starts, attributes=attributes, values=values, dense=None)

    @classmethod
    def side_by_side(cls, parts: Sequence["FeatureMatrix"]) -> "FeatureMatrix":
        """The features of several sources for the same tokens. Only the first source may have `dense` vectors."""
        joined = parts[0]
        for part in parts[1:]:
            part = part if joined.bundles is None else part.without_bundles()
            places, values = np.repeat(joined.starts[1:], np.diff(part.starts)), None
            if joined.values is not None or part.values is not None:
                every_value = np.broadcast_to(joined.values_or_one, joined.attributes.shape)
                values = np.insert(every_value, places, part.values_or_one)
            attributes = np.insert(joined.attributes, places, part.attributes)
            bundles = part.bundles if joined.bundles is None else joined.bundles
            joined = cls(joined.offsets, joined.starts + part.starts, attributes, values, joined.dense, bundles)
        return joined

    @classmethod
    def concatenate(cls, parts: list["FeatureMatrix"]) -> "FeatureMatrix":
        """The sequences of several matrices, one after another."""
        if len(parts) == 1:
            return parts[0]
        parts, values = [part.without_bundles() for part in parts], None
        if any(part.values is not None for part in parts):
            values = np.concatenate([np.broadcast_to(part.values_or_one, part.attributes.shape) for part in parts])
        widths = sorted({part.dense_count for part in parts if part.token_count})
        if len(widths) > 1:
            raise InputError(f"some vectors have {widths[0]} numbers and some {widths[-1]}. Give every token as many.")
        vectors = [part.dense for part in parts if part.token_count and part.dense is not None]
        return cls(
            join_offsets([part.offsets for part in parts]),
            join_offsets([part.starts for part in parts]),
            np.concatenate([np.empty(0, np.int32), *(part.attributes for part in parts)]),
            values,
            np.concatenate(vectors) if vectors else None,
        )
