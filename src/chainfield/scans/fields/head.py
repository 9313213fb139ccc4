"""The head of a field's chain, whose paths are the ways to mark one span of a scan, or none.

So the probabilities of all spans and of absence sum to 1, and "the value is one of these occurrences" is a set of
allowed labels.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import WORD, Column, Document, FieldDetail, Span, joined_bounds
from chainfield.errors import ChainfieldError
from chainfield.labels import Constraints, LabelSet
from chainfield.models.interface import Head, Scores, Wanted
from chainfield.native.jit import Array
from chainfield.pages import FieldSpec
from chainfield.runtime.store import require
from chainfield.scans.geometry.clues import folded

# A token's role is where it stands in relation to the value.
ROLE_LABELS = LabelSet(("before", "first", "inner", "last", "only", "after"))
BEFORE, FIRST, INNER, LAST, ONLY, AFTER = range(ROLES := len(ROLE_LABELS))
_NEXT = [[BEFORE, FIRST, ONLY], [INNER, LAST], [INNER, LAST], [AFTER], [AFTER], [AFTER]]
_SPANS_WEIGHED = 16
_NEAR_MATCH_LIKENESS = 0.85


def _only(roles: list[int]) -> Array:
    return np.where(np.isin(range(ROLES), roles), 0.0, -np.inf)


ONE_SPAN = Constraints(_only(_NEXT[BEFORE]), np.array(list(map(_only, _NEXT))), _only([BEFORE, LAST, ONLY, AFTER]))


class _Choice(NamedTuple):
    """A field's likeliest value: the tokens first:stop, which are none if it is absent."""

    first: int
    stop: int
    confidence: float


@dataclass(frozen=True, eq=False)
class FieldHead(Head):
    """Fills one of a scan's `fields`, and adds a span for its value."""

    stored_as = "field"
    labels = ROLE_LABELS
    name: str
    known: tuple[str, ...] = ()  # values, mostly of letters, that training saw more than once

    @property
    def has_spans(self) -> bool:
        return True

    @property
    def fields(self) -> list[FieldSpec]:
        return [FieldSpec(self.name)]

    def chain(self, scores: Scores, documents: Sequence[Document]) -> ChainBatch:
        # A value cannot go on from one page to the next.
        opens_page = np.concatenate([np.diff(doc.require_layout().page_of, prepend=-1) != 0 for doc in documents])
        emissions = scores.emissions.copy()
        emissions[opens_page, INNER : LAST + 1] = -np.inf
        return replace(scores, emissions=emissions).chain(joined_bounds(documents), ONE_SPAN)

    def annotate(self, documents: Sequence[Document], chain: ChainBatch, wanted: Wanted) -> list[Document]:
        if wanted.nbest:
            raise ChainfieldError("--nbest does not apply to a model of fields. Use --confidence.")
        rankings = zip(chain.nbest(_SPANS_WEIGHED), chain.log_partition(), strict=True)
        choices = (_likeliest(doc, *next(rankings)) if len(doc) else _Choice(0, 0, 1.0) for doc in documents)
        return [self._with_choice(*pair, wanted) for pair in zip(documents, choices, strict=True)]

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, "known": self.known}

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        name, known = settings["name"], tuple(settings["known"])
        require(all(isinstance(text, str) for text in (name, *known)), "a field is not text")
        return cls(name, known)

    def _with_choice(self, document: Document, choice: _Choice, wanted: Wanted) -> Document:
        tags, spans = document.labels or Column(["O"], np.zeros(len(document), np.int32)), document.spans
        fields, detail = dict(document.fields or {}), FieldDetail([], choice.confidence)
        if choice.stop:
            start, end = int(document.offsets[choice.first, 0]), int(document.offsets[choice.stop - 1, 1])
            spans = sorted([*spans, Span(start, end, self.name, choice.confidence)], key=lambda span: span.start)
            found = document.finding(self.name, *choice)
            fields[self.name] = found.value
            near_match = self._near_match(found.value) if wanted.confidence else None
            detail = FieldDetail(replace(found, near_match=near_match))
            codes = tags.codes.copy()
            codes[choice.first], codes[choice.first + 1 : choice.stop] = len(tags.values), len(tags.values) + 1
            tags = Column([*tags.values, f"B-{self.name}", f"I-{self.name}"], codes)
        details = {**document.field_details, self.name: detail}
        return replace(document, labels=tags, spans=spans, fields=fields, field_details=details)

    def _near_match(self, value: str) -> str | None:
        """A value from training that is nearly this one."""
        known, key = self._known_by_key, folded(value)
        close = [] if key in known else get_close_matches(key, known, 1, _NEAR_MATCH_LIKENESS)
        return known[close[0]] if close else None

    @cached_property
    def _known_by_key(self) -> dict[str, str]:
        return {folded(value): value for value in self.known}


def _likeliest(document: Document, paths: list[tuple[Array, float]], log_z: float) -> _Choice:
    """Spans that spell the same string add their probabilities. The likeliest of them gives the place."""
    totals: Counter[str] = Counter()
    places: dict[str, tuple[int, int]] = {}
    for path, score in paths:
        inside = np.flatnonzero((path != BEFORE) & (path != AFTER)).tolist()
        first, stop = (inside[0], inside[-1] + 1) if inside else (0, 0)
        key = folded("".join(document.columns[WORD][first:stop]))
        totals[key] += np.exp(score - log_z)
        places.setdefault(key, (first, stop))
    if totals[""] <= 0.5 and len(totals) > 1:
        del totals[""]  # some value is likelier than none, even if no single one is
    key, total = totals.most_common(1)[0]
    return _Choice(*places[key], min(float(total), 1.0))
