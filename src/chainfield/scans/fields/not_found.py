"""A listing of the typed values that training could not find, with the text that it looked in."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from chainfield.document import Document
from chainfield.errors import counted
from chainfield.runtime.files import PathLike, write_atomically
from chainfield.scans.fields.lessons import Sighting
from chainfield.scans.results import scan_name


def write_not_found(sightings: Iterable[Sighting], path: PathLike) -> None:
    """First a line for each value, then the text of each scan that lacks one."""
    missed: dict[Document, list[Sighting]] = {}
    for sighting in (sighting for sighting in sightings if not sighting.runs):
        missed.setdefault(sighting.document, []).append(sighting)
    with write_atomically(path) as stream:
        for line in _lines(missed):
            stream.write(f"{line}\n".encode(errors="backslashreplace"))


def _lines(missed: dict[Document, list[Sighting]]) -> Iterator[str]:
    yield f"{counted(sum(map(len, missed.values())), 'value')} not found, in {counted(len(missed), 'scan')}"
    for document, sightings in missed.items():
        for sighting in sightings:
            line = f"{_name(document)}: {sighting.label}: {sighting.cell!r}"
            nearest = _nearest(sighting.cell, document.text)
            yield line if nearest is None else f"{line}; the nearest text is {nearest!r}"
    for document in missed:
        yield f"\n===== {_name(document)}, as it was read =====\n{document.text}"


def _name(document: Document) -> str:
    return scan_name(document.source, None if document.lines is None else int(document.lines[0]))


def _nearest(value: str, text: str) -> str | None:
    """The run of as many words that is most like the value, if any is much like it."""
    words, length = text.split(), len(value.split())
    runs = (" ".join(words[first : first + length]) for first in range(len(words)))
    spellings = {run.casefold(): run for run in runs}
    return next((spellings[run] for run in get_close_matches(value.casefold(), spellings, 1, 0.7)), None)
