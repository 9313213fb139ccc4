"""The Triton kernels without a GPU: interpreted, and compiled ahead."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from chainfield.torch import CRF, gpu, operators, reference

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(os.environ.get("TRITON_INTERPRET") == "1", reason="needs Triton's compiler")
INTEGERS = {"mask": "*u8", "tags": "*i64", "links": "*i32", "choices": "*i16", "paths": "*i64"}


def test_the_laws_hold_in_the_interpreter():
    laws = Path(__file__).with_name("test_laws.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "triton", laws]
    done = subprocess.run(command, env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "architecture", "dtype", "tag_count", "positional", "absent"),
    [
        ("forward_backward", 80, "fp32", 64, False, []),
        ("forward_backward", 90, "fp32", 23, True, []),
        ("forward_backward", 90, "fp64", 9, False, ["tags", "edges"]),
        ("viterbi", 80, "fp64", 9, True, []),
        ("viterbi", 90, "fp32", gpu.MAX_TAGS, False, []),
    ],
)
def test_kernels_compile_for_real_gpus(name, architecture, dtype, tag_count, positional, absent, monkeypatch, tmp_path):
    from triton.backends.compiler import GPUTarget

    from chainfield.torch import triton_kernels

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, (block, options) = getattr(triton_kernels, name), gpu.tile_for(tag_count)
    constants = {"block": block, "positional": positional, "ignored": -100, **dict.fromkeys(absent)}
    constants = {key: value for key, value in constants.items() if key in kernel.arg_names}
    types = {**INTEGERS, "length": "i32", "tag_count": "i32", **dict.fromkeys(constants, "constexpr")}
    source = triton.compiler.ASTSource(
        kernel, {key: types.get(key, f"*{dtype}") for key in kernel.arg_names}, constants
    )
    compiled = triton.compile(source, target=GPUTarget("cuda", architecture, 32), options=options)
    assert compiled.asm["cubin"] and f"sm_{architecture}" in compiled.asm["ptx"]
    # Every CUDA GPU has this much shared memory.
    assert compiled.metadata.shared <= 48 * 1024


def answers_of(module, crf, emissions, monkeypatch):
    monkeypatch.setattr(operators, "implementation_for", lambda scores: module)
    return crf.marginals(emissions), crf.decode(emissions)


def test_more_tags_than_fit_go_to_the_reference_version(monkeypatch):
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
