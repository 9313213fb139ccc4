"""Tables of typed columns, whose rows are read as JSON records are: data frames, `Dataset`s and Arrow tables.

No library of frames is imported here. Whoever has such an object has its library already.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from chainfield.data.formats.json_values import Located
from chainfield.data.formats.record_reader import TAG_FIELDS, TOKEN_FIELDS, documents_from
from chainfield.data.formats.record_spans import SPAN_FIELDS
from chainfield.data.formats.request import ReadRequest
from chainfield.data.formats.tag_numbers import ClassNames, class_names, with_class_names
from chainfield.data.label_columns import listed_names
from chainfield.document import Document
from chainfield.errors import InputError, RowSource, first_few

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Row = dict[str, Any]
BATCH_ROWS = 1024


class Frame(Protocol):
    """A pandas or Polars frame, an Arrow table, or a Hugging Face `Dataset`."""

    @property
    def shape(self) -> tuple[int, int]:
        """Its numbers of rows and columns."""


def is_frame(given: object) -> "TypeIs[Frame]":
    """Whether an object is a `Frame`, or a dictionary of them as `load_dataset` gives."""
    return not isinstance(given, Document) and (hasattr(given, "column_names") or hasattr(given, "columns"))


def source_of(frame: Frame) -> RowSource:
    """What messages call it."""
    return RowSource(f"the {type(frame).__name__}")


def read_frame(frame: Any, request: ReadRequest) -> Iterator[Document]:
    """A document for each row."""
    source = source_of(frame)
    if isinstance(frame, Mapping):
        raise InputError(f'{source} has the splits {", ".join(map(str, frame))}. Give one, such as dataset["train"].')
    if hasattr(frame, "iloc"):
        return read_rows(_pandas_rows(frame), {}, source, request)
    if hasattr(frame, "iter_rows"):  # Polars
        return read_rows(frame.iter_rows(named=True), {}, source, request)
    if hasattr(frame, "with_format"):  # a Dataset, which may be streamed and then need not know its features
        names = class_names(frame.features.to_dict()) if frame.features else {}
        return read_rows(arrow_rows(frame.with_format("arrow").iter(BATCH_ROWS)), names, source, request)
    if hasattr(frame, "to_batches"):
        return read_rows(arrow_rows(frame.to_batches(BATCH_ROWS)), names_in_schema(frame.schema), source, request)
    raise InputError(f"{source} is no kind of table that can be read. Make it a pandas frame, or save it as Parquet.")


def read_rows(rows: Iterable[Row], names: ClassNames, source: RowSource, request: ReadRequest) -> Iterator[Document]:
    """A document for each row. `names` are those of the table's `ClassLabel` features."""
    return documents_from(_records(rows, names, source, request), source, request)


def arrow_rows(batches: Iterable[Any]) -> Iterator[Row]:
    """The rows of Arrow tables or record batches."""
    for batch in batches:
        yield from batch.to_pylist()


def names_in_schema(schema: Any) -> ClassNames:
    """The names that `datasets` left in the metadata of an Arrow schema, if any."""
    match json.loads((schema.metadata or {}).get(b"huggingface", "{}")):
        case {"info": {"features": features}}:
            return class_names(features)
    return {}


def _records(rows: Iterable[Row], names: ClassNames, source: RowSource, request: ReadRequest) -> Iterator[Located]:
    needed: list[str] = []
    for number, row in enumerate(rows):
        try:
            record = with_class_names(row, names)
            needed = needed or _needed_columns(record, request)
            _refuse_missing(record, needed)
            if request.labelled and needed and isinstance(record.get(needed[-1]), dict):
                record[needed[-1]] = _as_list_of_spans(record[needed[-1]])
            if number == 0 and request.labelled:
                _refuse_flat(record)
        except InputError as error:
            raise InputError.at(source, number, str(error)) from None
        yield record, number


def _needed_columns(row: Row, request: ReadRequest) -> list[str]:
    """Those that hold the input and its labels. Were one of them empty in a row, another might be read in its place."""
    has_tokens = any(name in row for name in TOKEN_FIELDS)
    texts = [request.text or "text"]
    wanted = [[*texts, *TOKEN_FIELDS] if request.text or request.prefers_text else [*TOKEN_FIELDS, *texts]]
    if request.labelled and request.label is not None:
        wanted += [[name] for name in listed_names(request.label)]
    elif request.labelled:
        wanted.append([*(TAG_FIELDS if has_tokens else ()), *SPAN_FIELDS])
    present = ([name for name in choices if name in row] for choices in wanted)
    return [choices[0] for choices in present if choices]


def _as_list_of_spans(value: Row) -> Row | list[Row]:
    """`datasets` stores a `Sequence` of objects as one object, with a list for each of their fields."""
    lengths = {len(items) if isinstance(items, list) else None for items in value.values()}
    if len(value) < 2 or len(lengths) > 1 or None in lengths:
        return value
    return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]


def _refuse_missing(row: Row, needed: list[str]) -> None:
    for name in needed:
        value = row.get(name)
        if value is None:
            raise InputError(f'"{name}" is missing. Fill it in, or drop the row.')
        if isinstance(value, list) and None in value:
            remedy = "Fill it in, or drop the row."
            if not any(value):
                remedy += " A test split may hide all its answers: then score on the validation split."
            raise InputError(f'"{name}" has a missing value, at item {value.index(None)}. {remedy}')


def _refuse_flat(row: Row) -> None:
    if not any(isinstance(value, list | dict) for value in row.values()):
        raise InputError(
            f'none of the columns ({first_few(list(row), 8)}) holds lists. Give lists of "tokens" and "tags", or a '
            '"text" and a list of "spans". If a row is one token, or the lists are in quotes, save the table as CSV.'
        )


def _pandas_rows(frame: Any) -> Iterator[Row]:
    # Not by way of Arrow, which has no type for a span such as (0, 3, "PER").
    headings = list(map(str, frame.columns))
    for cells, gaps in zip(frame.itertuples(index=False, name=None), frame.isna().to_numpy().tolist(), strict=True):
        yield {name: None if is_gap else _plain(cell) for name, cell, is_gap in zip(headings, cells, gaps, strict=True)}


def _plain(value: Any) -> Any:
    """A cell in the types of JSON, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [item if type(item) is str else _plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return None if isinstance(value, float) and np.isnan(value) else value
