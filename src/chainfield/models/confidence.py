"""How sure a tagger is: of each tag, of each span, and of other ways to tag a sentence."""

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import Column
from chainfield.labels import BEGIN, OUTSIDE, LabelSet, TokenSpans, parse_tag
from chainfield.native.jit import Array


def tag_probabilities(chain: ChainBatch, labels: LabelSet, tags: Column) -> Array:
    """(N,): the probability of each of `tags`, which are in the user's scheme."""
    marginals, scheme = chain.marginals(), labels.scheme
    if scheme is None or scheme == labels.inner_scheme:
        return marginals[np.arange(len(tags)), tags.numbered_by(labels.names)]
    parsed = [parse_tag(name) for name in labels.names]
    if scheme.name != "IOB1":
        spelled = [scheme.tag(role, span_type) for role, span_type in parsed]
        return (
            marginals * np.array([[spelling == tag for spelling in spelled] for tag in tags.values])[tags.codes]
        ).sum(axis=1)

    # In IOB1 a tag depends on the label before it: B only where a span of the same type has just ended.
    roles, types = zip(*map(parse_tag, tags.values), strict=True)
    begin, inside, end, single = labels.masks_by_role(Column(list(types), tags.codes))
    role_of_token = np.array(roles)[tags.codes]
    outside = np.array([role == OUTSIDE for role, _ in parsed])
    of_type = np.where((role_of_token == OUTSIDE)[:, None], outside, begin | inside | end | single)
    later = np.setdiff1d(np.flatnonzero(role_of_token != OUTSIDE), chain.offsets)
    pairs = np.stack([(end | single)[later], (begin | single)[later]], axis=1).reshape(-1, len(labels))
    touching = np.zeros(len(tags))
    touching[later] = chain.window_probabilities(later - 1, np.full(len(later), 2), pairs)
    return np.where(role_of_token == BEGIN, touching, np.maximum((marginals * of_type).sum(axis=1) - touching, 0))


def span_probabilities(chain: ChainBatch, labels: LabelSet, spans: TokenSpans) -> Array:
    """(M,): the probability that each span is there, with just those bounds and that type."""
    begin, inside, end, single = labels.masks_by_role(spans.types)
    lengths = spans.ends - spans.starts
    alone, has_next = (lengths == 1)[:, None], ~np.isin(spans.ends, chain.offsets)

    def probability(first: Array, before: Array | None) -> Array:
        has_before = np.zeros(len(lengths), bool) if before is None else ~np.isin(spans.starts, chain.offsets)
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
    if labels.inner_scheme is not None and labels.inner_scheme.name == "IOB1":
        total += probability(inside, ~(begin | inside))
    return np.minimum(total, 1.0)


def ranked_tags(chain: ChainBatch, labels: LabelSet, count: int) -> list[list[tuple[Column, float]]]:
    """For each sentence, its `count` likeliest tag sequences and their probabilities."""
    return [
        [
            (labels.decode(path, np.array([0, len(path)])), min(float(np.exp(score - log_z)), 1.0))
            for path, score in best
        ]
        for best, log_z in zip(chain.nbest(count), chain.log_partition(), strict=True)
    ]
