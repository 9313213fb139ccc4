"""Hard-wrapped prose: which line breaks stand only because a line was full."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from chainfield.data.normalize import Edit, normalize

# Scripts that put no spaces between words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰ]"
_NARROWEST, _WIDEST = 25, 140
# Not every program fills its lines to the last column.
_SLACK = 0.15
_SOFT_HYPHEN = "\u00ad"
_FIRST_WORD = regex.compile(rf"\s*(?:{UNSPACED}|\S+)?")
_ENDS_WITH_STOP = regex.compile(r"""(?r)[.!?:…।॥؟۔։።。]["'»)\]」』]*\Z""")
_LINE_END = regex.compile(r"(\r\n|[\n\r])")
_HYPHENATED = regex.compile(r"\w[-\u2010\u00ad]")
_ALL_UNSPACED = regex.compile(rf"(?:{UNSPACED}|[、。，！？：；「」（）])+")


def wrapped_lines(lines: Sequence[str], at_soft_hyphens: bool = True) -> list[bool]:
    """For each line, whether its paragraph goes on in the next. A soft hyphen shows that in any text."""
    goes_on = _full_lines_of_prose(lines)
    if at_soft_hyphens and _SOFT_HYPHEN in "".join(lines):
        for number, (line, following) in enumerate(pairwise(lines)):
            goes_on[number] |= ends_inside_word(line) and following.lstrip()[:1].isalnum()
    return goes_on


def ends_inside_word(line: str) -> bool:
    """Whether a line ends in a soft hyphen, which is shown only where a word is broken."""
    return line.rstrip().endswith(_SOFT_HYPHEN)


def _full_lines_of_prose(lines: Sequence[str]) -> list[bool]:
    """For each line, whether it ends only because it was full.

    A line is full if the next line's first word would not have fitted on it. Lists of names, messages or sentences
    have some full lines too. So nothing is joined unless full lines are the rule, and they add up to sentences.
    """
    no_joins = [False] * len(lines)
    lines = normalize("\n".join(lines)).split("\n")
    lines = [line.rstrip() for line in lines]
    widths = sorted(filter(None, map(len, lines)))
    width = widths[9 * len(widths) // 10] if widths else 0  # a few lines, such as addresses, may stick out
    if not _NARROWEST <= width <= _WIDEST:
        return no_joins

    is_full = no_joins.copy()
    full_in_sentence = full_at_stop = short_in_sentence = 0
    for number, (line, following) in enumerate(pairwise(lines)):
        if line and following:
            has_stop = ends_with_stop(line)
            fits = len(line) <= (1 + _SLACK) * width or " " not in line
            is_full[number] = fits and len(line) + _first_word_length(following) >= (1 - _SLACK) * width
            full_in_sentence += is_full[number] and not has_stop
            full_at_stop += is_full[number] and has_stop
            short_in_sentence += not is_full[number] and not has_stop
    if full_in_sentence < max(1, full_at_stop, short_in_sentence):
        return no_joins
    is_prose = [_is_prose(lines[rows]) for rows in paragraphs(is_full) if rows.stop - rows.start > 1]
    return is_full if 2 * sum(is_prose) >= len(is_prose) else no_joins


def paragraphs(goes_on: Sequence[bool]) -> Iterator[slice]:
    """The lines of each paragraph, given for each line whether its paragraph goes on in the next."""
    first = 0
    for number, has_more in enumerate(goes_on, 1):
        if not has_more:
            yield slice(first, number)
            first = number


def unwrapping_edits(text: str, at_soft_hyphens: bool) -> Iterator[Edit]:
    """What puts each wrapped paragraph of a text back on one line."""
    if "\n" not in text and "\r" not in text:
        return
    parts = _LINE_END.split(text)
    lines, line_ends = parts[::2], parts[1::2]
    position = 0
    joins = wrapped_lines(lines, at_soft_hyphens)
    for (line, following), line_end, goes_on in zip(pairwise(lines), line_ends, joins, strict=False):
        next_position = position + len(line) + len(line_end)
        if goes_on:
            before, after = line.rstrip(), following.lstrip()
            is_inside_word = _HYPHENATED.fullmatch(before[-2:]) or _ALL_UNSPACED.fullmatch(before[-1:] + after[:1])
            indent = len(following) - len(after)
            yield Edit(position + len(before), next_position + indent, "" if is_inside_word else " ")
        position = next_position


def ends_with_stop(line: str) -> bool:
    """Whether a line ends as a sentence does."""
    if line[-1:].islower():  # as most lines that have no stop do
        return False
    return _ENDS_WITH_STOP.match(normalize(line[-8:]).rstrip()) is not None


def _first_word_length(line: str) -> int:
    word = _FIRST_WORD.match(line)
    return word.end() if word else 0


def _is_prose(lines: list[str]) -> bool:
    goes_on_in_lower_case = lines[0].lstrip()[:1].isupper() and all(line.lstrip()[:1].islower() for line in lines[1:2])
    return goes_on_in_lower_case or ends_with_stop(lines[-1])
