"""Run serial kernels side by side. Numba's `parallel=True` breaks under fork and clashes with OpenMP."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import TypeVar

import numpy as np

from chainfield.errors import ChainfieldError
from chainfield.native.jit import Array

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 256
# joblib sets the first in its workers, to share the cores between them. The second is its users' limit on all cores.
_LIMITING_VARIABLES = ("NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def thread_count(requested: int | None) -> int:
    """None and -1 mean every core that this process may use; -2 all but one, and so on."""
    if requested is not None and (not isinstance(requested, Integral) or requested == 0):
        raise ChainfieldError(f"the thread count is {requested!r}. Give 1 or more, or -1 for every core.")
    if requested is not None and requested > 0:
        return min(requested, _MOST_THREADS)
    return min(max(1, _usable_cores() + 1 + (requested or -1)), _MOST_THREADS)


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [int(value) for name in _LIMITING_VARIABLES if (value := os.environ.get(name, "")).isdecimal()]
    return min(cores, *limits, *_container_quotas(Path("/")), _MOST_THREADS)


@cache
def _container_quotas(root: Path) -> list[int]:
    """The cores' worth of time, rounded up, that this process's Linux control group and each above it allow."""
    # In a container the mount often starts at the container's own group, so some of these folders are not there.
    groups = [Path(".")]
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                groups += [Path(name.lstrip("/")), *Path(name.lstrip("/")).parents]
    mount, quotas = root / "sys/fs/cgroup", []
    for group in groups:
        version_2 = [mount / group / "cpu.max"]
        version_1 = [mount / "cpu" / group / name for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
        for files in (version_2, version_1):
            # No limit is "max" in version 2, and -1 in version 1.
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def run_each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Call `function` on every item at once, the first on this thread. Results keep their order."""
    first, *others = items
    if not others:
        return [function(first)]
    futures = [_pool().submit(function, item) for item in others]
    try:
        return [function(first), *(future.result() for future in futures)]
    finally:
        wait(futures)


def in_background(function: Callable[[], Result], threads: int | None) -> Callable[[], Result]:
    """Start a function, and return one that waits for its result. With one thread it runs at once, on this one."""
    if thread_count(threads) > 1:
        return _pool().submit(function).result
    result = function()
    return lambda: result


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    is_worth_a_thread: Callable[[Item], bool] = lambda _: True,
) -> Iterator[Result]:
    """`map` that keeps `threads` items in work. It holds no more than those, so it streams.

    If reading the items fails, the results of those before still come first, as they do on one thread.
    """
    pending: deque[Future[Result]] = deque()
    failures: list[ChainfieldError] = []

    def until_failure() -> Iterator[Item]:
        try:
            yield from items
        except ChainfieldError as error:
            failures.append(error)

    for item in until_failure():
        if threads > 1 and is_worth_a_thread(item):
            pending.append(_pool().submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        else:
            while pending:
                yield pending.popleft().result()
            yield function(item)
    while pending:
        yield pending.popleft().result()
    if failures:
        raise failures[0]


def split_evenly(offsets: Array, parts: int) -> list[tuple[int, int]]:
    """Cut packed sequences into at most `parts` runs (first, stop) of about as many tokens each."""
    count = len(offsets) - 1
    if parts <= 1 or count <= 1:
        return [(0, count)]
    inner = np.searchsorted(offsets, np.linspace(offsets[0], offsets[-1], parts + 1)[1:-1])
    return list(pairwise(sorted({0, count, *inner.tolist()})))


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start only when none is idle. The room to spare lets one task wait for another.
    return ThreadPoolExecutor(4 * _MOST_THREADS, thread_name_prefix="chainfield")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
