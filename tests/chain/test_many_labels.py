"""With hundreds of labels the kernels take other routes, which must give the textbook's answers."""

import numpy as np
import pytest

from chainfield.chain import ChainBatch


def textbook_viterbi(emissions, transitions):
    best, pointers = emissions[0], []
    for row in emissions[1:]:
        options = best[:, None] + transitions
        pointers.append(options.argmax(axis=0))
        best = options.max(axis=0) + row
    path = [best.argmax()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    return path[::-1], best.max()


@pytest.mark.parametrize("spread", [0, 2, 30])
@pytest.mark.parametrize("forbidden_share", [0.0, 0.3])
def test_skipping_labels_changes_no_best_path_and_no_tie(spread, forbidden_share):
    rng, label_count = np.random.default_rng(spread), 61
    # Small whole numbers add up exactly, and tie often.
    transitions = rng.integers(-2, 3, (label_count, label_count)).astype(float)
    transitions[rng.random(transitions.shape) < forbidden_share] = -np.inf
    sequences = [rng.integers(0, spread + 1, (length, label_count)).astype(float) for length in (1, 2, 9, 40, 3)]
    chains = ChainBatch.from_sequences(sequences, transitions)
    paths, scores = chains.viterbi()
    for emissions, path, score in zip(sequences, chains.split(paths), scores, strict=True):
        assert (path.tolist(), score) == textbook_viterbi(emissions, transitions)
