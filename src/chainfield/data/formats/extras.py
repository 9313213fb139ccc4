"""What a labelled file holds beside its tokens, labels and spans. Only conversion looks at it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from chainfield.document import Column, Document


class Relation(NamedTuple):
    """From one of a document's spans to another, each given by its place in `spans`."""

    source: int
    target: int
    type: str


@dataclass(eq=False)
class Extras:
    """A reader's `extras(document, request)` gives it, and a writer finds it in `Document.original`."""

    document_starts: set[int] = field(default_factory=set)  # the sentences after a -DOCSTART-; S if it ends the block
    comments: dict[int, list[str]] = field(default_factory=dict)  # the lines before each sentence
    other_columns: dict[str, Column] = field(default_factory=dict)  # neither features nor the label, by heading
    relations: list[Relation] = field(default_factory=list)
    others: Counter[str] = field(default_factory=Counter)  # what only its own format holds; 0 where it has no count

    @classmethod
    def of(cls, document: Document) -> "Extras":
        """Those that conversion put in the document; or else none. They are not to be changed."""
        return document.original if isinstance(document.original, cls) else _NO_EXTRAS


_NO_EXTRAS = Extras()
