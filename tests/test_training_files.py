"""Training deletes and replaces only its own files."""

import pytest

from chainfield import train
from chainfield.errors import OutputError
from chainfield.jobs.train import train_to_file
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.options import Options

DATA = "a X\nb Y\n\nb Y\na X\n"


def test_a_model_that_keeps_no_checkpoint_leaves_another_runs(write):
    other = write("other.checkpoint", "hours of work")
    train(write("a.conll", DATA), model="hmm", checkpoint=other)
    assert other.read_text() == "hours of work"


def test_a_shard_is_not_taken_for_the_models_name(write):
    first, second = write("1.conll", DATA), write("2.conll", DATA)
    with pytest.raises(OutputError, match="looks like training data"):
        train_to_file([second], first, TrainingJob(Options()))
    assert first.read_text() == DATA
