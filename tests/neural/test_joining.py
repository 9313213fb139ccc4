"""How ranks meet and wait for each other, on the loopback address only."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from chainfield.runtime import distributed

pytest.importorskip("torch")
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "MASTER_ADDR": "127.0.0.1"}

RESTARTED = """
import os, pathlib, time
from datetime import timedelta
import torch.distributed
from chainfield.runtime import distributed

is_first = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
if not is_first and os.environ["RANK"] == "1":
    time.sleep(1)  # meanwhile the other rank can find only this one's former address
with distributed.joined() as everyone:
    assert everyone.gather(everyone.rank) == [0, 1]
    if is_first:
        os._exit(1)
    distributed._PATIENCE = timedelta(seconds=1)
    if everyone.where(everyone.leads):
        time.sleep(1.5)  # longer than the ranks at work would wait for each other
    pathlib.Path(f"rank {everyone.rank}").write_text(str(everyone.gather("done")))
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_restarted_ranks_meet_again_and_an_idle_one_outwaits_the_work(port, write, tmp_path):
    options = ["--nproc-per-node", "2", "--max-restarts", "1", "--master-addr", "127.0.0.1", "--master-port", str(port)]
    command = [sys.executable, "-m", "torch.distributed.run", *options, write("job.py", RESTARTED)]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | LOOPBACK, stderr=subprocess.PIPE, text=True) as run:
        try:
            messages = run.communicate(timeout=200)[1]
        finally:
            run.terminate()  # torchrun then ends its ranks
    assert run.returncode == 0, messages
    assert [path.read_text() for path in tmp_path.glob("rank *")] == ["['done', 'done']"] * 2


def test_the_group_outlives_what_its_threads_still_hold(monkeypatch):
    held, left = [], []

    def all_reduce(tensor, group):
        held.append(tensor)
        threading.Timer(0.05, held.clear).start()

    library = SimpleNamespace(get_rank=lambda: 0, get_world_size=lambda: 2, group=SimpleNamespace(WORLD=None))
    library.all_reduce, library.destroy_process_group = all_reduce, lambda: left.append(len(held))
    for name, stand_in in {"launched_size": lambda: 2, "_library": lambda: library, "_join": lambda _: None}.items():
        monkeypatch.setattr(distributed, name, stand_in)
    with distributed.joined() as ranks:
        ranks.sum(np.ones(1))
    assert left == [0]


def test_ranks_that_cannot_connect_are_told_to_name_their_interface():
    error = RuntimeError(
        "Gloo connectFullMesh failed with [/gloo/pair.cc:152] timed out connecting: remote=[127.0.1.1]"
    )
    message = str(distributed.lost_rank(error))
    assert "127.0.1.1" in message and "GLOO_SOCKET_IFNAME" in message and "pair.cc" not in message


def test_a_rank_that_waits_for_another_can_be_stopped(port, repository, tmp_path):
    command = [sys.executable, "-m", "chainfield", "train", repository / "examples/pos-ru.conll", "-o", "own.model"]
    environment = os.environ | LOOPBACK | {"MASTER_PORT": str(port), "RANK": "0", "WORLD_SIZE": "2"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as rank:
        try:
            while rank.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            rank.send_signal(signal.SIGINT)
            assert "Traceback" not in rank.communicate(timeout=30)[1]
        finally:
            rank.kill()
    assert rank.returncode == -signal.SIGINT
