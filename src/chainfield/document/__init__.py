"""Text with its tokens, tags and spans: what every reader yields and every tagger fills in."""

from chainfield.document.batch import (
    Batch,
    first_tokens,
    in_batches,
    join_offsets,
    joined_bounds,
    joined_column,
    joined_columns,
    joined_labels,
)
from chainfield.document.column import WORD, Column, column_name
from chainfield.document.core import (
    Document,
    as_document,
    one_sentence,
    sentence_document,
    text_document,
    tokens_document,
)
from chainfield.document.parts import Alternative, Attributes, FieldDetail, Spacing, Span

__all__ = [
    "WORD",
    "Alternative",
    "Attributes",
    "Batch",
    "Column",
    "Document",
    "FieldDetail",
    "Spacing",
    "Span",
    "as_document",
    "column_name",
    "first_tokens",
    "in_batches",
    "join_offsets",
    "joined_bounds",
    "joined_column",
    "joined_columns",
    "joined_labels",
    "one_sentence",
    "sentence_document",
    "text_document",
    "tokens_document",
]
