"""What a container needs: kernels that were compiled when its image was built, and no more threads than its quota."""

import os
import subprocess
import sys

import pytest

from chainfield import ChainfieldError, Document, compile_kernels, train
from chainfield.native import threads
from chainfield.native.processors import families_of_this_processor

PROGRAM = "from chainfield.native.jit import kernel\n@kernel\ndef answer(x):\n    return x + 7\nprint(answer(0))"
READ_ONLY = """
import tempfile
def refuse(**_):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""


@pytest.mark.parametrize(
    ("files", "quotas"),
    [
        ({"cpu.max": "150000 100000\n"}, {2}),
        ({"cpu.max": "max 100000\n"}, set()),
        ({"pods/cpu.max": "300000 100000\n", "pods/one/cpu.max": "max 100000\n"}, {3}),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, {1}),
        ({"cpu/jobs/cpu.cfs_quota_us": "400000\n", "cpu/jobs/cpu.cfs_period_us": "100000\n"}, {4}),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, set()),
        ({}, set()),
    ],
)
def test_quotas_are_read_from_both_versions_of_control_groups(tmp_path, files, quotas):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": "3:cpu,cpuacct:/jobs\n0::/pods/one\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert set(threads._container_quotas(tmp_path)) == quotas


def test_only_the_default_count_obeys_quotas_and_joblib(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "_container_quotas", lambda _: [6, 4])
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "9")
    assert [threads.thread_count(count) for count in (None, -2, 8)] == [4, 3, 8]
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    assert [threads.thread_count(count) for count in (None, -1, 8)] == [2, 2, 8]


def test_code_for_the_family_is_used_from_a_folder_that_is_read_only(write, tmp_path):
    program = write("program.py", PROGRAM)

    def compiles(preamble="", **variables):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables}
        command = [sys.executable, "-c", f"{preamble}\nimport program"]
        folder = os.path.dirname(program)
        done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=True)
        assert done.stdout == "7\n"
        return "compiling" in done.stderr

    assert compiles(NUMBA_CPU_NAME=families_of_this_processor()[0], NUMBA_CPU_FEATURES="")
    os.utime(program, (0, 0))  # copying an image may change the times of its files
    assert not compiles(READ_ONLY)


def test_after_compile_tagging_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    with pytest.raises(ChainfieldError, match="missing"):
        compile_kernels(tmp_path / "missing.model")
    # This model is sure that the words which `compile` tries hold no span.
    text = "We met Q Q there. Ada Lovelace paid Zoë 12.50 on 2024-01-31.\nYes\nno capitals"
    train([Document.from_text(text, [(7, 10, "PER")])] * 30).save(tmp_path / "a.model")
    compile_kernels(tmp_path / "a.model")
    program = f"""
import chainfield
tagger = chainfield.load({str(tmp_path / "a.model")!r})
assert tagger.tag({text!r}, confidence=True, nbest=3).spans
assert tagger.tag({text.lower()!r}, min_confidence=0.1).spans
list(tagger.tag_all(["Ada’s", "", ["a", "b"], {text * 500!r}], confidence=True))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr == ""
