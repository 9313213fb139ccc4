"""A window network: the embeddings of each token and its neighbours, through one hidden layer."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import torch
from torch import Tensor, nn

from chainfield.document import WORD, Document
from chainfield.errors import ChainfieldError
from chainfield.models.interface import Head
from chainfield.models.neural.embedding import Feature, FeatureEmbedding, learn_features
from chainfield.models.neural.loop import Schedule, train_network
from chainfield.models.neural.model import NeuralModel, Scorer, restore_model
from chainfield.models.neural.tokens import PASS_SIZE, Tokens
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.runtime.store import Contents

MAX_WINDOW = 129
_DEFAULT_WINDOW = 5
_SCHEDULE = Schedule(epochs=10, batch_size=32, learning_rate=5e-3)


class WindowScorer(Scorer):
    """The window network of Collobert and others (2011)."""

    def __init__(
        self, label_count: int, features: Sequence[Feature], window: int, feature_size: int = 24, hidden_size: int = 128
    ) -> None:
        super().__init__()
        _check_window(window)
        self.settings = {
            "features": features,
            "window": window,
            "feature_size": feature_size,
            "hidden_size": hidden_size,
        }
        self.window = window
        self.embedding = FeatureEmbedding(features, feature_size, dropout=0.1)
        self.borders = nn.Parameter(torch.zeros(2, self.embedding.width))  # before a sentence, and after it
        self.hidden = nn.Sequential(nn.Linear(window * self.embedding.width, hidden_size), nn.ReLU(), nn.Dropout(0.2))
        self.output = nn.Linear(hidden_size, label_count)

    def encode(self, corpus: Document) -> Tokens:
        """The tokens' features."""
        return Tokens(corpus.sentence_bounds, self.embedding.encode(corpus), corpus.columns[WORD].codes)

    def forward(self, batch: Tokens) -> Tensor:
        """Label scores (n, K)."""
        count, reach = len(batch.words), self.window // 2
        vectors = torch.cat([self.embedding(batch.features), self.borders])
        firsts, stops = (np.repeat(edge, batch.lengths)[:, None] for edge in (batch.bounds[:-1], batch.bounds[1:]))
        seen = np.arange(count)[:, None] + np.arange(-reach, reach + 1)
        seen = np.where(seen < firsts, count, np.where(seen >= stops, count + 1, seen))
        parts = torch.as_tensor(seen, device=vectors.device).split(PASS_SIZE)
        return torch.cat(
            [self.output(self.hidden(nn.functional.embedding(part, vectors).flatten(1))) for part in parts]
        )


def fit(training: TrainingSet, options: Options, run: Run) -> NeuralModel:
    """Train the network, with a CRF on top unless the options say otherwise."""
    window = _DEFAULT_WINDOW if options.network.window is None else options.network.window
    _check_window(window)

    def build(corpus: Document) -> Scorer:
        return WindowScorer(len(training.labels), learn_features(corpus, run.ranks), int(window))

    return train_network(build, _SCHEDULE, training, options.network, run)


def restore(contents: Contents, heads: Sequence[Head]) -> NeuralModel:
    """The reverse of `NeuralModel.contents`."""
    return restore_model(WindowScorer, contents, heads)


def _check_window(window: int) -> None:
    if not (isinstance(window, Integral) and 0 < window <= MAX_WINDOW and window % 2):
        raise ChainfieldError(
            f"--window is {window!r}. The token is in its middle, so give an odd number up to {MAX_WINDOW}."
        )
