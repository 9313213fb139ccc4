"""How a function is compiled.

Compiled code here makes no NumPy arrays: its Python caller passes them, and working memory can come from `scratch.py`.
That removes reference counting from the loops, and lets a cached kernel load without Numba's compiler being set up.
Kernels check no bounds, so their callers validate.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

try:
    from chainfield.native import kernel_cache
except ImportError:
    kernel_cache = None  # type: ignore[assignment]

Array = NDArray[Any]

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    return _cached(numba.njit(nogil=True, **_OPTIONS)(function))


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel whose sums may be reordered, so that they vectorise. Infinities keep their meaning."""
    return _cached(numba.njit(nogil=True, fastmath={"reassoc", "contract"}, **_OPTIONS)(function))


def kernel_with_gil(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel that reads Python objects."""
    return _cached(numba.njit(**_OPTIONS)(function))


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other compiled functions call."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def as_kernel_array(values: ArrayLike, dtype: DTypeLike) -> Array:
    """A contiguous, writable array, copied only if need be: any other kind would compile again."""
    if type(values) is np.ndarray and values.dtype == dtype and values.flags.carray:
        return values  # np.require takes longer to see this than many kernels take to run
    return np.require(values, dtype, ["C", "W", "A", "E"])


def _cached(dispatcher: Any) -> Any:
    if kernel_cache is not None and kernel_cache.attach_cache(dispatcher):
        return dispatcher
    # The public cache gives the same code. It is only slower to load.
    with suppress(RuntimeError):  # no folder can be written to
        dispatcher.enable_caching()
    return dispatcher
