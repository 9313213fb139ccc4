"""From one format of labelled text to another."""

from dataclasses import replace

from chainfield import formats
from chainfield.alignment import prepare, token_spans
from chainfield.document import Document, joined_bounds, joined_labels
from chainfield.errors import EmptyInputError, InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.output import write_output
from chainfield.formats.records import Record
from chainfield.labels import Scheme, TokenSpans

_RECORD_FORMATS = ("jsonl", "doccano", "labelstudio")
# These can hold any character spans, so text on its way to them is never cut into tokens.
_KEEP_ANY_SPANS = (*_RECORD_FORMATS, "brat")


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
    documents = _read(path, source, formats.Request(label=label, encoding=encoding), target)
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
    # A line that was read already has its label, and must not get another.
    keeps_original = source == target == "conllu"
    kept = (d if keeps_original or isinstance(d.original, Record) else replace(d, original=None) for d in documents)
    write_output(kept, target, formats.Request(label=label if source == target else None, has_spans=has_spans), output)


def _read(path: PathLike, format: str, request: formats.Request, target: str) -> list[Document]:
    """A record with no text is kept where the output has records, for the sake of its other fields."""
    documents, keeps_records = list(formats.read(path, format, request)), target in _RECORD_FORMATS
    if all(document.is_blank for document in documents):
        raise EmptyInputError.at(display_name(path), None, "there are no tokens in it. Give a file of labelled text.")
    for document in documents:
        if document.fields is not None and target != "jsonl":
            raise document.error(f"{target} has no place for a scan's field values. Pass --to jsonl.")
    return [d for d in documents if not d.is_blank or (keeps_records and isinstance(d.original, Record))]


def _with_spans(document: Document, has_spans: bool, scheme: str | None) -> Document:
    tags, bounds = joined_labels([document]), document.sentence_bounds
    if not has_spans:
        return replace(document, spans=token_spans(document))
    spans = TokenSpans.from_tags(tags, bounds)
    tags = Scheme(scheme).tags_for(spans, bounds) if scheme else tags
    return replace(document, labels=tags, spans=spans.in_text(document))
