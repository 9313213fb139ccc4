"""A cached kernel is the code that its source means now."""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from numba.core.dispatcher import Dispatcher

import chainfield
from chainfield.native import kernel_cache

SOURCE = "from chainfield.native.jit import kernel\n@kernel\ndef answer(x):\n    return x + {}\nprint(answer(0))"


def test_an_index_that_leads_to_older_code_is_not_followed(write, tmp_path):
    def run(addend):
        command = [sys.executable, write("program.py", SOURCE.format(addend))]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling" in done.stderr

    assert run(1) == (1, True)
    (code,) = tmp_path.glob("cache/*/*.nbc")
    older = code.read_bytes()
    assert run(20) == (20, True)
    code.write_bytes(older)  # as if that run was killed between the index and the code
    assert run(20) == (20, True)


def test_a_new_kernel_can_call_one_that_was_loaded_from_the_cache(write, tmp_path):
    caller = "@kernel\ndef doubled(x):\n    return 2 * answer(x)\nimport sys\nif sys.argv[1:]: print(doubled(1))"
    report = "print(sum(len(one.stats.cache_misses) for one in (answer, doubled)))"
    command = [sys.executable, write("program.py", f"{SOURCE.format(7)}\n{caller}\n{report}")]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [subprocess.check_output(command + more, env=environment, text=True) for more in ([], ["both"], ["both"])]
    assert runs == ["7\n1\n", "7\n16\n1\n", "7\n16\n0\n"]


def test_the_cache_watches_every_file_that_a_kernel_calls_into():
    package = Path(chainfield.__file__).parent
    watched = {file for pattern in kernel_cache.SHARED_CODE for file in package.glob(pattern)}
    called = set()
    for found in pkgutil.walk_packages(chainfield.__path__, "chainfield."):
        file = Path(found.module_finder.find_spec(found.name).origin)
        if "native.jit import" not in file.read_text("utf-8") or "triton" in found.name:
            continue
        names = vars(importlib.import_module(found.name))
        for function in (value.py_func for value in names.values() if isinstance(value, Dispatcher)):
            if function.__module__ != found.name:
                continue
            for used in (names.get(name) for name in function.__code__.co_names):
                home = sys.modules[used.py_func.__module__] if isinstance(used, Dispatcher) else used
                if (
                    isinstance(home, ModuleType)
                    and home.__name__.startswith("chainfield.")
                    and home.__name__ != found.name
                ):
                    called.add(Path(home.__file__))
    assert len(called) > 5 and called <= watched


@pytest.mark.parametrize(
    "change",
    [
        "caching.FunctionCache.save_overload = lambda self, a, b, new=0: caching.Cache.save_overload(self, a, b)",
        "del caching.CompileResultCacheImpl",
    ],
    ids=["a method has other parameters", "a class is gone"],
)
def test_numbas_public_cache_takes_over_if_the_private_one_changes(write, tmp_path, change):
    report = "print(type(answer._cache).__name__, sum(answer.stats.cache_hits.values()))"
    program = write("program.py", f"from numba.core import caching\n{change}\n{SOURCE.format(7)}\n{report}")
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [subprocess.check_output([sys.executable, program], env=environment, text=True) for _ in range(2)]
    assert runs == ["7\nFunctionCache 0\n", "7\nFunctionCache 1\n"]
