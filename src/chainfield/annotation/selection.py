"""Which texts to annotate next (active learning; Settles, 2009).

A text is worth the model's uncertainty about its clues, and costs the time to read it. A clue is a word, or the shapes
of three tokens in a row, as in `, 1999 )`. It is worth more if it is in doubt in other texts too. Once a text is
chosen, its clues are worth less wherever else they stand, which keeps the choice varied. Worths only fall, so the
greedy choice need not work them all out again each time (Minoux, 1978).
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import count as counter
from typing import NamedTuple

import numpy as np

from chainfield.annotation.duplicates import DuplicateGroups
from chainfield.annotation.passages import Passage, passages_of
from chainfield.data.normalize import fold_case
from chainfield.document import WORD, Column, Document
from chainfield.features.views import VIEWS
from chainfield.labels import INSIDE, LabelSet, parse_tag
from chainfield.native.jit import Array
from chainfield.tagger import Tagger

# Turning to another text takes about as long as reading this many tokens.
_TOKENS_PER_TEXT = 6
# A clue keeps this share of its worth each time that a chosen text has it.
_WORTH_KEPT = 0.3
# Only the most uncertain texts stay in memory: so many for each that is wanted, and at least so many in all.
_SHORTLIST_FACTOR, _LEAST_SHORTLIST = 10, 2000


class Rated(NamedTuple):
    """A passage of n tokens, with how unsure a tagger is of each."""

    passage: Passage
    words: Column
    uncertainties: Array  # (n,)


class _Candidate(NamedTuple):
    uncertainty: float  # for each token of its cost
    arrival: int  # negative, so that of two equal candidates the earlier is the greater
    clues: dict[Hashable, float]  # each with its uncertainty
    cost: int
    document: Document


def rate(tagger: Tagger, documents: Sequence[Document]) -> list[Rated]:
    """The documents' passages. A token's uncertainty is the entropy of its label, summed over the tagger's chains."""
    pairs = [(document, tokens) for document in documents if len(tokens := tagger.tokenized(document))]
    entropies = np.zeros(sum(len(tokens) for _, tokens in pairs))
    chains = tagger.chains([tokens for _, tokens in pairs])
    for head in (head for head in tagger.heads if head.name in chains):
        marginals = chains[head.name].marginals()[:, _deciding_labels(head.labels)]
        entropies -= (marginals * np.log(np.maximum(marginals, 1e-30))).sum(axis=1)
    rated = []
    for document, tokens in pairs:
        uncertainties, entropies = entropies[: len(tokens)], entropies[len(tokens) :]
        for passage in passages_of(document):
            rows = slice(None) if passage.sentence is None else passage.rows
            rated.append(Rated(passage, tokens.columns[WORD][rows], uncertainties[rows]))
    return rated


def _deciding_labels(labels: LabelSet) -> Array:
    """(K,) bool: all but those inside a span. A doubtful span is one lesson, however many tokens it has."""
    return np.array([labels.scheme is None or parse_tag(name)[0] != INSIDE for name in labels.names])


def _highest(clues: Iterable[Hashable], uncertainties: Array) -> dict[Hashable, float]:
    """Each clue's highest uncertainty. One that a text repeats teaches little more than it does once."""
    highest: dict[Hashable, float] = {}
    for clue, uncertainty in zip(clues, uncertainties.tolist(), strict=True):
        highest[clue] = max(uncertainty, highest.get(clue, 0.0))
    return highest


def _shapes_around(words: Column) -> Iterator[tuple[str, str, str]]:
    """For each token, the shapes of the one before it, of itself, and of the one after."""
    shapes = ["", *VIEWS["shape"](list(words)), ""]
    return zip(shapes, shapes[1:], shapes[2:], strict=False)


class Shortlist:
    """The most uncertain passages of a stream, without duplicates. Its size does not depend on the stream's."""

    def __init__(self, wanted: int) -> None:
        self._wanted, self._room = wanted, max(_SHORTLIST_FACTOR * wanted, _LEAST_SHORTLIST)
        self._heap: list[_Candidate] = []
        self._seen, self._arrivals = DuplicateGroups(), counter(step=-1)

    def exclude(self, passages: Iterable[Passage]) -> None:
        """Take none of these, and no copy of one."""
        for passage in passages:
            self._seen.add(passage.text)

    def offer(self, rated: Rated, cut_out: Callable[[Passage], Document]) -> None:
        """Keep a passage if it is among the best so far. `cut_out` makes it a document of its own."""
        cost, is_full = len(rated.words) + _TOKENS_PER_TEXT, len(self._heap) == self._room
        if is_full and rated.uncertainties.sum() / cost <= self._heap[0].uncertainty:
            return
        by_word = _highest(map(fold_case, rated.words), rated.uncertainties)
        uncertainty, group_count = sum(by_word.values()) / cost, self._seen.count
        if is_full and uncertainty <= self._heap[0].uncertainty:
            return
        if self._seen.add(rated.passage.text) == group_count:  # it opens a new group, so it is no copy
            clues = by_word | _highest(_shapes_around(rated.words), rated.uncertainties)
            push = heapq.heapreplace if is_full else heapq.heappush
            push(self._heap, _Candidate(uncertainty, next(self._arrivals), clues, cost, cut_out(rated.passage)))

    def chosen(self) -> Iterator[Document]:
        """As many as are wanted, if there are so many; the most useful first."""
        candidates, uses = sorted(self._heap, reverse=True), Counter[Hashable]()
        totals = defaultdict[Hashable, float](float)
        for candidate in candidates:
            for clue, uncertainty in candidate.clues.items():
                totals[clue] += uncertainty

        def worth_of(candidate: _Candidate) -> float:
            clues = candidate.clues.items()
            worths = (math.sqrt(here * totals[clue]) * _WORTH_KEPT ** uses[clue] for clue, here in clues)
            return sum(worths) / candidate.cost

        queue = sorted((-worth_of(candidate), place) for place, candidate in enumerate(candidates))
        for _ in range(min(self._wanted, len(candidates))):
            _, place = heapq.heappop(queue)
            # The worths in the queue may be out of date. The best is one that stays in front at its present worth.
            while (front := heapq.heappushpop(queue, (-worth_of(candidates[place]), place))[1]) != place:
                place = front
            uses.update(candidates[place].clues.keys())
            yield candidates[place].document
