"""Standard streams that a shell has closed, or whose reader has gone."""

import io
import os
import sys
from typing import Any


class _Log(io.FileIO):
    """A lost message must not end a long run."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def guard_streams() -> None:
    """Make sure that all three streams exist, and that a log which cannot be written stops nothing."""
    # Python leaves None for a closed stream. One that is open the wrong way fails as a file does, if it is used.
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", closefd=False)
    if isinstance(sys.stdout.buffer, io.FileIO):
        # Python was told not to buffer, and would then let a short write pass unnoticed.
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, sys.stdout.errors, closefd=False)
    if not sys.stderr.isatty():
        log = _Log(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(log, sys.stderr.encoding, "backslashreplace", write_through=True)
