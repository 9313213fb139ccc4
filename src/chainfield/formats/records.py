"""JSON records as documents: our own shapes, doccano's and Label Studio's are told apart by their fields."""

import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from chainfield.document import Column, Document, Span, column_name
from chainfield.errors import DataWarning, InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.request import Request
from chainfield.formats.scan_records import is_lines_record, lines_document, with_boxes
from chainfield.formats.text import read_lines

SPAN_FIELDS = ("spans", "label", "labels", "entities")
_TAG_FIELDS = ("tags", "ner_tags", "labels")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


@dataclass(frozen=True, eq=False)
class Record:
    """The JSON object that a document came from."""

    fields: dict[str, Any]
    has_tokens: bool  # its own tokens are the document's


def read(path: PathLike, request: Request) -> Iterator[Document]:
    source, unlabelled = display_name(path), 0
    for fields, line in _objects(path, request):
        try:
            document = _document(fields, request)
        except InputError as error:
            raise InputError.at(source, line, str(error)) from None
        if document is None:
            unlabelled += 1
        else:
            yield replace(document, source=source, lines=np.array([line]), original=Record(fields, not document.is_raw))
    if unlabelled:
        warnings.warn(
            f"{source}: {unlabelled:,} tasks have no annotation, and are left out.", DataWarning, stacklevel=2
        )


def span_field(fields: dict[str, Any]) -> str | None:
    """The field that lists a record's spans. An empty list counts only where no other has any."""
    lists = [name for name in SPAN_FIELDS if isinstance(fields.get(name), list)]
    filled = [name for name in lists if fields[name] and (name == "spans" or isinstance(fields[name][0], list | dict))]
    return next(iter(filled or [name for name in lists if not fields[name]]), None)


def _objects(path: PathLike, request: Request) -> Iterator[tuple[Any, int]]:
    """The values of a file that has one a line, or one array of them, with the line where each starts."""
    source = display_name(path)
    lines = ((line, number) for run, first in read_lines(path, request) for number, line in enumerate(run, first))
    at_top = True
    for line, number in lines:
        if not line.strip():
            continue
        try:
            if at_top and re.fullmatch(r"\s*(\[.*|\{\s*)", line):
                yield from _items("\n".join(chain([line], (rest for rest, _ in lines))), number)
                return
            at_top = False
            yield json.loads(line), number
        except json.JSONDecodeError as error:
            problem = f"this is not JSON ({error.msg}, at character {error.colno}). Mend or remove the record."
            raise InputError.at(source, number + error.lineno - 1, problem) from None
        except (RecursionError, ValueError) as error:
            raise InputError.at(source, number, f"this JSON cannot be read ({error}). Remove the record.") from None


def _items(text: str, line: int) -> Iterator[tuple[Any, int]]:
    """The items of an array, or values that follow one another over many lines."""
    decoder, is_array, counted = json.JSONDecoder(), text.lstrip().startswith("["), 0
    position, end = (text.index("[") + 1 if is_array else 0), len(text.rstrip())
    while (position := _BETWEEN_ITEMS.match(text, position).end()) < end or is_array:  # type: ignore[union-attr]
        if is_array and position == end - 1 and text[position] == "]":
            return
        line, counted = line + text.count("\n", counted, position), position
        value, position = decoder.raw_decode(text, position)
        yield value, line


def _document(fields: Any, request: Request) -> Document | None:
    if not isinstance(fields, dict):
        raise InputError(f'the record is {json.dumps(fields)[:40]}. Give an object, such as {{"text": "…"}}.')
    if is_lines_record(fields):
        return lines_document(fields, request.labelled)
    text, tokens = _text(fields), fields.get("tokens")
    tag_field = next((name for name in _TAG_FIELDS if name in fields), None)
    has_tokens = isinstance(tokens, list) and (text is None or all(isinstance(token, str) for token in tokens))
    if has_tokens and text is not None:
        lacks_tags = request.labelled and (tag_field is None or tag_field == span_field(fields))
        has_tokens = not (lacks_tags or (request.prefers_text and (not request.labelled or span_field(fields))))
    if has_tokens:
        return with_boxes(_token_document(fields, text, tag_field, request), fields)
    if text is None:
        raise InputError(f'the record has no "text" and no "tokens", only {", ".join(fields)[:80] or "{}"}. Add one.')
    _check_strings([text], "text")
    if not request.labelled:
        return Document.from_text(text)
    spans = _task_spans(fields, text) if isinstance(fields.get("data"), dict) else _record_spans(fields, text)
    return None if spans is None else Document.from_text(text, spans)


