"""Learning fields from their values alone.

A value may stand in several places, and no one has said which is meant. So training raises the summed probability
of all of them, as partial labels (Tsuboi and others, 2008).
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from chainfield.document import Document
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Examples, Pairs
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, Recipe, fit_linear_model, with_common_features
from chainfield.models.options import Options
from chainfield.models.run import Run
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array
from chainfield.optimize import Settings
from chainfield.pages import Layout
from chainfield.scans.fields.clues import FieldSource
from chainfield.scans.fields.head import AFTER, BEFORE, FIRST, INNER, LAST, ONE_SPAN, ONLY, ROLE_LABELS, ROLES
from chainfield.scans.fields.locating import LocatedValues, Places

_RECIPE = Recipe(Settings(c2=4.0, delta=1e-2, period=5))
_MOST_ERASED = 150
_ERASED_WEIGHT = 0.2
_LEAST_USES = 2
_COMMON_USES = 20
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])\s+(?=[^\W\d])")
# Every set of roles, by its bits.
_ROLE_SETS = (np.arange(2**ROLES)[:, None] >> np.arange(ROLES) & 1).astype(bool)
_ROLE_SETS[0] = True


def fit(located: LocatedValues, options: Options, run: Run) -> LinearModel:
    """Train a chain for each field, over features that they all share."""
    copies = LocatedValues.search(list(_run_together(located.scans)), list(located.places), located.reader)
    source, index = FieldSource(), FingerprintIndex()
    features = source.features(located.documents + copies.documents, index.add)
    adjust_pairs = partial(_pairs, uses=np.bincount(features.attributes, minlength=len(index)))
    problems = [
        ChainProblem(
            name,
            ROLE_LABELS,
            partial(_examples, features, len(index), places + copies.places[name]),
            ONE_SPAN,
            np.isfinite(ONE_SPAN.transitions),
            adjust_pairs,
        )
        for name, places in located.places.items()
    ]
    return fit_linear_model(LinearModel((source,), index), problems, _RECIPE.with_options(options.linear), run)


def _examples(features: FeatureMatrix, attribute_count: int, places: list[Places]) -> Examples:
    """The documents whose value is known, and some again with the value erased, which teach what absence is like."""
    parts, labels, weights = [], [], []
    stride = 1 + len(places) // _MOST_ERASED
    for number, field_places in enumerate(places):
        if field_places is None:
            continue
        part = features.sequences(number, number + 1)
        roles = _allowed_roles(part.token_count, field_places)
        parts.append(part)
        labels.append(ROLES + roles)
        weights.append(1.0)
        kept = roles & (1 << FIRST | 1 << INNER | 1 << LAST | 1 << ONLY) == 0
        if field_places and number % stride == 0 and kept.any():
            sizes = np.diff(part.starts)
            starts, attributes = np.append(0, np.cumsum(sizes[kept])), part.attributes[np.repeat(kept, sizes)]
            parts.append(FeatureMatrix(np.array([0, kept.sum()]), starts, attributes))
            labels.append(np.full(kept.sum(), BEFORE))
            weights.append(_ERASED_WEIGHT)
    joined = np.concatenate(labels).astype(np.int32)
    return Examples(FeatureMatrix.concatenate(parts), attribute_count, ROLES, joined, _ROLE_SETS, np.array(weights))


def _allowed_roles(token_count: int, places: list[tuple[int, int]]) -> Array:
    """(n,): bits that allow just the paths through one of `places`; or, with none, the path that marks nothing."""
    roles = np.full(token_count, 1 << BEFORE | 1 << AFTER if places else 1 << BEFORE)
    for first, stop in places:
        span_roles = [ONLY] if stop == first + 1 else [FIRST, *[INNER] * (stop - first - 2), LAST]
        roles[first:stop] |= 1 << np.array(span_roles)
    if places:
        roles[-1] &= ~(1 << BEFORE)
    return roles


def _pairs(seen: Pairs, examples: Examples, uses: Array) -> Pairs:
    """Only the roles inside a span have weights: what lies before or after one is a poor guide to it."""
    seen = seen.where((seen.labels != BEFORE) & (seen.labels != AFTER) & (uses >= _LEAST_USES)[seen.attributes])
    return with_common_features(seen, examples, np.bincount(seen.labels, minlength=ROLES) > 0, _COMMON_USES)


def _run_together(documents: Sequence[Document]) -> Iterator[Document]:
    """Copies of scans in which every other line has lost the spaces between its words, as lines do in OCR."""
    for number, document in enumerate(documents):
        pages = [
            replace(
                page, texts=[_BETWEEN_LETTERS.sub("", t) if (n + number) % 2 else t for n, t in enumerate(page.texts)]
            )
            for page in document.require_layout().pages
        ]
        if [page.texts for page in pages] != [page.texts for page in document.require_layout().pages]:
            yield replace(document, layout=Layout.of(pages))
