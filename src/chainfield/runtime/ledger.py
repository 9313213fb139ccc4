"""The files that a run reads and writes. With these, no output replaces an input, and no model exposes one.

A run is a command, or a function under `@keeping_ledger()`. Readers and writers enter their files as they open them,
so a file that the user never named, such as the text beside brat's annotations, is as safe as the others.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from chainfield.errors import OutputError

_File = str | os.PathLike[str] | int  # a path, or the descriptor of an open file
_Inode = tuple[int, int]  # the same under every name and link


class Barrier(NamedTuple):
    """A file, or a folder above it, that keeps some users from reading it."""

    folder: str | None  # None for the file itself
    group: int
    admits_group: bool
    admits_others: bool


@dataclass
class _Ledger:
    inputs: set[_Inode] = field(default_factory=set)
    outputs: dict[_Inode, str] = field(default_factory=dict)  # with their names
    barriers: set[Barrier] = field(default_factory=set)
    folders_seen: set[Path] = field(default_factory=set)


_current: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)


@contextmanager
def keeping_ledger() -> Iterator[None]:
    """Make a block, or a decorated function, one run. Inside another run it is part of that."""
    token = _current.set(_current.get() or _Ledger())
    try:
        yield
    finally:
        _current.reset(token)


def note_input(file: _File) -> None:
    """Enter a file that the run reads, and refuse it if the run would replace it."""
    if (ledger := _current.get()) is None or (status := _status(file)) is None:
        return
    if stat.S_ISREG(status.st_mode):
        ledger.inputs.add(_inode(status))
        _refuse_both(ledger, _inode(status))
    if not stat.S_ISDIR(status.st_mode):
        ledger.barriers.update(_barrier(None, status, stat.S_IRGRP, stat.S_IROTH))
    # Linux can tell which file a descriptor stands for.
    real_path = Path(os.path.realpath(f"/proc/self/fd/{file}" if isinstance(file, int) else file))
    for folder in set(real_path.parents) - ledger.folders_seen:
        ledger.folders_seen.add(folder)
        if (status := _status(folder)) is not None:
            ledger.barriers.update(_barrier(str(folder), status, stat.S_IXGRP, stat.S_IXOTH))


def note_output(file: _File, name: str) -> None:
    """Enter a file that the run writes, and refuse it if the run reads it."""
    if (ledger := _current.get()) is not None and (status := _status(file)) is not None:
        ledger.outputs[_inode(status)] = name
        _refuse_both(ledger, _inode(status))


def input_barriers() -> frozenset[Barrier]:
    """All that keeps users from the files which the run has read so far."""
    ledger = _current.get()
    return frozenset(ledger.barriers if ledger else ())


def allowed_mode(barriers: Iterable[Barrier], target: Path, group: int | None) -> int:
    """The permissions that a file of that `group` may have, if it must admit nobody whom the barriers keep out."""
    mode = 0o7777
    for barrier in barriers:
        if barrier.folder is not None and Path(barrier.folder) in target.parents:
            continue  # it shields the new file too
        if not (barrier.admits_group and barrier.group == group):
            mode &= ~stat.S_IRWXG
        if not (barrier.admits_others and barrier.group == group):
            mode &= ~stat.S_IRWXO
    return mode


def _barrier(folder: str | None, status: os.stat_result, group_bit: int, others_bit: int) -> list[Barrier]:
    barrier = Barrier(folder, status.st_gid, bool(status.st_mode & group_bit), bool(status.st_mode & others_bit))
    return [] if barrier.admits_group and barrier.admits_others else [barrier]


def _status(file: _File) -> os.stat_result | None:
    # Whoever opens a file that is not there says so.
    with suppress(OSError, ValueError):
        return os.stat(file)
    return None


def _inode(status: os.stat_result) -> _Inode:
    return status.st_dev, status.st_ino


def _refuse_both(ledger: _Ledger, inode: _Inode) -> None:
    if inode in ledger.inputs and inode in ledger.outputs:
        name = ledger.outputs[inode]
        raise OutputError(f"{name}: this is also an input, and would be lost. Choose another output path.")
