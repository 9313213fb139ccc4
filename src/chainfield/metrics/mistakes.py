"""A tagger's mistakes by kind, each kind with examples in their text."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from chainfield.document import Span

_CONTEXT_CHARACTERS, _LONGEST_QUOTE = 30, 60
# Of each kind. It bounds the memory, and the commonest come early.
_MOST_WORDINGS = 1000


@dataclass
class Mistake:
    """One kind of mistake, such as `missed PER`."""

    count: int = 0
    wordings: Counter[str] = field(default_factory=Counter)  # how often it was made on each word or phrase
    contexts: dict[str, str] = field(default_factory=dict)  # where each of those first stood

    def add(self, text: str, start: int, end: int, note: str = "") -> None:
        """Count the mistake at text[start:end]."""
        self.count += 1
        wording = _quoted(text[start:end])
        if wording not in self.contexts and len(self.contexts) < _MOST_WORDINGS:
            before = text[max(start - _CONTEXT_CHARACTERS, 0) : start].rpartition("\n")[2]
            after = text[end : end + _CONTEXT_CHARACTERS].partition("\n")[0]
            self.contexts[wording] = _printable(f"{before}[{wording}]{after}") + note
        if wording in self.contexts:
            self.wordings[wording] += 1

    def examples(self, count: int = 3) -> list[str]:
        """The words that it was most often made on, between brackets in their text."""
        return [self.contexts[wording] for wording, _ in self.wordings.most_common(count)]


@dataclass
class Mistakes:
    """Mistakes by the name of their kind."""

    kinds: defaultdict[str, Mistake] = field(default_factory=lambda: defaultdict(Mistake))

    def add_spans(self, text: str, gold: Sequence[Span], predicted: Sequence[Span]) -> None:
        """Count the mistakes in one text. The predicted spans are in the order of their starts."""
        right = {(span.start, span.end, span.label) for span in gold}
        found = {(span.start, span.end, span.label) for span in predicted}
        wrong = [span for span in predicted if (span.start, span.end, span.label) not in right]
        furthest_ends = list(accumulate((span.end for span in wrong), max))
        explained = set()
        for span in gold:
            if (span.start, span.end, span.label) in found:
                continue
            touching = list(_overlapping(wrong, furthest_ends, span))
            same_bounds = [one for one in touching if (one.start, one.end) == (span.start, span.end)]
            touching = same_bounds or touching
            explained.update(touching)
            name, note = span.label or "span", ""
            if not touching:
                kind = f"missed {name}"
            elif same_bounds:
                kind = f"{name} taken for {touching[0].label or 'span'}"
            else:
                kind = f"wrong bounds of {name}"
                note = "  (found " + " ".join(f"[{_quoted(text[one.start : one.end])}]" for one in touching[:3]) + ")"
            self.kinds[kind].add(text, span.start, span.end, note)
        for span in wrong:
            if span not in explained:
                self.kinds[f"false {span.label or 'span'}"].add(text, span.start, span.end)

    def commonest(self, count: int = 8) -> list[dict[str, Any]]:
        """Each has its `kind`, its `count` and some `examples`."""
        ranked = sorted(self.kinds.items(), key=lambda item: (-item[1].count, item[0]))[:count]
        return [{"kind": kind, "count": one.count, "examples": one.examples()} for kind, one in ranked]


def _overlapping(spans: list[Span], furthest_ends: list[int], other: Span) -> Iterator[Span]:
    number = bisect_left(furthest_ends, other.start + 1)
    while number < len(spans) and spans[number].start < other.end:
        if spans[number].end > other.start:
            yield spans[number]
        number += 1


def _quoted(phrase: str) -> str:
    half = _LONGEST_QUOTE // 2
    return _printable(phrase if len(phrase) <= _LONGEST_QUOTE else f"{phrase[:half]}…{phrase[-half:]}")


def _printable(text: str) -> str:
    """One line, with nothing that a terminal would take for a command."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)
