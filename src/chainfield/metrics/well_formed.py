"""Which spans are spelt as a scheme demands. `TokenSpans.from_tags` forgives those that are not."""

import numpy as np
from numpy.typing import NDArray

from chainfield.document import Column
from chainfield.labels import BEGIN, END, INSIDE, SINGLE, TokenSpans, parse_tag


def well_formed(spans: TokenSpans, tags: Column, sentence_bounds: NDArray[np.int64]) -> dict[str, NDArray[np.bool_]]:
    """For each scheme, (M,): which of the spans that the tags spell are right in it."""
    roles = np.array([parse_tag(tag)[0] for tag in tags.values], np.int8)
    first, last = roles[tags.codes[spans.starts]], roles[tags.codes[spans.ends - 1]]
    follows_its_type = spans.touch_previous(sentence_bounds)
    precedes_its_type = np.roll(follows_its_type, -1)
    has_no_start, has_no_end = (first == INSIDE) | (first == END), (last == BEGIN) | (last == INSIDE)
    return {
        "IOB2": (first == BEGIN) & has_no_end,
        "IOBES": (first == SINGLE) | ((first == BEGIN) & (last == END)),
        "IOE2": has_no_start & (last == END),
        # These two mark a bound only between neighbours of one type.
        "IOB1": has_no_end & ((first == INSIDE) | follows_its_type),
        "IOE1": has_no_start & ((last == INSIDE) | precedes_its_type),
    }


def ill_formed_counts(spans: TokenSpans, tags: Column, sentence_bounds: NDArray[np.int64]) -> dict[str, int]:
    """How many of the spans each scheme rejects. The least count is that of the scheme which the tags follow."""
    return {name: int((~is_right).sum()) for name, is_right in well_formed(spans, tags, sentence_bounds).items()}
