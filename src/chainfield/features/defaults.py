"""The features that a tagger gets when it is given no template: one set for words, and one for characters.

`lower[-1]` is a view (see views.py) of the word before; `lower.tag[1]` is a derived column (see derived/) at the
word after. Cells with a space between them make one feature.
"""

import re

from chainfield.data.summary import CorpusSummary
from chainfield.document import WORD, Document
from chainfield.features.templates import Cell, Template
from chainfield.features.views import GRAM_PLACES, VIEWS


def windows(name: str, reach: int, *sizes: int) -> list[str]:
    """Each run of so many neighbouring tokens within `reach`."""
    cells = [f"{name}[{offset}]" for offset in range(-reach, reach + 1)]
    return [" ".join(cells[first : first + size]) for size in sizes for first in range(len(cells) - size + 1)]


_WORDS = [
    *("text[0]", "pattern[0]", "stem[0]"),
    *(f"prefix{size}[0]" for size in range(1, 5)),
    *(f"suffix{size}[0]" for size in range(1, 6)),
    *windows("lower", 2, 1),
    *windows("lower", 1, 2),
    *windows("shape", 1, 1, 2, 3),
    *("suffix2[-1]", "suffix2[1]", "suffix3[-1]", "suffix3[1]"),
]
_USUAL_TAGS_OF_WORDS = [
    # The usual tags of the neighbours let a word look further ahead than transitions do.
    *windows("lower.tags", 1, 1),
    *windows("lower.tag", 1, 2),
    *("lower.tag[-2]", "lower.tag[2]", "lower.tag[1] lower.tag[2]", "lower.tag[-1] lower.tag[1]"),
    *("lower.tag[-1] lower[0]", "lower[0] lower.tag[1]", "lower.tag[0] shape[0]"),
    # For a new word, those of its parts.
    *("stem.tags[0]", "prefix1.tags[0]", "suffix1.tags[0]", "suffix3.tags[0]", "suffix3.tag[1]"),
    *("stem.tag[0] suffix2[0]", "prefix1.tag[0] suffix1.tag[0]", "lower.tag[0] suffix3.tag[0]"),
]
_WORDS_IN_A_TEXT = [
    "elsewhere.case[0] shape[0]",
    "elsewhere.count[0] shape[0]",
    "elsewhere.before[0]",
    "elsewhere.after[0]",
]
# Where spans follow each other with nothing between, the words and marks around a boundary are the evidence.
_WORDS_IN_A_RECORD = [
    *("lower[-2] lower[-1]", "lower[1] lower[2]", "lower[-1] shape[0]", "shape[0] lower[1]"),
    *("shape[-2] shape[-1]", "shape[1] shape[2]"),
]
_CHARACTERS = [
    *windows("text", 2, 1, 2),
    "text[-1] text[1]",
    *("text[-1] script[0]", "script[-1] text[0]", "text[0] script[1]", "script[0] text[1]"),
    *windows("script", 2, 1, 2, 3),
    *windows("category", 2, 1, 2, 3),
]
_USUAL_TAGS_OF_CHARACTERS = [
    *windows("text.tags", 1, 1),
    *windows("text.tag", 2, 3),
    *("text.tag[-1] text[0]", "text[0] text.tag[1]"),
]
# In less data than this, leaving out a fold changes a word's usual tag, and the model learns to distrust it.
_TOKENS_FOR_FOLDS = 2000
# LIST stands for the name of a list of phrases.
_WORDS_IN_A_LIST = [*windows("LIST.place", 1, 1), "LIST.place[0] shape[0]", "LIST.starts[0]"]
_CHARACTERS_IN_A_LIST = [
    *("LIST.place[0]", "LIST.starts[0]", "LIST.ends[0]", "LIST.through[0]", "LIST.starts[-1]", "LIST.ends[1]"),
    *("LIST.place[0] text[0]", "LIST.starts[0] text[0]", "LIST.ends[0] text[0]"),
    *("LIST.ends[-1] LIST.starts[0]", "LIST.ends[0] LIST.starts[1]", "LIST.ends[-1] LIST.starts[1]"),
    "LIST.starts[0] LIST.through[0] LIST.ends[0]",
]
# For the learnt tokeniser. GAP stands for the column that says whether a space comes before an atom.
_ATOMS = [
    *("lower[0] GAP[0] GAP[1]", "lower[-1] GAP[0]", "lower[1] GAP[1]"),
    *("lower[-1] GAP[0] lower[0]", "lower[0] GAP[1] lower[1]"),
    *("shape[-1] GAP[0] shape[0] GAP[1] shape[1]", "shape[0] GAP[1] shape[1] GAP[2] shape[2]"),
    *("pattern[-2] GAP[-1] pattern[-1] GAP[0] shape[0]", "pattern[0] GAP[1] shape[1]"),
    *("category[-1] GAP[0] category[0]", "category[0] GAP[1] category[1]", "shape[-1] GAP[0]"),
]
_CELL = re.compile(r"(\S+)\[(-?\d+)\]")


