"""Runs that are cut short, and runs that two ranks share."""

import os
import shutil
import subprocess
import sys

import pytest

from chainfield import ChainfieldError, train
from chainfield.runtime.checkpoint import Checkpoint

pytest.importorskip("torch")

# Two ranks meet through a file and talk on loopback. The second has too few sentences to be in every step.
TWO_RANKS = """
import sys
from dataclasses import replace
import torch, torch.distributed as library
from chainfield import Document
from chainfield.runtime.checkpoint import Checkpoint
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.labels import LabelSet
from chainfield.models.options import Options
from chainfield.data.tag_summary import TagSummary
from chainfield.models.run import Run, TrainingSet
from chainfield.runtime.progress import Progress
from chainfield.models.neural import bilstm, window
from chainfield.models.neural import data, tokens
from chainfield.models.neural.embedding import learn_features
from chainfield.models.neural.gradient import Gradient
from chainfield.models.neural.network import Network

rank, folder = int(sys.argv[1]), sys.argv[2]
library.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
ranks = Ranks(rank, 2, library.group.WORLD)
shards = [[["to", "Oslo"], ["to", "Oslo", "now"]] * 20, [["by", "sea"]] * 3]
def document(sentences):
    return Document.from_sentences(sentences, [[word[0] for word in words] for words in sentences])
own, whole = document(shards[rank]), document(shards[0] + shards[1])
labels, features = TagSummary.of([whole]).label_set(), learn_features(own, ranks)
assert features == learn_features(whole)

def gradient(corpus, ranks):
    torch.manual_seed(0)
    network = Network(window.WindowScorer(len(labels), features, 3), labels, True).eval()
    gold = labels.encode(corpus.labels, corpus.sentence_bounds)
    summed = Gradient(network, network.scorer.encode(corpus), gold, ranks)
    loss = summed.add(summed.sizes.argsort(), 0.5)
    return loss, [weight.grad for weight in network.parameters()]
tokens.PASS_SIZE = 64  # the first rank needs more passes than the second
torch.testing.assert_close(gradient(own, ranks), gradient(whole, ALONE), rtol=1e-4, atol=1e-4)

class Midway(Checkpoint):
    def save_if_due(self, state):
        if state().settings["steps"] == 17:
            super().save_if_due(state)
data._FEWEST_TO_SPLIT = 10
options, training = Options.from_keywords({"epochs": 4, "batch_size": 4}), TrainingSet([own], labels, None)
run = Run(1, ranks, Progress(True), Midway(f"{folder}/state", "run", 0))
unbroken, resumed = (bilstm.fit(training, options, run) for _ in range(2))
assert len(set(ranks.gather(unbroken.contents().checksum()) + ranks.gather(resumed.contents().checksum()))) == 1
assert data.score(resumed, own, labels, ALONE) == ("accuracy", 1)

window.WindowScorer.pretrained_checksum = rank
try:
    window.fit(training, options, run)
except ValueError as error:
    print(error, file=sys.stderr)
library.destroy_process_group()
"""


@pytest.mark.parametrize(("kind", "steps"), [("window", 4), ("bilstm", 7), ("transformer", 6)])
def test_a_resumed_run_ends_with_the_same_model(kind, steps, request, travel, tmp_path, monkeypatch, capsys):
    options = {"model": kind, "dev": travel(8, seed=1), "epochs": 3, "batch_size": 4, "threads": 1, "device": "cpu"}
    options |= {"encoder": request.getfixturevalue("encoder")} if kind == "transformer" else {}
    unbroken = train(travel(16), **options)
    options |= {"checkpoint": tmp_path / "state", "checkpoint_every": 0, "verbose": True}
    save = Checkpoint.save_if_due

    def save_and_stop(self, state):
        if state().settings["steps"] == steps:
            save(self, state)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save_if_due", save_and_stop)
        train(travel(16), **options)
    assert train(travel(16), **options).model.contents().checksum() == unbroken.model.contents().checksum()
    assert f"after step {steps}" in capsys.readouterr().err


def test_a_checkpoint_is_refused_once_the_encoder_folder_has_changed(encoder, travel, tmp_path, monkeypatch):
    from safetensors.torch import load_file, save_file

    weights = shutil.copytree(encoder, tmp_path / "encoder") / "model.safetensors"
    options = {"model": "transformer", "encoder": str(weights.parent), "epochs": 2, "threads": 1}
    options |= {"checkpoint": tmp_path / "state", "checkpoint_every": 0}
    monkeypatch.setattr(Checkpoint, "discard", lambda _: None)
    train(travel(4), **options)
    saved, tensors = (tmp_path / "state").read_bytes(), {name: own.clone() for name, own in load_file(weights).items()}
    tensors["embeddings.word_embeddings.weight"] += 1  # never trained, so no checkpoint holds it
    save_file(tensors, weights, {"format": "pt"})
    with pytest.raises(ChainfieldError, match="the encoder's files have changed"):
        train(travel(4), **options)
    assert (tmp_path / "state").read_bytes() == saved


def test_uneven_ranks_sum_the_whole_gradient_and_resume_together(tmp_path):
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = [[sys.executable, "-c", TWO_RANKS, str(rank), str(tmp_path)] for rank in range(2)]
    ranks = [subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) for command in commands]
    try:
        messages = [rank.communicate(timeout=400)[1] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0], "\n".join(messages)
    assert all("held out" in message and "after step 17" in message for message in messages)
    assert all("Give each the same files" in message and "FutureWarning" not in message for message in messages)
