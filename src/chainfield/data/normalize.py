"""One plain spelling for text that can be typed in several ways.

Accents join their letters (NFC). Invisible characters, such as soft hyphens, go. Typographic quotes, hyphens and
spaces, full-width forms and ligatures become the ordinary ones. Unlike NFKC, this leaves alone what has a meaning of
its own, such as ² and ™.

Saved models depend on this spelling. To change it, add a version of the tokeniser and of the sources that use it.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import regex
from numpy.typing import NDArray

from chainfield.document import Column

_PLAIN_MARKS = {
    **dict.fromkeys("‘’‚‛ʼ´", "'"),
    **dict.fromkeys("“”„‟", '"'),
    **dict.fromkeys("\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{MINUS SIGN}", "-"),
}
_VARIANT_TYPES = ("Wide", "Narrow", "Font", "Nobreak", "Small", "Vertical", "Initial", "Medial", "Final", "Isolated")
# Thai and Lao type their vowel AM as one character, so that is its plain spelling.
_VARIANT = "[" + "".join(rf"\p{{dt={name}}}" for name in _VARIANT_TYPES) + r"[\p{dt=Compat}&&[\p{L}\p{P}\p{Z}]--[ำຳ]]]"
_INVISIBLE = r"\p{Default_Ignorable_Code_Point}"
_ATTACHED = r"[\p{NFC_QC=M}\p{Variation_Selector}ﾞﾟ]"  # belongs with the character before it

# This class rules out most characters of most texts at little cost. Python's own `re` is the quickest to search for it.
_RARE = r"[^\x00-\x9f«»À-ıЁА-яё–—一-鿿]"
_UNUSUAL = regex.compile(
    rf"{_RARE}(?<=[{_VARIANT}{_INVISIBLE}{_ATTACHED}\p{{NFC_QC=N}}{''.join(_PLAIN_MARKS)}])"
    rf"[{_ATTACHED}\p{{M}}]*",
    regex.VERSION1,
)
_IS_VARIANT = regex.compile(_VARIANT, regex.VERSION1).match
_IS_INVISIBLE = regex.compile(_INVISIBLE).match
_IS_ATTACHED = regex.compile(_ATTACHED).match
_HALF_WIDTH = regex.compile("[\uff61-\uffdc\uffe8-\uffee]")
# These invisible characters hold the parts of one emoji together.
_IS_IN_EMOJI = regex.compile(r"\u200d\p{Extended_Pictographic}|[\U000e0020-\U000e007f]").match
_WRAP_IN_WORD = regex.compile(r"[^\S\n\r]*+[\n\r]\s*+")


class Edit(NamedTuple):
    """A text's characters start:end are to read as `replacement`."""

    start: int
    end: int
    replacement: str


