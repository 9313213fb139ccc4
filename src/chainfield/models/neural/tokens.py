"""Sentences as the numbers that a network reads, and batches of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chainfield.document import Document, joined_bounds, joined_columns
from chainfield.native.jit import Array

# One pass through a network takes at most so many positions, with padding, unless one sentence has more.
PASS_SIZE = 4096
_MOST_PIECES = 32


@dataclass(frozen=True, eq=False)
class Tokens:
    """N tokens in S sentences."""

    bounds: Array  # (S + 1,)
    features: Array  # (N, F): rows of an embedding table
    words: Array  # (N,): positions in `pieces`
    pieces: Sequence[Sequence[int]] = field(default=())  # each distinct word's characters or sub-words

    @property
    def lengths(self) -> Array:
        """(S,): the tokens in each sentence."""
        return np.diff(self.bounds)

    @property
    def mask(self) -> Array:
        """(S, longest): where the tokens lie when the sentences are padded."""
        return np.arange(self.lengths.max()) < self.lengths[:, None]

    def take(self, sentences: Array) -> tuple["Tokens", Array]:
        """Some of the sentences, and the positions that their tokens have here."""
        rows, bounds = rows_of(self.bounds, sentences)
        return replace(self, bounds=bounds, features=self.features[rows], words=self.words[rows]), rows


def rows_of(bounds: Array, sentences: Array) -> tuple[Array, Array]:
    """The positions of some sentences' tokens, and the bounds of those sentences laid end to end."""
    lengths = bounds[sentences + 1] - bounds[sentences]
    packed = np.concatenate([[0], np.cumsum(lengths)])
    return np.arange(packed[-1]) + np.repeat(bounds[sentences] - packed[:-1], lengths), packed


def joined(documents: Sequence[Document], columns: Sequence[str]) -> Document:
    """Some columns of documents laid end to end, without their empty sentences."""
    return Document(joined_columns(documents, columns), np.unique(joined_bounds(documents)), unit=documents[0].unit)


def both_ends(pieces: list[int]) -> list[int]:
    """A word's pieces, without the middle of a very long one, such as an address."""
    half = _MOST_PIECES // 2
    return pieces if len(pieces) <= _MOST_PIECES else pieces[:half] + pieces[-half:]


def passes(sentences: Array, sizes: Array) -> Iterator[Array]:
    """Group sentences of like size so that each group, padded, fits one pass. `sizes` (S,) covers all sentences."""
    longest_first, first = sentences[np.argsort(-sizes[sentences], kind="stable")], 0
    while first < len(sentences):
        count = max(1, PASS_SIZE // int(sizes[longest_first[first]]))
        group = longest_first[first : first + count]
        # A sentence of under half the length would be mostly padding. Padding costs little among short ones.
        group = group[2 * sizes[group] + 32 >= sizes[group[0]]]
        yield group
        first += len(group)


def shuffled_batches(sizes: Array, batch_size: int, total: int, random: np.random.Generator) -> list[Array]:
    """An epoch's batches: this rank's part, perhaps empty, of each batch of the `total` sentences of all ranks."""
    # Noise on the sizes keeps padding low, yet gives a sentence new company each time.
    order = np.argsort(sizes * random.uniform(0.95, 1.05, len(sizes)))
    batches = np.split(order, np.arange(batch_size, total, batch_size) * len(sizes) // total)
    return [batches[number] for number in random.permutation(len(batches))]
