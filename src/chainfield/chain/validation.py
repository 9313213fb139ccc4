"""Checks on arrays from users, made before any kernel sees them."""

import numpy as np
from numpy.typing import ArrayLike

from chainfield.errors import ChainfieldError
from chainfield.native.jit import Array

Shape = tuple[int | str, ...]
# Sums of larger scores could overflow. The lowest float64, a common stand-in for -inf, is past it.
LARGEST_SCORE = 1e290


def check_scores(name: str, values: ArrayLike, *shapes: Shape) -> Array:
    """`values` as float64, if they have one of the shapes. A named axis may have any size."""
    scores = check_shape(name, values, *shapes)
    if scores.size and not (scores.max() <= LARGEST_SCORE and scores.min() >= -LARGEST_SCORE):
        wrong = np.argwhere(~(np.abs(scores) <= LARGEST_SCORE) & (scores != -np.inf))
        if len(wrong):
            value = scores[tuple(wrong[0])]
            raise ChainfieldError(
                f"{name}{wrong[0].tolist()} is {'NaN' if np.isnan(value) else value}. "
                f"A score is a finite number within ±{LARGEST_SCORE}, or -inf to forbid."
            )
    return scores


def check_shape(name: str, values: ArrayLike, *shapes: Shape) -> Array:
    """As `check_scores`, but it does not look at the numbers."""
    try:
        scores = np.asarray(values)
        if scores.dtype.kind not in "iubfO":
            raise TypeError(scores.dtype)
        scores = scores.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise ChainfieldError(f"{name} must be real numbers, in rows of equal length.") from None
    if not any(_fits(scores.shape, shape) for shape in shapes):
        expected = " or ".join(str(shape).replace("'", "") for shape in shapes)
        raise ChainfieldError(f"{name} has shape {scores.shape}, but must have shape {expected}.")
    return scores


def check_offsets(values: ArrayLike, token_count: int) -> Array:
    """(B + 1,) int64: offsets that rise from 0 to `token_count`, or else an error."""
    offsets = np.asarray(values)
    if offsets.dtype.kind in "iu" and offsets.ndim == 1 and len(offsets):
        offsets = offsets.astype(np.int64)
        if offsets[0] == 0 and offsets[-1] == token_count and np.all(offsets[1:] >= offsets[:-1]):
            return offsets
    raise ChainfieldError(f"offsets must be whole numbers that rise from 0 to the token count, {token_count}.")


def check_labels(values: ArrayLike, token_count: int, label_count: int) -> Array:
    """(N,) int64: a label number for each token, or else an error."""
    labels = np.asarray(values)
    if labels.shape != (token_count,):
        raise ChainfieldError(f"the path has shape {labels.shape}, but must have shape ({token_count},).")
    if token_count and (labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= label_count):
        raise ChainfieldError(f"a path's labels must be whole numbers from 0 to {label_count - 1}.")
    return labels.astype(np.int64)


def _fits(actual: tuple[int, ...], shape: Shape) -> bool:
    return len(actual) == len(shape) and all(
        size == wanted or wanted == "tokens" or (wanted == "labels" and size > 0)
        for size, wanted in zip(actual, shape, strict=True)
    )
