"""The page that explains a model, and what it makes of a text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainfield.document import Document, as_document
from chainfield.errors import ChainfieldError, InputError, LimitError
from chainfield.models.kinds import KINDS
from chainfield.native.jit import Array
from chainfield.report.decisions import Decision, decisions
from chainfield.report.lattice import Drawing, draw, likely_links
from chainfield.report.rendering import render
from chainfield.report.tables import ChainTables
from chainfield.report.text import MarkedText, hues_of, mark
from chainfield.report.transitions import heat_map
from chainfield.tagger import Tagger

MAX_TOKENS = 5000
# A longer page gives only the sum of each token's weaker features, or it would be several times the size.
_EVERY_FEATURE_TOKENS = 500


@dataclass(frozen=True)
class _Passage:
    """Whole sentences of a document. The rest of it is there for features that look that far."""

    document: Document
    tokens: range


@dataclass(frozen=True)
class _Sentence:
    first_token: int  # counted through the page
    path_probability: float
    lattice: Drawing


def explain_html(
    tagger: Tagger,
    text: str | Sequence[str] | Document | Iterable[Document] | None = None,
    *,
    sentences: tuple[int, int] | None = None,
    title: str = "Chainfield model",
    source: str = "the text",
) -> str:
    """One self-contained page. `text` is what `Tagger.tag` takes, or documents; without it, the model alone.

    `sentences` picks the first and the last sentence to explain, counted from 1. Errors name `source`.
    """
    if not KINDS[tagger.kind].can_be_explained:
        raise ChainfieldError("a model of fields has no single chain. See its work with `chainfield extract --report`.")
    if sentences is not None and (text is None or not 1 <= sentences[0] <= sentences[1]):
        raise InputError("to pick sentences, give a text, and the first and the last of them counted from 1.")
    passages = [] if text is None else _passages(_documents(tagger, text), sentences, source)
    texts: list[MarkedText] = []
    lattices: list[_Sentence] = []
    choices: list[Decision] = []
    usage = np.zeros(len(tagger.labels))
    for passage in passages:
        document, tokens = tagger.tag(passage.document, confidence=True), passage.tokens
        tables = ChainTables.of(tagger, document)
        texts.append(mark(document, tokens, tagger.labels.scheme is None, len(choices)))
        lattices += _sentences(passage, tables, tagger.labels.names, len(choices))
        choices += decisions(tagger, document, tables, tokens)
        usage += tables.marginals[tokens].sum(axis=0)
    return render(
        "explain.html",
        title=title,
        tagger=tagger,
        overview=tagger.model.overview(),
        texts=texts,
        hues=hues_of(texts),
        first_sentence=sentences[0] if sentences else 1,
        sentences=lattices,
        decisions=choices,
        lists_every_feature=len(choices) <= _EVERY_FEATURE_TOKENS,
        least_sure=min(range(len(choices)), key=lambda token: choices[token].probability, default=None),
        heat_map=heat_map(tagger, passages[0].document, usage) if passages else heat_map(tagger, None, None),
    )


def _documents(tagger: Tagger, text: str | Sequence[str] | Document | Iterable[Document]) -> Iterator[Document]:
    """The text in tokens, a document at a time."""
    if isinstance(text, str | Document) or (
        isinstance(text, Sequence) and not any(isinstance(item, Document) for item in text)
    ):
        text = [as_document(text)]
    for document in text:
        if not isinstance(document, Document):
            raise InputError(f"{document!r:.60} is no Document. Give a text, a list of tokens, or documents.")
        yield tagger.tokenized(document)


def _passages(documents: Iterable[Document], sentences: tuple[int, int] | None, source: str) -> list[_Passage]:
    """The chosen sentences. It reads no further than it must."""
    first, last = sentences or (1, np.iinfo(np.int64).max)
    passages: list[_Passage] = []
    seen, room = 0, MAX_TOKENS
    for document in documents:
        bounds = np.unique(document.sentence_bounds)
        chosen = bounds[max(first - 1 - seen, 0) : min(last - seen, len(bounds)) + 1]
        if len(chosen) > 1:
            if chosen[-1] - chosen[0] > room:
                fitting = int(np.searchsorted(chosen - chosen[0], room, "right")) - 1
                raise _too_long(source, first, max(seen, first - 1) + fitting)
            room -= chosen[-1] - chosen[0]
            passages.append(_passage(document, chosen))
        seen += len(bounds) - 1
        if seen >= last:
            break
    if not seen:
        raise InputError.at(source, None, "there are no tokens in it. Give some text, or none to see the model alone.")
    if not passages:
        raise InputError.at(source, None, f"it ends at sentence {seen:,}. Choose --sentences up to that.")
    return passages


def _too_long(source: str, first: int, last_fitting: int) -> LimitError:
    remedy = (
        f"Choose fewer, such as --sentences {first}-{last_fitting}."
        if last_fitting >= first
        else f"Sentence {first} alone is longer: split it."
    )
    return LimitError(
        f"{source}: a page explains at most {MAX_TOKENS:,} tokens, and these sentences have more. {remedy}"
    )


def _passage(document: Document, bounds: Array) -> _Passage:
    rows = slice(int(bounds[0]), int(bounds[-1]))
    if document.is_one_text or document.attributes is not None or rows.stop - rows.start == len(document):
        return _Passage(document, range(rows.start, rows.stop))
    part = replace(
        document,
        columns={name: column[rows] for name, column in document.columns.items()},
        sentence_bounds=bounds - rows.start,
        labels=None,
        raw_offsets=None if document.raw_offsets is None else document.raw_offsets[rows],
        lines=None if document.lines is None else document.lines[rows],
    )
    return _Passage(part, range(len(part)))


def _sentences(passage: _Passage, tables: ChainTables, labels: Sequence[str], first_number: int) -> Iterator[_Sentence]:
    document, tokens, path, marginals = passage.document, passage.tokens, tables.path, tables.marginals
    linked = np.setdiff1d(tokens, document.sentence_bounds - 1).tolist()
    links = likely_links(marginals, path, linked, tables.link_probabilities)
    for probability, rows in zip(tables.path_probabilities.tolist(), document.sentences, strict=True):
        if rows.start < rows.stop and rows.start in tokens:
            lattice = draw(document.tokens[rows], labels, marginals[rows], path[rows], links[rows])
            yield _Sentence(first_number + rows.start - tokens.start, probability, lattice)
