"""Stated limits, and the refusal past each."""

import os
from contextlib import suppress
from pathlib import Path

from chainfield.errors import LimitError

MAX_LABELS = 4096
MAX_WEIGHTS = 2**31 - 1
MAX_NBEST = 10_000
MAX_SPAN_LAYERS = 32
MAX_TEMPLATE_REACH = 64
MAX_SENTENCE_CHARACTERS = 2**28


def check_label_count(count: int) -> None:
    """Refuse more labels than the limit."""
    if count > MAX_LABELS:
        raise LimitError(
            f"the data has {count:,} different labels and the limit is {MAX_LABELS:,}. "
            "Check that the labels come from the right column, or merge rare ones."
        )


def check_memory(needed_bytes: int, job: str, remedy: str) -> None:
    """Refuse a job that cannot fit, before anything is allocated for it."""
    if needed_bytes < 2**28:
        return
    total = total_memory()
    if total is not None and needed_bytes > total:
        raise LimitError(
            f"{job} needs about {needed_bytes / 2**30:,.1f} GiB of memory, and there is "
            f"{total / 2**30:,.1f} GiB. {remedy}"
        )


def total_memory() -> int | None:
    """Bytes of memory in the machine or its container, where the system says."""
    sizes = []
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes, default=None)
