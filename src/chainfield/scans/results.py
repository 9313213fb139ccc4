"""What `extract` finds in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chainfield.pages import Finding, Page


@dataclass(frozen=True)
class Extraction:
    """One document: its fields or its entities, or why it could not be read."""

    file: str  # as the user gave it
    fields: dict[str, Finding] = field(default_factory=dict)  # without those that are absent
    absent: dict[str, float] = field(default_factory=dict)  # the model's other fields, and how sure it is of that
    entities: list[Finding] = field(default_factory=list)  # of a span model
    pages: Sequence[Page] = ()
    line: int | None = None  # where the file is JSON Lines, which has no images
    error: str | None = None
    id: object = None  # the "id" of its record