def default_templates(first: Document, summary: CorpusSummary, has_spans: bool) -> list[Template]:
    """The templates for a corpus. Its `first` document shows the unit and the columns."""
    has_folds = summary.token_count >= _TOKENS_FOR_FOLDS
    if first.unit == "char":
        templates = list(map(named, _CHARACTERS))
        if has_folds:
            templates += map(named, _USUAL_TAGS_OF_CHARACTERS)
        if has_folds and has_spans:
            templates += list_templates("span", "char")
    else:
        templates = list(map(named, _WORDS))
        if has_folds:
            templates += map(named, _USUAL_TAGS_OF_WORDS)
        if has_spans and summary.has_texts:
            templates += map(named, _WORDS_IN_A_TEXT)
            if not summary.is_mostly_outside:
                templates += map(named, _WORDS_IN_A_RECORD)
            elif has_folds:
                templates += list_templates("span", "word")
        # A run of letters is the same feature wherever in the word it stands.
        places = [(size, start) for size in (1, 3) for start in range(GRAM_PLACES)]
        templates += [("letters[0]=", Cell(WORD, f"gram{size}@{start}", 0)) for size, start in places]
    for column in first.columns:
        if column != WORD:
            pairs = ["lower[0] IT[-1]", "lower[0] IT[0]", "lower[0] IT[1]", "lower[-1] IT[0]", "lower[1] IT[0]"]
            templates += [named(spec, {"IT": column}) for spec in [*windows("IT", 2, 1, 2, 3), *pairs]]
    return [("bias",), *templates]


def caseless_templates(first: Document, summary: CorpusSummary) -> list[Template]:
    """Those for spans in words that have been put in lower case. The templates that then say nothing are left out."""
    useless = set(map(named, ["text[0]", *_WORDS_IN_A_TEXT]))
    return [template for template in default_templates(first, summary, True) if template not in useless]


def atom_templates(gap_column: str, is_unspaced: bool) -> list[Template]:
    """The templates of the learnt tokeniser. Where spaces part most words, a few are enough."""
    templates = [("bias",), *(named(spec, {"GAP": gap_column}) for spec in _ATOMS)]
    if is_unspaced:
        templates += [*map(named, _CHARACTERS + _USUAL_TAGS_OF_CHARACTERS), *list_templates("span", "char")]
    return templates


def list_templates(name: str, unit: str) -> list[Template]:
    """The features of the list of phrases that has this name."""
    return [
        named(spec.replace("LIST", name)) for spec in (_CHARACTERS_IN_A_LIST if unit == "char" else _WORDS_IN_A_LIST)
    ]


def named(spec: str, aliases: dict[str, str] | None = None) -> Template:
    """The template whose features read like `lower[-1] lower[0]=in paris`. An alias stands for an input column."""
    titles: list[str] = []
    pieces: list[str | Cell] = []
    for name, offset in _CELL.findall(spec):
        column = (aliases or {}).get(name)
        titles.append(f"{name if column is None else 'column' + column}[{offset}]")
        pieces += [" ", Cell(WORD, name, int(offset)) if name in VIEWS else Cell(column or name, "text", int(offset))]
    return (" ".join(titles) + "=", *pieces[1:])
