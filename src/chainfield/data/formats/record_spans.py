"""The spans of a JSON record, as we, doccano and Label Studio spell them."""

import json
import re
from typing import Any, Literal

from chainfield.data.formats.extras import Relation
from chainfield.data.formats.offsets import Bounds, fit_words, from_utf16, has_wide_characters
from chainfield.document import Span
from chainfield.errors import InputError

_SPAN_FIELDS = ("spans", "label", "labels", "entities")
_Tool = Literal["ours", "doccano", "other"]  # who counted the offsets


def span_field(fields: dict[str, Any], named: str | None = None) -> str | None:
    """The field that lists a record's spans. An empty list counts only where no other has any."""
    lists = [name for name in ([named] if named else _SPAN_FIELDS) if isinstance(fields.get(name), list)]
    if "annotation_id" in fields and not named:  # Label Studio's short export calls it as the project does
        lists += [name for name, value in fields.items() if _are_regions(value)]
    filled = [name for name in lists if fields[name] and (name == "spans" or isinstance(fields[name][0], list | dict))]
    return next(iter(filled or [name for name in lists if not fields[name]]), None)


def record_spans(fields: dict[str, Any], text: str, name: str | None, for_doccano: bool) -> list[Span] | None:
    """None for a task of Label Studio's short export that nobody has annotated."""
    if name is not None:
        # An export has "Comments", and only doccano spells an offset so.
        is_doccano = for_doccano or "Comments" in fields or any("start_offset" in o for o in _objects(fields[name]))
        return _spans(fields[name], text, "ours" if name == "spans" else "doccano" if is_doccano else "other")
    if "annotation_id" in fields:  # that export leaves out an empty list
        return None if fields["annotation_id"] is None else []
    raise InputError('the record has no list of "spans". Give one, even if it is empty, or "tokens" with "tags".')


def task_spans(task: dict[str, Any], text: str) -> list[Span] | None:
    """Label Studio's spans; None where nobody has annotated the task."""
    try:
        if (results := task_results(task)) is None:
            return None
        return _spans([result["value"] for result in results if result.get("type") == "labels"], text, "other")
    except (AttributeError, KeyError, TypeError):
        raise InputError('"annotations" is not as Label Studio writes it. Export the project again as JSON.') from None


def task_results(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Those of the annotation marked as ground truth, or else of the last that was not skipped."""
    annotations = task.get("annotations", task.get("completions", []))  # their name before version 1.0
    done = [one for one in annotations if not (one.get("was_cancelled") or one.get("skipped"))]
    return (([one for one in done if one.get("ground_truth")] or done)[-1]["result"] or []) if done else None


def relations_between(items: list[Any], ids: list[Any], given: Any) -> list[Relation]:
    """The relations in `given` whose ends are among the span `items`, which have those `ids`."""
    places, count = {}, 0
    for item, span_id in zip(items, ids, strict=True):
        if (labels := _parts(item)[2]) and span_id is not None:
            places[str(span_id)] = count
        count += len(labels)
    relations = []
    for one in _objects(given):
        ends = [places.get(str(one.get(key))) for key in ("from_id", "to_id")]
        source, target = reversed(ends) if one.get("direction") == "left" else ends
        # Label Studio lists a relation's types as "labels", and need not give one.
        types = one.get("labels") if isinstance(one.get("labels"), list) else None
        if source is not None and target is not None:
            relations += [Relation(source, target, str(name)) for name in types or [one.get("type", "relation")]]
    return relations


def _objects(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _are_regions(value: Any) -> bool:
    match value:
        case [{"start": _, "end": _, "labels": _}, *_]:
            return True
    return False


def _spans(items: list[Any], text: str, tool: _Tool) -> list[Span]:
    parts = list(map(_parts, items))
    bounds = [(start, end) for start, end, _ in parts]
    # Offsets that are no whole numbers are refused later.
    if all(type(edge) is int for pair in bounds for edge in pair):
        quotes = [item.get("text") if isinstance(item, dict) else None for item in items]
        bounds = _in_code_points(text, bounds, quotes, tool)
    return [
        Span(start, end, label.strip() if isinstance(label, str) else label)
        for (start, end), (_, _, labels) in zip(bounds, parts, strict=True)
        for label in labels
    ]


def _in_code_points(text: str, bounds: list[Bounds], quotes: list[Any], tool: _Tool) -> list[Bounds]:
    """Quoted text tells how offsets were counted. With none, the words do; and where they cannot, the tool does."""
    if any(isinstance(quote, str) for quote in quotes):
        moved = from_utf16(text, bounds) or bounds
        rows = list(zip(bounds, moved, quotes, strict=True))
        found = [
            _quoted_at(text, quote, as_given, other) if isinstance(quote, str) else None
            for as_given, other, quote in rows
        ]
        was_moved = any(place not in (None, as_given) for place, as_given in zip(found, bounds, strict=True))
        return [place or other for place, other in zip(found, moved if was_moved else bounds, strict=True)]
    if tool == "ours" or not has_wide_characters(text) or (utf16 := from_utf16(text, bounds)) is None:
        return bounds
    likelier, other = (utf16, bounds) if tool == "doccano" else (bounds, utf16)
    return other if fit_words(text, other) and not fit_words(text, likelier) else likelier


def _parts(item: Any) -> tuple[Any, Any, list[Any]]:
    """A span's start, end and labels."""
    match item:
        case [start, end, label] | {"start_offset": start, "end_offset": end, "label": label}:
            labels = [label]
        case {"start": start, "end": end, "label": label}:
            labels = [label]
        case {"start": start, "end": end, "labels": [*labels]}:
            pass
        case _:
            raise InputError(f'the span {json.dumps(item)[:60]} is incomplete. Give "start", "end" and "label".')
    return _offset(start), _offset(end), labels


def _offset(value: Any) -> Any:
    """12.0 and "12", as tables and scripts often write them, are 12."""
    return int(float(value)) if re.fullmatch(r"[0-9]{1,15}(\.0*)?", str(value)) else value


def _quoted_at(text: str, quoted: str, *readings: Bounds) -> Bounds:
    for start, end in readings:
        if text[start:end].split() in (quoted.split(), quoted.replace("\\n", "\n").split()):
            return start, end
    start, end = readings[0]
    raise InputError(f"the span {start}:{end} is {text[start:end][:40]!r}, not {quoted[:40]!r}. Mend its offsets.")
