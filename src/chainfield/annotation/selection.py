"""Which texts to annotate next (active learning; Settles, 2009).

A text is worth the model's uncertainty about its words, and costs the time to read them. A word is worth more if it is
in doubt in other texts too. Once a text is chosen, its words are worth less wherever else they stand, which keeps the
choice varied. Worths only fall, so the greedy choice need not work them all out again each time (Minoux, 1978).
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count as counter
from typing import NamedTuple

import numpy as np

from chainfield.annotation.duplicates import DuplicateGroups
from chainfield.annotation.passages import Passage, passages_of
from chainfield.data.normalize import fold_case
from chainfield.document import WORD, Column, Document
from chainfield.native.jit import Array
from chainfield.tagger import Tagger

# Turning to another text takes about as long as reading this many tokens.
_TOKENS_PER_TEXT = 6
# A word keeps this share of its worth each time that a chosen text has it.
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
    word_uncertainties: dict[str, float]
    cost: int
    document: Document


def rate(tagger: Tagger, documents: Sequence[Document]) -> list[Rated]:
    """The documents' passages. A token's uncertainty is the entropy of its label, summed over the tagger's chains."""
    pairs = [(document, tokens) for document in documents if len(tokens := tagger.tokenized(document))]
    entropies = np.zeros(sum(len(tokens) for _, tokens in pairs))
    for chain in tagger.chains([tokens for _, tokens in pairs]).values():
        marginals = chain.marginals()
        entropies -= (marginals * np.log(np.maximum(marginals, 1e-30))).sum(axis=1)
    rated = []
    for document, tokens in pairs:
        uncertainties, entropies = entropies[: len(tokens)], entropies[len(tokens) :]
        for passage in passages_of(document):
            rows = slice(None) if passage.sentence is None else passage.rows
            rated.append(Rated(passage, tokens.columns[WORD][rows], uncertainties[rows]))
    return rated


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
        # A word that a text repeats teaches little more than it does once.
        by_word: dict[str, float] = {}
        for word, uncertainty in zip(map(fold_case, rated.words), rated.uncertainties.tolist(), strict=True):
            by_word[word] = max(uncertainty, by_word.get(word, 0.0))
        uncertainty, group_count = sum(by_word.values()) / cost, self._seen.count
        if is_full and uncertainty <= self._heap[0].uncertainty:
            return
        if self._seen.add(rated.passage.text) == group_count:  # it opens a new group, so it is no copy
            push = heapq.heapreplace if is_full else heapq.heappush
            push(self._heap, _Candidate(uncertainty, next(self._arrivals), by_word, cost, cut_out(rated.passage)))

    def chosen(self) -> Iterator[Document]:
        """As many as are wanted, if there are so many; the most useful first."""
        candidates, uses = sorted(self._heap, reverse=True), Counter[str]()
        totals = defaultdict[str, float](float)
        for candidate in candidates:
            for word, uncertainty in candidate.word_uncertainties.items():
                totals[word] += uncertainty

        def worth_of(candidate: _Candidate) -> float:
            words = candidate.word_uncertainties.items()
            worths = (math.sqrt(here * totals[word]) * _WORTH_KEPT ** uses[word] for word, here in words)
            return sum(worths) / candidate.cost

        queue = sorted((-worth_of(candidate), place) for place, candidate in enumerate(candidates))
        for _ in range(min(self._wanted, len(candidates))):
            _, place = heapq.heappop(queue)
            # The worths in the queue may be out of date. The best is one that stays in front at its present worth.
            while (front := heapq.heappushpop(queue, (-worth_of(candidates[place]), place))[1]) != place:
                place = front
            uses.update(candidates[place].word_uncertainties.keys())
            yield candidates[place].document
