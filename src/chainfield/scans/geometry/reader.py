"""How a tagger reads scans. This is the only place where tagging meets reading order."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chainfield.data.tokenize import Tokenizer
from chainfield.document import Document
from chainfield.errors import ChainfieldError
from chainfield.labels import Scheme
from chainfield.pages import Layout
from chainfield.scans.geometry.tokens import (
    TOKEN_PATTERNS,
    UNIT_TOKENS,
    cut_by,
    in_given_order,
    in_reading_order,
    read_pages,
)


@dataclass(frozen=True)
class ScanReader:
    """These settings are stored in the model, so that tagging reads a scan as training did."""

    tokens: str | None = None  # one of UNIT_TOKENS or TOKEN_PATTERNS; None uses the tagger's tokeniser
    by_blocks: bool = True  # read each column of text whole, and not row by row across the page
    is_one_sequence: bool = False  # all pages make one chain, as a field has one value in them all
    reading_order: bool = False  # put ready tokens in the order of their boxes
    ocr: str | None = None  # the engine that reads images for this model,
    lang: str | None = None  # and its language
    uses_ocr_confidence: bool = True  # in the confidence of what is found

    def __post_init__(self) -> None:
        if self.tokens is not None and self.tokens not in (*TOKEN_PATTERNS, *UNIT_TOKENS):
            raise ValueError(f"it cuts scans by {self.tokens!r:.40}, which only a newer release could have")

    def with_reading_order(self) -> Self:
        """The reader that `--reading-order` asks for."""
        if self.is_one_sequence:
            raise ChainfieldError(
                "--reading-order does not apply to a model of fields, which orders all text by its boxes. Leave it out."
            )
        return replace(self, reading_order=True)

    def read(self, document: Document, tokenizer: Tokenizer) -> Document:
        """A scan as tokens in the model's order. A document that is no scan is left as it is."""
        if self.reading_order:
            document = in_reading_order(document, None)
        if not (self.is_one_sequence or (document.layout is not None and document.is_raw)):
            return document
        if not self.uses_ocr_confidence:
            pages = [replace(page, confidences=np.ones(len(page.texts))) for page in document.require_layout().pages]
            document = replace(document, layout=Layout.of(pages))
        cut = tokenizer if self.tokens is None else cut_by(self.tokens)
        tokens = read_pages(document, cut, self.by_blocks, marks_gaps=self.tokens in UNIT_TOKENS)
        return replace(tokens, sentence_bounds=np.array([0, len(tokens)])) if self.is_one_sequence else tokens

    def in_given_order(self, tagged: list[Document], given: list[Document], scheme: Scheme | None) -> list[Document]:
        """Undo any change of order that `read` made to the ready tokens of the `given` documents."""
        if not self.reading_order:
            return tagged
        return [in_given_order(answer, document, scheme) for answer, document in zip(tagged, given, strict=True)]
