"""Parquet, as Hugging Face publishes its datasets: a row is what a JSON record would be."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from chainfield.data.formats.frames import BATCH_ROWS, Row, arrow_rows, names_in_schema, read_rows
from chainfield.data.formats.jsonl import records_of
from chainfield.data.formats.record_reader import extras
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.document import Document
from chainfield.errors import ChainfieldError, InputError, OutputError, RowSource
from chainfield.runtime.files import STANDARD_INPUT, PathLike, display_name, open_input
from chainfield.runtime.optional import import_extra

__all__ = ["extras", "read", "write_all"]


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each row, read a batch at a time."""
    arrow, parquet = _libraries()
    source = RowSource(display_name(path))
    if path == STANDARD_INPUT:
        raise InputError("Parquet cannot be read from standard input. Name the file.")
    try:
        with open_input(path) as stream:
            file = parquet.ParquetFile(stream)
            rows = arrow_rows(file.iter_batches(BATCH_ROWS, use_threads=False))
            yield from read_rows(rows, names_in_schema(file.schema_arrow), source, request)
    except ChainfieldError:
        raise
    except (arrow.ArrowException, OSError, OverflowError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()[:200]
        raise InputError.at(source, None, f"cannot read it as Parquet ({reason}). Check the file.") from None


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """The records that `jsonl` would write, as one file.

    They are held until the end, since a column's type is not known while all its lists are empty.
    """
    arrow, parquet = _libraries()
    records = (record for document in documents for record in records_of(document, request))
    tables, file = [], io.BytesIO()
    try:
        while batch := list(islice(records, BATCH_ROWS)):
            tables.append(arrow.table(_by_column(batch)))
        table = arrow.concat_tables(tables, promote_options="permissive") if tables else arrow.table({})
        parquet.write_table(table, file)
    except (arrow.ArrowException, OverflowError, UnicodeError) as error:
        raise OutputError(f"the records do not fit Parquet's typed columns ({error}). Pass --to jsonl.") from None
    yield file.getvalue()


def _libraries() -> list[Any]:
    return [import_extra(module, "parquet", "Parquet") for module in ("pyarrow", "pyarrow.parquet")]


def _by_column(rows: list[Row]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}
