"""How a function is compiled.

Compiled code here never allocates: its Python caller passes every array. That removes reference
counting from the loops, and lets a cached kernel load without Numba's compiler being set up.
Kernels check no bounds, so their callers validate.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SHARED_CODE = (
    "native/*.py",
    "chain/scaled.py",
    "chain/viterbi.py",
    "features/dict_walk.py",
    "linear/steps.py",
    "linear/design.py",
    "linear/likelihood.py",
    "linear/weights.py",
)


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


def plain(values: ArrayLike, dtype: DTypeLike) -> Array:
    """A contiguous, writable array, copied only if need be: any other kind would compile again."""
    return np.require(values, dtype, ["C", "W", "A", "E"])


def _cached(dispatcher: Any) -> Any:
    try:
        dispatcher._cache = _KernelCache(dispatcher.py_func)
    except RuntimeError:  # no folder can be written to
        dispatcher._cache = _NoCache()
    return dispatcher


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_compiling("set NUMBA_CACHE_DIR to a writable folder to keep them")


class _KernelCache(FunctionCache):
    """Numba's disk cache, made quick to load and harmless when it fails."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports the whole compiler and SciPy, which triples start-up time.
        try:
            compiled = self._load_overload(signature, context)
        except Exception:
            compiled = None
        # Two processes that save at once can file one variant under another's name.
        if compiled is not None and tuple(compiled.signature.args) == tuple(signature):
            return compiled
        _announce_compiling("later runs skip this")
        context.refresh()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _shared_code_stamp()


@cache
def _shared_code_stamp() -> tuple[tuple[int, int], ...]:
    """Numba watches only a kernel's own file, but kernels call compiled code in these too."""
    files = [file for pattern in _SHARED_CODE for file in sorted(Path(__file__).parent.parent.glob(pattern))]
    return tuple((file.stat().st_size, file.stat().st_mtime_ns) for file in files)


@cache
def _announce_compiling(advice: str) -> None:
    print(f"chainfield: compiling kernels for this machine; {advice}.", file=sys.stderr)
