"""Ranks that are threads, for tests that need no real network."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from chainfield.runtime.distributed import Ranks


@dataclass(frozen=True)
class ThreadRanks(Ranks):
    """Ranks whose group is a barrier and a place for each one's array."""

    def _call(self, operation, array, group_src=0, group_dst=None):
        barrier, posted = self.group
        posted[self.rank] = array.copy()
        barrier.wait()
        array[:] = posted[group_src] if operation == "broadcast" else sum(posted)
        if group_dst not in (None, self.rank):
            array[:] = np.nan
        barrier.wait()

    def where(self, takes_part):
        assert all(self.gather(takes_part))
        return self


def on_ranks(count, work):
    """What `work(ranks)` gives on each of so many ranks."""
    group = threading.Barrier(count, timeout=120), [None] * count

    def on_rank(rank):
        try:
            return work(ThreadRanks(rank, count, group))
        except BaseException:
            group[0].abort()
            raise

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(on_rank, range(count)))
