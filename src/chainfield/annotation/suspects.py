"""Annotations that a model doubts, and the order in which a person should look at them.

The model must not have learnt from the annotations that it judges (Northcutt, Jiang and Chuang, 2021).
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from chainfield.document import Document

Problem = Literal["label", "bounds", "extra", "missing", "value"]
VERDICTS: dict[Problem, str] = {
    "label": "wrong label?",
    "bounds": "wrong bounds?",
    "extra": "not a span?",
    "missing": "missing?",
    "value": "wrong value?",
}
_CONTEXT_CHARACTERS = 60
_LONGEST_CUT_WORD = 20  # so much more is dropped, to end the context at a space
_LEAST_PROBABILITY = 1e-12
# A model also finds nothing where it simply does not know the words, and bounds are what it most often gets wrong. So
# those are weaker evidence.
_WEIGHTS: dict[Problem, float] = {"extra": 0.6, "bounds": 0.75}


@dataclass(frozen=True)
class Reading:
    """A span, a tag or a value that the model finds. Its offsets count as those of its suspect do."""

    start: int | None
    end: int | None
    text: str
    label: str
    confidence: float


@dataclass(frozen=True)
class Suspect:
    """A place where the annotation and the model disagree."""

    problem: Problem
    file: str
    line: int | None  # in the file; for a Document made in Python, its number in the list, from 1
    start: int | None  # in the record's text or, in a file of tokens, in the sentence with a space between words
    end: int | None
    text: str  # that is annotated, or that should be
    label: str | None  # as annotated; None where an annotation is missing
    probability: float  # that the model gives to the annotation as it stands
    reading: list[Reading]  # what the model finds here; nothing for an extra annotation
    before: str = ""  # the text around it
    after: str = ""
    scan: str | None = None  # where `file` is a table of values: the scan that its row describes

    @property
    def marked(self) -> str:
        """What stands between `before` and `after`. For a wrong value, that is the model's reading."""
        return self.reading[0].text if self.problem == "value" else self.text

    @property
    def place(self) -> str:
        """Its file and line, as editors and terminals follow them."""
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return place if self.scan is None else f"{place} ({self.scan})"


class Evidence(NamedTuple):
    """A suspect, with what is needed to rank it."""

    suspect: Suspect
    rival: str | None  # the label of the model's main reading
    confidence: float  # in that reading, or in there being none
    token_count: int = 1  # how many tokens are in dispute


def ranked(evidence: Iterable[Evidence], label_counts: Mapping[str, int]) -> list[Suspect]:
    """The suspects, likeliest first. `label_counts` says how often each label is annotated in all."""
    evidence = [one for one in evidence if one.confidence > one.suspect.probability]
    confusions = Counter(map(_confusion, evidence))

    def suspicion(one: Evidence) -> float:
        # A chain counts the same clue at each token of a span, so its odds on long spans are too extreme.
        surprise = -math.log(max(one.suspect.probability, _LEAST_PROBABILITY)) / math.sqrt(one.token_count)
        surprise *= _WEIGHTS.get(one.suspect.problem, 1.0)
        # A disagreement that keeps coming back is more often the model's weakness than a slip.
        habit = confusions[_confusion(one)] / (1 + label_counts.get(one.rival or one.suspect.label or "", 0))
        return 2 * math.log(one.confidence) + surprise - math.log(habit) / 2

    return [one.suspect for one in sorted(evidence, key=suspicion, reverse=True)]


def context(text: str, start: int, end: int) -> tuple[str, str]:
    """A little of the text before and after text[start:end], with an ellipsis where it is cut."""
    first, stop = max(start - _CONTEXT_CHARACTERS, 0), end + _CONTEXT_CHARACTERS
    before, after = text[first:start], text[end:stop]
    if first:
        before = "…" + before[before.find(" ", 0, _LONGEST_CUT_WORD) + 1 :]
    if stop < len(text):
        last_space = after.rfind(" ", -_LONGEST_CUT_WORD)
        after = (after if last_space < 0 else after[:last_space]) + "…"
    return before, after


def line_of(document: Document, token: int, start: int) -> int | None:
    """The line of the file that has a document's token, or its character at `start`."""
    if document.lines is None:
        return 1 + document.text.count("\n", 0, start) if document.layout is None else None
    return int(document.lines[min(token, len(document.lines) - 1)])


def _confusion(one: Evidence) -> tuple[Problem, str | None, str | None]:
    return one.suspect.problem, one.suspect.label, one.rival
