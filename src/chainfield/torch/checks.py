"""Refusals. Shapes are checked before a kernel runs; values are looked into only once a result is not finite."""

import torch
from torch import Tensor, inf

from chainfield.errors import ChainfieldError, InfeasibleError
from chainfield.torch.scores import IGNORED, LayerScores


def check_operands(scores: LayerScores, tags: Tensor | None = None) -> None:
    """The kernels check no bounds, and the operators can be called without the layer."""
    emissions, mask, transitions, start, end = scores
    shape = emissions.shape
    if not (
        len(shape) == 3
        and shape[2] > 0
        and start.shape == end.shape == shape[2:]
        and transitions.shape in ((shape[2], shape[2]), (*shape, shape[2]))
        and emissions.dtype == transitions.dtype == start.dtype == end.dtype in (torch.float32, torch.float64)
        and (mask.shape, mask.dtype) == (shape[:2], torch.bool)
        and (tags is None or (tags.shape, tags.dtype) == (shape[:2], torch.int64))
    ):
        raise ChainfieldError(
            "give emissions (B, T, K), transitions (K, K) or (B, T, K, K), start and end (K,), all float32 or all "
            "float64, with a bool mask (B, T) and int64 tags (B, T)."
        )
    devices = {tensor.device for tensor in (*scores, tags) if tensor is not None}
    if len(devices) > 1:
        raise ChainfieldError(
            f"the layer and its inputs are on different devices: {', '.join(sorted(map(str, devices)))}. "
            "Move them to one with .to(device)."
        )


def check_mask(mask: Tensor) -> None:
    """A mask of numbers. An additive one, with 0 to keep and a large negative number to skip, means the opposite."""
    if not mask.numel() or is_recording(mask):
        return
    strays = mask[mask != (mask != 0)]
    if len(strays):
        raise ChainfieldError(
            f"the mask holds {strays[0].item():g}. Give 1 or True to keep a position, and 0 or False to skip it. "
            "For an additive attention mask, pass `mask == 0`."
        )
    if mask.is_floating_point() and not mask.any():
        raise ChainfieldError(
            "the mask is all 0.0, which keeps nothing here, but everything as an additive attention mask. "
            "Give it as bool, with True to keep a position."
        )


def check_rows(values: Tensor, scores: LayerScores, tags: Tensor | None = None, allow_nan: bool = False) -> None:
    """Say why a row's value is not finite. With `allow_nan`, scores of NaN or +inf are let through."""
    if is_recording(values) or abs(sum(values.tolist())) < inf:
        return
    for row in (~values.isfinite()).nonzero()[:, 0].tolist():
        positions = scores.mask[row].nonzero()[:, 0]
        emissions = scores.emissions[row, positions]
        transitions = scores.transitions if scores.transitions.dim() == 2 else scores.transitions[row, positions[1:]]
        if tags is not None:
            _check_range(row, positions, tags[row, positions], len(scores.start))
        if not all((part < inf).all() for part in (emissions, transitions, scores.start, scores.end)):
            if allow_nan:
                continue
            raise ChainfieldError(f"row {row} has a score of NaN or +inf. Check the network's output and weights.")
        if tags is not None:
            _check_path(row, positions.tolist(), tags[row, positions], scores, emissions, transitions)
        elif values[row] == -inf:
            raise InfeasibleError(f"row {row} has no feasible path: each meets a score of -inf. Forbid less.")


def refuse_tracing(method: str) -> None:
    """A trace would keep the answer of a method that leaves PyTorch, and repeat it for every input."""
    if torch.jit.is_tracing():
        raise ChainfieldError(f"{method} cannot be traced, as its answer would be frozen. Trace `decode_padded`.")


def is_recording(tensor: Tensor) -> bool:
    """Reading a value waits for the GPU, which is not allowed while a CUDA graph is recorded."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def _check_range(row: int, positions: Tensor, path: Tensor, tag_count: int) -> None:
    wrong = (path < 0) | (path >= tag_count)
    if wrong.any():
        raise ChainfieldError(
            f"row {row}, position {positions[wrong][0]}: the tag {path[wrong][0]} is out of range. "
            f"Give 0 to {tag_count - 1}, or {IGNORED} to skip a position."
        )


def _check_path(
    row: int, positions: list[int], path: Tensor, scores: LayerScores, emissions: Tensor, transitions: Tensor
) -> None:
    steps = torch.arange(len(path), device=path.device)
    moves = transitions.expand(len(path) - 1, -1, -1)[steps[:-1], path[:-1], path[1:]]
    for first, gains, problem in (
        (0, scores.start[path[:1]], "may not start a sequence"),
        (1, moves, "may not follow the tag {previous}"),
        (len(path) - 1, scores.end[path[-1:]], "may not end a sequence"),
        (0, emissions[steps, path], "has an emission of -inf"),
    ):
        if gains.isneginf().any():
            step = first + int(gains.argmin())
            raise InfeasibleError(
                f"row {row}, position {positions[step]}: the gold tag {path[step]} "
                f"{problem.format(previous=int(path[step - 1]))}. Correct the tags, or forbid less."
            )
