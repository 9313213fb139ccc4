"""The features that a tagger gets when it is given no template: one set for words, and one for characters.

`lower[-1]` is a view (see views.py) of the word before; `lower.tag[1]` is a derived column (see derived.py) at the
word after. Cells with a space between them make one feature.
"""

import re
from collections.abc import Sequence

from chainfield.distributed import ALONE, Ranks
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
_CELL = re.compile(r"(\S+)\[(-?\d+)\]")


def default_templates(documents: Sequence[Document], has_spans: bool, ranks: Ranks = ALONE) -> list[Template]:
    """For training on these documents, and those of the other ranks."""
    has_folds = sum(ranks.gather(sum(map(len, documents)))) >= _TOKENS_FOR_FOLDS
    has_texts = any(ranks.gather(any(document.is_one_text for document in documents)))
    if documents[0].unit == "char":
        templates = list(map(named, _CHARACTERS + _USUAL_TAGS_OF_CHARACTERS * has_folds))
        templates += list_templates("span", "char") * (has_spans and has_folds)
    else:
        specs = _WORDS + _USUAL_TAGS_OF_WORDS * has_folds + _WORDS_IN_A_TEXT * (has_spans and has_texts)
        templates = list(map(named, specs))
        # A run of letters is the same feature wherever in the word it stands.
        places = [(size, first) for size in (1, 3) for first in range(GRAM_PLACES)]
        templates += [("letters[0]=", Cell(WORD, f"gram{size}@{first}", 0)) for size, first in places]
    for column in documents[0].columns:
        if column != WORD:
            pairs = ["lower[0] IT[-1]", "lower[0] IT[0]", "lower[0] IT[1]", "lower[-1] IT[0]", "lower[1] IT[0]"]
            templates += [named(spec, {"IT": column}) for spec in [*windows("IT", 2, 1, 2, 3), *pairs]]
    return [("bias",), *templates]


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
