"""With hundreds of labels the kernels take other routes, which must give the textbook's answers."""

import numpy as np
import pytest

from chainfield import Document, train
from chainfield.chain import ChainBatch
from chainfield.chain.lattice import Lattice
from chainfield.linear import beam
from chainfield.linear.likelihood import Targets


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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [0.1, 1e5])
def test_skipping_labels_changes_no_bit_where_sums_are_rounded(dtype, size):
    rng, label_count = np.random.default_rng(0), 70
    # Tenths tie, but for their rounding. Labels share rows of transitions, as those of one class do.
    rows = rng.integers(-3, 4, (9, label_count)) * 0.1 + rng.integers(-2, 3, (9, 1)) * size
    transitions = rows[rng.integers(9, size=label_count)]
    emissions = rng.integers(0, 9, (600, label_count)) * 0.1 + rng.integers(0, 5, (600, label_count)) * size
    offsets, answers = np.arange(0, 601, 20), []
    for matrices in (transitions, np.broadcast_to(transitions, (600, *transitions.shape))):
        lattice, paths = Lattice(matrices, dtype), np.empty(600, np.int64)
        assert (lattice.reaches is not None) == (matrices is transitions)
        answers.append((lattice.decode(lattice.pad(emissions), offsets, paths).tolist(), paths.tolist()))
    assert answers[0] == answers[1]


def beam_loss_and_gradient(emissions, transitions, gold):
    lattice = Lattice(transitions, np.float32)
    scores, edges, count = lattice.pad(emissions), lattice.zero_edges(1), len(transitions)
    residuals, targets = np.empty_like(scores), Targets(np.array([0, 1, 1, 6]), np.array([1, 1, 0.5]), gold, None)
    value = beam.beam_loss(lattice, targets, scores, residuals, edges)
    return value, residuals[:, :count], edges[0, :count, :count]


def beam_by_definition(emissions, transitions, gold):
    """The loss of one sequence, where the transitions from a label outside the beam score 0."""
    alpha = np.exp(emissions[0])
    for token in range(1, len(gold)):
        in_beam = (alpha / alpha.sum() >= beam.LEAST_SHARE) | (np.arange(len(alpha)) == gold[token - 1])
        alpha = alpha @ np.exp(np.where(in_beam[:, None], transitions, 0.0)) * np.exp(emissions[token])
    return np.log(alpha.sum()) - emissions[np.arange(len(gold)), gold].sum() - transitions[gold[:-1], gold[1:]].sum()


def test_the_beam_loss_is_its_definition_and_has_that_gradient():
    rng, label_count = np.random.default_rng(0), 101
    emissions, transitions = rng.normal(0, 2, (6, label_count)), rng.normal(0, 1, (label_count, label_count))
    gold = rng.integers(0, label_count, 6).astype(np.int32)

    def defined(emissions, transitions):
        first = beam_by_definition(emissions[:1], transitions, gold[:1])
        return first + 0.5 * beam_by_definition(emissions[1:], transitions, gold[1:])

    value, by_emissions, by_transitions = beam_loss_and_gradient(emissions, transitions, gold)
    assert value == pytest.approx(defined(emissions, transitions), rel=1e-5)
    assert 0 < np.count_nonzero(by_transitions.any(axis=1)) < label_count
    for _ in range(5):
        moves = rng.normal(0, 1e-6, emissions.shape), rng.normal(0, 1e-6, transitions.shape)
        change = defined(emissions + moves[0], transitions + moves[1]) - defined(emissions, transitions)
        assert (by_emissions * moves[0]).sum() + (by_transitions * moves[1]).sum() == pytest.approx(change, rel=2e-3)


def test_a_beam_trains_one_model_on_any_threads_and_learns_from_transitions():
    # Words come in pairs. The second is always "x", and only the label before it tells its label.
    rng = np.random.default_rng(0)
    numbers = [rng.integers(0, 60, 4).tolist() for _ in range(400)]
    words = [[word for number in row for word in (f"w{number}", "x")] for row in numbers]
    # Labels of one character have no parts, which would be trained another way.
    firsts, seconds = ([chr(start + number) for number in range(60)] for start in (0x4E00, 0x5E00))
    tags = [[tag for number in row for tag in (firsts[number], seconds[number])] for row in numbers]
    one, three = (train(Document.from_sentences(words, tags), threads=threads) for threads in (1, 3))
    assert len(one.labels) >= beam.LEAST_LABELS and one.contents().checksum() == three.contents().checksum()
    assert one.tag(["w7", "x", "w59", "x"]).tags == [firsts[7], seconds[7], firsts[59], seconds[59]]
    number = one.labels.names.index
    assert one.model.weights[0].transitions[number(firsts[7])].argmax() == number(seconds[7])
