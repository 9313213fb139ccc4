"""How time and memory grow with the corpus, and what several ranks cost. Parts: growth, stream, ranks."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from crfsuite_peer import read_sentences
from harness import CHAINFIELD, corpora, heading, row, run_process, timed

from chainfield import load, train
from chainfield.data import formats
from chainfield.runtime.distributed import joined
from chainfield.runtime.progress import Progress

FOLDER = corpora() / "chunk-en"


def write_corpus(path: Path, tokens: int, gap: str = "\n") -> None:
    """CoNLL-2000 again and again. Each copy has its own rare words, so the vocabulary grows as in real text."""
    sentences = list(read_sentences(FOLDER / "train.txt"))
    counts = Counter(word for sentence in sentences for word, _, _ in sentence)
    with path.open("w", encoding="utf-8") as file:
        for number in range(tokens):
            copy, sentence = divmod(number, len(sentences))
            for word, pos, tag in sentences[sentence][:tokens]:
                file.write(f"{word if counts[word] > 1 else word[:1] + 'q' * copy + word[1:]} {pos} {tag}\n")
            file.write(gap)
            if (tokens := tokens - len(sentences[sentence])) <= 0:
                return


def time_iterations(corpus: str, report: str) -> None:
    """In a process of its own: train with the defaults, and note when each iteration ends."""
    ends: list[float] = []
    Progress.step = lambda *_: ends.append(time.perf_counter())
    weights = len(train(corpus).model.weights[0].states)
    Path(report).write_text(json.dumps([len(ends), float(np.median(np.diff(ends))), weights]))


def growth(scratch: Path) -> None:
    heading("Tokens", "Iterations", "An iteration", "Whole run", "Peak memory", "Bytes a token, past a tiny run's")
    corpus, report, floor = scratch / "corpus.conll", scratch / "report", None
    for tokens in (2000, 2000, 20_000, 200_000, 2_000_000):
        write_corpus(corpus, tokens)
        run = run_process(sys.executable, __file__, "--iterations", corpus, report)
        iterations, seconds, _ = json.loads(report.read_text())
        if tokens == 2000:  # the first of these may compile
            floor = run.megabytes
            continue
        cells = f"{1e3 * seconds:.1f} ms", f"{run.seconds:.1f} s", f"{run.megabytes:,.0f} MB"
        row(f"{tokens:,}", iterations, *cells, f"{(run.megabytes - floor) * 1e6 / tokens:,.0f}")


def stream(scratch: Path) -> None:
    heading("Job", "Time", "Peak memory")
    corpus, model = scratch / "corpus.conll", scratch / "model"
    write_corpus(corpus, 20_000)
    train(corpus).save(model)
    run_process(*CHAINFIELD, "tag", model, corpus)
    write_corpus(corpus, 1_000_000)
    jobs: dict[str, Any] = {"tag 1 million tokens": ["tag", model, corpus]}
    jobs["tag 10 million tokens"] = ["tag", model, scratch / "large.conll"]
    jobs["tag one sequence of 1 million"] = ["tag", model, scratch / "long.conll"]
    jobs["train on it, 5 iterations"] = ["train", scratch / "long.conll", "--max-iterations", 5, "-o", scratch / "m"]
    (scratch / "large.conll").write_bytes(corpus.read_bytes() * 10)
    write_corpus(scratch / "long.conll", 1_000_000, gap="")
    for name, arguments in jobs.items():
        run = run_process(*CHAINFIELD, *arguments)
        row(name, f"{run.seconds:.1f} s", f"{run.megabytes:,.0f} MB")


def time_exchange() -> None:
    """Under torchrun: what an iteration sends, which is the weights out and a gradient back."""
    with joined() as ranks:
        weights = np.ones(4_000_000)
        seconds, _ = timed(lambda: ranks.sum_at_leader(ranks.broadcast(weights)), repeats=9)
        if ranks.leads:
            print(f"{1e9 * seconds / len(weights):.1f} ns a weight")


def on_two_ranks(*arguments: object) -> subprocess.CompletedProcess[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = "--master-addr", "127.0.0.1", "--master-port", probe.getsockname()[1]
    command = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, *address, *arguments
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=True)


def ranks(scratch: Path) -> None:
    heading("Features", "One process", "Two ranks", "Test tags that agree", "Model files")
    sentences = (FOLDER / "train.txt").read_text(encoding="utf-8").split("\n\n")
    shards = [scratch / "shard-0.conll", scratch / "shard-1.conll"]
    for shard, part in zip(shards, (sentences[:4000], sentences[4000:]), strict=True):
        shard.write_text("\n\n".join(part), encoding="utf-8")
    test = list(formats.read(FOLDER / "test.txt", None, formats.ReadRequest()))
    # After one step from zero the two have the same weights, so that row compares the objective alone.
    template = ["--template", FOLDER / "chunking.template"]
    runs = {"default": [], "template, one step": [*template, "--max-iterations", "1"], "template": template}
    for name, options in runs.items():
        command = ["-m", "chainfield", "train", *shards, *options, "-o"]
        one = subprocess.run([sys.executable, *command, scratch / "one"], capture_output=True, text=True, check=True)
        two = on_two_ranks(*command, scratch / "two")
        last_lines = ("iteration" + done.stderr.split("\niteration")[-1].split("(")[0] for done in (one, two))
        tags = [[tag for doc in load(scratch / own).tag_all(test) for tag in doc.tags] for own in ("one", "two")]
        files = "identical" if (scratch / "one").read_bytes() == (scratch / "two").read_bytes() else "differ"
        row(name, *(" ".join(line.split()) for line in last_lines), f"{np.equal(*tags).mean():.3%}", files)
    print(f"\nexchange between two ranks on loopback: {on_two_ranks(__file__, '--exchange').stdout}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--iterations"]:
        time_iterations(*sys.argv[2:])
    elif sys.argv[1:] == ["--exchange"]:
        time_exchange()
    else:
        for part in sys.argv[1:] or ["growth", "stream", "ranks"]:
            with tempfile.TemporaryDirectory() as folder:
                {"growth": growth, "stream": stream, "ranks": ranks}[part](Path(folder))
