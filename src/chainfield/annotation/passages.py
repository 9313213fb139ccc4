"""The parts of a file that a person annotates one at a time: whole texts, or else sentences."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import groupby

import numpy as np

from chainfield.document import WORD, Attributes, Column, Document
from chainfield.labels import OUTSIDE, parse_tag
from chainfield.native.jit import Array
from chainfield.pages import cells_of


@dataclass(frozen=True, eq=False)
class Passage:
    """A whole document, or one sentence of a document whose sentences merely stand side by side."""

    document: Document
    sentence: int | None = None

    @property
    def rows(self) -> slice:
        """Its tokens in the document."""
        if self.sentence is None:
            return slice(0, len(self.document))
        return slice(*self.document.sentence_bounds[self.sentence : self.sentence + 2].tolist())

    @property
    def text(self) -> str:
        """What tells it from other passages."""
        document, rows = self.document, self.rows
        if (attributes := document.attributes) is not None:
            # Ready attributes have no words, so only equal ones make a copy.
            entries = np.arange(attributes.starts[rows.start], attributes.starts[rows.stop])
            return blake2b(attributes.names.take(entries).data.tobytes() + attributes.values[entries].data).hexdigest()
        return document.text if self.sentence is None else " ".join(document.columns[WORD][rows])

    @property
    def annotated(self) -> list[str]:
        """The text of its values or spans, or else those of its tokens that have a tag other than O."""
        document, rows = self.document, self.rows
        if document.fields is not None:
            return [cell for value in document.fields.values() for cell in cells_of(value)]
        if document.labels is None:
            return [document.text[span.start : span.end] for span in document.spans]
        tags = document.labels[rows]
        outside = {tag for tag in set(tags) if parse_tag(tag)[0] == OUTSIDE}
        return [word for word, tag in zip(document.columns[WORD][rows], tags, strict=True) if tag not in outside]


def passages_of(document: Document) -> list[Passage]:
    """Those of a document, but for empty ones."""
    if document.is_one_text or document.is_raw or document.layout is not None:
        return [] if document.is_blank else [Passage(document)]
    return [Passage(document, sentence) for sentence in np.flatnonzero(np.diff(document.sentence_bounds)).tolist()]


def as_documents(passages: Iterable[Passage]) -> Iterator[Document]:
    """The passages as few documents as possible: neighbours from one document stay together."""
    for document, neighbours in groupby(passages, lambda passage: passage.document):
        sentences = [passage.sentence for passage in neighbours if passage.sentence is not None]
        yield _with_sentences(document, np.array(sentences)) if sentences else document


def _with_sentences(document: Document, sentences: Array) -> Document:
    """Some sentences of a document of ready tokens, with their tags and their lines."""
    rows, bounds = _ranges(document.sentence_bounds, sentences)

    def taken(column: Column) -> Column:
        # Only the strings in use are kept, since training counts a column's strings as its vocabulary.
        used, codes = np.unique(column.codes[rows], return_inverse=True)
        return Column([column.values[code] for code in used.tolist()], codes.astype(np.int32))

    attributes = document.attributes
    if attributes is not None:
        entries, starts = _ranges(attributes.starts, rows)
        weights = attributes.sequence_weights[sentences]
        attributes = Attributes(starts, attributes.names.take(entries), attributes.values[entries], weights)
    return replace(
        document,
        columns={name: taken(column) for name, column in document.columns.items()},
        sentence_bounds=bounds,
        labels=None if document.labels is None else taken(document.labels),
        spans=[],
        raw_text=None,
        raw_offsets=None,
        lines=None if document.lines is None else document.lines[np.minimum(rows, len(document.lines) - 1)],
        attributes=attributes,
        spacing=None,  # so no tokeniser is learnt, which ready tokens would not test
        original=None,
    )


def _ranges(bounds: Array, chosen: Array) -> tuple[Array, Array]:
    """The positions bounds[c]:bounds[c + 1] for each c of `chosen`, end to end; and the bounds among those."""
    lengths = bounds[chosen + 1] - bounds[chosen]
    new_bounds = np.append(0, np.cumsum(lengths))
    return np.arange(new_bounds[-1]) + np.repeat(bounds[chosen] - new_bounds[:-1], lengths), new_bounds
