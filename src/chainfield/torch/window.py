"""A window network: the embeddings of each token and its neighbours, through one hidden layer."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import torch
from torch import Tensor, nn

from chainfield.document import WORD, Document
from chainfield.errors import ChainfieldError
from chainfield.labels import LabelSet
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.store import Contents
from chainfield.torch.neural.embedding import Feature, FeatureEmbedding, learn_features
from chainfield.torch.neural.loop import LOOP_OPTIONS, Recipe, train_network
from chainfield.torch.neural.model import NeuralModel, Scorer, restore_model
from chainfield.torch.neural.tokens import PASS_SIZE, Tokens

OPTIONS = LOOP_OPTIONS | {"window"}
MAX_WINDOW = 129
_DEFAULT_WINDOW = 5
_RECIPE = Recipe(epochs=10, batch_size=32, learning_rate=5e-3)


class WindowScorer(Scorer):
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
        return Tokens(corpus.sentence_bounds, self.embedding.encode(corpus), corpus.columns[WORD].codes)

    def forward(self, batch: Tokens) -> Tensor:
        count, reach = len(batch.words), self.window // 2
        vectors = torch.cat([self.embedding(batch.features), self.borders])
        firsts, stops = (np.repeat(edge, batch.lengths)[:, None] for edge in (batch.bounds[:-1], batch.bounds[1:]))
        seen = np.arange(count)[:, None] + np.arange(-reach, reach + 1)
        seen = np.where(seen < firsts, count, np.where(seen >= stops, count + 1, seen))
        parts = torch.as_tensor(seen, device=vectors.device).split(PASS_SIZE)
        return torch.cat(
            [self.output(self.hidden(nn.functional.embedding(part, vectors).flatten(1))) for part in parts]
        )


def fit(documents: Sequence[Document], labels: LabelSet, options: Options, progress: Progress) -> NeuralModel:
    window = _DEFAULT_WINDOW if options.window is None else options.window
    _check_window(window)

    def build(corpus: Document) -> Scorer:
        return WindowScorer(len(labels), learn_features(corpus, options.ranks), int(window))

    return train_network(build, _RECIPE, documents, labels, options, progress)


def restore(contents: Contents, labels: LabelSet) -> NeuralModel:
    return restore_model(WindowScorer, contents, labels)


def _check_window(window: int) -> None:
    if not (isinstance(window, Integral) and 0 < window <= MAX_WINDOW and window % 2):
        raise ChainfieldError(
            f"--window is {window!r}. The token is in its middle, so give an odd number up to {MAX_WINDOW}."
        )
