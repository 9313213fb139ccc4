"""What one process says of files that disagree, ranks say too, though each has only one of the files."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from thread_ranks import ThreadRanks

from chainfield import ChainfieldError, train
from chainfield.errors import DataWarning
from chainfield.jobs.train import train_shard
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.options import Options

SPANS = "a B-NP\nb I-NP\nc O\n\n" * 50


def errors_on_ranks(files, folder, choices=({}, {})):
    group = threading.Barrier(2, timeout=120), [None] * 2

    def on_rank(rank):
        try:
            options = Options.from_keywords({"max_iterations": 1, **choices[rank]})
            train_shard(
                files, TrainingJob(options, checkpoint_path=folder / "checkpoint", ranks=ThreadRanks(rank, 2, group))
            )
        except ChainfieldError as error:
            group[0].abort()
            return str(error)
        except threading.BrokenBarrierError:
            pass

    with ThreadPoolExecutor(2) as pool:
        return set(pool.map(on_rank, range(2))) - {None}


@pytest.mark.parametrize(
    ("extension", "first", "second", "message"),
    [
        ("conll", SPANS, "a NOUN\nb VERB\n\n" * 50, "its tags are plain"),
        ("conll", SPANS, "a NP\nb NP\nc O\n", "is no span tag"),
        ("conll", SPANS, "a x B-NP\nb y O\n", "2 columns before the label"),
        ("csv", "Word,POS,Lower,Tag\nA,N,a,X\nB,V,b,Y\n", "Word,Lower,POS,Tag\nA,a,N,X\n", "its columns are"),
    ],
    ids=["plain", "slip", "count", "order"],
)
def test_files_that_disagree_are_refused(write, tmp_path, extension, first, second, message):
    files = [write(f"0.{extension}", first), write(f"1.{extension}", second)]
    with pytest.raises(ChainfieldError, match=message) as alone:
        train(files)
    assert errors_on_ranks(files, tmp_path) == {str(alone.value)}


def test_types_that_differ_in_case_are_named(write, tmp_path):
    with pytest.warns(DataWarning, match="letter case"):
        assert not errors_on_ranks([write("0.conll", SPANS), write("1.conll", SPANS.replace("NP", "np"))], tmp_path)


def test_ranks_with_other_templates_are_refused(write, tmp_path):
    choices = [{"template": write(f"template{offset}", f"U0:%x[{offset},0]\n")} for offset in (0, 1)]
    (error,) = errors_on_ranks([write("0.conll", SPANS), write("1.conll", SPANS)], tmp_path, choices)
    assert "the ranks differ" in error
