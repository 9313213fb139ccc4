"""No output replaces an input, loses a label unannounced, or shows a text to those who could not read it."""

import io
import json
import os
import stat
import sys

import pytest

from chainfield import ChainfieldError, convert, load, tag_files, train
from chainfield.cli import app
from chainfield.errors import DataWarning
from chainfield.runtime.files import open_output

COLUMNS = "Ann B-PER\nleft O\n"


@pytest.fixture
def files(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "brat").mkdir()
    contents = {"a.conll": COLUMNS, "dev.iob": COLUMNS, "list": "Ann\n", "template": "U:%x[0,0]\n"}
    for name, content in (contents | {"brat/a.txt": "Ann left", "brat/a.ann": "T1\tPER 0 3\tAnn\n"}).items():
        write(name, content)
    os.symlink("brat/a.txt", "link")
    train("a.conll", threads=1).save("model")
    return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "convert brat/a.ann --to columns -o brat/a.txt",
        "convert brat --to columns -o link",
        "train brat -o brat/a.ann",
        "train a.conll --lexicon list -o list",
        "train a.conll --template template -o template",
        "train a.conll --dev dev.iob -o dev.iob",
        "tag model a.conll -o model",
        "tag model brat --to jsonl -o brat/a.txt",
        "explain model --file brat/a.ann -o link",
    ],
)
def test_no_command_replaces_a_file_that_it_reads(files, command):
    with pytest.raises(ChainfieldError, match="also an input"):
        app(command.split(), standalone_mode=False)
    assert {path: path.read_bytes() for path in files} == files


def test_nor_does_a_function(files):
    with pytest.raises(ChainfieldError, match="also an input"):
        convert("brat", "link", to="jsonl")
    for output in "model", "a.conll":
        with pytest.raises(ChainfieldError, match="also an input"):
            tag_files(load("model"), "a.conll", output)
    assert {path: path.read_bytes() for path in files} == files
    load("model").save("model")
    convert("a.conll", "dev.iob", to="columns")  # what an earlier run read may be written


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize(
    ("file_mode", "folder_mode", "expected"),
    [(0o600, 0o755, 0o600), (0o640, 0o755, 0o640), (0o644, 0o700, 0o600), (0o644, 0o755, 0o644)],
)
def test_a_model_is_no_more_readable_than_its_text(files, request, file_mode, folder_mode, expected):
    earlier = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(earlier))
    for path, mode in {"brat/a.txt": file_mode, "brat/a.ann": 0o644, "brat": folder_mode, "model": 0o644}.items():
        os.chmod(path, mode)
    app(["train", "brat", "-q", "-o", "model"], standalone_mode=False)
    train("brat", threads=1).save("saved")
    load("saved").save("copy")
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("model", "saved", "copy")] == [expected] * 3


def record(*labels):
    spans = [{"start": 4 * place, "end": 4 * place + 3, "label": label} for place, label in enumerate(labels)]
    return json.dumps({"text": "Ada Bob", "spans": spans})


@pytest.mark.parametrize(("target", "labels"), [("inline", ["C++", "C##"]), ("brat", ["a b", "a_b"])])
def test_two_labels_never_become_one(write, tmp_path, target, labels):
    with pytest.warns(DataWarning, match="cannot spell"), pytest.raises(ChainfieldError, match="would write both"):
        convert(write("a.jsonl", record(*labels)), tmp_path / "out", to=target)


def test_a_span_that_inline_splits_is_announced(write, tmp_path):
    path = write("a.jsonl", json.dumps({"text": "Ann\nBerg", "spans": [[0, 8, "PER"]]}))
    with pytest.warns(DataWarning, match="splits 1 span"):
        convert(path, tmp_path / "out", to="inline")


@pytest.mark.skipif(os.name != "posix", reason="needs a pipe that does not block")
def test_a_short_write_is_a_failure(monkeypatch):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)  # a write then takes only what fits in the pipe
    with open(reading, "rb"), io.TextIOWrapper(io.FileIO(writing, "w")) as unbuffered:
        monkeypatch.setattr(sys, "stdout", unbuffered)
        with pytest.raises(OSError), open_output(None) as stream:
            stream.write(bytes(1 << 22))
