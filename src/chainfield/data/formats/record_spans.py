"""The spans of a JSON record, as we, doccano, Label Studio, Prodigy and spaCy spell them."""

import json
import re
from contextlib import suppress
from typing import Any, Literal

from chainfield.data.formats.extras import Relation
from chainfield.data.formats.offsets import Bounds, fit_words, from_crlf_as_one, from_utf16, has_wide_characters
from chainfield.data.formats.request import ReadRequest
from chainfield.document import Span
from chainfield.errors import InputError

SPAN_FIELDS = ("spans", "label", "labels", "entities", "ents", "annotations")
# Results of Label Studio whose places are not offsets into one plain text.
_OTHER_REGIONS = ("hypertextlabels", "paragraphlabels")
_Tool = Literal["ours", "doccano", "other"]  # who counted the offsets


def span_field(fields: dict[str, Any], named: str | None = None) -> str | None:
    """The field that lists a record's spans. An empty list counts only where no other has any."""
    lists = [name for name in ([named] if named else SPAN_FIELDS) if isinstance(fields.get(name), list)]
    if "annotation_id" in fields and not named:  # Label Studio's short export calls it as the project does
        lists += [name for name, value in fields.items() if _are_regions(value)]
    filled = [name for name in lists if fields[name] and (name == "spans" or isinstance(fields[name][0], list | dict))]
    return next(iter(filled or [name for name in lists if not fields[name]]), None)


def record_spans(fields: dict[str, Any], text: str, name: str | None, request: ReadRequest) -> list[Span] | None:
    """None for a task of Label Studio's short export that nobody has annotated."""
    if request.label is None and (name is None or not fields[name]):
        _refuse_malformed_spans(fields)
    if name is not None:
        return _spans(fields[name], text, _tool(fields, name, request.for_doccano), request.crlf_is_one)
    if "annotation_id" in fields:  # that export leaves out an empty list
        return None if fields["annotation_id"] is None else []
    raise InputError('the record has no list of "spans". Give one, even if it is empty, or "tokens" with "tags".')


def crlf_votes(fields: dict[str, Any], label: str | None) -> list[int]:
    """A vote for each span after a CRLF: 1 if it fits the words only when that counts as one, -1 if only as two."""
    text, name = fields.get("text", fields.get("data")), span_field(fields, label)
    if not isinstance(text, str) or "\r\n" not in text or name in (None, "spans"):
        return []
    with suppress(InputError):  # reading the record will report it
        bounds = [_parts(item)[:2] for item in fields[name]]
        if _are_whole_numbers(bounds):
            readings = _unquoted(text, bounds, "doccano", True), _unquoted(text, bounds, "doccano", False)
            pairs = zip(*readings, strict=True)
            return [fit_words(text, [one]) - fit_words(text, [two]) for one, two in pairs if one != two]
    return []


def has_numbered_labels(fields: dict[str, Any]) -> bool:
    """Whether a record has the ids of its labels in place of their names, as doccano wrote them before 1.3."""
    return any(type(item.get("label")) is int for item in _objects(fields.get("annotations")))


def task_spans(task: dict[str, Any], text: str) -> list[Span] | None:
    """Label Studio's spans; None where nobody has annotated the task."""
    try:
        if (results := task_results(task)) is None:
            return None
        if other := next((result["type"] for result in results if result.get("type") in _OTHER_REGIONS), None):
            raise InputError(f"its spans are {other}, whose offsets do not count in the text. Label it as <Text>.")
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


def _tool(fields: dict[str, Any], name: str, for_doccano: bool) -> _Tool:
    # An export has "Comments", and only doccano spells an offset so.
    is_doccano = for_doccano or "Comments" in fields or any("start_offset" in one for one in _objects(fields[name]))
    return "ours" if name == "spans" else "doccano" if is_doccano else "other"


def _refuse_malformed_spans(fields: dict[str, Any]) -> None:
    """Spans that are not in a list of their own must not pass for a text with none."""
    for name in SPAN_FIELDS:
        match fields.get(name):
            case [int(), int(), str()] | {"start": _} | {"start_offset": _}:
                raise InputError(f'"{name}" is one span, and not a list of them. Put it between [ and ].')
            case str(quoted) if re.match(r"\s*\[\s*[\[{(]", quoted):
                raise InputError(f'"{name}" is a string, and not a list of spans. Take away the quotation marks.')


