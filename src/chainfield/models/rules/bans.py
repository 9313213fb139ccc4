"""Matches as scores of -inf, for the labels that their tokens may not have."""

import numpy as np

from chainfield.document import Column
from chainfield.labels import BEGIN, INSIDE, OUTSIDE, SINGLE, LabelSet, Scheme, TokenSpans, parse_tag
from chainfield.models.nested.layers import Regions
from chainfield.models.rules.labelling import NO_SPAN
from chainfield.native.jit import Array


def fix_labels(matches: TokenSpans, column: LabelSet, sentence_bounds: Array, bans: Array) -> None:
    """In `bans` (N, K), leave each token of a match only its one tag among the K of a column."""
    covered = Regions(matches.starts, matches.ends).tokens
    if (scheme := column.inner_scheme) is None:
        fixed = np.repeat(matches.types.numbered_by(column.names), matches.ends - matches.starts)
    else:
        spans = matches.select(np.flatnonzero(matches.types.numbered_by([NO_SPAN]) < 0))
        fixed = scheme.tags_for(spans, sentence_bounds).numbered_by(column.names)[covered]
        if scheme.name != "BIOES":
            _ban_growth(spans, column, scheme, sentence_bounds, bans)
    bans[covered] = -np.inf
    bans[covered, fixed] = 0.0


def keep_in_one_span(matches: TokenSpans, labels: LabelSet, bans: Array) -> None:
    """In `bans` (N, K), forbid all that would put a token of a match outside of spans, or start a span within it."""
    roles = np.array([parse_tag(name)[0] for name in labels.names])
    bans[np.ix_(matches.starts, roles == OUTSIDE)] = -np.inf
    later = Regions(matches.starts + 1, matches.ends).tokens
    bans[np.ix_(later, np.isin(roles, [OUTSIDE, BEGIN, SINGLE]))] = -np.inf


def _ban_growth(spans: TokenSpans, column: LabelSet, scheme: Scheme, bounds: Array, bans: Array) -> None:
    """In IOB2 no tag ends a span, and in IOB1 none starts it. So the tokens beside it must not go on with it."""
    roles, types = zip(*map(parse_tag, column.names), strict=True)
    of_type = Column.of(types).numbered_by(spans.types.values) == spans.types.codes[:, None]  # (M, K)
    has_next, has_previous = ~np.isin(spans.ends, bounds), ~np.isin(spans.starts, bounds)
    bans[spans.ends[has_next]] += np.where(of_type[has_next] & (np.array(roles) == INSIDE), -np.inf, 0.0)
    if scheme.name == "IOB1":
        bans[spans.starts[has_previous] - 1] += np.where(of_type[has_previous], -np.inf, 0.0)
