"""The disk cache of compiled kernels: quick to load, and harmless when it fails.

It extends private classes of Numba. Importing this module raises ImportError if they are not as it expects, and
`jit` then falls back to Numba's public cache.

For images that are built on one machine and run on another, it also reads folders that it cannot write to, and takes
code that was compiled for this processor's family.
"""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from inspect import getfile, signature
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite.binding import parse_assembly, parse_bitcode
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    IndexDataCacheFile,
    InTreeCacheLocator,
    UserProvidedCacheLocator,
)
from numba.core.codegen import CPUCodeLibrary

from chainfield.native.processors import families_of_this_processor

# Numba watches only a kernel's own file, but kernels call compiled code in these too.
SHARED_CODE = (
    "native/*.py",
    "chain/scaled.py",
    "chain/viterbi.py",
    "features/dict_walk.py",
    "features/templates.py",
    "features/word_templates.py",
    "linear/steps.py",
    "linear/design.py",
    "linear/likelihood.py",
    "linear/parts/label_parts.py",
    "linear/weights.py",
)
# The private methods that are called or replaced here, and how many parameters each has after `self`.
_EXPECTED_METHODS = {
    FunctionCache: {"load_overload": 2, "save_overload": 2, "_index_key": 2},
    CompileResultCacheImpl: {"rebuild": 2, "reduce": 1, "check_cachable": 1},
    IndexDataCacheFile: {"__init__": 3, "load": 1, "save": 2},
    CPUCodeLibrary: {"_get_module_for_linking": 0},
}

for _owner, _methods in _EXPECTED_METHODS.items():
    for _name, _count in _methods.items():
        if not hasattr(_owner, _name) or len(signature(getattr(_owner, _name)).parameters) != 1 + _count:
            raise ImportError(f"Numba's {_owner.__name__}.{_name} has changed")


def attach_cache(dispatcher: Any) -> bool:
    """Give a compiled function this cache. False if Numba's objects lack what it needs."""
    try:
        kernel_cache = _KernelCache(dispatcher.py_func)
        kernel_cache.check_parts()
    except (AttributeError, TypeError, RuntimeError):
        return False
    if not hasattr(dispatcher, "_cache"):
        return False
    dispatcher._cache = kernel_cache
    # No kernel uses another package's extension of Numba, and the search for those reads all that is installed.
    dispatcher._compilation_chain_init_hook = lambda: None
    return True


class _StampedByContent:
    """Numba 0.66 knows a source by its time of change, which copying an image can round."""

    _py_file: str

    def get_source_stamp(self) -> int:
        status = os.stat(self._py_file)
        return _checksum(self._py_file, status.st_mtime_ns, status.st_size)


class _NamedFolderLocator(_StampedByContent, UserProvidedCacheLocator):
    """The folder that NUMBA_CACHE_DIR names."""


class _PackageLocator(_StampedByContent, InTreeCacheLocator):
    """The folder beside the source."""


class _ReadOnlyLocator(_PackageLocator):
    """The last resort, where no folder can be written to."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheImpl(CompileResultCacheImpl):
    _locator_classes = (
        _NamedFolderLocator,
        _PackageLocator,
        *getattr(CompileResultCacheImpl, "_locator_classes", ()),
        _ReadOnlyLocator,
    )

    def rebuild(self, context: Any, payload: Any) -> Any:
        # Machine code is saved with its bitcode, which is slow to parse and serves only to compile other kernels.
        # Until one needs it, a stub that names the entry point stands in for it.
        (name, kind, (machine_code, bitcode)), description, *others = payload
        stub = parse_assembly(f'define void @"{description.llvm_cpython_wrapper_name}"() {{ ret void }}').as_bitcode()
        compiled = super().rebuild(context, ((name, kind, (machine_code, stub)), description, *others))
        compiled.library._get_module_for_linking = cache(lambda: parse_bitcode(bitcode))
        return compiled


class _KernelCache(FunctionCache):
    """Numba writes its index before the code, and uses file names again. So after a kill, or beside another process,
    the index can lead to code for other types, another release or another processor. Here the code has its key with it.
    """

    _impl_class = _CacheImpl

    def check_parts(self) -> None:
        """Raise AttributeError if the base class did not make the parts that the other methods use."""
        _ = self._cache_file, self._impl.locator.get_source_stamp, self._impl.filename_base

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports the whole compiler and SciPy, which triples start-up time.
        for cache_file, codegen in self._places(context.codegen()):
            with suppress(Exception):
                key = self._index_key(signature, codegen)
                saved_key, code = cache_file.load(key)
                if saved_key == key:
                    return self._impl.rebuild(context, code)
        if isinstance(self._impl.locator, _ReadOnlyLocator):
            _announce_compiling("set NUMBA_CACHE_DIR to a writable folder to keep them")
        else:
            _announce_compiling("later runs skip this")
        context.refresh()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._impl.check_cachable(compiled):
                key = self._index_key(signature, compiled.codegen)
                self._cache_file.save(key, (key, self._impl.reduce(compiled)))

    def _places(self, codegen: Any) -> Iterator[tuple[Any, Any]]:
        """Each index that may have the kernel, with a description of the processor that it may be compiled for."""
        yield self._cache_file, codegen
        with suppress(Exception):
            system, function = codegen.magic_tuple()[0], self._py_func
            targets = [(system, family, "") for family in families_of_this_processor()]
            stand_ins = [SimpleNamespace(magic_tuple=lambda target=target: target) for target in targets]
            locators = [self._impl.locator, _PackageLocator(function, getfile(function))]
            if numba.config.CACHE_DIR:
                locators[1] = _NamedFolderLocator(function, getfile(function))
            for locator in locators:
                index = IndexDataCacheFile(
                    locator.get_cache_path(), self._impl.filename_base, locator.get_source_stamp()
                )
                yield from ((index, target) for target in [codegen, *stand_ins])

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        sources = self._impl.locator.get_source_stamp(), _shared_code_stamp()
        return super()._index_key(tuple(signature), codegen), numba.__version__, sources


@cache
def _checksum(file: str, *signs_of_change: int) -> int:
    return zlib.crc32(Path(file).read_bytes())


@cache
def _shared_code_stamp() -> tuple[int, ...]:
    package = Path(__file__).parent.parent
    return tuple(zlib.crc32(file.read_bytes()) for pattern in SHARED_CODE for file in sorted(package.glob(pattern)))


@cache
def _announce_compiling(advice: str) -> None:
    print(f"chainfield: compiling kernels for this machine; {advice}.", file=sys.stderr)
