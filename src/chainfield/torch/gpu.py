"""The layer on CUDA: launching the Triton kernels, or another version where they cannot run."""

import warnings
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from chainfield.torch import host, reference
from chainfield.torch.checks import is_recording
from chainfield.torch.scores import IGNORED, LayerScores, Posteriors, posterior_shapes

# Past this size forward-backward spills so far out of a program's registers that the CPU's kernels are as fast.
MAX_TAGS = 128
_failed_devices: set[torch.device] = set()


def forward_backward(scores: LayerScores, tags: Tensor | None, summed: bool, with_edges: bool) -> Posteriors:
    """The operator of that name, in Triton where that can run."""
    if _fits(scores):
        values, tokens, edges, borders = map(scores.emissions.new_empty, posterior_shapes(scores, False, with_edges))
        scratch = torch.empty_like(tokens), tokens.new_empty(tokens.shape[:2], dtype=torch.int32)
        gold = None if tags is None else tags.contiguous()
        if _launch("forward_backward", scores, gold, *scratch, values, tokens, edges if with_edges else None, borders):
            if summed and with_edges and edges.dim() == 3:
                edges = edges.sum(0)
            return Posteriors(values, tokens, edges, borders)
    return _without_triton(scores).forward_backward(scores, tags, summed, with_edges)


def viterbi(scores: LayerScores) -> tuple[Tensor, Tensor]:
    """The operator of that name, in Triton where that can run."""
    if _fits(scores):
        shape, empty = scores.emissions.shape, scores.emissions.new_empty
        paths, top_scores = empty(shape[:2], dtype=torch.int64), empty(shape[:1])
        if _launch("viterbi", scores, empty(shape, dtype=torch.int16), paths, top_scores, ignored=IGNORED):
            return paths, top_scores
    return _without_triton(scores).viterbi(scores)


def tile_for(tag_count: int) -> tuple[int, dict[str, int]]:
    """The padded number of tags, and the compiler's options for a matrix of that size."""
    block = max(16, 1 << (tag_count - 1).bit_length())
    # One stage: each step waits for the last, so there is nothing to pipeline. With fused multiply-adds, threads that
    # hold copies of one sum would round it differently, and race to store it.
    return block, {"num_warps": {16: 4, 32: 4, 64: 8, 128: 32}[block], "num_stages": 1, "enable_fp_fusion": False}


def _without_triton(scores: LayerScores) -> ModuleType:
    # A CUDA graph cannot hold a step that runs on the CPU.
    return reference if is_recording(scores.emissions) else host


def _fits(scores: LayerScores) -> bool:
    return len(scores.start) <= MAX_TAGS and scores.emissions.device not in _failed_devices


def _launch(name: str, scores: LayerScores, *arrays: Tensor | None, **constants: Any) -> bool:
    """Run one program a row. False if Triton is missing, or cannot build the kernel for this device."""
    emissions, mask, transitions, start, end = (tensor.detach().contiguous() for tensor in scores)
    rows, length, tag_count = emissions.shape
    block, options = tile_for(tag_count)
    operands = emissions, mask.view(torch.uint8), transitions, start, end, *arrays, length, tag_count
    try:
        program = getattr(import_module("chainfield.torch.triton_kernels"), name)[(rows,)]
        with torch.cuda.device_of(emissions):
            program(*operands, block, transitions.dim() == 4, **constants, **options)
    # Triton has no one class for a missing C compiler, driver or instruction set.
    except Exception as error:
        _failed_devices.add(emissions.device)
        warnings.warn(
            f"Chainfield's Triton kernels cannot run on {emissions.device} ({type(error).__name__}: {error}). "
            "The CRF layer gives the same results by way of the CPU, more slowly.",
            stacklevel=1,
        )
        return False
    return True
