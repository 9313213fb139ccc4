"""Extracted fields against the values that someone typed."""

import warnings
from collections.abc import Iterable, Iterator

from chainfield.document import Document
from chainfield.errors import DataWarning
from chainfield.metrics.field_scores import FieldEvaluation
from chainfield.pages import cells_of
from chainfield.runtime.files import PathLike, display_name
from chainfield.scans.fields.table import ValueTable


def score_fields(
    batches: Iterable[tuple[list[Document], list[Document]]], names: list[str], ignore_case: bool
) -> FieldEvaluation:
    """Score the fields `names` on batches of gold documents, each with its tagged copies."""
    evaluation = FieldEvaluation(ignore_case)
    for batch in batches:
        for gold, tagged in zip(*batch, strict=True):
            found = {name: one for name in names for one in cells_of(tagged.field_details[name].found)}
            evaluation.add(
                {name: " ".join(cells_of(value)) for name, value in (gold.fields or {}).items()},
                {name: one.value for name, one in found.items()},
                {name: one.confidence for name, one in found.items()},
            )
    return evaluation


def fields_in_table(names: list[str], table: ValueTable, path: PathLike) -> list[str]:
    """Those of a model's fields that the table has a column for. Warns of the others."""
    if unknown := ", ".join(repr(name) for name in names if name not in table.fields):
        message = f"{display_name(path)}: it has no column for {unknown}, so that is not scored."
        warnings.warn(message, DataWarning, stacklevel=4)
    return [name for name in names if name in table.fields]


def having_values(documents: Iterable[Document]) -> Iterator[Document]:
    """The documents, which must all have the values of their fields."""
    for document in documents:
        if document.fields is None:
            raise document.error('this has no "lines" with "fields", which a model of fields needs. Give them.')
        yield document
