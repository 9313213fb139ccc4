"""Where a tagger disagrees with annotated tags and spans, and how likely it finds each side."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from chainfield.annotation.suspects import Evidence, Problem, Reading, Suspect, context, line_of
from chainfield.chain import ChainBatch
from chainfield.data.alignment import with_tags
from chainfield.data.unknown_tags import UNKNOWN, UNKNOWN_TAGS
from chainfield.document import WORD, Batch, Column, Document, Span, in_batches, joined_bounds, joined_column
from chainfield.labels import LabelSet, TokenSpans
from chainfield.models.confidence import span_probabilities
from chainfield.models.interface import Scored
from chainfield.models.nested.head import InnerHead
from chainfield.models.nested.layers import Triple
from chainfield.native.jit import Array
from chainfield.tagger import Tagger

_BATCH_TOKENS = 8192
# A model gives no probability to a label that it never saw, or never on a span of that length. Such a label may be
# misspelt, or merely rare.
_UNSEEN_LABEL_PROBABILITY = 1e-3


class _Mark(NamedTuple):
    """A span, or one token's tag, with the tokens first:stop that it touches."""

    first: int
    stop: int
    span: Span

    @property
    def key(self) -> tuple[int, int, str]:
        return self.first, self.stop, self.span.label

    def overlap(self, other: "_Mark") -> int:
        return min(self.stop, other.stop) - max(self.first, other.first)


@dataclass(frozen=True)
class _Dispute:
    problem: Problem
    annotated: _Mark | None
    found: list[_Mark]  # the one that overlaps the annotation most comes first


def disputed_annotations(tagger: Tagger, documents: Iterable[Document]) -> Iterator[Evidence]:
    """Every annotation that the tagger would not have made, and every span that it would add."""
    for batch in in_batches(filter(len, map(tagger.tokenized, documents)), _BATCH_TOKENS):
        tagged = tagger.tag_all(batch, confidence=True, threads=1)
        disputed = []
        for gold, found in zip(batch, tagged, strict=True):
            disputes = list(_span_disputes(gold, found, tagger) if tagger.has_spans else _tag_disputes(gold, found))
            if disputes := _clear_of_unknown_tags(disputes, gold, tagger):
                disputed.append((gold, disputes))
        probabilities = iter(_probabilities(tagger, disputed).tolist())
        for gold, disputes in disputed:
            for dispute in disputes:
                yield _evidence(gold, dispute, next(probabilities) if dispute.annotated else None)


def _clear_of_unknown_tags(disputes: list[_Dispute], gold: Document, tagger: Tagger) -> list[_Dispute]:
    """A tag that is marked as unknown cannot be wrong."""
    if gold.labels is None:
        return disputes
    marks = UNKNOWN_TAGS if tagger.has_spans else [] if UNKNOWN in tagger.labels.names else [UNKNOWN]
    is_unknown = gold.labels.numbered_by(marks) >= 0
    return [
        dispute
        for dispute in disputes
        if not any(is_unknown[mark.first : mark.stop].any() for mark in [dispute.annotated, *dispute.found] if mark)
    ]


def _tag_disputes(gold: Document, tagged: Document) -> Iterator[_Dispute]:
    assert tagged.confidences is not None
    for token, (annotated, found) in enumerate(zip(gold.tags, tagged.tags, strict=True)):
        if annotated != found:
            start, end = gold.offsets[token].tolist()
            reading = _Mark(token, token + 1, Span(start, end, found, float(tagged.confidences[token])))
            yield _Dispute("label", _Mark(token, token + 1, Span(start, end, annotated)), [reading])


def _span_disputes(gold: Document, tagged: Document, tagger: Tagger) -> Iterator[_Dispute]:
    annotated = _marks(gold, gold.spans or tagger.labels.spans(gold))
    # Tags cannot spell the spans inside others, so where the annotation is tags, only the outermost count.
    found = _marks(gold, tagged.spans if gold.spans or gold.labels is None else tagger.labels.spans(tagged))
    unfound = [mark for key, mark in annotated.items() if key not in found]
    unannotated = [mark for key, mark in found.items() if key not in annotated]
    if not (unfound or unannotated):
        return
    firsts, stops = _bounds(unannotated)
    is_explained = np.zeros(len(unannotated), bool)
    for mark in unfound:
        same_bounds = (firsts == mark.first) & (stops == mark.stop)
        touched = same_bounds if same_bounds.any() else (firsts < mark.stop) & (stops > mark.first)
        is_explained |= touched
        rivals = sorted((unannotated[place] for place in np.flatnonzero(touched)), key=mark.overlap, reverse=True)
        # The tagger cannot find a span that runs over one of its sentence ends, so it is no judge of that.
        if _sentence_of(gold, mark.first) == _sentence_of(gold, mark.stop - 1):
            problem: Problem = "label" if same_bounds.any() else "bounds" if rivals else "extra"
            yield _Dispute(problem, mark, rivals)
    for place in np.flatnonzero(~is_explained):
        yield _Dispute("missing", None, [unannotated[place]])


