"""From files to tagged files, in constant memory."""

import queue
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import cast

from chainfield import formats
from chainfield.alignment import token_spans
from chainfield.distributed import ALONE, Ranks
from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.files import STANDARD_INPUT, PathLike
from chainfield.formats.columns import has_shape
from chainfield.formats.output import write_output
from chainfield.labels import parse_tag
from chainfield.tagger import Tagger

_PAUSE_SECONDS = 0.05


def tag_files(
    tagger: Tagger,
    paths: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    format: str | None = None,
    to: str | None = None,
    encoding: str | None = None,
    confidence: bool = False,
    nbest: int = 0,
    threads: int | None = None,
    ranks: Ranks = ALONE,
) -> None:
    """Tag files into one, or onto standard output. It has the first file's format unless `to` names another."""
    paths = ranks.share(paths)
    sources = [_input_format(tagger, path, format, encoding) for path in paths]
    target = _output_format(tagger, ranks.gather(sources)[0][0], to, confidence, nbest)
    has_spans, needs_spans = tagger.labels.scheme is not None, target in formats.SPAN_FORMATS

    def tagged() -> Iterator[Document]:
        for path, source in zip(paths, sources, strict=True):
            documents = read_to_tag(tagger, path, source, encoding)
            for burst in _bursts(documents) if path == STANDARD_INPUT else [documents]:
                for done in tagger.tag_all(
                    burst, spans=needs_spans, confidence=confidence, nbest=nbest, threads=threads
                ):
                    yield replace(done, spans=token_spans(done)) if needs_spans and not has_spans else done

    request = replace(_request(tagger, target, encoding), confidence=confidence, nbest=nbest)
    write_output(tagged(), target, request, output, ranks)


def read_to_tag(tagger: Tagger, path: PathLike, format: str | None, encoding: str | None) -> Iterator[Document]:
    """A file's documents, without any labels that it has."""
    format = _input_format(tagger, path, format, encoding)
    return formats.read(path, format, _request(tagger, format, encoding))


def _request(tagger: Tagger, format: str, encoding: str | None) -> formats.Request:
    has_spans = tagger.labels.scheme is not None
    types = tuple({parse_tag(tag)[1] if has_spans else tag for tag in tagger.origin.tags})
    plain = tagger.origin.request(format, encoding, labelled=False)
    return replace(plain, unit=tagger.tokenizer.unit, span_types=types, has_spans=has_spans)


def _input_format(tagger: Tagger, path: PathLike, named: str | None, encoding: str | None) -> str:
    """Standard input and .txt are raw text, but for a .txt that has the shape of the training columns."""
    if named is not None or (path != STANDARD_INPUT and Path(path).suffix.lower() != ".txt"):
        return formats.format_of(path, named, encoding)
    origin = tagger.origin
    if origin.format == "crfsuite":
        return "crfsuite"
    is_file = path != STANDARD_INPUT
    if (
        is_file
        and origin.format == "columns"
        and has_shape(path, encoding, origin.column_count, origin.tags, tagger.tokenizer)
    ):
        return "columns"
    return "text"


def _output_format(tagger: Tagger, source: str, named: str | None, confidence: bool, nbest: int) -> str:
    target = source if named is None else formats.format_of("", named)
    if named is None and (source == "text" or (source == "segmented" and tagger.tokenizer.unit == "word")):
        trained_on = tagger.origin.format
        target = (
            trained_on if trained_on in ("inline", "segmented") else "jsonl" if tagger.origin.raw_text else "columns"
        )
    if ((confidence or nbest) and target in ("inline", "segmented", "crfsuite")) or (nbest and target == "brat"):
        if named is not None:
            raise InputError(f"{target} has no place for {'--nbest' if nbest else '--confidence'}. Pass --to jsonl.")
        return "jsonl"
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

    threading.Thread(target=read_ahead, daemon=True).start()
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
