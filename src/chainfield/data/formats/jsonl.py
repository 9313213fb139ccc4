"""JSON Lines: {"text", "spans"} or {"tokens", "tags"}. Every other field of a record is kept."""

import base64
import heapq
import json
import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date, time
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.record_reader import Record, extras, read, token_field
from chainfield.data.formats.record_spans import span_field
from chainfield.data.formats.request import WriteRequest
from chainfield.data.formats.scan_records import predictions
from chainfield.data.formats.text import TextLines, split_lines
from chainfield.data.label_columns import in_single_cells
from chainfield.document import WORD, Alternative, Column, Document, Span
from chainfield.labels import split_cells

__all__ = ["Part", "extras", "parts_of", "read", "records_of", "write"]


def _as_text(value: object) -> str:
    """For a value that came from Parquet, and that JSON has no type for."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=_as_text)


class Part(NamedTuple):
    """As much of a document as one record holds."""

    document: Document
    fields: dict[str, Any]  # the record as it was read, or empty
    line: str | None  # its text, where that is only one line of the document's
    start: int  # of `text` in the document's
    rows: slice
    spans: list[Span]  # counted from `start`

    @property
    def text(self) -> str:
        """The text that `spans` count from."""
        return self.document.text if self.line is None else self.line

    @property
    def tokens(self) -> list[str]:
        """The text of each of its tokens."""
        return self._share_of(self.document.columns[WORD])

    @property
    def tags(self) -> list[str]:
        """The tag of each of its tokens."""
        return [] if self.document.labels is None else self._share_of(self.document.labels)

    @property
    def has_other_text(self) -> bool:
        """Whether the record's tokens were not found in its own text, so that `spans` do not count from that."""
        return isinstance(text := self.fields.get("text"), str) and text != self.text

    def require_own_text(self) -> None:
        """Refuse to write spans that do not count from the record's text."""
        if self.has_other_text:
            raise self.document.error(
                'the tagged words are not all in "text", so spans have no place. Pass --to jsonl.'
            )

    def ranked(self, count: int) -> list[Alternative]:
        """The likeliest ways to tag the whole part, from those of its sentences."""
        bounds = self.document.sentence_bounds
        first, stop = np.searchsorted(bounds, [self.rows.start, self.rows.stop])
        sentences = (self.document.alternatives or [])[first:stop]
        # A choice is its chance beside the best, and the sentences where it differs from that.
        choices: list[tuple[float, dict[int, int]]] = [(1.0, {})]
        for number, ranking in enumerate(sentences):
            needed = choices[-1][0] * ranking[0].probability if len(choices) == count else 0.0
            if len(ranking) == 1 or ranking[1].probability < needed:
                continue  # in a long text, most sentences are too sure to change any choice
            others = (
                (ratio * other.probability / (ranking[0].probability or 1), {**ranks, number: rank})
                for place, (ratio, ranks) in enumerate(choices, 1)
                # Past this rank, `count` other pairs are at least as likely.
                for rank, other in enumerate(ranking[1 : count // place], 1)
            )
            choices = heapq.nlargest(count, [*choices, *others], key=lambda choice: choice[0])
        picks = ([ranking[ranks.get(number, 0)] for number, ranking in enumerate(sentences)] for _, ranks in choices)
        return [self._joined(picked) for picked in picks]

    def _share_of(self, column: Column) -> list[str]:
        return (column if self.line is None else column[self.rows]).as_list()

    def _joined(self, picked: Sequence[Alternative]) -> Alternative:
        spans = list(chain.from_iterable(one.spans for one in picked))
        if self.start:
            spans = [Span(span.start - self.start, span.end - self.start, span.label) for span in spans]
        chance = math.prod((one.probability for one in picked), start=1.0)
        return Alternative(list(chain.from_iterable(one.tags for one in picked)), chance, spans)


def parts_of(document: Document, request: WriteRequest) -> Iterator[Part]:
    """A record or a whole text stays one. Other documents give a record for each line that has text."""
    if isinstance(document.original, Record) or (document.is_one_text and document.text):
        fields = dict(document.original.fields) if isinstance(document.original, Record) else _line_field(document, 0)
        # The old spans go where they are written again, unless relations point at them.
        if request.labelled and not has_own_tokens(document) and not fields.get("relations"):
            fields.pop(span_field(fields, request.label) or "spans", None)
        yield Part(document, fields, None, 0, slice(0, len(document)), document.spans)
    else:
        token_starts = document.offsets[:, 0].tolist()
        for number, (start, text, spans) in enumerate(split_lines(document)):
            if text.strip() or (text and document.raw_text is None):
                rows = slice(bisect_left(token_starts, start), bisect_left(token_starts, start + len(text) + 1))
                yield Part(document, _line_field(document, number), text, start, rows, spans)


def _line_field(document: Document, line: int) -> dict[str, Any]:
    """Blank lines give no record and a paragraph gives one, so a record of plain text says where it began."""
    return {"line": document.original.first_line + line} if isinstance(document.original, TextLines) else {}


def has_own_tokens(document: Document) -> bool:
    """Whether the document's tokens came ready in its record."""
    return isinstance(document.original, Record) and document.original.has_tokens


def write(document: Document, request: WriteRequest) -> bytes:
    """A line for each record of the document."""
    return b"".join([encode(_record(part, request)) + b"\n" for part in parts_of(document, request)])


def records_of(document: Document, request: WriteRequest) -> list[dict[str, Any]]:
    """The document as JSON objects."""
    return [_record(part, request) for part in parts_of(document, request)]


def encode(value: Any) -> bytes:
    """A value as one line of JSON, in UTF-8."""
    # Half a surrogate pair, which JSON allows, goes back as the escape that it came as.
    text = ENCODER.encode(value)
    if text.isascii():
        return text.encode()
    for mark in "\x85\u2028\u2029":  # many readers end a line at these
        if mark in text:
            text = text.replace(mark, f"\\u{ord(mark):04x}")
    return text.encode(errors="backslashreplace")


def span_object(span: Span) -> dict[str, Any]:
    """A span as a JSON object."""
    described = {"start": span.start, "end": span.end, "label": span.label}
    return described if span.confidence is None else {**described, "confidence": span.confidence}


def relation_objects(extras: Extras) -> list[dict[str, Any]]:
    """Relations as doccano spells them, between spans whose ids count from 1."""
    return [
        {"id": number, "from_id": one.source + 1, "to_id": one.target + 1, "type": one.type}
        for number, one in enumerate(extras.relations, 1)
    ]


def confidence_fields(part: Part, request: WriteRequest) -> dict[str, Any]:
    """The fields for --confidence and --nbest."""
    document = part.document
    fields: dict[str, Any] = {}
    if document.confidences is not None:
        fields["confidences"] = document.confidences[part.rows].tolist()
    if document.alternatives is not None:
        fields["nbest"] = [
            {"probability": one.probability, "tags": in_single_cells(one.tags, request.label_columns)}
            | ({"spans": list(map(span_object, one.spans))} if request.has_spans and not part.has_other_text else {})
            for one in part.ranked(request.nbest)
        ]
    return fields


def _with_given_fields(spans: list[dict[str, Any]], document: Document, request: WriteRequest) -> list[dict[str, Any]]:
    """Spans that were read from "spans" keep their other fields, such as an id."""
    fields = document.original.fields if isinstance(document.original, Record) else {}
    if not document.is_raw or span_field(fields, request.label) != "spans" or len(fields["spans"]) != len(spans):
        return spans
    return [
        given | span if isinstance(given, dict) else span for given, span in zip(fields["spans"], spans, strict=True)
    ]


def _tag_fields(part: Part, request: WriteRequest) -> dict[str, list[str]]:
    tags, names = part.tags, request.label_columns
    if not names:
        return {"tags": tags}
    return dict(zip(names, map(list, split_cells(Column.of(tags), len(names))), strict=True))


def _record(part: Part, request: WriteRequest) -> dict[str, Any]:
    document, record, extra = part.document, part.fields, confidence_fields(part, request)
    is_tokenised, kept = has_own_tokens(document), Extras.of(document)
    if document.fields is not None or (document.layout is not None and not is_tokenised):
        return record if request.labelled else record | predictions(document, request.confidence)
    if is_tokenised or document.raw_text is None:
        record |= {token_field(record): part.tokens, **_tag_fields(part, request)}
        if len(document.columns) > 1 and not is_tokenised:
            record["columns"] = [list(column[part.rows]) for column in list(document.columns.values())[1:]]
        if kept.other_columns:
            record["other_columns"] = {name: list(column[part.rows]) for name, column in kept.other_columns.items()}
        wants_spans = extra or document.raw_text is not None or request.has_nested_spans
        if request.has_spans and wants_spans and not (request.labelled or part.has_other_text):
            record["spans"] = list(map(span_object, part.spans))
        return record | extra
    if not isinstance(record.get("text"), str):
        record["text"] = part.text
    record["spans"] = list(map(span_object, part.spans))
    if request.labelled:
        record["spans"] = _with_given_fields(record["spans"], document, request)
    if kept.relations:
        record["spans"] = [{"id": number, **span} for number, span in enumerate(record["spans"], 1)]
        record["relations"] = relation_objects(kept)
    # A record's own "tags" may be keywords, which are not ours to replace.
    if (extra or not request.has_spans) and record.keys().isdisjoint(["tokens", *(request.label_columns or ["tags"])]):
        record |= {"tokens": part.tokens, **_tag_fields(part, request)}
    return record | extra