def _are_whole_numbers(bounds: list[Any]) -> bool:
    return all(type(edge) is int for pair in bounds for edge in pair)


def _spans(items: list[Any], text: str, tool: _Tool, crlf_is_one: bool | None = None) -> list[Span]:
    parts = list(map(_parts, items))
    bounds = [(start, end) for start, end, _ in parts]
    # Offsets that are no whole numbers are refused later.
    if _are_whole_numbers(bounds):
        quotes = [item.get("text") if isinstance(item, dict) else None for item in items]
        has_quotes = any(isinstance(quote, str) for quote in quotes)
        bounds = _quoted(text, bounds, quotes) if has_quotes else _unquoted(text, bounds, tool, crlf_is_one)
    return [
        Span(start, end, label.strip() if isinstance(label, str) else label)
        for (start, end), (_, _, labels) in zip(bounds, parts, strict=True)
        for label in labels
    ]


def _quoted(text: str, bounds: list[Bounds], quotes: list[Any]) -> list[Bounds]:
    """The bounds in code points. The spans that quote their text tell how all were counted."""
    readings = [bounds, from_utf16(text, bounds) or bounds]
    if "\r\n" in text:
        in_lf_text = from_utf16(text.replace("\r\n", "\n"), bounds) or bounds
        readings += [from_crlf_as_one(text, bounds), from_crlf_as_one(text, in_lf_text)]
    chosen = {
        place: _reading_of(text, quote, [reading[place] for reading in readings])
        for place, quote in enumerate(quotes)
        if isinstance(quote, str)
    }
    usual = max(chosen.values())
    return [readings[chosen.get(place, usual)][place] for place in range(len(bounds))]


def _unquoted(text: str, bounds: list[Bounds], tool: _Tool, crlf_is_one: bool | None) -> list[Bounds]:
    """The bounds in code points. The words tell how they were counted; and where they cannot, the tool does."""
    as_two = _in_code_points(text, bounds, tool)
    if tool == "ours" or crlf_is_one is False or "\r\n" not in text:
        return as_two
    as_one = from_crlf_as_one(text, _in_code_points(text.replace("\r\n", "\n"), bounds, tool))
    return as_one if crlf_is_one or (fit_words(text, as_one) and not fit_words(text, as_two)) else as_two


def _in_code_points(text: str, bounds: list[Bounds], tool: _Tool) -> list[Bounds]:
    if tool == "ours" or not has_wide_characters(text) or (utf16 := from_utf16(text, bounds)) is None:
        return bounds
    likelier, other = (utf16, bounds) if tool == "doccano" else (bounds, utf16)
    return other if fit_words(text, other) and not fit_words(text, likelier) else likelier


def _parts(item: Any) -> tuple[Any, Any, list[Any]]:
    """A span's start, end and labels."""
    match item:
        case {"start_offset": start, "end_offset": end, "label": label}:
            labels = [str(label) if type(label) is int else label]
        case [start, end, label] | [start, end, str(label), str()]:  # spaCy may add the id in a knowledge base
            labels = [label]
        case {"start": start, "end": end, "label": label}:
            labels = [label]
        case {"start": start, "end": end, "labels": [*labels]} if labels:
            pass
        case _:
            raise InputError(f'the span {json.dumps(item)[:60]} is incomplete. Give "start", "end" and "label".')
    return _offset(start), _offset(end), labels


def _offset(value: Any) -> Any:
    """12.0 and "12", as tables and scripts often write them, are 12."""
    return int(float(value)) if re.fullmatch(r"[0-9]{1,15}(\.0*)?", str(value)) else value


def _reading_of(text: str, quoted: str, readings: list[Bounds]) -> int:
    """Which of a span's readings has the quoted text."""
    for number, (start, end) in enumerate(readings):
        if text[start:end].split() in (quoted.split(), quoted.replace("\\n", "\n").split()):
            return number
    # Where Label Studio widens a selection to whole words, or its user drags an end, the quotation can stay as it was.
    for number, (start, end) in enumerate(readings):
        covered, stale = text[start:end], quoted.strip()
        around = text[max(end - len(stale), 0) : start + len(stale)]
        if stale and fit_words(text, [(start, end)]) and (stale in covered or (covered in stale and stale in around)):
            return number
    start, end = readings[0]
    raise InputError(f"the span {start}:{end} is {text[start:end][:40]!r}, not {quoted[:40]!r}. Mend its offsets.")
