"""Labelled documents, dealt out so that no model is tested on text that it has seen."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from chainfield.annotation.duplicates import DuplicateGroups
from chainfield.annotation.passages import Passage, as_documents, passages_of
from chainfield.document import Document
from chainfield.errors import InputError, counted
from chainfield.native.jit import Array

# Where a file does not say which sentences belong together, neighbours probably do: a name recurs in its article.
# So such sentences are dealt in about this many runs.
_RUN_COUNT = 50


@dataclass(frozen=True, eq=False)
class Deck:
    """P passages in G groups. A group is a document with its duplicates, and is never split."""

    passages: list[Passage]
    places: Array  # (P,): where the passage's group lies in the shuffled deck. Annotated groups come first
    text_count: int  # documents, or sentences where the file marks no documents
    duplicate_count: int  # texts that repeat an earlier one
    group_count: int
    annotated_group_count: int

    @classmethod
    def of(cls, documents: Sequence[Document], starts: Sequence[Collection[int]]) -> Self:
        """`starts` has, for each of the documents, those of its sentences that the file marks as opening a new text."""
        texts = _texts(documents, starts)
        run_length = max(1, sum(is_loose for _, is_loose in texts) // _RUN_COUNT)
        duplicates, group_of_original = DuplicateGroups(), list[int]()
        groups, annotated_groups = [], set()
        for number, (passages, is_loose) in enumerate(texts):
            annotated = [text for passage in passages for text in passage.annotated]
            original = duplicates.add("\n".join(passage.text for passage in passages), " ".join(annotated))
            if original == len(group_of_original):
                group_of_original.append(len(texts) + number // run_length if is_loose else number)
            groups += [group_of_original[original]] * len(passages)
            if annotated:
                annotated_groups.add(groups[-1])

        shuffled = np.random.default_rng(0).permutation(np.unique(groups)).tolist()
        shuffled.sort(key=lambda group: group not in annotated_groups)
        place_of = {group: place for place, group in enumerate(shuffled)}
        return cls(
            [passage for passages, _ in texts for passage in passages],
            np.array([place_of[group] for group in groups]),
            len(texts),
            len(texts) - duplicates.count,
            len(shuffled),
            len(annotated_groups),
        )

    @property
    def token_count(self) -> int:
        """For raw text, a guess."""
        return sum(document.size for document in {passage.document for passage in self.passages})

    def require_enough_for(self, folds: int, source: str) -> None:
        """Refuse data that cannot give each fold something to find."""
        if (count := self.annotated_group_count) >= folds:
            return
        problem = f"this is too small for {folds} folds. Each needs an annotated text, and it has {count}"
        if self.duplicate_count:
            problem += f", not counting {counted(self.duplicate_count, 'duplicate')}"
        remedy = "Annotate more texts" + (f", or pass --folds {count}" if count > 1 else "")
        raise InputError.at(source, None, f"{problem}. {remedy}.")

    def hand(self, number: int, players: int) -> Array:
        """(P,) bool: the passages that one of so many players gets, when the groups are dealt in turn."""
        return self.places % players == number

    def documents(self, chosen: Array) -> list[Document]:
        """The passages where `chosen` (P,) is true, in the order of the files."""
        return list(as_documents(self.passages[place] for place in np.flatnonzero(chosen).tolist()))


def _texts(documents: Sequence[Document], starts: Sequence[Collection[int]]) -> list[tuple[list[Passage], bool]]:
    """The passages of each text, and whether it is a loose sentence, of an unknown document."""
    # One mark, at the top of a file, says nothing of its sentences.
    marks = Counter[str]()
    for document, opening in zip(documents, starts, strict=True):
        marks[document.source] += len(opening)
    texts: list[tuple[list[Passage], bool]] = []
    open_source = None  # the file whose last text goes on
    for document, opening in zip(documents, starts, strict=True):
        is_marked = marks[document.source] > 1
        for passage in passages_of(document):
            if passage.sentence is None:
                is_sentence = len(document.sentence_bounds) == 2 and document.layout is None
                texts.append(([passage], is_sentence))
            elif is_marked and open_source == document.source and passage.sentence not in opening:
                texts[-1][0].append(passage)
            else:
                texts.append(([passage], not is_marked))
            open_source = document.source
        if len(document.sentence_bounds) - 1 in opening:
            open_source = None
    return texts
