"""JSON records as documents: our own shapes, doccano's and Label Studio's are told apart by their fields."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.record_spans import record_spans, relations_between, span_field, task_results, task_spans
from chainfield.data.formats.request import ReadRequest
from chainfield.data.formats.scan_records import is_lines_record, lines_document, with_boxes
from chainfield.data.lines import read_lines
from chainfield.document import Column, Document, column_name
from chainfield.errors import DataWarning, InputError
from chainfield.runtime.files import PathLike, display_name, read_pieces

_TAG_FIELDS = ("tags", "ner_tags", "labels")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


@dataclass(frozen=True, eq=False)
class Record:
    """The JSON object that a document came from."""

    fields: dict[str, Any]
    has_tokens: bool  # its own tokens are the document's


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each record. The first bad record is an error."""
    for result in read_each(path, request):
        if isinstance(result, InputError):
            raise result
        yield result


def read_each(path: PathLike, request: ReadRequest) -> Iterator[Document | InputError]:
    """Each record's document, or its error. Only what is wrong with the whole file is raised."""
    source, unlabelled = display_name(path), 0
    for fields, line in _objects(path, request):
        if isinstance(fields, InputError):
            yield fields
            continue
        try:
            document = _document(fields, request)
        except InputError as error:
            yield InputError.at(source, line, str(error))
            continue
        if document is None:
            unlabelled += 1
        else:
            yield replace(document, source=source, lines=np.array([line]), original=Record(fields, not document.is_raw))
    if unlabelled:
        warnings.warn(
            f"{source}: {unlabelled:,} tasks have no annotation, and are left out.", DataWarning, stacklevel=2
        )


def extras(document: Document, request: ReadRequest) -> Extras:
    """A record's relations, and the names of its other fields."""
    fields, found = document.original_as(Record).fields, Extras()
    used = {"text", *([] if "text" in fields else ["data"])}
    if not document.is_raw:
        used |= {"tokens", "columns", _tag_field(fields, request.label) or "tags"}
    elif is_task(fields):
        results = task_results(fields) or []
        regions, links = ([one for one in results if one.get("type") == kind] for kind in ("labels", "relation"))
        found.relations = relations_between([one["value"] for one in regions], [o.get("id") for o in regions], links)
        found.others = +Counter({"results that are no spans": len(results) - len(regions) - len(links)})
        fields = fields | {f"data.{name}": value for name, value in fields["data"].items() if value != document.text}
        used |= {"data", "annotations", "completions"}
    elif (name := span_field(fields, request.label)) is not None:
        ids = [item.get("id") if isinstance(item, dict) else None for item in fields[name]]
        found.relations = relations_between(fields[name], ids, fields.get("relations"))
        used |= {name, *(["relations"] if found.relations and len(found.relations) >= len(fields["relations"]) else [])}
    for name, value in fields.items():
        if name not in used and value not in (None, [], {}, ""):
            found.others[f"the field {name}"] = 0
    return found


def replaced_field(document: Document, label: str) -> str | None:
    """The field of other labels that a record loses when those of the field `label` are written."""
    fields = document.original_as(Record).fields
    name = span_field(fields) if document.is_raw else "tags"
    return name if name is not None and name != label and fields.get(name) else None


def is_task(fields: Any) -> bool:
    """Whether a record is Label Studio's. Beside a text or tokens, "data" is just one more field."""
    if not isinstance(fields, dict) or not isinstance(fields.get("data"), dict):
        return False
    return not (isinstance(fields.get("text"), str) or isinstance(fields.get("tokens"), list))


def holds_tasks(path: PathLike, encoding: str | None) -> bool:
    """Whether a file is an array that starts with a task."""
    top = next(read_pieces(path, encoding), "").lstrip()
    try:
        return top[:1] == "[" and is_task(next(_items(top, 1), [None])[0])
    except (RecursionError, ValueError):
        return '"annotations"' in top  # the first item is longer than what was read


def _objects(path: PathLike, request: ReadRequest) -> Iterator[tuple[Any, int]]:
    """The values of a file that has one a line, or one array of them, with the line where each starts.

    An InputError stands for what is not JSON.
    """
    source = display_name(path)
    lines = (
        (line, number) for run, first in read_lines(path, request.encoding) for number, line in enumerate(run, first)
    )
    at_top = True
    for line, number in lines:
        if not line.strip():
            continue
        is_whole_file, at_top = at_top and re.fullmatch(r"\s*(\[.*|\{\s*)", line), False
        text = "\n".join(chain([line], (rest for rest, _ in lines))) if is_whole_file else line
        try:
            yield from _items(text, number) if is_whole_file else [(json.loads(text), number)]
        except json.JSONDecodeError as error:
            problem = f"this is not JSON ({error.msg}, at character {error.colno}). Mend or remove the record."
            yield InputError.at(source, number + error.lineno - 1, problem), number
        except (RecursionError, ValueError) as error:
            yield InputError.at(source, number, f"this JSON cannot be read ({error}). Remove the record."), number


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


def _document(fields: Any, request: ReadRequest) -> Document | None:
    if not isinstance(fields, dict):
        raise InputError(f'the record is {json.dumps(fields)[:40]}. Give an object, such as {{"text": "…"}}.')
    if is_lines_record(fields):
        return lines_document(fields, request.labelled)
    text, tokens = _text(fields), fields.get("tokens")
    label = request.label if request.labelled else None
    if label is not None and is_task(fields):
        raise InputError("--label does not apply to Label Studio's tasks. Leave it out.")
    if label is not None and not isinstance(fields.get(label), list):
        lists = ", ".join(name for name, value in fields.items() if isinstance(value, list))
        raise InputError(f"--label {label} is none of the record's lists ({lists[:80]}). Name one, or leave it out.")
    tag_field, spans_name = _tag_field(fields, label), span_field(fields, label)
    has_tokens = isinstance(tokens, list) and (text is None or all(isinstance(token, str) for token in tokens))
    if has_tokens and text is not None:
        lacks_tags = request.labelled and (tag_field is None or tag_field == spans_name)
        has_tokens = not (lacks_tags or (request.prefers_text and (not request.labelled or spans_name)))
    if has_tokens:
        return with_boxes(_token_document(fields, text, tag_field, request), fields)
    if text is None:
        raise InputError(f'the record has no "text" and no "tokens", only {", ".join(fields)[:80] or "{}"}. Add one.')
    _check_strings([text], "text")
    if not request.labelled:
        return Document.from_text(text)
    spans = task_spans(fields, text) if is_task(fields) else record_spans(fields, text, spans_name, request.for_doccano)
    _check_strings([span.label for span in spans or [] if isinstance(span.label, str)], "label")
    return None if spans is None else Document.from_text(text, spans)


def _tag_field(fields: dict[str, Any], named: str | None) -> str | None:
    return named or next((name for name in _TAG_FIELDS if name in fields), None)


def _text(fields: dict[str, Any]) -> str | None:
    data: Any = fields.get("data")
    if not is_task(fields):
        return next((value for value in (fields.get("text"), data) if isinstance(value, str)), None)
    strings = [value for value in data.values() if isinstance(value, str)]
    return data["text"] if isinstance(data.get("text"), str) else strings[0] if len(strings) == 1 else None


def _token_document(fields: dict[str, Any], text: str | None, tag_field: str | None, request: ReadRequest) -> Document:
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
