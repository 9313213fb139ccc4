"""Where each field's values stand in the training scans. No one has marked that, so the values are searched for."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chainfield.data.tokenize import Tokenizer
from chainfield.document import Document
from chainfield.errors import DataWarning, InputError
from chainfield.models.interface import Model
from chainfield.pages import has_rows
from chainfield.runtime.files import PathLike
from chainfield.runtime.progress import Progress
from chainfield.scans.fields.finder import Finder
from chainfield.scans.fields.lessons import Lesson, Sighting, lesson_for
from chainfield.scans.fields.not_found import write_not_found
from chainfield.scans.geometry.reader import ScanReader
from chainfield.scans.geometry.tokens import UNITS_APART

# The way of reading is chosen on a sample of about so many characters.
_SAMPLE_CHARACTERS = 150_000
_CLEARLY_MORE = 1.01


@dataclass(frozen=True, eq=False)
class LocatedValues:
    """Scans as one reader tokenises them, with a lesson for each field."""

    scans: Sequence[Document]  # as they were given
    reader: ScanReader
    documents: list[Document]  # tokenised, without the blank ones
    lessons: list[Lesson]
    start: Model | None = None  # an earlier model, from which training goes on
    earlier_fields: Sequence[str] = ()  # the names of its chains

    @classmethod
    def search(cls, scans: Sequence[Document], names: Sequence[str], reader: ScanReader) -> "LocatedValues":
        """Look for the values of the fields `names`."""
        tokenised = (reader.read(scan, Tokenizer()) for scan in scans)
        finders = [Finder(document) for document in tokenised if len(document)]
        return cls(
            scans, reader, [finder.document for finder in finders], [lesson_for(name, finders) for name in names]
        )

    def sightings(self) -> Iterator[Sighting]:
        """Every typed value, found or not."""
        return (sighting for lesson in self.lessons for sighting in lesson.sightings)


def locate_values(
    scans: Sequence[Document],
    reader: ScanReader,
    progress: Progress,
    not_found: PathLike | None = None,
    keeps_reader: bool = False,
) -> LocatedValues:
    """Search the scans, and say how that went. A field of which no value was found is left out.

    The values that were not found are listed in the file `not_found`, if there is one. Unless it `keeps_reader`, it
    chooses the way of reading that finds the most.
    """
    names = list(dict.fromkeys(name for scan in scans for name in scan.fields or ()))
    if not names:
        raise scans[0].error("no document has a value, so there is nothing to learn. Fill in the fields.")
    if blank := [scan for scan in scans if not scan.text.strip()]:
        problem = f"this has no text, and is left out ({len(blank):,} such in all). Check the scan, and --lang."
        warnings.warn(str(blank[0].error(problem)), DataWarning, stacklevel=3)
    located = (LocatedValues.search if keeps_reader else _read_best)(scans, names, reader)
    if not_found is not None:
        write_not_found(located.sightings(), not_found)
    _report(located, progress)
    return replace(located, lessons=[lesson for lesson in located.lessons if _found(lesson.sightings)])


def _read_best(scans: Sequence[Document], names: list[str], reader: ScanReader) -> LocatedValues:
    """Read by rows, unless another way finds clearly more values."""
    by_rows = replace(reader, by_blocks=False)
    has_table = any(has_rows(value) for scan in scans for value in (scan.fields or {}).values())
    other = replace(by_rows, tokens=UNITS_APART) if has_table else replace(reader, by_blocks=True)
    sample = scans[:: 1 + sum(len(scan.text) for scan in scans) // _SAMPLE_CHARACTERS]
    trials = [LocatedValues.search(sample, names, choice) for choice in (by_rows, other)]
    found_by_rows, found_otherwise = (_found(list(trial.sightings())) for trial in trials)
    best = trials[1] if found_otherwise > _CLEARLY_MORE * found_by_rows else trials[0]
    return best if len(sample) == len(scans) else LocatedValues.search(scans, names, best.reader)


def _found(sightings: list[Sighting]) -> int:
    return sum(bool(sighting.runs) for sighting in sightings)


def _report(located: LocatedValues, progress: Progress) -> None:
    for lesson in located.lessons:
        progress.say(_summary(lesson, located.documents))
    if not _found(list(located.sightings())):
        raise InputError("no value was found in its scan. Check that values are spelled as on the page, and --lang.")
    for lesson in located.lessons:
        found = _found(lesson.sightings)
        if found < len(lesson.sightings) / 2:
            problem = "under half of its values were found" if found else "none of its values was found"
            result = "may be learnt badly" if found else "is left out"
            message = f"the field {lesson.head.name!r} {result}: {problem} in the scans. Spell values as the page does."
            warnings.warn(message, DataWarning, stacklevel=4)


def _summary(lesson: Lesson, documents: list[Document]) -> str:
    [spec] = lesson.head.fields
    line = f"{spec.name}: found {_found(lesson.sightings):,} of {len(lesson.sightings):,} values"
    if typos := sum(bool(sighting.runs) and sighting.has_typos for sighting in lesson.sightings):
        line += f" ({typos:,} despite typos)"
    if absent := sum(spec.name not in (document.fields or {}) for document in documents):
        line += f"; absent from {absent:,}"
    columns = ", ".join(f"{name} ({kind})" for name, kind in spec.columns.items())
    return line + (f"; rows of {columns}" if columns else f"; read as {spec.type}")
