"""A pattern's line, parsed and written."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from chainfield.errors import InputError
from chainfield.features.patterns.expressions import Expression

_MACRO = re.compile(r'%([xtmXTM])\[(@?)\s*([-+]?[0-9]{1,9})\s*,\s*([0-9]{1,9})\s*(?:,"((?:\\.|[^"\\])*)")?\]')


class Macro(NamedTuple):
    """Reads one cell: x gives its text, t whether it matches, and m the match. A capital lowers the result."""

    command: str
    row: int
    column: int
    is_absolute: bool = False  # row 1 is then the first token, and row -1 the last
    expression: str | None = None

    def __str__(self) -> str:
        argument = "" if self.expression is None else f',"{self.expression}"'
        return f"%{self.command}[{'@' if self.is_absolute else ''}{self.row},{self.column}{argument}]"


@dataclass(frozen=True)
class Pattern:
    """Text with macros in it. A feature's name is that text with the macros filled in."""

    texts: tuple[str, ...]  # before the first macro, and after each
    macros: tuple[Macro, ...] = ()

    @classmethod
    def parse(cls, line: str) -> Self:
        """The pattern on a line that has no comment."""
        if line[:1].lower() not in ("u", "b", "*"):
            raise InputError(f"{line[:40]!r} is no template. Start it with U, B or *, or with # for a comment.")
        parts = _MACRO.split(line)
        texts = parts[:: _MACRO.groups + 1]
        macros = [
            Macro(command, int(row), int(column), bool(at_sign), expression)
            for command, at_sign, row, column, expression in (found.groups() for found in _MACRO.finditer(line))
        ]
        if "%" in "".join(texts) or any((macro.expression is None) != (macro.command in "xX") for macro in macros):
            forms = '%x[row,column], such as %x[-1,0], or as %t[row,column,"expression"]'
            raise InputError(f"{line[:40]!r} has a broken macro. Write it as {forms}.")
        for macro in macros:
            Expression.parse(macro.expression or "")
        return cls(tuple(texts), tuple(macros))

    def __str__(self) -> str:
        return self.filled([str(macro) for macro in self.macros])

    @property
    def scores_labels(self) -> bool:
        """Whether its features have a weight for each label."""
        return self.texts[0][0] in "Uu*"

    @property
    def scores_transitions(self) -> bool:
        """Whether its features have a weight for each pair of labels."""
        return self.texts[0][0] in "Bb*"

    def filled(self, cells: list[str]) -> str:
        """Its text with `cells` in place of the macros."""
        return "".join(text + cell for text, cell in zip(self.texts, [*cells, ""], strict=True))

    def with_small_initial(self) -> "Pattern":
        """As Wapiti spells it in a model."""
        first, *others = self.texts
        return Pattern((first[0].lower() + first[1:], *others), self.macros)
