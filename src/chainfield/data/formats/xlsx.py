"""The `csv` format in a workbook. `Table` reads the rows, and cells that came from a workbook keep their types."""

import io
from collections.abc import Iterable, Iterator

from chainfield.data.formats import csv
from chainfield.data.formats.request import WriteRequest
from chainfield.data.tables import from_text
from chainfield.data.workbooks import MOST_CHARACTERS, WorkbookCell, write_workbook
from chainfield.document import Document
from chainfield.errors import OutputError

read, extras, excerpt = csv.read, csv.extras, csv.excerpt


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """The rows that `csv` would write, as one sheet. They are held until the end."""
    rows = [row for some_rows, _ in csv.rows_of(documents, request) for row in some_rows] or [[]]
    if any(len(cell) > MOST_CHARACTERS for row in rows for cell in row):
        raise OutputError(f"a cell of a workbook holds at most {MOST_CHARACTERS:,} characters. Pass --to csv.")
    # A cell's type says that it is text, so it needs no apostrophe.
    cells = [[cell if isinstance(cell, WorkbookCell) else from_text(cell) for cell in row] for row in rows]
    file = io.BytesIO()
    write_workbook(file, {"Sheet1": [row or [""] * len(rows[0]) for row in cells]})
    yield file.getvalue()
