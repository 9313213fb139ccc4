import gc
import tracemalloc

import numpy as np
import pytest

from chainfield import train
from chainfield.native.cpython import address_of
from chainfield.native.jit import kernel
from chainfield.native.scratch import release, scratch


@kernel
def numbered_through_scratch(rows, columns, out):
    table, row = scratch((rows, columns), out.dtype), scratch(columns, np.int64)
    for first in range(rows):
        for second in range(columns):
            row[second] = first * columns + second
            table[first, second] = row[second]
    for first in range(rows):
        for second in range(columns):
            out[first, second] = table[first][second]
    misalignment = address_of(table, 0) % 64
    release(table, row)
    return misalignment


def test_scratch_arrays_are_aligned_and_laid_out_as_numpy_does():
    for shape in (3, 5), (0, 4), (700, 300):
        out = np.empty(shape, np.float32)
        assert numbered_through_scratch(*shape, out) == 0
        assert np.array_equal(out.ravel(), np.arange(out.size))


def test_more_memory_than_there_is_raises():
    with pytest.raises(MemoryError):
        numbered_through_scratch(2**30, 2**30, np.empty((1, 1), np.float32))


def test_tagging_gives_all_its_scratch_memory_back(repository, write):
    tagger = train(repository / "examples/entities.jsonl", lexicon=write("names.txt", "Alan Turing\n"))

    def memory_after(rounds):
        for number in range(rounds):
            tagger.tag(f"Alan Turing met Turing no{number}x in Paris.", confidence=True, nbest=2)
        gc.collect()  # this also empties Python's lists of free tuples
        # Its cache of attributes' names fills slowly, with blocks that are smaller than any scratch array.
        return sum(trace.size for trace in tracemalloc.take_snapshot().traces if trace.size >= 64)

    tagger.tag("Alan Turing met Turing in Paris.", confidence=True, nbest=2)
    tracemalloc.start()
    try:
        # Caches grow now and then, but a lost array would cost at least a cache line in every round.
        assert np.diff([memory_after(50) for _ in range(4)]).min() < 32 * 50
    finally:
        tracemalloc.stop()
