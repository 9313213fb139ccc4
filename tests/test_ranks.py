"""Several real processes, on the loopback address only."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from chainfield import load, train
from chainfield.runtime import store

pytest.importorskip("torch")
KEEPING_STATE = """
from chainfield import cli
from chainfield.runtime.checkpoint import Checkpoint
Checkpoint.discard = lambda _: None
cli.main()
"""


@pytest.fixture
def shards(repository, write):
    """Uneven shards, one of them with labels that the others lack."""
    sentences = (repository / "examples/pos-ru.conll").read_text("utf-8").split("\n\n")
    parts = [sentences[:5], sentences[5:14], sentences[14:]]
    return [write(f"shard-{number}.conll", "\n\n".join(part)) for number, part in enumerate(parts)]


@pytest.fixture
def start_ranks(tmp_path):
    """Start ranks with the variables that torchrun sets, so that each can be watched and killed."""
    started = []

    def start(size, *arguments, program=("-m", "chainfield")):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        shared = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
        for rank in range(size):
            environment = {**os.environ, **shared, "RANK": str(rank), "GLOO_SOCKET_IFNAME": "lo"}
            command = [sys.executable, *program, *map(str, arguments)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
            started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes))
        return started[-size:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(processes, fails=False):
    outputs = [process.communicate(timeout=280) for process in processes]
    for process, (_, messages) in zip(processes, outputs, strict=True):
        assert "Traceback" not in messages and bool(process.returncode) == fails, messages
    return outputs


def marginals(tagger, text):
    return tagger.chain([tagger.tag(text)]).marginals()


def test_torchrun_finds_the_model_of_one_process(shards, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["--master-addr", "127.0.0.1", "--master-port", str(probe.getsockname()[1])]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address]
    done = subprocess.run(
        [*launcher, "-m", "chainfield", "train", *shards, "-o", "many.model"],
        cwd=tmp_path,
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        encoding="utf-8",
        timeout=280,
    )
    assert done.returncode == 0 and "237 tokens" in done.stderr and "on 2 ranks" in done.stderr, done.stderr
    assert (tmp_path / "many.model").read_bytes() == store.to_bytes(train(shards).contents())


def test_empty_shards_and_idle_ranks(start_ranks, repository, write, tmp_path):
    records = (repository / "examples/entities.jsonl").read_text("utf-8").splitlines()
    files = [write("0.jsonl", ""), write("1.jsonl", records[16]), write("2.jsonl", "\n".join(records))]
    finish(start_ranks(4, "train", *files, "-o", "many.model"))
    assert (tmp_path / "many.model").read_bytes() == store.to_bytes(train(files[1:]).contents())


def test_ranks_learn_the_same_tables_of_usual_tags_and_spans(start_ranks, repository, write, tmp_path):
    # Repeated, because a corpus of under 2,000 tokens has no such tables.
    lines = (repository / "examples/kaomoji.txt").read_text("utf-8").splitlines(True) * 8
    files = [write("0.txt", "".join(lines[:3])), write("1.txt", "".join(lines[3:]))]
    finish(start_ranks(2, "train", *files, "--format", "inline", "-o", "many.model"))
    one = train(files, format="inline").contents()
    assert "span/keys" in one.arrays and (tmp_path / "many.model").read_bytes() == store.to_bytes(one)


def test_real_ranks_sum_to_the_objective_of_one_process(start_ranks, shards, write, tmp_path):
    # A checkpoint holds the objective in full, and one step from zero leads both runs to the same weights.
    template, objectives = write("template", "U0:%x[0,0]\nU1:%x[-1,0]\nB\n"), []
    for size in (1, 2):
        arguments = ["train", *shards, "--template", template, "--max-iterations", 1, "--checkpoint-every", 0]
        finish(start_ranks(size, *arguments, "-o", f"{size}.model", program=("-c", KEEPING_STATE)))
        with store.opened(tmp_path / f"{size}.model.checkpoint") as saved:
            objectives.append(saved.arrays["iterations"][:, 1])
    assert len(objectives[0]) == 2 and objectives[1] == pytest.approx(objectives[0], rel=1e-6)


def test_a_killed_rank_stops_the_others_and_the_run_resumes(start_ranks, shards, write, tmp_path):
    template = write("template", "U0:%x[0,0]\nU1:%x[-1,0]\nB\n")
    arguments = ["train", *shards, "--template", template, "--c1", "0.001", "--c2", "0", "-o", "many.model"]
    leader, other = start_ranks(2, *arguments, "--checkpoint-every", "0")
    while not (tmp_path / "many.model.checkpoint").exists() and leader.poll() is None:
        time.sleep(0.002)
    other.send_signal(signal.SIGKILL)
    assert "another rank stopped" in finish([leader], fails=True)[0][1]
    assert not (tmp_path / "many.model").exists()

    assert "found the checkpoint" in finish(start_ranks(2, *arguments))[0][1]
    assert not (tmp_path / "many.model.checkpoint").exists()
    one = train(shards, template=template, c1=0.001, c2=0)
    text = "Старый паркет громко скрипел ."
    assert np.allclose(marginals(load(tmp_path / "many.model"), text), marginals(one, text), atol=1e-2)


@pytest.mark.parametrize("sizes", [(2, 1), (1, 2)])
def test_a_run_resumes_on_another_number_of_ranks(start_ranks, shards, tmp_path, sizes):
    arguments = ["train", *shards, "--dev", shards[0], "--checkpoint-every", 0, "-o", "any.model"]
    finish(start_ranks(sizes[0], *arguments, program=("-c", KEEPING_STATE)))
    unbroken = (tmp_path / "any.model").read_bytes()
    assert "found the checkpoint" in finish(start_ranks(sizes[1], *arguments))[0][1]
    assert (tmp_path / "any.model").read_bytes() == unbroken


def test_a_network_trains_on_uneven_shards(start_ranks, shards, tmp_path):
    finish(start_ranks(2, "train", *shards, "--model", "window", "--epochs", "30", "-o", "many.model"))
    with store.opened(tmp_path / "many.model") as contents:
        assert "SCONJ" in json.dumps(contents.settings["heads"])  # which only the second rank saw
    assert load(tmp_path / "many.model").evaluate(shards).accuracy > 0.8


def test_tagging_shares_out_the_files_and_keeps_their_order(start_ranks, chainfield, shards, tmp_path):
    train(shards).save(tmp_path / "one.model")
    first, second = finish(start_ranks(2, "tag", "one.model", *shards))
    assert (first[0], second[0]) == (chainfield("tag", "one.model", *shards).stdout, "")
