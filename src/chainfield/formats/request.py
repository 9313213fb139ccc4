"""What a reader or writer is told."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    labelled: bool = True  # False when tagging: gold tags may be there, but need not be
    label: str | None = None  # the column that holds the tags
    encoding: str | None = None
