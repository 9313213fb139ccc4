"""Run serial kernels side by side. Numba's `parallel=True` breaks under fork and clashes with OpenMP."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import TypeVar

import numpy as np

from chainfield.errors import ChainfieldError
from chainfield.native.jit import Array

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 256


def thread_count(requested: int | None) -> int:
    """None and -1 mean every core that this process may use; -2 all but one, and so on."""
    if requested is not None and (not isinstance(requested, Integral) or requested == 0):
        raise ChainfieldError(f"the thread count is {requested!r}. Give 1 or more, or -1 for every core.")
    if requested is not None and requested > 0:
        return min(requested, _MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(1, cores + 1 + (requested or -1)), _MOST_THREADS)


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


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map` that keeps `threads` items in work. It holds no more than those, so it streams."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(_pool().submit(function, item))
        if len(pending) > threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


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
