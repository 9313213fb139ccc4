"""Names as bytes, since Wapiti's expressions may cut a character in two."""

from itertools import pairwise

import numpy as np

from chainfield.native.strings import PackedStrings


def packed(names: list[bytes]) -> PackedStrings:
    """The names in two arrays."""
    bounds = np.cumsum([0, *map(len, names)], dtype=np.int64)
    return PackedStrings(np.frombuffer(bytearray().join(names), np.uint8), bounds)


def unpacked(names: PackedStrings) -> list[bytes]:
    """The reverse of `packed`."""
    data = names.data.tobytes()
    return [data[start:end] for start, end in pairwise(names.bounds.tolist())]
