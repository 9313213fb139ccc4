"""JSON records as documents: our own shapes and those of other tools are told apart by their fields."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainfield.data.formats.exports import gold_records
from chainfield.data.formats.extras import Extras
from chainfield.data.formats.json_values import Located, items_of, read_values
from chainfield.data.formats.record_spans import (
    SPAN_FIELDS,
    record_spans,
    relations_between,
    span_field,
    task_results,
    task_spans,
)
from chainfield.data.formats.request import ReadRequest
from chainfield.data.formats.scan_records import is_lines_record, lines_document, with_boxes
from chainfield.data.formats.tag_numbers import named_tags
from chainfield.data.label_columns import join_cells, listed_names
from chainfield.document import Column, Document, column_name, sentence_document
from chainfield.errors import DataWarning, InputError
from chainfield.runtime.files import PathLike, display_name, read_pieces

TAG_FIELDS = ("tags", "ner_tags", "ner", "labels", "label", "entities")
TOKEN_FIELDS = ("tokens", "words")
# Label Studio's own storage, or a text file on the web.
_LINK = re.compile(r"(/data/|(s3|gs|azure-blob)://)\S+|https?://\S+\.txt(\?\S*)?")


@dataclass(frozen=True, eq=False)
class Record:
    """The JSON object that a document came from."""

    fields: dict[str, Any]
    has_tokens: bool  # its own tokens are the document's


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each record. The first bad record is an error."""
    return documents_from(read_values(path, request.encoding), display_name(path), request)


def documents_from(records: Iterator[Located], source: str, request: ReadRequest) -> Iterator[Document]:
    """As `read`, for records that are parsed already."""
    for result in _each_document(records, source, request):
        if isinstance(result, InputError):
            raise result
        yield result


def read_each(path: PathLike, request: ReadRequest) -> Iterator[Document | InputError]:
    """Each record's document, or its error. Only what is wrong with the whole file is raised."""
    return _each_document(read_values(path, request.encoding), display_name(path), request)


def _each_document(values: Iterator[Located], source: str, request: ReadRequest) -> Iterator[Document | InputError]:
    records: Iterable[Located] = values
    if request.labelled:
        records, request = gold_records(values, source, request)
    unlabelled, may_be_ambiguous = 0, request.labelled and request.label is None and not request.known_tags
    for fields, line in records:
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
            continue
        if may_be_ambiguous and not document.is_raw and (rival := _rival_of_tags(fields)):
            may_be_ambiguous = False
            problem = f'"tags" and "{rival}" differ, and "tags" is read. For the other, pass --label {rival}.'
            warnings.warn(f"{source}: {problem}", DataWarning, stacklevel=2)
        yield document.replace(source=source, lines=np.array([line]), original=Record(fields, not document.is_raw))
    if unlabelled:
        warnings.warn(
            f"{source}: {unlabelled:,} tasks have no annotation, and are left out.", DataWarning, stacklevel=2
        )


def extras(document: Document, request: ReadRequest) -> Extras:
    """A record's relations, and the names of its other fields."""
    fields, found = document.original_as(Record).fields, Extras()
    used = {"text", request.text, *([] if "text" in fields else ["data"])}
    if not document.is_raw:
        used |= {token_field(fields), "columns", *_listed_fields(fields, _tag_field(fields, request.label) or "tags")}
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
    if len(_listed_fields(fields, label)) > 1:
        return None  # each is written under its own name
    name = span_field(fields) if document.is_raw else "tags"
    return name if name is not None and name != label and fields.get(name) else None


def tag_field_of(document: Document) -> str | None:
    """The field that gave a record its tags, where the user named none."""
    record = document.original
    return _tag_field(record.fields, None) if isinstance(record, Record) and record.has_tokens else None


def token_field(fields: dict[str, Any]) -> str:
    """The field that lists a record's tokens, or that would."""
    if "tokens" in fields or not isinstance(fields.get("words"), list):
        return "tokens"
    # Beside a text, a list of words with no tags may be its keywords.
    return "words" if "text" not in fields or not fields.keys().isdisjoint(TAG_FIELDS) else "tokens"


