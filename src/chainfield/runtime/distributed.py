"""Several processes on one job, as `torchrun` starts them. They exchange JSON and arrays, never pickles.

Alone, every operation hands back what it was given, so callers need no second path.
"""

import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import IO, TYPE_CHECKING, Any, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from chainfield.errors import ChainfieldError, MissingExtraError
from chainfield.native.threads import thread_count

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

Item = TypeVar("Item")
# A process that dies is noticed at once, by its socket. Only a machine that vanishes costs this long.
_PATIENCE = timedelta(hours=6)
# A rank with no files waits in one call for the whole job. Sockets count milliseconds in 31 bits: 24 days.
_PATIENCE_OF_THE_IDLE = timedelta(days=24)
# Views of the arrays that Gloo's threads have yet to let go of.
_lent: WeakValueDictionary[int, NDArray[Any]] = WeakValueDictionary()


@dataclass(frozen=True)
class Ranks:
    """This process among `size`. Every rank must make the same calls in the same order."""

    rank: int = 0
    size: int = 1
    group: "ProcessGroup | None" = None

    @property
    def leads(self) -> bool:
        """Whether this is rank 0, which speaks and writes for all."""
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

    def merged(self, summary: Item) -> Item:
        """One summary from every rank's. It is a dataclass of plain fields, whose class has `merge`."""
        kind: Any = type(summary)
        return kind.merge([kind(**fields) for fields in self.gather(vars(summary))])

    def concatenate(self, array: NDArray[Any]) -> NDArray[Any]:
        """Every rank's array, end to end in the order of the ranks."""
        return array if self.size == 1 else np.concatenate(self.gather_arrays(array))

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
                while part := self.concatenate(self._next_part(spool, source)).tobytes():
                    if self.leads:
                        yield gap + part
                    gap, last = b"", last[-8:] + part

    def _next_part(self, spool: IO[bytes], source: int) -> NDArray[np.uint8]:
        return np.frombuffer(spool.read(1 << 22 if self.rank == source else 0), np.uint8)

    def where(self, takes_part: bool) -> "Ranks | None":
        """The ranks that take part, numbered anew; None for those that do not."""
        members = [rank for rank, joins in enumerate(self.gather(takes_part)) if joins]
        if not members or self.size == 1:
            return self if members else None
        group = _waiting(_library().new_group, members, _PATIENCE)
        return Ranks(members.index(self.rank), len(members), group) if takes_part else None

    def _call(self, operation: str, array: NDArray[Any], **arguments: int) -> None:
        if self.size > 1 and array.size:
            import torch

            view = array.view()
            _lent[id(view)] = view
            _waiting(getattr(_library(), operation), torch.from_numpy(view), group=self.group, **arguments)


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
    _waiting(_join, library)
    try:
        yield Ranks(library.get_rank(), library.get_world_size(), library.group.WORLD)
    finally:
        # Letting go takes the GIL, which PyTorch 2.6 holds while it waits for those threads to end.
        deadline = time.monotonic() + 1
        while _lent and time.monotonic() < deadline:
            time.sleep(0.001)
        library.destroy_process_group()


def lost_rank(error: RuntimeError) -> ChainfieldError:
    """What to say when Gloo fails."""
    cause = re.sub(r"\[/\S+\] ", "", str(error)).partition("\n")[0].partition(". ")[0][:200]
    remedy = "See its messages, then run the same command again."
    if "connectFullMesh" in cause:
        # Gloo offers the address of the host's name, which Debian and Ubuntu make a loopback one.
        remedy = "If it is running, set GLOO_SOCKET_IFNAME on each machine to its network interface, such as eth0."
    return ChainfieldError(f"another rank stopped, or cannot be reached ({cause}). {remedy}")


def _join(library: Any) -> None:
    store, rank, size = next(library.rendezvous("env://", timeout=_PATIENCE))
    store = library.PrefixStore(_name_of_attempt(store, rank, size), store)
    library.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=_PATIENCE_OF_THE_IDLE)


def _name_of_attempt(store: Any, rank: int, size: int) -> str:
    """A new name, the same on every rank.

    After a restart torchrun's store still holds the addresses of the dead ranks, and Gloo would dial those.
    torchrun's count of restarts cannot serve, as each machine keeps its own.
    """
    proposal = uuid4().hex
    if rank:
        store.set(f"question/{rank}", proposal)
        name = store.get(f"answer/{proposal}").decode()
        store.add(f"answered/{name}", 1)
        return name
    while store.add(f"answered/{proposal}", 0) < size - 1:
        for other in range(1, size):
            store.set("answer/" + store.get(f"question/{other}").decode(), proposal)
        time.sleep(0.02)
    return proposal


def _library() -> Any:
    try:
        import torch.distributed
    except ImportError:
        raise MissingExtraError('several processes need PyTorch. In a clone, run: pip install ".[torch]"') from None
    return torch.distributed


def _waiting(call: Callable[..., Item], *arguments: Any, **named: Any) -> Item:
    """Make a call that waits for other ranks. On the main thread it would keep Ctrl-C and `kill` waiting too."""
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call, *arguments, **named).result()
    except RuntimeError as error:
        raise lost_rank(error) from None
