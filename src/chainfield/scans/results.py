"""What `extract` finds in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chainfield.pages import Finding, Page, Shaped, cells_of


def scan_name(file: str, line: int | None) -> str:
    """A scan is named by its file; and a record by its line too, as in new.jsonl:3."""
    return file if line is None else f"{file}:{line}"


@dataclass(frozen=True)
class Extraction:
    """One document: its fields or its entities, or why it could not be read."""

    file: str  # as the user gave it
    fields: dict[str, Shaped[Finding]] = field(default_factory=dict)  # a Finding, a list of them, or a list of rows
    absent: dict[str, float] = field(default_factory=dict)  # the model's other fields, and how sure it is of that
    entities: list[Finding] = field(default_factory=list)  # of a span model
    pages: Sequence[Page] = ()
    line: int | None = None  # where the file is JSON Lines, which has no images
    error: str | None = None
    id: object = None  # the "id" of its record

    @property
    def name(self) -> str:
        """As a table names it."""
        return scan_name(self.file, self.line)

    def items(self, name: str) -> list[dict[str, Finding]]:
        """The rows of a field of line items; none for any other field."""
        found = self.fields.get(name)
        return [row for row in found if isinstance(row, dict)] if isinstance(found, list) else []

    def findings(self) -> list[Finding]:
        """Every single value of every field, and then the entities."""
        return [*(finding for found in self.fields.values() for finding in cells_of(found)), *self.entities]
