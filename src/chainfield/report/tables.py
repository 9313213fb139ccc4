"""The chain's answers for one document, asked for once and shared by every part of the page."""

from dataclasses import dataclass

import numpy as np

from chainfield.document import Document
from chainfield.labels import Constraints
from chainfield.models.interface import Scores
from chainfield.native.jit import Array
from chainfield.tagger import Tagger


@dataclass(frozen=True, eq=False)
class ChainTables:
    """For N tokens in S sentences, and K labels."""

    scores: Scores
    rules: Constraints | None
    forward: Array  # (N, K)
    backward: Array  # (N, K)
    marginals: Array  # (N, K)
    log_z: Array  # (N,): that of each token's sentence
    path: Array  # (N,)
    path_probabilities: Array  # (S,)

    @classmethod
    def of(cls, tagger: Tagger, document: Document) -> "ChainTables":
        """`document` is one that the tagger has tagged."""
        scores, rules = tagger.model.scores([document])[0], tagger.labels.constraints
        chain = scores.chain(document.sentence_bounds, rules)
        (path, best), log_z = chain.viterbi(), chain.log_partition()
        return cls(
            scores,
            rules,
            chain.forward(),
            chain.backward(),
            chain.marginals(),
            np.repeat(log_z, np.diff(chain.offsets)),
            path,
            np.exp(np.minimum(best - log_z, 0.0)),
        )

    def link_probabilities(self, tokens: Array, labels: Array, next_labels: Array) -> Array:
        """(M,): a few edge marginals. With hundreds of labels, all N × K × K would not fit in memory."""
        after, transitions = (tokens + 1, next_labels), self.scores.transitions
        steps = (
            transitions[labels, next_labels] if transitions.ndim == 2 else transitions[tokens + 1, labels, next_labels]
        )
        if self.rules is not None:
            steps = steps + self.rules.transitions[labels, next_labels]
        through = self.forward[tokens, labels] + steps + self.scores.emissions[after] + self.backward[after]
        return np.exp(np.minimum(through - self.log_z[tokens], 0.0))
