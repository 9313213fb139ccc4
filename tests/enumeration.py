"""The oracle for inference: list every path."""

from itertools import product

import numpy as np


class Enumeration:
    def __init__(self, emissions, transitions, start=None, end=None):
        self.emissions = np.asarray(emissions, float)
        self.n, self.k = self.emissions.shape
        self.transitions = np.broadcast_to(transitions, (self.n - 1, self.k, self.k))
        self.start = np.zeros(self.k) if start is None else np.asarray(start, float)
        self.end = np.zeros(self.k) if end is None else np.asarray(end, float)
        self.paths = np.array(list(product(range(self.k), repeat=self.n)))
        self.scores = self._inner(self.paths, 0) + self.start[self.paths[:, 0]] + self.end[self.paths[:, -1]]
        self.log_z = np.logaddexp.reduce(self.scores)

    def _inner(self, paths, first):
        tokens = np.arange(first, first + paths.shape[1])
        steps = self.transitions[tokens[:-1], paths[:, :-1], paths[:, 1:]]
        return self.emissions[tokens, paths].sum(axis=1) + steps.sum(axis=1)

    @property
    def probabilities(self):
        weights = np.exp(self.scores - self.scores.max())
        return weights / weights.sum()

    def marginals(self):
        return np.array([np.bincount(column, self.probabilities, self.k) for column in self.paths.T])

    def edge_marginals(self):
        pairs = self.paths[:, :-1] * self.k + self.paths[:, 1:]
        counts = [np.bincount(column, self.probabilities, self.k**2) for column in pairs.T]
        return np.reshape(counts, (self.n - 1, self.k, self.k))

    def entropy(self):
        chances = self.probabilities[self.probabilities > 0]
        return -(chances * np.log(chances)).sum()

    def forward(self):
        table = np.empty((self.n, self.k))
        for token, label in np.ndindex(table.shape):
            prefixes = np.array([(*head, label) for head in product(range(self.k), repeat=token)])
            table[token, label] = np.logaddexp.reduce(self._inner(prefixes, 0) + self.start[prefixes[:, 0]])
        return table

    def backward(self):
        table = np.tile(self.end, (self.n, 1))
        for token, label in np.ndindex(self.n - 1, self.k):
            tails = np.array(list(product(range(self.k), repeat=self.n - 1 - token)))
            scores = self.transitions[token, label, tails[:, 0]] + self._inner(tails, token + 1)
            table[token, label] = np.logaddexp.reduce(scores + self.end[tails[:, -1]])
        return table
