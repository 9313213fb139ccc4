"""From one format of labelled text to another."""

import warnings
from collections import Counter
from dataclasses import replace

from chainfield import formats
from chainfield.alignment import prepare, token_spans
from chainfield.document import Document, joined_bounds, joined_labels
from chainfield.errors import DataWarning, EmptyInputError, InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.extras import Extras
from chainfield.formats.output import write_output
from chainfield.labels import Scheme, TokenSpans

# These can hold any character spans, so text on its way to them is never cut into tokens.
_KEEP_ANY_SPANS = (*formats.RECORD_FORMATS, "brat")
_KEEP_FEATURES = ("columns", "csv", "tsv", "jsonl", "crfsuite")
_KEEP_OTHER_COLUMNS = ("csv", "tsv", "jsonl")
_KEEP_DOCUMENT_STARTS = ("columns", "conllu", "csv", "tsv")
_KEEP_COMMENTS = ("columns", "conllu")
# Within each of these groups a writer is given what was read, and changes only the labels.
_KEEP_ALL = (formats.RECORD_FORMATS, formats.TABLE_FORMATS, ("conllu",), ("brat",), ("crfsuite",))
_MOST_NAMED = 12


def convert(
    path: PathLike,
    output: PathLike | None,
    *,
    to: str,
    format: str | None = None,
    label: str | None = None,
    unit: str | None = None,
    scheme: str | None = None,
    encoding: str | None = None,
) -> None:
    source, target = formats.format_of(path, format, encoding), formats.format_of("", to)
    reading = formats.Request(label=label, encoding=encoding)
    documents, lost = _read(path, source, reading, target), Counter[str]()
    if not any(source in group and target in group for group in _KEEP_ALL):
        documents = _with_extras(documents, source, reading, target, lost)
    has_spans = True
    all_raw = all(document.is_raw for document in documents)
    writes_tags = target not in formats.SPAN_FORMATS or (target == "jsonl" and source != "segmented" and not all_raw)
    if scheme is not None and not writes_tags:
        raise InputError(f"this is written as spans in {target}, so --scheme cannot apply. Pass --to columns.")
    if all_raw and target in _KEEP_ANY_SPANS and unit is not None:
        raise InputError(f"{target} keeps the text whole, so --unit cannot apply. Leave it out, or pass --to columns.")
    if not (all_raw and target in _KEEP_ANY_SPANS):
        documents = prepare(documents, unit or ("char" if target == "inline" and all_raw else None))[0]
        has_spans = all_raw or Scheme.of(joined_labels(documents), joined_bounds(documents)) is not None
        if scheme is not None and not has_spans:
            raise documents[0].error("these are plain tags, so --scheme cannot apply. Leave it out.")
        documents = [_with_spans(document, has_spans, scheme) for document in documents]
    if target == "segmented" and any(d.unit == "word" or any(span.label for span in d.spans) for d in documents):
        lost["the labels"] = 0
    has_relations = any(Extras.of(document).relations for document in documents)
    writing = formats.Request(label=label if source == target else None, has_spans=has_spans)
    write_output(documents, target, replace(writing, has_relations=has_relations), output)
    if lost:
        named = [f"{name} ({count:,})" if count else name for name, count in lost.items()]
        listing = ", ".join(named[:_MOST_NAMED]) + ", …" * (len(named) > _MOST_NAMED)
        message = f"{display_name(path)}: left out, since {target} has no place for them: {listing}."
        warnings.warn(message, DataWarning, stacklevel=2)


def _read(path: PathLike, format: str, request: formats.Request, target: str) -> list[Document]:
    documents = list(formats.read(path, format, request))
    if all(document.is_blank for document in documents):
        raise EmptyInputError.at(display_name(path), None, "there are no tokens in it. Give a file of labelled text.")
    for document in documents:
        if document.fields is not None and target != "jsonl":
            raise document.error(f"{target} has no place for a scan's field values. Pass --to jsonl.")
    return documents


def _with_extras(
    documents: list[Document], source: str, request: formats.Request, target: str, lost: Counter[str]
) -> list[Document]:
    """The documents that have text, each with the extras that the target holds. The others are added to `lost`."""
    kept, waiting = [], Extras()
    keeps_spans = target in _KEEP_ANY_SPANS and all(document.is_raw for document in documents)
    for document in documents:
        extras, end = formats.extras_of(document, source, request), len(document.sentences)
        # What stood after the last sentence of one document belongs to the first of the next.
        extras.document_starts |= waiting.document_starts
        extras.comments[0] = waiting.comments.get(0, []) + extras.comments.get(0, [])
        waiting = Extras({0} if end in extras.document_starts else set(), {0: extras.comments.pop(end, [])})
        extras.document_starts.discard(end)
        lost.update(extras.others)
        if not document.is_blank:
            kept.append(replace(document, original=_held(extras, document, target, keeps_spans, lost)))
    lost.update(+Counter({"-DOCSTART- lines": len(waiting.document_starts), "comments": len(waiting.comments[0])}))
    return kept


def _held(extras: Extras, document: Document, target: str, keeps_spans: bool, lost: Counter[str]) -> Extras:
    held, counts, columns = Extras(), Counter[str](), list[str]()
    if target in _KEEP_DOCUMENT_STARTS:
        held.document_starts = extras.document_starts
    else:
        counts["-DOCSTART- lines"] = len(extras.document_starts)
    if target in _KEEP_COMMENTS:
        held.comments = extras.comments
    else:
        counts["comments"] = sum(map(len, extras.comments.values()))
    if keeps_spans:
        held.relations = extras.relations
    else:
        counts["relations"] = len(extras.relations)
    if target not in _KEEP_FEATURES:
        columns += document.column_names[1:] or list(document.columns)[1:]
    if target in _KEEP_OTHER_COLUMNS:
        held.other_columns = extras.other_columns
    else:
        columns += [name.removeprefix("Column ") for name in extras.other_columns]
    lost.update({**+counts, **{f"the column {name}": 0 for name in columns}})
    return held


def _with_spans(document: Document, has_spans: bool, scheme: str | None) -> Document:
    tags, bounds = joined_labels([document]), document.sentence_bounds
    if not has_spans:
        return replace(document, spans=token_spans(document))
    spans = TokenSpans.from_tags(tags, bounds)
    tags = Scheme(scheme).tags_for(spans, bounds) if scheme else tags
    return replace(document, labels=tags, spans=spans.in_text(document))
