"""How sure a tagger is: of each tag, of each span, and of other ways to tag a sentence."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.data.alignment import without_overlaps
from chainfield.document import Alternative, Column, Document, Span
from chainfield.labels import BEGIN, OUTSIDE, LabelSet, TokenSpans, parse_tag
from chainfield.native.jit import Array, kernel

# There are too many spans below this probability to list them, and next to none of them is right.
LEAST_CONFIDENCE = 0.01
_ROUNDING = 1e-6  # the relative error that a product of many probabilities stays within


def tag_probabilities(chain: ChainBatch, labels: LabelSet, tags: Column) -> Array:
    """(N,): the probability of each of `tags`, which are in the user's scheme."""
    marginals, scheme = chain.marginals(), labels.scheme
    if scheme is None or scheme == labels.inner_scheme:
        numbers = tags.numbered_by(labels.names)
        return np.where(numbers < 0, 0.0, marginals[np.arange(len(tags)), numbers])  # a model may have no O
    if scheme.name != "IOB1":
        return (marginals * _labels_spelled(labels, tuple(tags.values)).take(tags.codes, axis=0)).sum(axis=1)

    # In IOB1 a tag depends on the label before it: B only where a span of the same type has just ended.
    roles, types = zip(*map(parse_tag, tags.values), strict=True)
    begin, inside, end, single = labels.masks_by_role(Column(list(types), tags.codes))
    role_of_token = np.array(roles)[tags.codes]
    outside = np.array([parse_tag(name)[0] == OUTSIDE for name in labels.names])
    of_type = np.where((role_of_token == OUTSIDE)[:, None], outside, begin | inside | end | single)
    later = np.setdiff1d(np.flatnonzero(role_of_token != OUTSIDE), chain.offsets)
    pairs = np.stack([(end | single)[later], (begin | single)[later]], axis=1).reshape(-1, len(labels))
    touching = np.zeros(len(tags))
    touching[later] = chain.window_probabilities(later - 1, np.full(len(later), 2), pairs)
    return np.where(role_of_token == BEGIN, touching, np.maximum((marginals * of_type).sum(axis=1) - touching, 0))


@lru_cache(32)
def _labels_spelled(labels: LabelSet, tags: tuple[str, ...]) -> Array:
    """(tags, K) bool: the labels that the user's scheme spells as each tag."""
    assert labels.scheme is not None
    spelled = [labels.scheme.tag(*parse_tag(name)) for name in labels.names]
    return np.array([[spelling == tag for spelling in spelled] for tag in tags])


def span_probabilities(chain: ChainBatch, labels: LabelSet, spans: TokenSpans) -> Array:
    """(M,): the probability that each span is there, with just those bounds and that type."""
    if not len(spans.starts):
        return np.empty(0)
    begin, inside, end, single = labels.masks_by_role(spans.types)
    lengths, is_within_sentence = spans.ends - spans.starts, np.ones(chain.token_count + 1, bool)
    is_within_sentence[chain.offsets] = False
    alone, has_next = (lengths == 1)[:, None], is_within_sentence[spans.ends]

    def probability(first: Array, before: Array | None) -> Array:
        has_before = np.zeros(len(lengths), bool) if before is None else is_within_sentence[spans.starts]
        sizes = has_before + lengths + has_next
        opening = np.cumsum(sizes) - sizes + has_before
        allowed = np.repeat(inside, sizes, axis=0)
        allowed[opening + lengths - 1] = end
        allowed[opening] = first
        allowed[(opening + lengths)[has_next]] = ~inside[has_next]
        if before is not None:
            allowed[opening[has_before] - 1] = before[has_before]
        return chain.window_probabilities(spans.starts - has_before, sizes, allowed)

    total = probability(np.where(alone, single, begin), None)
    if _may_open_inside(labels):
        total += probability(inside, ~(begin | inside))
    return np.minimum(total, 1.0)


def alternatives_of(
    chain: ChainBatch, labels: LabelSet, count: int, documents: Sequence[Document]
) -> list[list[Alternative]]:
    """For each of the chain's sentences, which are those of `documents`, its `count` likeliest taggings."""
    paths, scores = chain.ranked_paths(count)
    probabilities = np.minimum(np.exp(scores - chain.log_partition()), 1.0)
    sentences = list(pairwise(chain.offsets.tolist()))
    # The other paths have mostly the spans of the best, so each span is made once.
    span_of = cache(Span)
    text_offsets = np.empty((0, 2), np.int64)
    if labels.scheme is not None:
        text_offsets = np.concatenate([text_offsets, *(document.offsets for document in documents)])

    rankings: list[list[Alternative]] = [[] for _ in sentences]
    for path, rank_scores, rank_probabilities in zip(paths, scores, probabilities.tolist(), strict=True):
        tags = labels.decode(path, chain.offsets)
        names = np.array(tags.values, object)[tags.codes].tolist()
        spans, span_bounds = [], [0] * len(chain.offsets)
        if labels.scheme is not None:
            found = TokenSpans.from_tags(tags, chain.offsets)
            starts, ends = text_offsets[found.starts, 0].tolist(), text_offsets[found.ends - 1, 1].tolist()
            spans = list(map(span_of, starts, ends, found.types))
            span_bounds = np.searchsorted(found.starts, chain.offsets).tolist()
        for number in np.flatnonzero(rank_scores > -np.inf).tolist():
            first, stop = sentences[number]
            sentence_spans = spans[span_bounds[number] : span_bounds[number + 1]]
            rankings[number].append(Alternative(names[first:stop], rank_probabilities[number], sentence_spans))
    return rankings