def _text(fields: dict[str, Any]) -> str | None:
    data = fields.get("data")
    if not isinstance(data, dict):
        return next((value for value in (fields.get("text"), data) if isinstance(value, str)), None)
    strings = [value for value in data.values() if isinstance(value, str)]
    return data["text"] if isinstance(data.get("text"), str) else strings[0] if len(strings) == 1 else None


def _token_document(fields: dict[str, Any], text: str | None, tag_field: str | None, request: Request) -> Document:
    tokens = _check_strings(fields["tokens"], "tokens")
    if request.labelled and tag_field is None:
        raise InputError('the record has "tokens" but no "tags". Give a tag for each token.')
    tags = [_check_strings(fields[tag_field], tag_field, len(tokens))] if request.labelled and tag_field else None
    document = replace(Document.from_sentences([tokens], tags), is_one_text=True)
    extras = fields.get("columns")
    for position, values in enumerate(extras if isinstance(extras, list) else [], 1):
        document.columns[column_name(position)] = Column.of(_check_strings(values, "columns", len(tokens)))
    offsets, position = [], 0
    for token in tokens if text is not None else []:
        if (start := (text or "").find(token, position)) < 0:
            return document
        offsets.append((start, position := start + len(token)))
    return (
        document
        if text is None
        else replace(document, raw_text=text, raw_offsets=np.array(offsets, int).reshape(-1, 2))
    )


def _check_strings(values: Any, name: str, count: int | None = None) -> list[str]:
    try:
        "".join(values).encode()
    except (TypeError, UnicodeError):
        raise InputError(f'"{name}" holds something other than valid text. Give strings, not numbers.') from None
    if not isinstance(values, list) or count not in (None, len(values)):
        raise InputError(f'"{name}" is not a list of {count}, one for each token. Make them match.')
    return values


def _record_spans(fields: dict[str, Any], text: str) -> list[Span] | None:
    if name := span_field(fields):
        return [_span(item, text) for item in fields[name]]
    if "annotation_id" in fields:  # Label Studio's short export leaves out an empty list
        return []
    raise InputError('the record has no list of "spans". Give one, even if it is empty, or "tokens" with "tags".')


def _task_spans(task: dict[str, Any], text: str) -> list[Span] | None:
    """Label Studio: the annotation marked as ground truth, or else the last that was not skipped."""
    try:
        done = [annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled")]
        if not done:
            return None
        results = ([annotation for annotation in done if annotation.get("ground_truth")] or done)[-1]["result"]
        values = [result["value"] for result in results if result.get("type") == "labels"]
        return [_span({**value, "label": label}, text) for value in values for label in value["labels"]]
    except (AttributeError, KeyError, TypeError):
        raise InputError('"annotations" is not as Label Studio writes it. Export the project again as JSON.') from None


def _span(item: Any, text: str) -> Span:
    match item:
        case [start, end, label] | {"start_offset": start, "end_offset": end, "label": label}:
            pass
        case {"start": start, "end": end, "label": label} | {"start": start, "end": end, "labels": [label, *_]}:
            pass
        case _:
            raise InputError(f'the span {json.dumps(item)[:60]} is incomplete. Give "start", "end" and "label".')
    start, end = _offset(start), _offset(end)
    quoted = item.get("text") if isinstance(item, dict) else None
    if isinstance(quoted, str) and type(start) is type(end) is int and not _quotes(text[start:end], quoted):
        # Tools that run in a browser count a character past U+FFFF as two.
        units = text.encode("utf-16-le")
        moved = [len(units[: 2 * max(offset, 0)].decode("utf-16-le", "ignore")) for offset in (start, end)]
        if not _quotes(text[moved[0] : moved[1]], quoted):
            raise InputError(
                f"the span {start}:{end} is {text[start:end][:40]!r}, not {quoted[:40]!r}. Mend its offsets."
            )
        start, end = moved
    if isinstance(label, str):
        label = _check_strings([label], "label")[0].strip()
    return Span(start, end, label)


def _offset(value: Any) -> Any:
    """12.0 and "12", as tables and scripts often write them, are 12."""
    return int(float(value)) if re.fullmatch(r"[0-9]{1,15}(\.0*)?", str(value)) else value


def _quotes(found: str, quoted: str) -> bool:
    return found.split() in (quoted.split(), quoted.replace("\\n", "\n").split())
