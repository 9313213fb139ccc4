"""Where each field's value stands in the training scans. No one has marked that, so the values are searched for."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chainfield.data.tokenize import Tokenizer
from chainfield.document import Document
from chainfield.errors import DataWarning, InputError
from chainfield.runtime.progress import Progress
from chainfield.scans.fields.finder import Finder
from chainfield.scans.fields.head import FieldHead
from chainfield.scans.geometry.reader import ScanReader

_MOST_KNOWN_VALUES = 500

# The runs of tokens (first, stop) that spell a field's value. There are none if the document lacks the field.
# None means that it has a value which was not found.
Places = list[tuple[int, int]] | None


@dataclass(frozen=True, eq=False)
class LocatedValues:
    """Scans as one reader tokenises them, with the places of each field in each."""

    scans: Sequence[Document]  # as they were given
    reader: ScanReader
    documents: list[Document]  # tokenised, without the blank ones
    places: dict[str, list[Places]]
    typos: Counter[str]  # for each field, how many values were found only with typos

    @classmethod
    def search(cls, scans: Sequence[Document], names: Sequence[str], reader: ScanReader) -> "LocatedValues":
        """Look for the values of the fields `names`."""
        tokenised = (reader.read(scan, Tokenizer()) for scan in scans)
        documents = [document for document in tokenised if len(document)]
        places: dict[str, list[Places]] = {name: [] for name in names}
        typos: Counter[str] = Counter()
        for document in documents:
            finder, values = Finder(document), document.fields or {}
            for name in names:
                if name not in values:
                    places[name].append([])
                    continue
                found, has_typos = finder.find(_single(document, name))
                places[name].append(found or None)
                if found and has_typos:
                    typos[name] += 1
        return cls(scans, reader, documents, places, typos)

    def found_count(self, name: str) -> int:
        """In how many documents the field's value was found."""
        return sum(map(bool, self.places[name]))

    def heads(self) -> list[FieldHead]:
        """A head for each field."""
        return [FieldHead(name, self._repeated_values(name)) for name in self.places]

    def _repeated_values(self, name: str) -> tuple[str, ...]:
        counts = Counter(" ".join(_single(document, name).split()) for document in self.documents)
        repeated = [value for value, count in counts.most_common() if count > 1]
        return tuple(value for value in repeated if sum(map(str.isalpha, value)) > len(value) / 2)[:_MOST_KNOWN_VALUES]


def _single(document: Document, name: str) -> str:
    value = (document.fields or {}).get(name, "")
    if not isinstance(value, str):
        raise document.error(f"the field {name!r} is a list. Give one value.")
    return value


def locate_values(scans: Sequence[Document], reader: ScanReader, progress: Progress) -> LocatedValues:
    """Read the scans by rows or by columns, whichever finds more values. A field with none found is left out."""
    names = list(dict.fromkeys(name for scan in scans for name in scan.fields or ()))
    if not names:
        raise scans[0].error("no document has a value, so there is nothing to learn. Fill in the fields.")
    if blank := [scan for scan in scans if not scan.text.strip()]:
        problem = f"this has no text, and is left out ({len(blank):,} such in all). Check the scan, and --lang."
        warnings.warn(str(blank[0].error(problem)), DataWarning, stacklevel=3)
    readings = (LocatedValues.search(scans, names, replace(reader, by_blocks=choice)) for choice in (False, True))
    located = max(readings, key=lambda reading: sum(map(reading.found_count, names)))
    _report(located, progress)
    return replace(located, places={name: places for name, places in located.places.items() if any(places)})


def _report(located: LocatedValues, progress: Progress) -> None:
    for name, places in located.places.items():
        found = located.found_count(name)
        line = f"{name}: found {found:,} of {found + places.count(None):,} values"
        if located.typos[name]:
            line += f" ({located.typos[name]:,} despite typos)"
        if absent := places.count([]):
            line += f"; absent from {absent:,}"
        progress.say(line)
    if not any(map(located.found_count, located.places)):
        raise InputError("no value was found in its scan. Check that values are spelled as on the page, and --lang.")
    for name, places in located.places.items():
        found = located.found_count(name)
        if found < places.count(None):
            problem = "under half of its values were found" if found else "none of its values was found"
            result = "may be learnt badly" if found else "is left out"
            message = f"the field {name!r} {result}: {problem} in the scans. Spell values as the page does."
            warnings.warn(message, DataWarning, stacklevel=4)
