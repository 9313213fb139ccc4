"""How a function is compiled.

Compiled code here never allocates: its Python caller passes every array. That removes reference
counting from the loops, and lets a cached kernel load without Numba's compiler being set up.
Kernels check no bounds, so their callers validate.
"""

import sys
import zlib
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
    """Numba's disk cache, made quick to load and harmless when it fails.

    Numba writes its index before the code, and uses file names again. So after a kill, or beside another process,
    the index can lead to code for other types, another release or another processor. Here the code has its key with it.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports the whole compiler and SciPy, which triples start-up time.
        with suppress(Exception):
            key = self._index_key(signature, context.codegen())
            saved_key, code = self._cache_file.load(key)
            if saved_key == key:
                return self._impl.rebuild(context, code)
        _announce_compiling("later runs skip this")
        context.refresh()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._impl.check_cachable(compiled):
                key = self._index_key(signature, compiled.codegen)
                self._cache_file.save(key, (key, self._impl.reduce(compiled)))

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        sources = self._impl.locator.get_source_stamp(), _shared_code_stamp()
        return super()._index_key(tuple(signature), codegen), numba.__version__, sources


@cache
def _shared_code_stamp() -> tuple[int, ...]:
    """Numba watches only a kernel's own file, but kernels call compiled code in these too."""
    package = Path(__file__).parent.parent
    return tuple(zlib.crc32(file.read_bytes()) for pattern in _SHARED_CODE for file in sorted(package.glob(pattern)))


@cache
def _announce_compiling(advice: str) -> None:
    print(f"chainfield: compiling kernels for this machine; {advice}.", file=sys.stderr)
