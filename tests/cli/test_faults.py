"""Runs that are cut short, or that have nowhere to write."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time

import pytest

from chainfield import load, train
from chainfield.runtime.files import write_atomically

COMMAND = [sys.executable, "-m", "chainfield"]
# The process sends itself a signal once the model's bytes are in the draft.
WHILE_SAVING = "import os, chainfield.cli; os.fsync = lambda _: os.kill(os.getpid(), {}); chainfield.cli.main()"
# Numba finds no folder that it may write to, as in a read-only install with no home. Root may write anywhere.
WITHOUT_A_CACHE = """
import tempfile, chainfield.cli, chainfield.native.kernel_cache as kernel_cache
kernel_cache._KernelCache._places = lambda *_: ()  # an earlier run may have left kernels beside the source
def refuse(*_, **__): raise PermissionError(13, "Read-only file system")
tempfile.TemporaryFile = refuse
chainfield.cli.main()
"""


@pytest.fixture
def corpus(repository):
    return repository / "examples/pos-ru.conll"


@pytest.fixture
def model(corpus, write, tmp_path):
    train(corpus, template=write("template", "U0:%x[0,0]\nB\n")).save(tmp_path / "ru.model")
    return tmp_path / "ru.model"


def run(command, folder, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    done = subprocess.run(command, cwd=folder, timeout=280, **options)
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr, done.stderr
    return done


def test_a_killed_run_resumes_to_the_same_model(chainfield, corpus, write, tmp_path):
    arguments = ["train", corpus, "--template", write("template", "U0:%x[0,0]\nB\n"), "--c1", "0.001", "--c2", "0"]
    checkpoint = tmp_path / "ru.model.checkpoint"
    command = [*COMMAND, *arguments, "-o", "ru.model", "--checkpoint-every", "0", "-q"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert checkpoint.exists() and not (tmp_path / "ru.model").exists()

    other_data = ["train", write("other.conll", "a X\n"), *arguments[2:]]
    for changed in ([*arguments, "--c2", "1"], other_data):
        assert "from other data or settings" in chainfield(*changed, "-o", "ru.model", fails=True).stderr
    assert "found the checkpoint" in chainfield(*arguments, "-o", "ru.model").stderr
    chainfield(*arguments, "-o", "unbroken.model")
    assert (tmp_path / "ru.model").read_bytes() == (tmp_path / "unbroken.model").read_bytes()
    assert not checkpoint.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_saving_leaves_the_old_model(corpus, write, tmp_path, number):
    old = write("ru.model", "old")
    done = run([sys.executable, "-c", WHILE_SAVING.format(int(number)), "train", corpus, "-o", old], tmp_path)
    assert (done.returncode, old.read_text()) == (-number, "old")
    assert list(tmp_path.iterdir()) == [old] or (number == signal.SIGKILL and not has_nameless_files(tmp_path))


def has_nameless_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        return False
    return True


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_is_replaced_whole_or_not_at_all(write, tmp_path, monkeypatch, has_links):
    def refuse(*_, **__):
        raise PermissionError(1, "Operation not permitted")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    path = write("out", "old")
    path.chmod(0o640)
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    with write_atomically(path) as stream:
        stream.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("new", 0o640, [path])


def test_a_full_disk_is_named(corpus, model, write, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    old = write("old.model", "old")
    done = run([*COMMAND, "train", corpus, "-o", old], tmp_path, preexec_fn=limit_file_size)
    assert "old.model: cannot write it" in done.stderr
    assert old.read_text() == "old" and not list(tmp_path.glob(".*"))
    with open("/dev/full", "wb") as full:
        done = run([*COMMAND, "tag", model, corpus], tmp_path, stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "2>&1 | true", ">&- <&-"])
def test_training_outlives_its_log(corpus, tmp_path, redirection):
    run(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "train", corpus, "-o", "ru.model"], tmp_path)
    assert load(tmp_path / "ru.model").tag("паркет").tags == ["NOUN"]


@pytest.mark.parametrize("redirection", [">&-", "<&-"])
def test_tagging_names_a_closed_stream(model, tmp_path, redirection):
    done = run(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "tag", model], tmp_path, input="паркет")
    assert done.returncode == 1 and "Bad file descriptor" in done.stderr


def test_a_model_is_not_named_for_standard_output(chainfield, corpus, tmp_path):
    assert "Name a file" in chainfield("train", corpus, "-o", "-", fails=True).stderr
    assert not (tmp_path / "-").exists()


def test_no_writable_cache_and_two_first_runs_at_once(model, tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (tmp_path / "text.txt").write_text("паркет")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "cwd": tmp_path}
    programs = [COMMAND, COMMAND, [sys.executable, "-c", WITHOUT_A_CACHE]]
    processes = [subprocess.Popen([*own, "tag", model, "text.txt"], env=environment, **pipes) for own in programs]
    outputs = [process.communicate(timeout=280) for process in processes]
    assert [tagged for tagged, _ in outputs] == ["паркет\tNOUN\n"] * 3, outputs
    assert "NUMBA_CACHE_DIR" in outputs[2][1]
    later = run([*COMMAND, "tag", model, "text.txt"], tmp_path, env=environment)
    assert later.stdout == outputs[0][0]


def _tags_on_threads(tagger, results):
    results.put([document.tags for document in tagger.tag_all(["паркет " * 9000] * 3, threads=2)][-1][:2])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_tagger_works_in_a_forked_worker_after_its_threads_have_run(model):
    tagger, context = load(model), multiprocessing.get_context("fork")
    results = context.Queue()
    _tags_on_threads(tagger, results)
    expected = results.get(timeout=60)
    worker = context.Process(target=_tags_on_threads, args=(tagger, results), daemon=True)
    worker.start()
    assert results.get(timeout=60) == expected
    worker.join()
