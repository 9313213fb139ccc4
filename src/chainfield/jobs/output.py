"""Where tagged documents go: a file, standard output, or brat's folder."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from chainfield.data import formats
from chainfield.data.alignment import token_ranges, token_spans, without_overlaps
from chainfield.data.formats.jsonl import has_own_tokens
from chainfield.data.formats.keeping import warn_of_losses
from chainfield.data.formats.rows import sentence_gap
from chainfield.data.formats.text_table import TextRow
from chainfield.document import Document, Span
from chainfield.errors import OutputError
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.files import PathLike, open_output
from chainfield.tagger import Tagger


def write_tagged(
    tagger: Tagger,
    documents: Iterable[Document],
    format: str,
    request: formats.WriteRequest,
    output: PathLike | None,
    ranks: Ranks = ALONE,
    is_awaited: bool = False,
) -> None:
    """As `write_output`, for a tagger's answers. A warning counts the spans that the format has no place for."""
    lost, has_spans, has_nested_spans = Counter[str](), tagger.has_spans, tagger.has_nested_spans
    is_table, place_for = formats.family_of(format) == "tables", formats.FORMATS[format].holds
    holds_spans, holds_any_spans = formats.Holds.SPANS in place_for, formats.Holds.ANY_SPANS in place_for
    may_overlap = has_nested_spans or (holds_spans and len(tagger.span_columns) > 1)

    def fitted(document: Document) -> Document:
        is_row_of_text = is_table and isinstance(document.original, TextRow)
        if not (has_spans or tagger.span_columns) and (holds_spans or is_row_of_text):
            has_ready_tokens = document.layout is None and (document.raw_text is None or has_own_tokens(document))
            # JSON Lines gives such tokens their tags, and no spans.
            return document if format == "jsonl" and has_ready_tokens else document.replace(spans=token_spans(document))
        if not may_overlap or holds_any_spans or is_row_of_text:
            return document
        kept = _outermost(document, tagger)
        lost["spans that overlap or lie inside another, which --to jsonl keeps"] += len(document.spans) - len(kept)
        return document.replace(spans=kept)

    request = replace(
        request,
        labelled=False,
        label=tagger.origin.request(format, None).label,
        label_columns=tagger.origin.label_columns,
        has_spans=has_spans,
        has_nested_spans=has_nested_spans,
    )
    write_output(map(fitted, documents), format, request, output, ranks, is_awaited)
    warn_of_losses(+lost, "the output", format)


def _outermost(document: Document, tagger: Tagger) -> list[Span]:
    """Those spans that the tags spell; of several columns' spans, the longest."""
    if tagger.span_columns:
        starts, ends = token_ranges(document, document.spans)
        return [document.spans[number] for number in without_overlaps(starts, ends, ends - starts)]
    spelled = set(tagger.labels.spans(document))
    return [span for span in document.spans if replace(span, confidence=None) in spelled]


def write_output(
    documents: Iterable[Document],
    format: str,
    request: formats.WriteRequest,
    output: PathLike | None,
    ranks: Ranks = ALONE,
    is_awaited: bool = False,
) -> None:
    """Of several ranks, each brings its own documents and the leader writes them all.

    With `is_awaited`, each document goes out at once, for a caller who sends no more until it has the answer.
    """
    if ranks.size > 1 and formats.FORMATS[format].is_one_piece:
        raise OutputError(f"several processes cannot write one {format} output. Pass --to jsonl or --to columns.")
    if format == "brat" and output not in (None, "-"):
        formats.module_of(format).write_files(documents, output)
        return
    parts = formats.write(documents, format, request)
    parts = ranks.in_order(parts, sentence_gap) if format in ("columns", "conllu") else ranks.in_order(parts)
    with open_output(output if ranks.leads else None) as stream:
        for part in parts:
            stream.write(part)
            if is_awaited:
                stream.flush()
