"""CRF++ template files."""

import re
from dataclasses import dataclass, field

from chainfield.document import column_name
from chainfield.errors import InputError
from chainfield.features.templates import Cell, Template
from chainfield.runtime.files import PathLike, display_name, read_text
from chainfield.runtime.limits import MAX_TEMPLATE_REACH

_MACRO = re.compile(r"%x\[\s*([-+]?[0-9]{1,9})\s*,\s*([0-9]{1,9})\s*\]", re.IGNORECASE)


@dataclass(frozen=True)
class TemplateFile:
    """The lines of a template file, parsed."""

    unigrams: list[Template]
    has_transitions: bool  # a bare B
    bigrams: list[Template] = field(default_factory=list)  # B lines with macros: features of a transition


def read_template(path: PathLike, column_count: int, encoding: str | None = None) -> TemplateFile:
    """Read the U and B lines, for data with `column_count` columns before its label."""
    name, unigrams, bigrams, has_transitions = display_name(path), [], [], False
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", read_text(path, encoding)), 1):
        line = raw.strip(" \t")
        if not line or line.startswith("#"):
            continue
        try:
            template = _parse(line, column_count)
        except InputError as error:
            raise InputError.at(name, number, str(error)) from None
        if line[0] in "Uu":
            unigrams.append(template)
        elif len(template) == 1:
            has_transitions = True
        else:
            bigrams.append(template)
    if not unigrams and not bigrams:
        raise InputError.at(name, None, "the template has no U line. Add one, such as U00:%x[0,0].")
    return TemplateFile(unigrams, has_transitions, bigrams)


def _parse(line: str, column_count: int) -> Template:
    if line[0] not in "UuBb":
        raise InputError(f"{line[:40]!r} is no template. Start it with U or B, or with # for a comment.")
    parts = _MACRO.split(line)
    if any("%" in text for text in parts[::3]):
        raise InputError(f"{line[:40]!r} has a broken macro. Write it as %x[row,column], such as %x[-1,0].")
    pieces: list[str | Cell] = [parts[0]]
    for row, column, text in zip(map(int, parts[1::3]), map(int, parts[2::3]), parts[3::3], strict=True):
        if abs(row) > MAX_TEMPLATE_REACH:
            raise InputError(f"row {row} is too far away. Stay within {MAX_TEMPLATE_REACH} tokens.")
        if column >= column_count:
            raise InputError(f"the data has no column {column} before its label. Use columns 0 to {column_count - 1}.")
        pieces += [Cell(column_name(column), "text", row), text]
    return tuple(pieces)
