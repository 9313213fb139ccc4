"""Label Studio's JSON: one array of tasks. Tagging adds predictions, and converting writes annotations."""

from collections.abc import Iterable, Iterator
from typing import Any

from chainfield.document import Document, Span
from chainfield.formats.jsonl import Part, encode, parts_of
from chainfield.formats.records import read
from chainfield.formats.request import Request

__all__ = ["read", "write_all"]


def write_all(documents: Iterable[Document], request: Request) -> Iterator[bytes]:
    opening = b"[\n"
    for document in documents:
        for part in parts_of(document, request):
            yield opening + encode(_task(part, request))
            opening = b",\n"
    yield b"[]\n" if opening == b"[\n" else b"\n]\n"


def _task(part: Part, request: Request) -> dict[str, Any]:
    task = part.fields if isinstance(part.fields.get("data"), dict) else {"data": part.fields | {"text": part.text}}
    best: dict[str, Any] = {"result": _results(part.spans, part.text, task)}
    if request.labelled:
        return {"annotations": [best]} | task
    predictions = [best]
    if part.document.alternatives is not None:
        first, *others = part.ranked(request.nbest)
        best["score"] = first.probability
        predictions += [{"result": _results(one.spans, part.text, task), "score": one.probability} for one in others]
    earlier = task.get("predictions")
    named = [{"model_version": "chainfield", **prediction} for prediction in predictions]
    return task | {"predictions": [*(earlier if isinstance(earlier, list) else []), *named]}


def _results(spans: list[Span], text: str, task: dict[str, Any]) -> list[dict[str, Any]]:
    names = _control_names(task)
    return [
        {**names, "type": "labels"}
        | {"value": {"start": s.start, "end": s.end, "text": text[s.start : s.end], "labels": [s.label or "span"]}}
        | ({} if s.confidence is None else {"score": s.confidence})
        for s in spans
    ]


def _control_names(task: dict[str, Any]) -> dict[str, str]:
    """The names in the project's labelling setup: those that the task uses, or else the standard template's."""
    match task:
        case {"annotations": [{"result": [{"type": "labels", "from_name": control, "to_name": target}, *_]}, *_]}:
            return {"from_name": control, "to_name": target}
    return {"from_name": "label", "to_name": "text"}