def is_task(fields: Any) -> bool:
    """Whether a record is Label Studio's. Beside a text or tokens, "data" is just one more field."""
    if not isinstance(fields, dict) or not isinstance(fields.get("data"), dict):
        return False
    return not (isinstance(fields.get("text"), str) or isinstance(fields.get(token_field(fields)), list))


def holds_tasks(path: PathLike, encoding: str | None) -> bool:
    """Whether a file is an array that starts with a task."""
    top = next(read_pieces(path, encoding), "").lstrip()
    try:
        return top[:1] == "[" and is_task(next(items_of(top, 1), [None])[0])
    except (RecursionError, ValueError):
        return '"annotations"' in top and '"result"' in top  # the first item is longer than what was read


def _document(fields: Any, request: ReadRequest) -> Document | None:
    if not isinstance(fields, dict):
        raise InputError(f'the record is {json.dumps(fields)[:40]}. Give an object, such as {{"text": "…"}}.')
    if is_lines_record(fields):
        return lines_document(fields, request.labelled)
    text, tokens = _text(fields, request), fields.get(token_field(fields))
    label = request.label if request.labelled else None
    if label is not None and is_task(fields):
        raise InputError("--label does not apply to Label Studio's tasks. Leave it out.")
    for name in _listed_fields(fields, label):
        if not isinstance(fields.get(name), list):
            lists = ", ".join(name for name, value in fields.items() if isinstance(value, list))
            raise InputError(f"--label {name} is none of the record's lists ({lists[:80]}). Name one, or leave it out.")
    tag_field = spans_name = None
    if request.labelled:
        tag_field, spans_name = _tag_field(fields, label, request.tag_field), span_field(fields, label)
    has_tokens = isinstance(tokens, list) and (text is None or all(isinstance(token, str) for token in tokens))
    if has_tokens and text is not None:
        lacks_tags = request.labelled and (tag_field is None or tag_field == spans_name)
        has_tokens = not (lacks_tags or (request.prefers_text and (not request.labelled or spans_name)))
    if has_tokens:
        return with_boxes(_token_document(fields, text, tag_field, request), fields)
    if text is None:
        names = ", ".join(fields["data"] if is_task(fields) else fields)[:80] or "{}"
        remedy = 'Name its text with --text, or call its list of tokens "tokens".'
        raise InputError(f'the record has no "text" and no "tokens", only {names}. {remedy}')
    _check_strings([text], "text")
    if text.startswith(("/data/", "http", "s3:", "gs:", "azure-blob:")):
        _refuse_link(fields, text, request.labelled)
    if not request.labelled:
        return Document.from_text(text)
    if len(_listed_fields(fields, label)) > 1:
        raise InputError(f'--label {label} names lists of tags, but there are no "tokens". Put all spans in one list.')
    spans = task_spans(fields, text) if is_task(fields) else record_spans(fields, text, spans_name, request)
    _check_strings([span.label for span in spans or [] if isinstance(span.label, str)], "label")
    return None if spans is None else Document.from_text(text, spans)


def _refuse_link(fields: dict[str, Any], text: str, labelled: bool) -> None:
    """With valueType="url", Label Studio exports where the text is. Then no span quotes its words."""
    if not (is_task(fields) or "annotation_id" in fields) or len(text.split()) > 1:
        return
    spans = json.dumps([value for name, value in fields.items() if isinstance(value, list)])
    has_spans, has_quotes = labelled and '"start"' in spans, '"text":' in spans
    if not has_quotes and (has_spans or _LINK.fullmatch(text)):
        problem = f'the text is only a link, {text[:60]!r}, as Label Studio exports it with valueType="url".'
        raise InputError(f"{problem} Put the text of that file in its place.")


