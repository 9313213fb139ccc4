"""Arrays that may be too large for memory."""

import math
import shutil
import tempfile

import numpy as np

from chainfield.errors import LimitError
from chainfield.native.jit import Array
from chainfield.runtime.limits import total_memory

# An array past this share of the memory goes to disk.
_MEMORY_SHARE = 0.25


def large_array(shape: tuple[int, ...], contents: str) -> Array:
    """An uninitialised float32 array. A large one is mapped to a temporary file, which vanishes with it."""
    size, memory = 4 * math.prod(shape), total_memory()
    if memory is None or size <= _MEMORY_SHARE * memory:
        return np.empty(shape, np.float32)
    folder = tempfile.gettempdir()
    # A disk that fills up under a mapped file kills the process with no message.
    if size > shutil.disk_usage(folder).free:
        raise LimitError(
            f"{contents} take {size / 2**30:,.1f} GiB, which is too much for memory and for {folder}. "
            "Set TMPDIR to a folder with more room, or use less data."
        )
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=shape))
