"""Arguments that several commands take, and where their results go."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import click

from chainfield.errors import OutputError
from chainfield.files import write_atomically

format_option = click.option("--format", metavar="F", help="The input's format. By default its extension says.")
encoding_option = click.option("--encoding", metavar="E", help="The input's encoding, if it is not UTF-8.")
threads_option = click.option("--threads", type=int, metavar="N", help="How many threads. By default, one a core.")


def refuse_overwriting(output: str | None, inputs: Iterable[str | None]) -> None:
    for path in inputs:
        if output and path and os.path.isfile(output) and os.path.exists(path) and os.path.samefile(output, path):
            raise OutputError(f"{output}: this is also an input, and would be lost. Choose another output path.")


@contextmanager
def open_output(path: str | None) -> Iterator[BinaryIO]:
    if path is None or path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with write_atomically(path) as stream:
            yield stream
