"""doccano's JSON Lines: {"text", "label": [[start, end, type], …]}, or "entities" in a project with relations."""

from chainfield.document import Document
from chainfield.formats.jsonl import doubts, encode, parts_of
from chainfield.formats.record_spans import span_field
from chainfield.formats.records import read
from chainfield.formats.request import Request

__all__ = ["read", "write"]


def write(document: Document, request: Request) -> bytes:
    lines = []
    for part in parts_of(document, request):
        part.require_own_text()
        record, spans = part.fields, [[span.start, span.end, span.label or "span"] for span in part.spans]
        name = span_field(record) or "label"
        if "text" not in record and not isinstance(record.get("data"), str):
            record["text"] = part.text
        if name == "entities" and request.labelled and record.get("relations"):
            pass  # these are the very spans, with the ids that the relations use
        elif name == "entities":
            # New ids, so that a relation between the old entities never points at a new one.
            taken = [item.get("id") for item in record[name] if isinstance(item, dict)]
            first = 1 + max((number for number in taken if isinstance(number, int)), default=0)
            keys = "id", "start_offset", "end_offset", "label"
            record[name] = [dict(zip(keys, [n, *span], strict=True)) for n, span in enumerate(spans, first)]
        else:
            record["label" if name == "spans" else name] = spans
        if document.confidences is not None:
            record["span_confidences"] = [span.confidence for span in part.spans]
        lines.append(encode(record | doubts(part, request)) + b"\n")
    return b"".join(lines)
