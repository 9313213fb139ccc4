"""From files to tagged files, in constant memory."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextvars import copy_context
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, cast

from chainfield.data import formats
from chainfield.data.corpus import listed_paths
from chainfield.data.formats.columns import has_shape
from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.jobs.output import write_tagged
from chainfield.labels import BETWEEN_COLUMNS, parse_tag
from chainfield.runtime.distributed import joined, threads_for_this_rank
from chainfield.runtime.files import STANDARD_INPUT, PathLike
from chainfield.runtime.ledger import keeping_ledger, note_input
from chainfield.tagger import Tagger

if TYPE_CHECKING:
    from chainfield.models.rules.matching import Rules

_PAUSE_SECONDS = 0.05


@keeping_ledger()
def tag_files(
    tagger: Tagger,
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    format: str | None = None,
    text: str | None = None,
    to: str | None = None,
    encoding: str | None = None,
    confidence: bool = False,
    min_confidence: float | None = None,
    nbest: int = 0,
    threads: int | None = None,
) -> None:
    """Do what `chainfield tag` does. Under torchrun the ranks share the files, and rank 0 writes the output.

    Args:
        tagger: The model.
        paths: The file to tag, or several. "-" is standard input.
        output: The file to write, which is replaced only if all goes well. By default, standard output.
        format: That of the input, where its extension does not say it.
        text: The column of a table, or the field of a record, that holds the texts.
        to: The format to write. By default, that of the first input.
        encoding: That of the input, where it is not UTF-8.
        confidence: Add the probability of each tag and each span.
        min_confidence: Give every span that has at least this probability, in place of those of the best tagging.
        nbest: Add so many of each sentence's likeliest taggings.
        threads: By default, one a core.
    """
    files, threads = listed_paths(paths), threads_for_this_rank(threads)
    with joined() as ranks:
        for path in filter(None, [tagger.path, *files]):  # also those that other ranks read
            note_input(path)
        share = ranks.share(files)
        sources = [input_format(tagger, path, format, encoding, text) for path in share]
        target = output_format(tagger, ranks.gather(sources)[0][0], output, to, confidence, nbest)

        def tagged() -> Iterator[Document]:
            for path, source in zip(share, sources, strict=True):
                documents = read_to_tag(tagger, path, source, encoding, text, target == "redacted")
                first = list(islice(documents, 1))
                documents = chain(first, documents)
                # A table of whole texts gets spans, and a table of tokens only tags.
                has_rows_of_text = formats.family_of(target) == "tables" and any(document.is_raw for document in first)
                needs_spans = formats.holds(target, formats.Holds.SPANS) or has_rows_of_text or tagger.has_nested_spans
                for burst in _bursts(documents) if path == STANDARD_INPUT else [documents]:
                    yield from tagger.tag_all(
                        burst,
                        spans=needs_spans,
                        confidence=confidence,
                        min_confidence=min_confidence,
                        nbest=nbest,
                        threads=threads,
                    )

        request = formats.WriteRequest(encoding=encoding, confidence=confidence, nbest=nbest)
        answers = tagged()
        if target == "redacted" and tagger.rules is not None:
            # Of two matches that overlap only one is a span, but none of either may stay in the text.
            answers = _with_every_match(answers, tagger.rules, tagger)
        write_tagged(tagger, answers, target, request, output, ranks, is_awaited=STANDARD_INPUT in files)


def read_to_tag(
    tagger: Tagger,
    path: PathLike,
    format: str | None,
    encoding: str | None,
    text: str | None = None,
    keeps_bytes: bool = False,
) -> Iterator[Document]:
    """A file's documents, without any labels that it has."""
    format = input_format(tagger, path, format, encoding, text)
    request = replace(_request(tagger, format, encoding), keeps_bytes=keeps_bytes)
    return formats.read(path, format, request if text is None else replace(request, text=text, text_is_optional=False))


