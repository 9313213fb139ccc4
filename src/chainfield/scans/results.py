"""What `extract` finds in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chainfield.pages import Finding, Page, Shaped, cells_of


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

    def findings(self) -> list[Finding]:
        """Every single value of every field, and then the entities."""
        return [*(finding for found in self.fields.values() for finding in cells_of(found)), *self.entities]
