"""What `extract` finds in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chainfield.pages import Box, Page


@dataclass(frozen=True)
class Finding:
    """A field's value, or an entity. The value is always text from the page."""

    label: str  # the field's name, or the entity's type
    value: str
    confidence: float
    page: int  # from 1
    bbox: Box  # in the coordinates of that Page
    near_match: str | None = None  # a value from training that is nearly the same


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
