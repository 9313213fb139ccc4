"""A model's weights as one vector of parameters, and back."""

import numpy as np

from chainfield.errors import ChainfieldError
from chainfield.linear.examples import Pairs
from chainfield.linear.weights import PairWeights, Weights
from chainfield.native.jit import Array


class ParameterLayout:
    """First the weights of `pairs`, then of the `free_transitions` (K, K) bool, then of `edge_pairs`."""

    def __init__(
        self, pairs: Pairs, free_transitions: Array, edge_pairs: Pairs | None = None, dense_count: int = 0
    ) -> None:
        self.pairs, self.free_transitions, self.edge_pairs = pairs, free_transitions, edge_pairs
        self._dense_count, self._label_count = dense_count, len(free_transitions)
        if pairs.starts[dense_count] != dense_count * self._label_count:
            raise ChainfieldError("the vectors lack a weight for some label. Take the pairs from choose_pairs.")
        self.states = slice(0, len(pairs))
        self.transitions = slice(len(pairs), len(pairs) + int(free_transitions.sum()))
        self.size = self.transitions.stop + (0 if edge_pairs is None else len(edge_pairs))
        self.edges = slice(self.transitions.stop, self.size)

    def weights(self, parameters: Array) -> Weights:
        """The model that the parameters stand for. All but its transitions share their memory."""
        transitions, edges = np.zeros(self.free_transitions.shape), None
        transitions[self.free_transitions] = parameters[self.transitions]
        if self.edge_pairs is not None:
            edges = PairWeights(self.edge_pairs, parameters[self.edges], self._label_count**2)
        return Weights(self.pairs, parameters[self.states], transitions, edges, self._dense_count)

    def parameters(self, start: Weights | None) -> Array:
        """The weights of a model with the same numbers for its attributes and labels, and 0 where it has none."""
        parameters, labels = np.zeros(self.size), self._label_count
        if start is not None:
            parameters[self.states] = start.state_weights.at(self.pairs, labels)
            transitions = np.pad(start.transitions, (0, labels - len(start.transitions)))
            parameters[self.transitions] = transitions[self.free_transitions]
            if self.edge_pairs is not None and (edges := start.edges_among(labels)) is not None:
                parameters[self.edges] = edges.at(self.edge_pairs, labels**2)
        return parameters