def _tag_field(fields: dict[str, Any], named: str | None, learnt: str | None = None) -> str | None:
    """The first that has a list, or else any of the first three, so that an error can say what is wrong with it.

    The field that a model was `learnt` from comes first, since "tags" beside it may hold that model's own answers.
    """
    lists = _listing_tags(fields, TAG_FIELDS if learnt is None else (learnt, *TAG_FIELDS))
    return named or next(lists, None) or next((name for name in TAG_FIELDS[:3] if name in fields), None)


def _rival_of_tags(fields: dict[str, Any]) -> str | None:
    """Another usual field that tags the tokens otherwise than "tags" does, as the gold one does after tagging."""
    if not isinstance(tags := fields.get("tags"), list):
        return None
    lists = _listing_tags(fields, TAG_FIELDS)
    return next((name for name in lists if len(fields[name]) == len(tags) and fields[name] != tags), None)


def _listing_tags(fields: dict[str, Any], names: Iterable[str]) -> Iterator[str]:
    """Those of the named fields that hold a list, other than one of spans."""
    return (name for name in names if isinstance(fields.get(name), list) and not _lists_spans(fields, name))


def _listed_fields(fields: dict[str, Any], label: str | None) -> list[str]:
    """The fields that `--label` names. A field's own name may have a comma in it."""
    if label is None:
        return []
    return [label] if label in fields else listed_names(label)


def _lists_spans(fields: dict[str, Any], name: str) -> bool:
    if name not in SPAN_FIELDS:
        return False
    return isinstance(fields[name][0], list | dict) if fields[name] else bool(fields.get(token_field(fields)))


def _text(fields: dict[str, Any], request: ReadRequest) -> str | None:
    if request.text is not None:
        owner = fields["data"] if is_task(fields) and request.text not in fields else fields
        if isinstance(owner.get(request.text), str):
            return owner[request.text]
        if not request.text_is_optional:
            names = ", ".join(name for name, value in owner.items() if isinstance(value, str))
            raise InputError(f"--text {request.text} is none of the record's strings ({names[:80]}). Name one.")
    data: Any = fields.get("data")
    if not is_task(fields):
        text = fields.get("text")
        return text if isinstance(text, str) else data if isinstance(data, str) else None
    strings = [value for value in data.values() if isinstance(value, str)]
    return data["text"] if isinstance(data.get("text"), str) else strings[0] if len(strings) == 1 else None


def _token_document(fields: dict[str, Any], text: str | None, tag_field: str | None, request: ReadRequest) -> Document:
    tokens = _check_strings(fields[token_field(fields)], token_field(fields))
    if request.labelled and tag_field is None:
        raise InputError(
            'the record has "tokens" but no "tags". Give a tag for each token, or name their field with --label.'
        )
    names = _listed_fields(fields, tag_field) if request.labelled else []
    named = {name: named_tags(fields[name], request.tag_names, name) for name in names}
    tags = [Column.of(_check_strings(values, name, len(tokens))) for name, values in named.items()]
    document = sentence_document(tokens, join_cells(tags) if tags else None)
    extras = fields.get("columns")
    for position, values in enumerate(extras if isinstance(extras, list) else [], 1):
        document.columns[column_name(position)] = Column.of(_check_strings(values, "columns", len(tokens)))
    offsets, position = [], 0
    for token in tokens if text is not None else []:
        if (start := (text or "").find(token, position)) < 0:
            return document
        offsets.append((start, position := start + len(token)))
    return (
        document if text is None else document.replace(raw_text=text, raw_offsets=np.array(offsets, int).reshape(-1, 2))
    )


def _check_strings(values: Any, name: str, count: int | None = None) -> list[str]:
    try:
        "".join(values).encode()
    except (TypeError, UnicodeError):
        if values is None or (isinstance(values, list) and None in values):
            raise InputError(f'"{name}" has a missing value. Fill it in, or remove the record.') from None
        raise InputError(f'"{name}" holds something other than valid text. Give strings, not numbers.') from None
    if not isinstance(values, list) or count not in (None, len(values)):
        raise InputError(f'"{name}" is not a list of {count}, one for each token. Make them match.')
    return values