@dataclass(frozen=True, eq=False)
class EditedText:
    """A text after some edits, with the way back to offsets in the text before them."""

    text: str
    # For each of E edits that changed the length, and first an empty one at 0: where it starts and ends.
    old_places: NDArray[np.int64] | None = None  # (E + 1, 2)
    new_places: NDArray[np.int64] | None = None  # (E + 1, 2)

    @classmethod
    def of(cls, text: str, edits: Iterable[Edit]) -> Self:
        """Apply edits, which are in order and do not overlap."""
        parts, places = [], [(0, 0, 0, 0)]
        position = growth = 0
        for start, end, replacement in edits:
            parts += [text[position:start], replacement]
            position = end
            if len(replacement) != end - start:
                places.append((start, end, start + growth, start + growth + len(replacement)))
                growth += len(replacement) - (end - start)
        edited = "".join([*parts, text[position:]]) if parts else text
        if len(places) == 1:
            return cls(edited)
        table = np.array(places, np.int64)
        return cls(edited, table[:, :2], table[:, 2:])

    def original_offsets(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        """(n, 2): where stretches of `text` stood. None takes in deleted characters at its ends.

        A replacement belongs whole to the stretch that has its first character, so another may come out empty.
        """
        if self.old_places is None or self.new_places is None:
            return offsets
        new_starts, new_ends = self.new_places.T
        original = np.empty_like(offsets)
        for side, positions in enumerate(offsets.T):
            edits = np.maximum(np.searchsorted(new_starts, positions) - 1, 0)
            if side == 0:
                edits = np.maximum(edits, np.searchsorted(new_ends, positions, "right") - 1)
            original[:, side] = self.old_places[edits, 1] + np.maximum(positions - new_ends[edits], 0)
        return original


def normalize(text: str, keep_half_width: bool = False) -> str:
    """The text in its plain spelling. Half-width katakana and their marks may be left as they are."""
    if text.isascii():
        return text
    if not is_plain(text):
        text = normalize_with_offsets(text, keep_half_width).text
    return unicodedata.normalize("NFC", text)


def is_plain(text: str) -> bool:
    """Whether `normalize_with_offsets` surely has nothing to change."""
    return text.isascii() or not re.search(_RARE, text) or _UNUSUAL.search(text, concurrent=False) is None


def normalize_with_offsets(text: str, keep_half_width: bool = False) -> EditedText:
    """The plain spelling to cut into tokens, whose offsets then lead back to `text`."""
    return EditedText(text) if text.isascii() else EditedText.of(text, _respellings(text, keep_half_width))


def count_half_width(text: str) -> int:
    """How many characters are half-width forms."""
    return len(_HALF_WIDTH.findall(text))


def normalize_words(words: Column, keep_half_width: bool = False) -> Column:
    """Tokens in their plain spelling; the same column if they have it. The work is done once for each distinct word."""
    strings, codes = words.as_held()
    joined = "\0".join(strings)
    if (plain := _normalize_unwrapped(joined, keep_half_width)) == joined:
        return words
    spellings = plain.split("\0")
    if len(spellings) != len(strings):  # some word holds the separator
        spellings = [_normalize_unwrapped(word, keep_half_width) for word in strings]
    if "" in spellings:
        spellings = [spelling or (word and " ") for word, spelling in zip(strings, spellings, strict=True)]
    return Column.of_held(spellings, codes)


def fold_case(text: str) -> str:
    """One spelling for a text in any letter case. Going through capitals unites ß with ss, and Turkish ı with i."""
    return text.upper().casefold().replace("i\N{COMBINING DOT ABOVE}", "i")


def _normalize_unwrapped(words: str, keep_half_width: bool) -> str:
    plain = normalize(words, keep_half_width)
    return _WRAP_IN_WORD.sub("", plain) if "\n" in plain or "\r" in plain else plain


def _respellings(text: str, keep_half_width: bool) -> Iterator[Edit]:
    done = 0
    for match in _UNUSUAL.finditer(text, concurrent=False):
        start, end = match.span()
        if _IS_IN_EMOJI(text, start) or (keep_half_width and _HALF_WIDTH.match(text, start)):
            continue
        if start > done and _IS_ATTACHED(text, start) and text[start - 1].isprintable():
            start -= 1
        if keep_half_width and (voicing_mark := _HALF_WIDTH.search(text, match.start(), end)):
            end = voicing_mark.start()
        yield Edit(start, end, _plain_spelling(text[start:end]))
        done = end


def _ordinary_form(character: str) -> str:
    form = unicodedata.normalize("NFKC", character) if _IS_VARIANT(character) else character
    # NFKC spells a lone accent, such as ￣, as a space with a mark on it.
    return character if len(form) > 1 and form[0] == " " else form


@lru_cache(4096)
def _plain_spelling(cluster: str) -> str:
    """Of one character with its accents."""
    letters = "".join(_ordinary_form(character) for character in cluster if not _IS_INVISIBLE(character))
    return "".join(_PLAIN_MARKS.get(letter, letter) for letter in unicodedata.normalize("NFC", letters))
