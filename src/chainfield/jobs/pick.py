"""From unlabelled files to the few texts that are best to annotate next, in constant memory."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from numbers import Integral
from operator import itemgetter

from chainfield.annotation.passages import Passage, as_documents, passages_of
from chainfield.annotation.selection import Shortlist, rate
from chainfield.data import formats
from chainfield.data.corpus import Data, listed
from chainfield.data.formats.text import TextLines, split_lines
from chainfield.document import Document, in_batches
from chainfield.errors import ChainfieldError, DataWarning, InputError, counted
from chainfield.jobs.output import write_tagged
from chainfield.jobs.tag import input_format, output_format, read_to_tag
from chainfield.native.threads import map_ahead, thread_count
from chainfield.runtime.files import PathLike, check_writable
from chainfield.runtime.ledger import keeping_ledger, note_input
from chainfield.tagger import Tagger

_BATCH_TOKENS = 8192


@keeping_ledger()
def pick(
    tagger: Tagger,
    data: Data,
    output: PathLike | None = None,
    *,
    count: int,
    exclude: Data = (),
    format: str | None = None,
    text: str | None = None,
    to: str | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> list[Document]:
    """Choose the texts to annotate next: uncertain, varied, and with no duplicates. They come tagged, the best first.

    Args:
        tagger: A model of the texts that are annotated so far.
        data: A file of any size, a Document, a data frame, a `Dataset`, or a list. "-" is standard input.
        output: A file to write the chosen texts to. "-" is standard output.
        count: How many to choose. A text is a record, a line of raw text, or a sentence in a file of tokens.
        exclude: Data that is already annotated. No copy of its texts is chosen.
        format: That of `data`, where its extension does not say it.
        text: The column of a table, or the field of a record, that holds the texts.
        to: The format to write. By default, that of the first input.
        encoding: That of `data`, where it is not UTF-8.
        threads: By default, one a core.
    """
    if not isinstance(count, Integral) or count < 1:
        raise ChainfieldError(f"-n is {count!r}. Ask for 1 text or more.")
    rows = replace(tagger.origin, text=text or tagger.origin.text).frame_request(labelled=False)
    if not (items := listed(data, rows)):
        raise InputError("no file was given. Give at least one.")
    sources = [_format_of(tagger, item, format, encoding, text) for item in items]
    target = output_format(tagger, sources[0], output, to)
    if formats.FORMATS[target].is_result:
        raise InputError(f"{target} cannot be annotated and read back. Pass --to jsonl, or your tool's format.")
    if tagger.path is not None:
        note_input(tagger.path)
    if output not in (None, "-") and target != "brat":
        check_writable(output)

    shortlist = Shortlist(count)
    for item in listed(exclude, tagger.origin.frame_request(labelled=False)):
        for document in _read(tagger, item, _format_of_annotated(tagger, item), None, None):
            shortlist.exclude(passages_of(document))
    # Neighbours in one format share batches, since each row of a data frame is an item of its own.
    for source, neighbours in groupby(zip(sources, items, strict=True), itemgetter(0)):
        documents = (document for _, item in neighbours for document in _read(tagger, item, source, encoding, text))
        for batch in map_ahead(partial(rate, tagger), in_batches(documents, _BATCH_TOKENS), thread_count(threads)):
            for rated in batch:
                shortlist.offer(rated, partial(_cut_out, format=source))
    chosen = list(shortlist.chosen())
    if len(chosen) < count:
        message = f"the input has only {counted(len(chosen), 'text')} to pick, without duplicates."
        warnings.warn(message, DataWarning, stacklevel=3)

    tagged = list(tagger.tag_all(chosen, threads=threads))
    if output is not None:
        write_tagged(tagger, tagged, target, formats.WriteRequest(), output)
    return tagged


def _format_of(
    tagger: Tagger, item: PathLike | Document, named: str | None, encoding: str | None, text: str | None
) -> str:
    return "jsonl" if isinstance(item, Document) else input_format(tagger, item, named, encoding, text)


def _format_of_annotated(tagger: Tagger, item: PathLike | Document) -> str:
    """An extension cannot tell marked-up text from raw text, but the model knows which it learnt from."""
    source, trained_on = _format_of(tagger, item, None, None, None), tagger.origin.format
    return trained_on if source == "text" and trained_on in ("inline", "segmented") else source


def _read(
    tagger: Tagger, item: PathLike | Document, format: str, encoding: str | None, text: str | None
) -> Iterator[Document]:
    """Raw text may be read many lines to a document. Here each line must stand alone."""
    documents: Iterable[Document]
    documents = [item] if isinstance(item, Document) else read_to_tag(tagger, item, format, encoding, text)
    for document in documents:
        if document.is_one_text or not document.is_raw or document.lines is None:
            yield document
            continue
        for number, (_, line, _) in enumerate(split_lines(document)):
            lines = document.lines + number
            original = TextLines(int(lines[0])) if isinstance(document.original, TextLines) else None
            yield replace(Document.from_text(line), source=document.source, lines=lines, original=original)


def _cut_out(passage: Passage, format: str) -> Document:
    if passage.sentence is None:
        return passage.document
    [sentence] = as_documents([passage])
    return replace(sentence, original=formats.excerpt(passage.document, passage.rows, format))
