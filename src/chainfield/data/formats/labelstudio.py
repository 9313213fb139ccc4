"""Label Studio's JSON: one array of tasks. Tagging adds predictions, and converting writes annotations."""

from collections.abc import Iterable, Iterator
from typing import Any

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.jsonl import Part, encode, parts_of
from chainfield.data.formats.record_reader import extras, is_task, read
from chainfield.data.formats.request import WriteRequest
from chainfield.document import Document, Span

__all__ = ["extras", "read", "write_all"]

_MODEL_VERSION = "chainfield"


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """One array, with a task for each text."""
    opening = b"[\n"
    for document in documents:
        for part in parts_of(document, request):
            yield opening + encode(_task(part, request))
            opening = b",\n"
    yield b"[]\n" if opening == b"[\n" else b"\n]\n"


def _task(part: Part, request: WriteRequest) -> dict[str, Any]:
    part.require_own_text()
    task = part.fields if is_task(part.fields) else {"data": part.fields | {"text": part.text}}
    best: dict[str, Any] = {"result": _results(part.spans, part.text, task)}
    if relations := Extras.of(part.document).relations:
        best["result"] = [{"id": f"T{place + 1}", **result} for place, result in enumerate(best["result"])] + [
            {"type": "relation", "from_id": f"T{source + 1}", "to_id": f"T{target + 1}"}
            | {"direction": "right", "labels": [name]}
            for source, target, name in relations
        ]
    if request.labelled:
        return {"annotations": [best]} | task
    predictions = [best]
    if part.document.alternatives is not None:
        first, *others = part.ranked(request.nbest)
        best["score"] = first.probability
        predictions += [{"result": _results(one.spans, part.text, task), "score": one.probability} for one in others]
    # The editor fills in the last prediction of a model version, so each alternative has a version of its own.
    named = [
        {"model_version": _MODEL_VERSION if rank == 1 else f"{_MODEL_VERSION} rank {rank}", **prediction}
        for rank, prediction in enumerate(predictions, 1)
    ]
    return task | {"predictions": [*named, *filter(_can_stay, _listed(task, "predictions"))]}


def _can_stay(prediction: Any) -> bool:
    """An export lists predictions by id, and one id makes the importer drop them all. Ours are replaced."""
    return isinstance(prediction, dict) and str(prediction.get("model_version")).split(" rank ")[0] != _MODEL_VERSION


def _results(spans: list[Span], text: str, task: dict[str, Any]) -> list[dict[str, Any]]:
    names = _control_names(task)
    return [
        {**names, "type": "labels"}
        | {"value": {"start": s.start, "end": s.end, "text": text[s.start : s.end], "labels": [s.label or "span"]}}
        | ({} if s.confidence is None else {"score": s.confidence})
        for s in spans
    ]


def _listed(owner: Any, name: str) -> list[Any]:
    return owner[name] if isinstance(owner, dict) and isinstance(owner.get(name), list) else []


def _control_names(task: dict[str, Any]) -> dict[str, str]:
    """The names in the project's labelling setup: those that the task uses, or else the standard template's."""
    earlier = [*_listed(task, "annotations"), *_listed(task, "predictions")]
    for result in (result for one in earlier for result in _listed(one, "result")):
        match result:
            case {"type": "labels", "from_name": control, "to_name": target}:
                return {"from_name": control, "to_name": target}
    return {"from_name": "label", "to_name": "text"}
