"""Token accuracy, and precision, recall and F1 of spans as conlleval counts them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chainfield.document import Column, Span
from chainfield.labels import TokenSpans
from chainfield.metrics.mistakes import Mistakes
from chainfield.metrics.well_formed import ill_formed_counts
from chainfield.native.jit import Array

# The values of --min-confidence at which spans are scored too.
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class SpanScore:
    """How many spans were right, how many were predicted, and how many there really are."""

    correct: int
    predicted: int
    gold: int

    @property
    def precision(self) -> float:
        """The share of the predicted spans that are right."""
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        """The share of the gold spans that were found."""
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.correct / max(self.predicted + self.gold, 1)

    def as_dict(self) -> dict[str, Any]:
        """The three scores, and the number of gold spans as `support`."""
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, "support": self.gold}


def score_lines(rows: list[tuple[str, SpanScore]]) -> list[str]:
    """A heading, and a line for each named score."""
    width = max(len(name) for name, _ in rows)
    lines = [f"{name:{width}}  {s.precision:9.2%} {s.recall:8.2%} {s.f1:8.2%} {s.gold:8,}" for name, s in rows]
    return [f"{'':{width}}  precision   recall       F1  support", *lines]


@dataclass
class Evaluation:
    """Counts that grow with each `add`. Every score is a share, from 0 to 1."""

    has_spans: bool
    tag_pairs: Counter[tuple[str, str]] = field(default_factory=Counter)  # by (gold, predicted)
    correct_spans: Counter[str] = field(default_factory=Counter)
    predicted_spans: Counter[str] = field(default_factory=Counter)
    gold_spans: Counter[str] = field(default_factory=Counter)
    candidates: Counter[tuple[float, bool]] = field(default_factory=Counter)  # by (a threshold passed, is right)
    mistakes: Mistakes = field(default_factory=Mistakes)
    records: int = 0  # texts, or the sentences of a file of tokens
    wrong_records: int = 0
    rejected_by_scheme: Counter[str] = field(default_factory=Counter)  # how many gold spans each scheme would reject

    def add(self, gold: Column, predicted: Column, sentence_bounds: Array) -> None:
        """Count tags, and the spans that they spell."""
        self.add_tags(gold, predicted)
        if self.has_spans:
            spans = [TokenSpans.from_tags(tags, sentence_bounds) for tags in (gold, predicted)]
            self.rejected_by_scheme.update(ill_formed_counts(spans[0], gold, sentence_bounds))
            self.add_spans(*(set(zip(s.starts.tolist(), s.ends.tolist(), s.types, strict=True)) for s in spans))

    def add_tags(self, gold: Column, predicted: Column) -> None:
        """Count each token's gold and predicted tag."""
        width = len(predicted.values)
        pairs, counts = np.unique(gold.codes.astype(np.int64) * width + predicted.codes, return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            self.tag_pairs[gold.values[pair // width], predicted.values[pair % width]] += count

    def add_spans(self, gold: set[tuple[int, int, str]], predicted: set[tuple[int, int, str]]) -> None:
        """Count one document's spans, each (start, end, type)."""
        self.gold_spans.update(span[2] for span in gold)
        self.predicted_spans.update(span[2] for span in predicted)
        self.correct_spans.update(span[2] for span in gold & predicted)

    def add_candidates(self, gold: list[Span], candidates: list[Span]) -> None:
        """Count one document's spans for the lowest of `THRESHOLDS`, which have their confidences."""
        right = {(span.start, span.end, span.label) for span in gold}
        for span in candidates:
            is_right = (span.start, span.end, span.label) in right
            self.candidates.update((least, is_right) for least in THRESHOLDS if (span.confidence or 0) >= least)

    @property
    def trade_off(self) -> dict[float, SpanScore]:
        """The score of all spans at several values of `min_confidence`."""
        counts, gold = self.candidates, self.gold_spans.total()
        return {
            least: SpanScore(counts[least, True], counts[least, True] + counts[least, False], gold)
            for least in (THRESHOLDS if counts else ())
        }

    @property
    def tokens(self) -> int:
        """How many tokens were scored."""
        return self.tag_pairs.total()

    @property
    def accuracy(self) -> float:
        """The share of tokens whose tag is right."""
        right = sum(count for (gold, predicted), count in self.tag_pairs.items() if gold == predicted)
        return right / max(self.tokens, 1)

    @property
    def wholly_right(self) -> float:
        """The share of the records with no mistake at all."""
        return (self.records - self.wrong_records) / max(self.records, 1)

    @property
    def ill_formed_gold(self) -> int:
        """How many gold spans break the scheme that the others follow, as one that opens with I- does in IOB2."""
        return min(self.rejected_by_scheme.values(), default=0)

    @property
    def overall(self) -> SpanScore:
        """The score of all spans together."""
        return SpanScore(self.correct_spans.total(), self.predicted_spans.total(), self.gold_spans.total())

    @property
    def types(self) -> dict[str, SpanScore]:
        """The score of each type of span."""
        return {
            name: SpanScore(self.correct_spans[name], self.predicted_spans[name], self.gold_spans[name])
            for name in sorted(self.gold_spans + self.predicted_spans)
        }

    @property
    def by_label(self) -> dict[str, SpanScore]:
        """`types`; or the score of each plain tag, whose counts add up to `accuracy`."""
        if self.has_spans:
            return self.types
        gold, predicted = Counter[str](), Counter[str]()
        for (gold_tag, predicted_tag), count in self.tag_pairs.items():
            gold[gold_tag] += count
            predicted[predicted_tag] += count
        return {tag: SpanScore(self.tag_pairs[tag, tag], predicted[tag], gold[tag]) for tag in gold + predicted}

    def confusions(self, count: int = 10) -> list[tuple[str, str, int]]:
        """The commonest mistakes, each (gold tag, predicted tag, tokens)."""
        wrong = [(gold, predicted, tokens) for (gold, predicted), tokens in self.tag_pairs.items() if gold != predicted]
        return sorted(wrong, key=lambda mistake: (-mistake[2], mistake))[:count]

    @property
    def headline(self) -> tuple[str, float]:
        """The one score that matters most, and its name."""
        return ("F1", self.overall.f1) if self.has_spans else ("accuracy", self.accuracy)

    def as_dict(self) -> dict[str, Any]:
        """What `chainfield eval --json` prints."""
        confusions = [dict(zip(("gold", "predicted", "count"), row, strict=True)) for row in self.confusions()]
        errors = self.mistakes.commonest()
        scores = {"tokens": self.tokens, "accuracy": self.accuracy, "confusions": confusions, "errors": errors}
        scores |= {"records": self.records, "wholly_right": self.wholly_right}
        if not self.has_spans:
            return scores
        types = {name: score.as_dict() for name, score in self.types.items()}
        trade_off = [{"min_confidence": least, **score.as_dict()} for least, score in self.trade_off.items()]
        scores["ill_formed_gold"] = self.ill_formed_gold
        return {**scores, **self.overall.as_dict(), "types": types, "trade_off": trade_off}

    def table(self) -> str:
        """What `chainfield eval` prints."""
        lines = [f"accuracy {self.accuracy:.2%} of {self.tokens:,} tokens"]
        if self.records:
            lines.append(f"wholly right: {self.wholly_right:.2%} of {self.records:,} texts or sentences")
        if self.ill_formed_gold:
            lines.append(f"gold spans with ill-formed tags, read as conlleval reads them: {self.ill_formed_gold:,}")
        if self.has_spans:
            rows = [(name or "(span)", score) for name, score in self.types.items()]
            lines += ["", *score_lines([*rows, ("all spans", self.overall)])]
        if trade_off := self.trade_off:
            lines += ["", *score_lines([(f"--min-confidence {least}", score) for least, score in trade_off.items()])]
        if mistakes := self.confusions():
            lines += ["", "commonest confusions (gold -> predicted)"]
            lines += [f"{count:8,}  {gold} -> {predicted}" for gold, predicted, count in mistakes]
        if errors := self.mistakes.commonest():
            lines += ["", "commonest errors"]
        for error in errors:
            lines += [f"{error['count']:8,}  {error['kind']}", *(f"{'':12}{example}" for example in error["examples"])]
        return "\n".join(lines)
