"""From one format of labelled text to another."""

from dataclasses import replace

from chainfield.data import formats
from chainfield.data.alignment import as_tagged_tokens, token_spans
from chainfield.data.formats.extras import Extras
from chainfield.data.formats.keeping import keep_extras, warn_of_losses
from chainfield.data.formats.tag_numbers import TagNames, listed_tag_names
from chainfield.data.label_columns import names_of_columns
from chainfield.data.summary import TextSummary
from chainfield.data.tag_summary import TagSummary, scheme_of
from chainfield.document import Document, joined_labels
from chainfield.errors import EmptyInputError, InputError
from chainfield.jobs.output import write_output
from chainfield.labels import SCHEME_LETTERS, Scheme, TokenSpans
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.ledger import keeping_ledger


@keeping_ledger()
def convert(
    path: PathLike,
    output: PathLike | None,
    *,
    to: str,
    format: str | None = None,
    label: str | None = None,
    text: str | None = None,
    tag_names: TagNames | None = None,
    unit: str | None = None,
    scheme: str | None = None,
    encoding: str | None = None,
) -> None:
    """Do what `chainfield convert` does. A warning names all that the new format has no place for.

    Args:
        path: A file of labelled text.
        output: The file to write. None is standard output.
        to: The format to write.
        format: That of the input, where its extension does not say it.
        label: The column that holds the tags, as in `train`.
        text: The column or field that holds whole texts, as in `train`.
        tag_names: The names of tags that are stored as numbers, as in `train`.
        unit: "word" or "char": how to cut raw text, where the new format has tokens.
        scheme: Write span tags in this scheme: IOB1, IOB2, BIOES, BILOU or BMES.
        encoding: That of the input, where it is not UTF-8.
    """
    if scheme is not None and scheme not in SCHEME_LETTERS:
        raise InputError(f"there is no scheme {scheme!r}. Choose from {', '.join(SCHEME_LETTERS)}.")
    source, target = formats.format_of(path, format, encoding, text), formats.format_of("", to)
    reading = formats.ReadRequest(
        label=label,
        text=text,
        tag_names=listed_tag_names(tag_names),
        encoding=encoding,
        keeps_untouched=target in ("jsonl", "doccano"),
    )
    documents, lost = keep_extras(_read(path, source, reading, target), source, reading, target)
    has_spans, label_columns = True, names_of_columns(label, (tag for document in documents for tag in document.tags))
    all_raw = all(document.is_raw for document in documents)
    keeps_tokens = target in ("jsonl", "parquet") and source != "segmented" and not all_raw
    writes_tags = keeps_tokens or not formats.holds(target, formats.Holds.SPANS)
    if scheme is not None and not writes_tags:
        raise InputError(f"this is written as spans in {target}, so --scheme cannot apply. Pass --to columns.")
    keeps_text_whole = all_raw and formats.holds(target, formats.Holds.ANY_SPANS)
    if keeps_text_whole and unit is not None:
        raise InputError(f"{target} keeps the text whole, so --unit cannot apply. Leave it out, or pass --to columns.")
    if not keeps_text_whole:
        unit = unit or ("char" if target == "inline" and all_raw else None)
        documents = as_tagged_tokens(documents, TextSummary.of(documents).tokenizer(unit, documents[0]))
        has_spans = all_raw or (not label_columns and scheme_of(documents) is not None)
        if not (has_spans or writes_tags or label_columns):
            TagSummary.of(documents).refuse_slips()
        if scheme is not None and not has_spans:
            raise documents[0].error("these are plain tags, so --scheme cannot apply. Leave it out.")
        documents = [_with_spans(document, has_spans, scheme) for document in documents]
    if target == "segmented" and any(d.unit == "word" or any(span.label for span in d.spans) for d in documents):
        lost["the labels"] = 0
    has_relations = any(Extras.of(document).relations for document in documents)
    writing = formats.WriteRequest(label=label if source == target else None, has_spans=has_spans)
    write_output(documents, target, replace(writing, has_relations=has_relations, label_columns=label_columns), output)
    warn_of_losses(lost, display_name(path), target)


def _read(path: PathLike, format: str, request: formats.ReadRequest, target: str) -> list[Document]:
    documents = list(formats.read(path, format, request))
    if all(document.is_blank for document in documents):
        raise EmptyInputError.at(display_name(path), None, "there are no tokens in it. Give a file of labelled text.")
    for document in documents:
        if document.fields is not None and target != "jsonl":
            raise document.error(f"{target} has no place for a scan's field values. Pass --to jsonl.")
    return documents


def _with_spans(document: Document, has_spans: bool, scheme: str | None) -> Document:
    tags, bounds = joined_labels([document]), document.sentence_bounds
    if not has_spans:
        return replace(document, spans=token_spans(document))
    spans = TokenSpans.from_tags(tags, bounds)
    tags = Scheme(scheme).tags_for(spans, bounds) if scheme else tags
    return replace(document, labels=tags, spans=spans.in_text(document))
