"""Several processes on one job, as `torchrun` starts them. They exchange JSON and arrays, never pickles.

Alone, every operation hands back what it was given, so callers need no second path.
"""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from chainfield.errors import ChainfieldError, MissingExtraError
from chainfield.native.threads import thread_count

Item = TypeVar("Item")
# One rank may read a large shard while the others wait. A rank that dies is noticed at once, by its socket.
_PATIENCE = timedelta(hours=6)


@dataclass(frozen=True)
class Ranks:
    """This process among `size`. Every rank must make the same calls in the same order."""

    rank: int = 0
    size: int = 1
    group: Any = None  # torch.distributed's process group

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This rank's items. The ranks' shares, in order, are all the items in order."""
        return items[-(-self.rank * len(items) // self.size) : -(-(self.rank + 1) * len(items) // self.size)]

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, which JSON must be able to spell."""
        if self.size == 1:
            return [value]
        spelled = np.frombuffer(json.dumps(value).encode(), np.uint8)
        return [json.loads(part.tobytes()) for part in self.gather_arrays(spelled)]

    def union(self, values: Iterable[Any]) -> list[Any]:
        """The distinct strings or numbers of all ranks, sorted."""
        return sorted(set().union(*self.gather(list(values))))

    def gather_arrays(self, array: NDArray[Any]) -> list[NDArray[Any]]:
        """Every rank's array. They have one dtype, and may differ in their first axis only."""
        if self.size == 1:
            return [array]
        lengths = self.sum(np.eye(self.size, dtype=np.int64)[self.rank] * len(array))
        parts = [np.empty((length, *array.shape[1:]), array.dtype) for length in lengths]
        parts[self.rank][:] = array
        return [self.broadcast(part, source) for source, part in enumerate(parts)]

    def sum(self, array: NDArray[Any]) -> NDArray[Any]:
        """Add up a contiguous float64 or int64 array over the ranks, in place."""
        self._call("all_reduce", array)
        return array

    def sum_at_leader(self, array: NDArray[Any]) -> NDArray[Any]:
        """As `sum`, with less traffic. What the other ranks' arrays then hold is undefined."""
        self._call("reduce", array, group_dst=0)
        return array

    def broadcast(self, array: NDArray[Any], source: int = 0) -> NDArray[Any]:
        """Overwrite a contiguous array with that of rank `source`."""
        self._call("broadcast", array.reshape(-1).view(np.uint8), group_src=source)
        return array

    def in_order(self, parts: Iterable[bytes], between: Callable[[bytes], bytes] = lambda _: b"") -> Iterator[bytes]:
        """At the leader, every rank's output in rank order; elsewhere nothing. Others' waits in a temporary file.

        `between` gives what must follow a rank's last part before another's may.
        """
        if self.size == 1:
            yield from parts
            return
        with tempfile.TemporaryFile() as spool:
            last = b""
            for last in filter(None, parts):
                if self.leads:
                    yield last
                else:
                    spool.write(last)
            spool.seek(0)
            for source in range(1, self.size):
                gap = between(last) if last else b""
                while part := np.concatenate(self.gather_arrays(self._next_part(spool, source))).tobytes():
                    if self.leads:
                        yield gap + part
                    gap, last = b"", last[-8:] + part

    def _next_part(self, spool: IO[bytes], source: int) -> NDArray[np.uint8]:
        return np.frombuffer(spool.read(1 << 22 if self.rank == source else 0), np.uint8)

    def where(self, takes_part: bool) -> "Ranks | None":
        """The ranks that take part, numbered anew; None for those that do not."""
        members = [rank for rank, own in enumerate(self.gather(takes_part)) if own]
        if len(members) in (0, self.size):
            return self if members else None
        with _naming_lost_ranks():
            group = _library().new_group(members, _PATIENCE)
        return Ranks(members.index(self.rank), len(members), group) if takes_part else None

    def _call(self, operation: str, array: NDArray[Any], **arguments: int) -> None:
        if self.size > 1 and array.size:
            import torch

            with _naming_lost_ranks():
                getattr(_library(), operation)(torch.from_numpy(array), group=self.group, **arguments)


ALONE = Ranks()


def launched_size() -> int:
    """How many processes `torchrun`, or a launcher with its variables, started."""
    size = os.environ.get("WORLD_SIZE", "")
    return int(size) if size.isdecimal() and {"RANK", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys() else 1


def threads_for_this_rank(threads: int | None) -> int | None:
    """By default, ranks on one machine share its cores."""
    if threads is not None or launched_size() == 1:
        return threads
    return max(1, thread_count(None) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@contextmanager
def joined() -> Iterator[Ranks]:
    """The ranks that were launched together, over Gloo; or just this process."""
    if launched_size() == 1:
        yield ALONE
        return
    library = _library()
    with _naming_lost_ranks():
        library.init_process_group("gloo", timeout=_PATIENCE)
    try:
        yield Ranks(library.get_rank(), library.get_world_size(), library.group.WORLD)
    finally:
        library.destroy_process_group()


def _library() -> Any:
    try:
        import torch.distributed
    except ImportError:
        raise MissingExtraError('several processes need PyTorch. In a clone, run: pip install ".[torch]"') from None
    return torch.distributed


@contextmanager
def _naming_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ChainfieldError(
            f"another rank stopped, or cannot be reached ({str(error).splitlines()[0][:120]}). "
            "See its messages, then run the same command again."
        ) from None
