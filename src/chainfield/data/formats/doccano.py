"""doccano's JSON Lines: {"text", "label": [[start, end, type], …]}, or "entities" in a project with relations.

Its offsets count UTF-16.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from chainfield.data.formats import record_reader
from chainfield.data.formats.extras import Extras
from chainfield.data.formats.jsonl import Part, confidence_fields, encode, parts_of, relation_objects
from chainfield.data.formats.offsets import has_wide_characters, to_utf16
from chainfield.data.formats.record_reader import extras
from chainfield.data.formats.record_spans import span_field
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.document import Document
from chainfield.errors import DataWarning
from chainfield.runtime.files import PathLike

__all__ = ["extras", "read", "write_all"]

_ENTITY_KEYS = "start_offset", "end_offset", "label"


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each record, with offsets counted as doccano does."""
    return record_reader.read(path, replace(request, for_doccano=True))


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """A record for each text, which doccano can import."""
    lost = 0
    for document in documents:
        lines = []
        for part in parts_of(document, request):
            record = _record(part, request)
            # doccano cannot import a relation whose entity is gone.
            lost += 0 if request.labelled else _drop_loose_relations(record)
            lines.append(encode(record | confidence_fields(part, request)) + b"\n")
        yield b"".join(lines)
    if lost:
        message = f"{lost:,} relations point at entities that were not predicted, and are left out."
        warnings.warn(message, DataWarning, stacklevel=2)


def _record(part: Part, request: WriteRequest) -> dict[str, Any]:
    part.require_own_text()
    record, name = part.fields, span_field(part.fields) or "label"
    bounds = to_utf16(part.text, [(span.start, span.end) for span in part.spans])
    spans = [(*ends, span.label or "span") for ends, span in zip(bounds, part.spans, strict=True)]
    if "text" not in record and not isinstance(record.get("data"), str):
        record["text"] = part.text
    if request.has_relations:
        record |= {"entities": _entities(spans, []), "relations": relation_objects(Extras.of(part.document))}
    elif name == "entities" and request.labelled and record.get("relations"):
        pass  # these are the very spans, with the ids that the relations use
    elif name == "spans" and request.labelled and record.get("relations") and len(record[name]) == len(spans):
        pairs = zip(_entities(spans, []), record.pop(name), strict=True)
        record["entities"] = [new | {"id": old.get("id")} if isinstance(old, dict) else new for new, old in pairs]
    elif name == "entities":
        record[name] = _entities(spans, record.get(name, []))
    else:
        record["label" if name in ("spans", "ents", "annotations") else name] = spans
    if has_wide_characters(part.text):
        record.setdefault("Comments", [])  # as in an export, which tells our reader how the offsets count
    if part.document.confidences is not None:
        record["span_confidences"] = [span.confidence for span in part.spans]
    return record


def _entities(spans: list[tuple[int, int, str]], earlier: list[Any]) -> list[dict[str, Any]]:
    """An entity that was there keeps its id. A new one gets a new id, so that no old relation points at it."""
    objects = [item for item in earlier if isinstance(item, dict) and isinstance(item.get("id"), int)]
    ids = {repr(tuple(map(item.get, _ENTITY_KEYS))): item["id"] for item in objects}
    first = 1 + max((item["id"] for item in objects), default=0)
    return [
        {"id": ids.get(repr(span), number), **dict(zip(_ENTITY_KEYS, span, strict=True))}
        for number, span in enumerate(spans, first)
    ]


def _drop_loose_relations(record: dict[str, Any]) -> int:
    relations, entities = record.get("relations"), record.get("entities")
    if not isinstance(relations, list) or not isinstance(entities, list):
        return 0
    ids = {repr(entity.get("id")) for entity in entities if isinstance(entity, dict)}
    record["relations"] = [
        one
        for one in relations
        if not isinstance(one, dict) or {repr(one.get("from_id")), repr(one.get("to_id"))} <= ids
    ]
    return len(relations) - len(record["relations"])
