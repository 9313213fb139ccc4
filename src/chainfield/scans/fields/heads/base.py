"""What the heads of all fields share: from the runs of tokens that one picks, to a document's fields."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import Column, Document, FieldDetail, Span, joined_bounds
from chainfield.errors import ChainfieldError
from chainfield.labels import Constraints
from chainfield.models.interface import Head, Scores, Wanted
from chainfield.native.jit import Array
from chainfield.pages import Finding, Shaped, cells_of, map_cells
from chainfield.scans.fields.heads.spelling import Run, Spelling

# A token's role is where it stands in relation to a value. On every chain, label 0 lies outside of any.
OUTSIDE, FIRST, INNER, LAST, ONLY = range(5)


def roles_in(length: int) -> list[int]:
    """The roles of the tokens of a value."""
    return [ONLY] if length == 1 else [FIRST, *[INNER] * (length - 2), LAST]


@dataclass(frozen=True)
class Pick:
    """One value, as tokens."""

    label: str  # the name of its field, or of its column
    runs: list[Run]
    confidence: float


@dataclass(frozen=True)
class Answer:
    """What a head makes of one document."""

    picks: Shaped[Pick] = field(default_factory=list)
    absence: float = 1.0
    rival_page: int | None = None  # as in FieldDetail


class FieldHead(Head):
    """Fills one of a scan's `fields`, and adds a span for each value."""

    constraints: Constraints

    @property
    def has_spans(self) -> bool:
        return True

    @abstractmethod
    def spelling_of(self, label: str) -> Spelling:
        """Of the picks that have this label."""

    @abstractmethod
    def answers(self, documents: Sequence[Document], chain: ChainBatch) -> Iterator[Answer]:
        """One for each of the chain's documents."""

    def after(self, earlier: Self) -> Self:
        """This head, with what an earlier one of the same shape learnt of how its values are written."""
        return self

    def penalties(self, document: Document) -> Array:
        """(n, K): what is added to the scores of a document's labels. Here, that no span goes on to another page."""
        penalties = np.zeros((len(document), len(self.labels)))
        opens_page = np.diff(document.require_layout().page_of, prepend=-1) != 0
        penalties[np.ix_(opens_page, np.isneginf(self.constraints.start) & self.marks_values)] = -np.inf
        return penalties

    @property
    def marks_values(self) -> Array:
        """(K,) bool: the labels of tokens that are part of a value."""
        return np.arange(len(self.labels)) != OUTSIDE

    def chain(self, scores: Scores, documents: Sequence[Document]) -> ChainBatch:
        emissions = scores.emissions + np.concatenate(list(map(self.penalties, documents)))
        return scores.with_emissions(emissions).chain(joined_bounds(documents), self.constraints)

    def annotate(self, documents: Sequence[Document], chain: ChainBatch, wanted: Wanted) -> list[Document]:
        if wanted.nbest:
            raise ChainfieldError("--nbest does not apply to a model of fields. Use --confidence.")
        answers = self.answers([document for document in documents if len(document)], chain)
        return [self._with_answer(one, next(answers) if len(one) else Answer(), wanted) for one in documents]

    def _with_answer(self, document: Document, answer: Answer, wanted: Wanted) -> Document:
        def finding(pick: Pick) -> Finding:
            spelling = self.spelling_of(pick.label)
            found = spelling.finding(document, pick.label, pick.runs, pick.confidence)
            return replace(found, near_match=spelling.near_match(found.value)) if wanted.confidence else found

        found = map_cells(finding, answer.picks)
        fields = dict(document.fields or {})
        if found:
            fields[self.name] = map_cells(lambda one: one.value, found)
        details = {**document.field_details, self.name: FieldDetail(found, answer.absence, answer.rival_page)}
        return _with_spans(document, cells_of(answer.picks)).replace(fields=fields, field_details=details)


def run_probabilities(chain: ChainBatch, runs: Sequence[Run], label_shifts: Sequence[int]) -> Array:
    """(M,): the probability that each run of the chain's tokens is a span, whose labels are its roles plus a shift."""
    if not runs:
        return np.empty(0)
    firsts, stops = np.array(runs).T
    labels = [
        shift + role for length, shift in zip(stops - firsts, label_shifts, strict=True) for role in roles_in(length)
    ]
    return chain.window_probabilities(firsts, stops - firsts, np.eye(chain.label_count, dtype=bool)[labels])


def absences(chain: ChainBatch) -> list[float]:
    """For each document, the probability of the path that marks nothing."""
    return np.exp(chain.log_prob(np.full(chain.offsets[-1], OUTSIDE))).tolist()


def _with_spans(document: Document, picks: list[Pick]) -> Document:
    tags = document.labels or Column(["O"], np.zeros(len(document), np.int32))
    names, codes, spans = list(tags.values), tags.codes.copy(), list(document.spans)
    for pick in picks:
        if f"B-{pick.label}" not in names:
            names += [f"B-{pick.label}", f"I-{pick.label}"]
        for first, stop in pick.runs:
            codes[first:stop] = names.index(f"I-{pick.label}")
            codes[first] = names.index(f"B-{pick.label}")
            start, end = int(document.offsets[first, 0]), int(document.offsets[stop - 1, 1])
            spans.append(Span(start, end, pick.label, pick.confidence, document.text[start:end]))
    return document.replace(labels=Column(names, codes), spans=sorted(spans, key=lambda span: span.start))
