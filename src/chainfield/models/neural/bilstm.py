"""A bidirectional LSTM over words. A convolution over each word's characters adds to its embeddings."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from chainfield.document import WORD, Document
from chainfield.models.interface import Head
from chainfield.models.neural.embedding import Feature, FeatureEmbedding, learn_features, repeated_values
from chainfield.models.neural.loop import Schedule, train_network
from chainfield.models.neural.model import NeuralModel, Scorer, restore_model
from chainfield.models.neural.network import padded
from chainfield.models.neural.tokens import Tokens, both_ends
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents

_SCHEDULE = Schedule(epochs=16, batch_size=32, learning_rate=8e-3)
_BORDER, _UNKNOWN = range(2)
_MOST_STEPS = 65_535  # cuDNN refuses an LSTM any more at once
_REACH = 2  # the convolution sees so many characters on each side


class Spelling(nn.Module):
    """A word's vector: the most that each filter gives anywhere in it."""

    def __init__(self, characters: str, character_size: int, filters: int) -> None:
        super().__init__()
        self.numbers = {character: number for number, character in enumerate(characters, _UNKNOWN + 1)}
        self.table = nn.Parameter(torch.empty(len(characters) + 2, character_size).uniform_(-0.5, 0.5))
        self.filters = nn.Linear((2 * _REACH + 1) * character_size, filters)

    def encode(self, word: str) -> list[int]:
        """A word's characters as rows of the table."""
        return both_ends([self.numbers.get(character, _UNKNOWN) for character in word]) or [_UNKNOWN]

    def forward(self, words: Sequence[Sequence[int]]) -> Tensor:
        """(words, filters), from encoded words."""
        # The words lie in one row with borders between them, so that none is padded to the longest.
        device, gap = self.table.device, [_BORDER] * _REACH
        row = np.array([*gap, *(number for word in words for number in (*word, *gap))])
        seen = row[np.flatnonzero(row != _BORDER)[:, None] + np.arange(-_REACH, _REACH + 1)]
        found = self.filters(nn.functional.embedding(torch.as_tensor(seen, device=device), self.table).flatten(1))
        firsts = torch.as_tensor(np.cumsum([0, *map(len, words[:-1])]), device=device)
        return nn.functional.embedding_bag(torch.arange(len(found), device=device), found, firsts, mode="max").tanh()


class BiLSTMScorer(Scorer):
    """The network of Ma and Hovy (2016), with embeddings that are learnt from the training data alone."""

    def __init__(
        self,
        label_count: int,
        features: Sequence[Feature],
        characters: str,
        feature_size: int = 24,
        filters: int = 128,
        hidden_size: int = 128,
    ) -> None:
        super().__init__()
        sizes = {"feature_size": feature_size, "filters": filters, "hidden_size": hidden_size}
        self.settings = {"features": features, "characters": characters, **sizes}
        self.embedding = FeatureEmbedding(features, feature_size, dropout=0.3)
        self.spelling = Spelling(characters, feature_size, filters)
        # Two LSTMs on padded rows, one of them reversed, run far faster on a CPU than one on a PackedSequence.
        width = self.embedding.width + filters
        self.rightward, self.leftward = (nn.LSTM(width, hidden_size, batch_first=True) for _ in range(2))
        self.dropout = nn.Dropout(0.4)
        self.output = nn.Linear(2 * hidden_size, label_count)

    def encode(self, corpus: Document) -> Tokens:
        """The tokens' features, and each distinct word's characters."""
        words = corpus.columns[WORD]
        spellings = list(map(self.spelling.encode, words.values))
        return Tokens(corpus.sentence_bounds, self.embedding.encode(corpus), words.codes, spellings)

    def forward(self, batch: Tokens) -> Tensor:
        """Label scores (n, K)."""
        device = self.output.weight.device
        distinct, positions = np.unique(batch.words, return_inverse=True)
        spelt = self.spelling([batch.pieces[word] for word in distinct.tolist()])
        spelt = spelt.index_select(0, torch.as_tensor(positions, device=device))
        vectors = self.dropout(torch.cat([self.embedding(batch.features), spelt], 1))
        mask, mirror = (torch.as_tensor(array, device=device) for array in (batch.mask, _mirror(batch)))
        from_left = _states(self.rightward, padded(vectors, mask))[mask]
        from_right = _states(self.leftward, padded(vectors.index_select(0, mirror), mask))[mask].index_select(0, mirror)
        return self.output(self.dropout(torch.cat([from_left, from_right], 1)))


def fit(training: TrainingSet, options: Options, run: Run) -> NeuralModel:
    """Train the network, with a CRF on top unless the options say otherwise."""

    def build(corpus: Document) -> Scorer:
        counts = Counter(character for word in corpus.columns[WORD] for character in word)
        # Two lone surrogates side by side would come back from the model file as one character.
        characters = "".join(one for one in repeated_values(counts, run.ranks) if not "\ud800" <= one <= "\udfff")
        return BiLSTMScorer(len(training.labels), learn_features(corpus, run.ranks), characters)

    return train_network(build, _SCHEDULE, training, options.network, run)


def restore(contents: Contents, heads: Sequence[Head]) -> NeuralModel:
    """The reverse of `NeuralModel.contents`."""
    return restore_model(BiLSTMScorer, contents, heads)


def _states(lstm: nn.LSTM, rows: Tensor) -> Tensor:
    """The LSTM's states (B, T, H) for rows (B, T, D) of any length."""
    states, carried = [], None
    for piece in rows.split(_MOST_STEPS, dim=1):
        output, carried = lstm(piece.contiguous(), carried)
        states.append(output)
    return torch.cat(states, dim=1)


def _mirror(batch: Tokens) -> Array:
    """(n,): the positions that reverse each sentence."""
    return np.repeat(batch.bounds[:-1] + batch.bounds[1:] - 1, batch.lengths) - np.arange(len(batch.words))
