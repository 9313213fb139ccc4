"""The spans of a JSON record, as we, doccano and Label Studio spell them."""

import json
import re
from bisect import bisect_left
from typing import Any

from chainfield.document import Span
from chainfield.errors import InputError
from chainfield.tokenize import count_unspaced

_SPAN_FIELDS = ("spans", "label", "labels", "entities")
_WIDE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


def span_field(fields: dict[str, Any], named: str | None = None) -> str | None:
    """The field that lists a record's spans. An empty list counts only where no other has any."""
    lists = [name for name in ([named] if named else _SPAN_FIELDS) if isinstance(fields.get(name), list)]
    if "annotation_id" in fields and not named:  # Label Studio's short export calls it as the project does
        lists += [name for name, value in fields.items() if _are_regions(value)]
    filled = [name for name in lists if fields[name] and (name == "spans" or isinstance(fields[name][0], list | dict))]
    return next(iter(filled or [name for name in lists if not fields[name]]), None)


def record_spans(fields: dict[str, Any], text: str, name: str | None) -> list[Span]:
    if name is not None:
        return _spans(fields[name], text, is_ours=name == "spans")
    if "annotation_id" in fields:  # Label Studio's short export leaves out an empty list
        return []
    raise InputError('the record has no list of "spans". Give one, even if it is empty, or "tokens" with "tags".')


def task_spans(task: dict[str, Any], text: str) -> list[Span] | None:
    """Label Studio: the annotation marked as ground truth, or else the last that was not skipped."""
    try:
        done = [annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled")]
        if not done:
            return None
        results = ([annotation for annotation in done if annotation.get("ground_truth")] or done)[-1]["result"]
        return _spans([result["value"] for result in results if result.get("type") == "labels"], text, is_ours=False)
    except (AttributeError, KeyError, TypeError):
        raise InputError('"annotations" is not as Label Studio writes it. Export the project again as JSON.') from None


def _are_regions(value: Any) -> bool:
    match value:
        case [{"start": _, "end": _, "labels": _}, *_]:
            return True
    return False


def _spans(items: list[Any], text: str, is_ours: bool) -> list[Span]:
    # Tools that run in a browser count a character past U+FFFF as two.
    wide = [] if text.isascii() else [found.start() + n for n, found in enumerate(_WIDE_CHARACTER.finditer(text))]
    spans, moved_spans = [], []
    for item in items:
        start, end, labels = _parts(item)
        moved = start, end
        if type(start) is type(end) is int:
            moved = start - bisect_left(wide, start), end - bisect_left(wide, end)
            quoted = item.get("text") if isinstance(item, dict) else None
            if isinstance(quoted, str):
                start, end = moved = _quoted_at(text, quoted, (start, end), moved)
        for label in (label.strip() if isinstance(label, str) else label for label in labels):
            spans.append(Span(start, end, label))
            moved_spans.append(Span(*moved, label))
    # With nothing quoted, only the words themselves can tell how the offsets were counted.
    may_move = wide and not is_ours
    return moved_spans if may_move and not _fit_words(spans, text) and _fit_words(moved_spans, text) else spans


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


def _quoted_at(text: str, quoted: str, *readings: tuple[int, int]) -> tuple[int, int]:
    for start, end in readings:
        if text[start:end].split() in (quoted.split(), quoted.replace("\\n", "\n").split()):
            return start, end
    start, end = readings[0]
    raise InputError(f"the span {start}:{end} is {text[start:end][:40]!r}, not {quoted[:40]!r}. Mend its offsets.")


def _fit_words(spans: list[Span], text: str) -> bool:
    """Whether every span lies in the text, cuts no word, and has no space at either end."""
    for span in spans:
        if not (type(span.start) is type(span.end) is int and 0 <= span.start < span.end <= len(text)):
            return False
        pairs = [text[end - 1 : end + 1] for end in (span.start, span.end) if 0 < end < len(text)]
        cuts_word = any(pair.isalnum() and not count_unspaced(pair) for pair in pairs)
        if cuts_word or text[span.start].isspace() or text[span.end - 1].isspace():
            return False
    return True
