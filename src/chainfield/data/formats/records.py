"""The format `records`: each text with its spans' words under their labels. It can only be written."""

from typing import Any

from chainfield.data.formats.jsonl import Part, encode, parts_of
from chainfield.data.formats.request import WriteRequest
from chainfield.document import Document


def write(document: Document, request: WriteRequest) -> bytes:
    """A line of JSON for each record of the document."""
    return b"".join(encode(_record(part, request)) + b"\n" for part in parts_of(document, request))


def _record(part: Part, request: WriteRequest) -> dict[str, Any]:
    fields: dict[str, list[str]] = {}
    confidences: dict[str, list[float | None]] = {}
    for span in part.spans:
        fields.setdefault(span.label, []).append(part.text[span.start : span.end])
        confidences.setdefault(span.label, []).append(span.confidence)
    record = {"text": part.text, "fields": fields}
    return {**record, "confidences": confidences} if request.confidence else record
