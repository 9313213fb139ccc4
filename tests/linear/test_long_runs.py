"""Training over several ranks, and from a checkpoint, against one unbroken run."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from linear_data import random_examples
from numpy.testing import assert_allclose
from thread_ranks import ThreadRanks

from chainfield.errors import ChainfieldError
from chainfield.linear.fitting import choose_edge_pairs, choose_pairs, choose_transitions, fit_weights
from chainfield.optimize import Settings
from chainfield.runtime.checkpoint import Checkpoint
from chainfield.runtime.distributed import ALONE


def fit(examples, settings, ranks=ALONE, min_freq=0, **more):
    chosen = {"min_freq": min_freq, "ranks": ranks}
    pairs, edges = (choose(examples, False, settings, 1, **chosen) for choose in (choose_pairs, choose_edge_pairs))
    transitions = choose_transitions(examples, False, **chosen)
    return fit_weights(examples, pairs, transitions, settings, 1, edge_pairs=edges, ranks=ranks, **more)


def shard(examples, first, stop):
    offsets = examples.features.offsets
    return replace(
        examples,
        features=examples.features.sequences(first, stop),
        edge_features=examples.edge_features.sequences(first, stop),
        labels=examples.labels[offsets[first] : offsets[stop]],
        sequence_weights=examples.sequence_weights[first:stop],
    )


@pytest.mark.parametrize("min_freq", [0, 3])
def test_ranks_take_the_steps_of_one_process(min_freq, tmp_path):
    examples = random_examples(np.random.default_rng(0), [6] * 20, 4, 30, real=True, weighted=True, dense=2, edges=True)
    examples.sequence_weights[-1] = 0  # the last rank has nothing to learn from
    settings, group, observers = Settings(max_iterations=6), (threading.Barrier(3, timeout=120), [None] * 3), set()
    alone = fit(examples, settings, min_freq=min_freq).minimum

    def on_rank(rank):
        own, ranks = shard(examples, *[(0, 2), (2, 19), (19, 20)][rank]), ThreadRanks(rank, 3, group)
        checkpoint = Checkpoint(tmp_path / str(rank), "same", 0)
        return fit(own, settings, ranks, min_freq, observe=lambda *_: observers.add(rank), checkpoint=checkpoint)

    with ThreadPoolExecutor(3) as pool:
        leader, *others = (found.minimum for found in pool.map(on_rank, range(3)))
    assert_allclose(leader.point, alone.point, atol=1e-4)
    assert leader.iterations[-1].objective == pytest.approx(alone.iterations[-1].objective, rel=1e-6)
    assert observers == {0} and [path.name for path in tmp_path.iterdir()] == ["0"]
    for other in others:
        assert np.array_equal(other.point, leader.point)
        assert (other.iterations, other.reason) == (leader.iterations, "max_iterations")


@pytest.mark.parametrize("settings", [Settings(), Settings(c1=0.2, c2=0.01), Settings(linesearch="MoreThuente")])
@pytest.mark.parametrize("stop", [2, 11])
def test_a_resumed_run_is_the_unbroken_one(settings, stop, tmp_path):
    examples = random_examples(np.random.default_rng(0), [9] * 30, 4, 40)
    unbroken, checkpoint, seen = fit(examples, settings).minimum, Checkpoint(tmp_path / "state", "same", 0), []
    fit(examples, settings, checkpoint=checkpoint, observe=lambda step, _: step.number == stop)
    resumed = fit(examples, settings, checkpoint=checkpoint, observe=lambda step, _: seen.append(step.number)).minimum
    assert seen[0] == stop and resumed.iterations == unbroken.iterations
    assert np.array_equal(resumed.point, unbroken.point)
    with pytest.raises(ChainfieldError, match="damaged"):
        fit(examples, replace(settings, num_memories=3), checkpoint=checkpoint)