def _marks(document: Document, spans: Sequence[Span]) -> dict[tuple[int, int, str], _Mark]:
    firsts = np.searchsorted(document.offsets[:, 1], [span.start for span in spans], "right").tolist()
    stops = np.searchsorted(document.offsets[:, 0], [span.end for span in spans]).tolist()
    return {mark.key: mark for mark in map(_Mark, firsts, stops, spans) if mark.first < mark.stop}


def _bounds(marks: Collection[_Mark]) -> tuple[Array, Array]:
    return np.array([mark.first for mark in marks]), np.array([mark.stop for mark in marks])


def _sentence_of(document: Document, token: int) -> int:
    return int(document.sentence_bounds.searchsorted(token, "right")) - 1


def _probabilities(tagger: Tagger, disputed: Sequence[tuple[Document, list[_Dispute]]]) -> Array:
    """The probability of each annotation that is in dispute, on whichever of the tagger's chains finds it likeliest."""
    keys, first_row = [], 0
    for document, disputes in disputed:
        marks = (dispute.annotated for dispute in disputes if dispute.annotated)
        keys += [(first_row + mark.first, first_row + mark.stop, mark.span.label) for mark in marks]
        first_row += len(document)
    if not keys:
        return np.empty(0)
    firsts, stops, labels = zip(*keys, strict=True)
    marked = TokenSpans(np.array(firsts), np.array(stops), Column.of(labels))
    documents = [document for document, _ in disputed]
    chains, on_each_chain = tagger.chains(documents), []
    for number, head in enumerate(tagger.heads):
        if head.follows_others:
            inner = _inner_probabilities(tagger, number, documents)
            on_each_chain.append(np.array([inner.get(key, 0.0) for key in keys]))
        else:
            on_each_chain.append(_probabilities_on(chains[head.name], head.labels, marked))
    likeliest = np.max(on_each_chain, axis=0)
    return np.where(likeliest > 0, likeliest, _UNSEEN_LABEL_PROBABILITY)


def _inner_probabilities(tagger: Tagger, chain: int, documents: list[Document]) -> dict[Triple, float]:
    """Of each annotation that lies inside another, on the chain of that number and given the annotation round it."""
    as_read = tagger.tokenizer.batch_for_model(Batch(documents))
    scores, weigh = tagger.model.scores(as_read)[chain], partial(tagger.model.weigh, chain)
    annotated = [with_tags(one, Counter()) if one.labels is None else one for one in documents]
    scored = Scored(scores, joined_column(as_read, WORD), joined_bounds(as_read), weigh)
    return cast(InnerHead, tagger.heads[chain]).probabilities(annotated, scored)


def _probabilities_on(chain: ChainBatch, labels: LabelSet, marked: TokenSpans) -> Array:
    """0 for a label that this chain lacks."""
    if labels.scheme is None:
        numbers = marked.types.numbered_by(labels.names)
        return np.where(numbers < 0, 0.0, chain.marginals()[marked.starts, numbers])
    return span_probabilities(chain, labels, marked)


def _evidence(document: Document, dispute: _Dispute, probability: float | None) -> Evidence:
    """`probability` is that of the annotation; None if there is none."""
    mark, rival = dispute.annotated or dispute.found[0], next(iter(dispute.found), None)
    text, origin, end = document.text, 0, len(document.text)
    if not document.is_one_text:
        sentence = _sentence_of(document, mark.first)
        first, stop = document.sentence_bounds[sentence : sentence + 2]
        origin, end = int(document.offsets[first, 0]), int(document.offsets[stop - 1, 1])
    span = replace(mark.span, start=mark.span.start - origin, end=mark.span.end - origin)
    reading = [
        Reading(one.start - origin, one.end - origin, text[one.start : one.end], one.label, one.confidence or 0.0)
        for _, _, one in dispute.found
    ]
    if probability is None:
        # Marking nothing can have no more than what the model's own reading leaves.
        probability = 1 - reading[0].confidence
    suspect = Suspect(
        dispute.problem,
        document.source,
        line_of(document, mark.first, mark.span.start),
        span.start,
        span.end,
        text[mark.span.start : mark.span.end],
        span.label if dispute.annotated else None,
        probability,
        sorted(reading, key=lambda one: one.start or 0),
        *context(text[origin:end], span.start, span.end),
    )
    token_count = mark.stop - mark.first
    if rival is None:
        return Evidence(suspect, None, 1 - probability, token_count)
    if dispute.problem == "bounds" and rival.span.label == span.label:
        token_count = abs(rival.first - mark.first) + abs(rival.stop - mark.stop)
    return Evidence(suspect, rival.span.label, reading[0].confidence, token_count)