def _with_every_match(tagged: Iterable[Document], rules: "Rules", tagger: Tagger) -> Iterator[Document]:
    from chainfield.models.rules.overlapping import with_matches_added

    for document in tagged:
        [matches] = rules.every_match([document], tagger.tokenizer)
        yield with_matches_added(document, matches, tagger.labels)


def _request(tagger: Tagger, format: str, encoding: str | None) -> formats.ReadRequest:
    has_spans = tagger.has_spans
    types = tuple({parse_tag(tag)[1] if has_spans else tag for tag in tagger.origin.tags})
    plain = tagger.origin.request(format, encoding, labelled=False)
    return replace(plain, unit=tagger.tokenizer.unit, span_types=types, has_spans=has_spans)


def input_format(tagger: Tagger, path: PathLike, named: str | None, encoding: str | None, text: str | None) -> str:
    """Standard input and .txt are raw text, but for a .txt that has the shape of the training columns."""
    if named is not None or (path != STANDARD_INPUT and Path(path).suffix.lower() != ".txt"):
        return formats.format_of(path, named, encoding, text)
    origin = tagger.origin
    if origin.format == "crfsuite":
        return "crfsuite"
    if path == STANDARD_INPUT or origin.format != "columns":
        return "text"
    # A model that needs more than words cannot tag raw text, so a few odd lines do not make the file that.
    needs_columns = len(tagger.model.columns) > 1
    cells = {cell for tag in origin.tags for cell in tag.split(BETWEEN_COLUMNS)}
    is_columns = has_shape(path, encoding, origin.column_count, cells, tagger.tokenizer, needs_columns)
    return "columns" if is_columns else "text"


def output_format(
    tagger: Tagger, source: str, output: PathLike | None, to: str | None, confidence: bool = False, nbest: int = 0
) -> str:
    """The format that the user named; else that of the input, if it has a place for the answers."""
    named = formats.target_of(output, to)
    target = source if named is None else formats.format_of("", named)
    if named is None and (source == "text" or (source == "segmented" and tagger.tokenizer.unit == "word")):
        trained_on = tagger.origin.format
        target = (
            trained_on if trained_on in ("inline", "segmented") else "jsonl" if tagger.origin.raw_text else "columns"
        )
    if named is None:
        target = formats.FORMATS[target].answered_in or target
    if formats.FORMATS[target].is_result and not (tagger.has_spans or tagger.span_columns):
        raise InputError(f"{target} is made from spans, and this model gives each token a tag. Pass --to jsonl.")
    lacks_confidence = confidence and not formats.holds(target, formats.Holds.CONFIDENCE)
    if lacks_confidence or (nbest and not formats.holds(target, formats.Holds.NBEST)):
        if named is not None:
            raise InputError(f"{target} has no place for {'--nbest' if nbest else '--confidence'}. Pass --to jsonl.")
        target = "jsonl"
    if named is None:
        formats.check_extension(output, target)
    return target


def _bursts(documents: Iterable[Document]) -> Iterator[Iterator[Document]]:
    """Cut a stream where it pauses, so that whoever writes a line and waits gets its answer."""
    runs = groupby(_with_pauses(documents), lambda item: item is not None)
    return (cast(Iterator[Document], run) for has_documents, run in runs if has_documents)


def _with_pauses(documents: Iterable[Document]) -> Iterator[Document | None]:
    """The documents, with None wherever the next is slow to come."""
    waiting: queue.Queue[Document | Exception | None] = queue.Queue(8)  # None after the last

    def read_ahead() -> None:
        try:
            for document in documents:
                waiting.put(document)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=copy_context().run, args=[read_ahead], daemon=True).start()
    while True:
        try:
            item = waiting.get(timeout=_PAUSE_SECONDS)
        except queue.Empty:
            yield None
            item = waiting.get()
        if item is None:
            return
        if isinstance(item, Exception):
            yield None  # what came before the error still gets its answer
            raise item
        yield item
