"""The Triton kernels without a GPU: interpreted, and compiled ahead."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from chainfield.torch import CRF, gpu, operators, reference

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(os.environ.get("TRITON_INTERPRET") == "1", reason="needs Triton's compiler")


def test_the_laws_hold_in_the_interpreter():
    laws = Path(__file__).with_name("test_laws.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "triton", laws]
    done = subprocess.run(command, env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "architecture", "dtype", "tag_count", "positional", "training"),
    [
        ("forward_backward", 80, torch.float32, 64, False, True),
        ("forward_backward", 90, torch.float32, 23, True, True),
        ("forward_backward", 90, torch.float64, 1, False, False),
        ("viterbi", 80, torch.float64, 9, True, False),
        ("viterbi", 90, torch.float32, gpu.MAX_TAGS, False, False),
    ],
)
def test_kernels_compile_for_real_gpus(
    name, architecture, dtype, tag_count, positional, training, monkeypatch, tmp_path
):
    """The layer's own launch goes through Triton's compiler, and stops short of the device."""
    from triton.backends.compiler import GPUTarget

    from chainfield.torch import triton_kernels

    kernel, compiled = getattr(triton_kernels, name), []
    driver = SimpleNamespace(
        get_current_device=lambda: f"sm_{architecture}",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
    )

    def compile_only(*operands, warmup, **options):
        compiled.append(type(kernel).run(kernel, *operands, warmup=True, **options))

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    slot = "_active" if hasattr(triton.runtime.driver, "_active") else "active"
    monkeypatch.setattr(triton.runtime.driver, slot, driver)
    monkeypatch.setattr(kernel, "run", compile_only)
    monkeypatch.setattr(gpu, "_failed_devices", set())
    emissions, tags = torch.zeros(2, 1, tag_count, dtype=dtype), torch.zeros(2, 1, dtype=torch.long)
    scores = CRF(tag_count, True)._scores(emissions, None, torch.diag_embed(emissions) if positional else None)
    if name == "viterbi":
        gpu.viterbi(scores)
    else:
        gpu.forward_backward(scores, tags if training else None, False, training)
    (program,) = compiled
    assert program.asm["cubin"] and f"sm_{architecture}" in program.asm["ptx"]
    # The interpreter has one thread, so no law would miss the wait between writing scratch and reading it.
    assert "barrier" in program.asm["ttgir"]
    # Every CUDA GPU has this much shared memory.
    assert program.metadata.shared <= 48 * 1024


def answers_of(module, crf, emissions, monkeypatch):
    monkeypatch.setattr(operators, "implementation_for", lambda scores: module)
    return crf.marginals(emissions), crf.decode(emissions)


def test_more_tags_than_fit_are_answered_without_triton(monkeypatch):
    monkeypatch.setattr(gpu, "_launch", None)
    given = CRF(gpu.MAX_TAGS + 1), torch.randn(3, 2, gpu.MAX_TAGS + 1), monkeypatch
    assert_close(answers_of(gpu, *given), answers_of(reference, *given))


def test_without_triton_one_warning_names_the_cause(monkeypatch):
    monkeypatch.setattr(gpu, "_failed_devices", set())
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.delitem(sys.modules, "chainfield.torch.triton_kernels", raising=False)
    given = CRF(3), torch.randn(3, 2, 3), monkeypatch
    with pytest.warns(UserWarning, match="ModuleNotFoundError") as warned:
        assert_close(answers_of(gpu, *given), answers_of(reference, *given))
    assert len(warned) == 1
