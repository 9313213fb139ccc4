"""Where a model of fields disagrees with the values that someone typed."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from chainfield.annotation.suspects import Evidence, Problem, Reading, Suspect, context, line_of
from chainfield.document import Document
from chainfield.pages import Finding
from chainfield.scans.fields.scoring import Comparison, compare_fields
from chainfield.tagger import Tagger


def disputed_values(tagger: Tagger, scans: Sequence[Document]) -> Iterator[Evidence]:
    """Every value or row that the tagger would not have given, and every one that it would add."""
    pairs = list(zip(scans, tagger.tag_all(scans, confidence=True, threads=1), strict=True))
    # Letter case is the typist's choice, and no mistake.
    for (_, tagged), comparisons in zip(pairs, compare_fields(pairs, tagger.fields, ignore_case=True), strict=True):
        for name in tagger.fields:
            for typed, found in _paired(comparisons[name]):
                yield _evidence(tagged, name, typed, found)


def _paired(comparison: Comparison) -> Iterator[tuple[str | None, list[Finding]]]:
    """Each value that was not found, with the most similar of the wrong answers; then the answers that are left."""
    answers = [list(row.values()) for row in comparison.wrong]
    for row in comparison.missed:
        typed = _joined(row.values())
        likeness = [SequenceMatcher(None, typed, _joined(one.value for one in cells)).ratio() for cells in answers]
        yield typed, answers.pop(likeness.index(max(likeness))) if answers else []
    for cells in answers:
        yield None, cells


def _joined(cells: Iterable[str]) -> str:
    return " | ".join(cells)


def _evidence(tagged: Document, name: str, typed: str | None, found: list[Finding]) -> Evidence:
    problem: Problem = "missing" if typed is None else "value" if found else "extra"
    confidence = min(one.confidence for one in found) if found else tagged.field_details[name].absence
    reading = [_reading(tagged, one) for one in found]
    start, end = (reading[0].start, reading[0].end) if reading else (None, None)
    suspect = Suspect(
        problem,
        tagged.source,
        line_of(tagged, 0, 0),
        start,
        end,
        _joined(one.value for one in found) if typed is None else typed,
        None if typed is None else name,
        1 - confidence,
        reading,
        *(() if start is None or end is None else context(tagged.text, start, end)),
    )
    return Evidence(suspect, name, confidence)


def _reading(tagged: Document, found: Finding) -> Reading:
    for span in tagged.spans:
        if span.label == found.label and tagged.text[span.start : span.end].split() == found.value.split():
            return Reading(span.start, span.end, found.value, found.label, found.confidence)
    return Reading(None, None, found.value, found.label, found.confidence)
