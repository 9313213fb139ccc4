"""Vectors for tokens, learnt from nothing: one for each way of looking at each column."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chainfield.document import WORD, Document
from chainfield.features.views import VIEWS, Form, View
from chainfield.native.jit import Array
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.store import require

# Saved models name these views. To improve one, add a view with a new name.
_VIEWS: dict[str, View] = {
    **VIEWS,
    "script": Form(lambda word: unicodedata.name(word[:1] or " ", "").partition(" ")[0]),
}
_WORD_VIEWS = ("lower", "shape", "prefix2", "prefix3", "suffix1", "suffix2", "suffix3", "suffix4")
_CHARACTER_VIEWS = ("text", "category", "script")
_MOST_VALUES = 200_000

# A column, a view of it, and the values that have a vector of their own.
Feature = tuple[str, str, list[str]]


def learn_features(corpus: Document, ranks: Ranks = ALONE, with_words: bool = True) -> list[Feature]:
    """The values seen more than once. The others train the vector that stands for all unknown values."""
    views = _CHARACTER_VIEWS if corpus.unit == "char" else _WORD_VIEWS
    chosen = [(WORD, view) for view in views if with_words]
    chosen += [(name, "text") for name in corpus.columns if name != WORD]
    features = []
    for name, view in chosen:
        column, counts = corpus.columns[name], Counter[Any]()
        for value, count in zip(_VIEWS[view](column.values), np.bincount(column.codes).tolist(), strict=False):
            counts[value] += count
        del counts[None]
        features.append((name, view, repeated_values(counts, ranks)))
    return features


def repeated_values(counts: Counter[str], ranks: Ranks) -> list[str]:
    """What the ranks together have seen more than once, commonest first."""
    total = Counter[str]()
    for shard_counts in ranks.gather(counts):
        total.update(shard_counts)
    return [value for value, count in total.most_common(_MOST_VALUES) if count > 1]


class FeatureEmbedding(nn.Module):
    """A token's vector is those of its F features, side by side."""

    def __init__(self, features: Sequence[Feature], size: int, dropout: float) -> None:
        super().__init__()
        require(all(isinstance(name, str) and view in _VIEWS for name, view, _ in features), "a feature is invalid")
        self.features, self.dropout, self.width = features, dropout, size * len(features)
        self.columns = list(dict.fromkeys([WORD, *(name for name, _, _ in features)]))
        # Each feature's rows of the table begin with the one for unknown values.
        *self.unknown, rows = np.cumsum([0, *(len(values) + 1 for _, _, values in features)]).tolist()
        self.rows = [
            {value: row for row, value in enumerate(values, unknown + 1)}
            for (_, _, values), unknown in zip(features, self.unknown, strict=True)
        ]
        self.table = nn.Parameter(torch.empty(rows, size).uniform_(-0.2, 0.2), requires_grad=bool(features))

    def encode(self, corpus: Document) -> Array:
        """(N, F): each token's rows of the table."""
        encoded = np.empty((len(corpus), len(self.features)), np.int64)
        for position, (name, view, _) in enumerate(self.features):
            column, rows, unknown = corpus.columns[name], self.rows[position], self.unknown[position]
            seen = _VIEWS[view](column.values)
            encoded[:, position] = np.array([rows.get(value, unknown) for value in seen])[column.codes]  # type: ignore[arg-type]
        return encoded

    def forward(self, features: Array) -> Tensor:
        """(n, F) to (n, width). In training some values pass for unknown, so that no one of them is relied on."""
        rows = torch.as_tensor(features, device=self.table.device)
        if self.training:
            hidden = torch.rand(rows.shape, device=rows.device) < self.dropout
            rows = torch.where(hidden, rows.new_tensor(self.unknown), rows)
        return nn.functional.embedding(rows, self.table).flatten(1)
