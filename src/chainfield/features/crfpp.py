"""Template files: those of CRF++, and those of Wapiti, which can say more."""

import re
from dataclasses import dataclass, field, replace

from chainfield.document import column_name
from chainfield.errors import InputError
from chainfield.features.patterns.syntax import Pattern
from chainfield.features.templates import Cell, Template
from chainfield.runtime.files import PathLike, display_name, read_text
from chainfield.runtime.limits import MAX_TEMPLATE_REACH

# What CRF++ lacks: a line that starts with u, b or *; any macro but %x; an absolute row; a comment after a template.
_ONLY_WAPITI = re.compile(r"^[ub*]|%[XtTmM]\[|%x\[@|\s#")


@dataclass(frozen=True)
class TemplateFile:
    """The lines of a template file, parsed. One in Wapiti's dialect has only `patterns`, and no templates."""

    unigrams: list[Template]
    has_transitions: bool  # a bare B
    bigrams: list[Template] = field(default_factory=list)  # B lines with macros: features of a transition
    patterns: tuple[Pattern, ...] = ()  # every line
    follows_crfpp: bool = True
    cell_encoding: str | None = None  # as in `PatternSource`, where training goes on from a model that has one

    @property
    def state_patterns(self) -> list[Pattern]:
        """The lines that give features of a token."""
        return [pattern for pattern in self.patterns if pattern.scores_labels]

    @property
    def edge_patterns(self) -> list[Pattern]:
        """The lines that give features of a transition."""
        return [pattern for pattern in self.patterns if pattern.scores_transitions and pattern.macros]


def read_template(path: PathLike, column_count: int, encoding: str | None = None) -> TemplateFile:
    """Read a template for data with `column_count` columns before its label. It is CRF++'s if it can be."""
    name, patterns = display_name(path), []
    stripped = (line.strip(" \t") for line in re.split(r"\r\n|\r|\n", read_text(path, encoding)))
    lines = {number: line for number, line in enumerate(stripped, 1) if line and not line.startswith("#")}
    follows_crfpp = not any(map(_ONLY_WAPITI.search, lines.values()))
    for number, line in lines.items():
        try:
            pattern = Pattern.parse(line if follows_crfpp else line.partition("#")[0].rstrip(" \t"))
            _check_cells(pattern, column_count)
        except InputError as error:
            raise InputError.at(name, number, str(error)) from None
        patterns.append(pattern if follows_crfpp else pattern.with_small_initial())

    has_transitions = any(pattern.scores_transitions and not pattern.macros for pattern in patterns)
    file = TemplateFile([], has_transitions, patterns=tuple(patterns), follows_crfpp=follows_crfpp)
    if not file.state_patterns and not file.edge_patterns:
        raise InputError.at(name, None, "the template has no U line. Add one, such as U00:%x[0,0].")
    if not follows_crfpp:
        return file
    unigrams, bigrams = (list(map(_as_template, part)) for part in (file.state_patterns, file.edge_patterns))
    return replace(file, unigrams=unigrams, bigrams=bigrams)


def _check_cells(pattern: Pattern, column_count: int) -> None:
    for macro in pattern.macros:
        if abs(macro.row) > MAX_TEMPLATE_REACH:
            raise InputError(f"row {macro.row} is too far away. Stay within {MAX_TEMPLATE_REACH} tokens.")
        if macro.column >= column_count:
            remedy = f"Use columns 0 to {column_count - 1}."
            raise InputError(f"the data has no column {macro.column} before its label. {remedy}")


def _as_template(pattern: Pattern) -> Template:
    pieces: list[str | Cell] = [pattern.texts[0]]
    for macro, text in zip(pattern.macros, pattern.texts[1:], strict=True):
        pieces += [Cell(column_name(macro.column), "text", macro.row), text]
    return tuple(pieces)