def likely_spans(chain: ChainBatch, labels: LabelSet, least: float) -> TokenSpans:
    """Every span that has at least that probability, on the best path or not. Of two that overlap, the likelier.

    So the spans for one threshold are those for any lower one, less the ones that fall below it.
    """
    least = max(least, LEAST_CONFIDENCE)
    candidates = _candidate_spans(chain, labels, least)
    if not len(candidates.starts):
        return candidates
    probabilities = span_probabilities(chain, labels, candidates)
    kept = without_overlaps(candidates.starts, candidates.ends, probabilities)
    return candidates.select(kept[probabilities[kept] >= least])


def without_doubtful_spans(chain: ChainBatch, path: Array, spans: TokenSpans, least: float) -> TokenSpans:
    """The `spans` of a path (N,), less those with a label whose probability is below `least`.

    That takes one pass of forward-backward, which is far quicker than the probabilities of whole spans.
    """
    if not len(spans.starts):
        return spans
    kept = np.empty(len(spans.starts), np.int64)
    count = _find_sure_spans(chain.padded_marginals(), path, spans.starts, spans.ends, least, kept)
    return spans if count == len(kept) else spans.select(kept[:count])


@kernel
def _find_sure_spans(marginals: Array, path: Array, starts: Array, ends: Array, least: float, kept: Array) -> int:
    count = 0
    for span in range(len(starts)):
        lowest = 1.0
        for token in range(starts[span], ends[span]):
            lowest = min(lowest, marginals[token, path[token]])
        if lowest >= least:
            kept[count] = span
            count += 1
    return count


def _candidate_spans(chain: ChainBatch, labels: LabelSet, least: float) -> TokenSpans:
    """Spans that may overlap, among them all that are so likely.

    Each opening is followed while the span is likely enough to be still open. Spans that share a token exclude each
    other, so no token is in more than about 1 / `least` of them.
    """
    assert labels.inner_scheme is not None
    types = Column.of(sorted({name for role, name in map(parse_tag, labels.names) if role != OUTSIDE}))
    begin, inside, _, single = labels.masks_by_role(types)  # each (types, K)
    marginals, open_labels = chain.marginals(), np.stack([begin, inside])
    # (2, N, types): the probability that a token begins a span of a type, and that it is inside one.
    is_open = marginals @ open_labels.transpose(0, 2, 1)
    is_last = np.zeros(chain.token_count, bool)
    is_last[chain.offsets[1:] - 1] = True
    # A span that can open in two ways has at least half its probability from one of them.
    least *= (0.5 if _may_open_inside(labels) else 1.0) * (1 - _ROUNDING)

    # The same, with an inner token after it. Pairs that are too unlikely to matter are left at 0.
    goes_on, may_go_on = np.zeros_like(is_open), np.roll(is_open[1] >= least, -1, axis=0) & ~is_last[:, None]
    roles, tokens, codes = np.nonzero((is_open >= least) & may_go_on)
    if len(tokens):
        pairs = np.stack([open_labels[roles, codes], inside[codes]], axis=1).reshape(-1, len(labels))
        goes_on[roles, tokens, codes] = chain.window_probabilities(tokens, np.full(len(tokens), 2), pairs)

    firsts, codes = np.nonzero(marginals @ single.T >= least)
    found, marks_ends = [(firsts, firsts + 1, codes)], labels.inner_scheme.name not in ("IOB1", "IOB2")
    opens = is_open[:1]
    if _may_open_inside(labels):
        opens = np.stack([is_open[0], is_open[1] - np.roll(goes_on.sum(axis=0), 1, axis=0)])
    roles, firsts, codes = np.nonzero(opens >= least)
    lasts, chances = firsts, opens[roles, firsts, codes]
    while len(firsts):
        # The chain is Markov, so what comes next depends only on the latest label.
        still_open = chances * goes_on[roles, lasts, codes] / is_open[roles, lasts, codes]
        closes = (chances - still_open >= least) & ~(marks_ends & is_last[lasts])
        found.append((firsts[closes], lasts[closes] + 1 + marks_ends, codes[closes]))
        [kept] = np.nonzero(still_open >= least)
        firsts, lasts, codes, chances = firsts[kept], lasts[kept] + 1, codes[kept], still_open[kept]
        roles = np.ones_like(kept)
    starts, ends, codes = map(np.concatenate, zip(*found, strict=True))
    return TokenSpans(starts, ends, Column(types.values, codes.astype(np.int32)))


def _may_open_inside(labels: LabelSet) -> bool:
    """Whether a label such as I-PER can be a span's first."""
    return labels.allows_any_path or (labels.inner_scheme is not None and labels.inner_scheme.name == "IOB1")
