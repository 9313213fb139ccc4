"""Models of fields and of layout go on from a checkpoint, to the very model of an unbroken run."""

import pytest

from chainfield import train
from chainfield.errors import ChainfieldError
from chainfield.optimize import lbfgs
from chainfield.runtime import store


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Train, with Ctrl-C after `stop` steps. Gives the model's bytes, or None; and how many steps it took."""
    descend = lbfgs._Search.descend

    def train_until(data, stop=None, **choices):
        steps = []

        def counted(search):
            if len(steps) == stop:
                raise KeyboardInterrupt
            steps.append(1)
            return descend(search)

        monkeypatch.setattr(lbfgs._Search, "descend", counted)
        try:
            tagger = train(data, checkpoint=tmp_path / "state", checkpoint_every=0, max_iterations=5, **choices)
        except KeyboardInterrupt:
            return None, len(steps)
        return store.to_bytes(tagger.contents()), len(steps)

    return train_until


@pytest.mark.parametrize(("kind", "stops"), [("invoice", [2, 3, 1, 7]), ("form", [2, 1])])
def test_a_resumed_run_is_the_unbroken_one(run, made, write, tmp_path, kind, stops):
    """Each of the four fields takes five steps, so the stops fall within a field, at its end, and past the next."""
    data = write("train.jsonl", made.as_jsonl(map(getattr(made, kind), range(8))))
    unbroken, steps = run(data)
    assert [run(data, stop) for stop in stops] == [(None, stop) for stop in stops]
    assert run(data) == (unbroken, steps - sum(stops))
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["fields"].pop("date"),
        lambda record: record["lines"][0]["bbox"].__setitem__(0, 1),
        lambda record: record["lines"][0].update(text="other"),
    ],
    ids=["values", "boxes", "text"],
)
def test_a_checkpoint_of_other_data_is_refused(run, made, write, tmp_path, change):
    records = list(map(made.invoice, range(4)))
    run(write("train.jsonl", made.as_jsonl(records)), 2)
    change(records[-1])
    with pytest.raises(ChainfieldError, match="other data or settings"):
        run(write("train.jsonl", made.as_jsonl(records)))
    assert (tmp_path / "state").exists()


def test_the_command_resumes_scans_with_a_table(run, chainfield, made, write, tmp_path):
    records = list(map(made.invoice, range(8)))
    scans = [write(f"{record['id']}.tsv", made.as_tsv(record)) for record in records]
    rows = [f"{record['id']},{record['fields']['date']},{record['fields']['total']}" for record in records]
    table = write("values.csv", "\n".join(["file,date,total", *rows]))
    unbroken, _ = run(scans, fields=table)
    run(scans, 7, fields=table)
    (tmp_path / "state").rename(tmp_path / "m.checkpoint")
    said = chainfield("train", *scans, "--fields", "values.csv", "--max-iterations", 5, "-o", "m").stderr
    assert "total: 5 iterations" in said and "date: 5 iterations" not in said
    assert (tmp_path / "m").read_bytes() == unbroken and not (tmp_path / "m.checkpoint").exists()
