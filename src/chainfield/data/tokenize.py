"""Raw text into tokens and sentences that keep their offsets.

A model stores its tokeniser's fields and version. To cut text otherwise, add a version to `_RULES`: new models get
the latest, and old ones keep theirs.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import regex
from numpy.typing import NDArray

from chainfield.document import WORD, Column, Document

# Scripts that put no spaces between words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰ]"
_LETTER = rf"[\w--{_UNSPACED}]"
_BREAK = r"[\n\r\x85\u2028\u2029]"
_LONGEST_WORD = 16


def _compile(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern, regex.VERSION1)


@dataclass(frozen=True)
class _Rules:
    """The regular expressions of one version of the tokeniser."""

    address: str  # of a web page, or for email
    mark: str  # one token that is no word or number
    sentence_stop: "regex.Pattern[str]"
    abbreviation: "regex.Pattern[str]"  # an initial, or a short word that is seldom anything but an abbreviation


_RULES = {
    1: _Rules(
        address=r"""(?:https?://|www\.)[!-~]{0,2000}[!-~--[.,;:!?'")\]>]]"""
        r"|[\w.+-]{1,64}@[a-zA-Z0-9-]++(?:\.[a-zA-Z0-9-]+)+",
        # Flags come first because \X counts back through a whole run of them.
        mark=r"\.{2,}|[\U0001F1E6-\U0001F1FF]{1,2}\p{M}*|(?![\s\p{Cc}\p{Cf}])\X",
        sentence_stop=_compile(
            r"""[.!?…।॥؟۔։።]["'»”’)\]]*+(?=[^\S\n\r]+["'«“‘(\[—–-]*+ ?[\p{Lu}\p{Lt}\p{Lo}])|[。！？]++[」』”’）]*+"""
        ),
        abbreviation=regex.compile(r"\p{L}|[A-Z][b-df-hj-np-tv-xz]{1,2}|vs"),
    )
}


@dataclass(frozen=True)
class Tokenizer:
    """By default it cuts finely, at every mark, which suits spans. `imitating` follows ready tokens."""

    unit: str = "word"
    spaces: str = "token"  # for characters: a space is a "token", is "skipped", or is a "boundary"
    whole_words: bool = False  # keep don't, 3.14, #tags and addresses whole
    whole_hyphenated: bool = False
    abbreviations: tuple[str, ...] = ()  # a full stop after these ends no sentence; with whole_words it is theirs
    clitics: tuple[str, ...] = ()  # such as n't and l', cut from their words
    vocabulary: tuple[str, ...] = ()  # words of unspaced scripts, found by longest match
    version: int = max(_RULES)

    def __post_init__(self) -> None:
        if self.version not in _RULES:
            raise ValueError(f"its tokeniser has version {self.version}, which only a newer release could have")

    @classmethod
    def imitating(cls, counts: Counter[str], unit: str = "word") -> "Tokenizer":
        """A tokeniser that cuts raw text about as some ready tokens were cut, given how often each occurs."""
        if unit == "char":
            return cls("char", "token" if counts[" "] else "skipped")

        def matching(pattern: str, least: int) -> tuple[str, ...]:
            fits = _compile(pattern).fullmatch
            return tuple(sorted(word for word, count in counts.items() if count >= least and fits(word)))

        hyphenated = sum(counts[word] for word in matching(r"\w+(?:-\w+)+", 1))
        stems = (word[:-1] for word in matching(r"(?:\p{L}+\.)+", 2))
        return cls(
            whole_words=True,
            whole_hyphenated=2 * hyphenated >= counts["-"],
            abbreviations=tuple(stem for stem in stems if counts[stem] < counts[f"{stem}."]),
            clitics=matching(r"n['’]t|['’]\p{Ll}{1,2}|\p{Ll}{1,2}['’]", 2),
            vocabulary=matching(rf"{_UNSPACED}{{2,{_LONGEST_WORD}}}", 1),
        )

    def __call__(self, document: Document) -> Document:
        """A raw document with its tokens and sentences."""
        text = document.text
        parts = self._token_pattern.split(text)  # gap, token, gap, …
        if self.whole_words and not text.isascii():
            parts = self._cut_unspaced(parts, text)
        ends = np.cumsum(np.fromiter(map(len, parts), np.int64, len(parts)))
        offsets, tokens = ends[:-1].reshape(-1, 2), parts[1::2]
        bounds = sorted({0, *self._sentence_starts(text, tokens, offsets), len(tokens)})
        return replace(
            document,
            columns={WORD: Column.of(tokens)},
            sentence_bounds=np.array(bounds, np.int64),
            raw_offsets=offsets,
            unit=self.unit,
        )

    @cached_property
    def _token_pattern(self) -> "regex.Pattern[str]":
        rules = _RULES[self.version]
        if self.unit == "char":
            return _compile(rf"([^{_BREAK}])" if self.spaces == "token" else r"(\S)")
        if not self.whole_words:
            return _compile(rf"(\d+(?:[.,:]\d+)+|{_LETTER}+|{rules.mark})")
        joiner = "[-'’]" if self.whole_hyphenated else "['’]"
        word = rf"{_LETTER}++(?:{joiner}{_LETTER}++)*"
        before = "|".join(regex.escape(clitic) for clitic in self.clitics if clitic.endswith(("'", "’")))
        after = "|".join(regex.escape(clitic) for clitic in self.clitics if not clitic.endswith(("'", "’")))
        choices = [
            # Plain words are most of any text, so they are tried first.
            r"[\p{Latin}\p{Cyrillic}]++(?=[ \n,])",
            rules.address,
            *([rf"(?:{'|'.join(map(regex.escape, self.abbreviations))})\.(?!\w)"] if self.abbreviations else []),
            *([rf"(?i:{before})(?=\p{{L}})"] if before else []),
            *([rf"(?<=\w)(?i:{after})\b|{_LETTER}+?(?=(?i:{after})\b)"] if after else []),
            rf"\d+(?:[.,:]\d+)+|(?:(?<!\w)[#@])?{word}|{_UNSPACED}+|[!?]{{2,}}|-{{2,}}|{rules.mark}",
        ]
        return _compile(f"({'|'.join(choices)})")

    def _cut_unspaced(self, parts: list[str], text: str) -> list[str]:
        """Cut runs of an unspaced script into known words, unless their line already has spaces between words."""
        if not _UNSPACED_RUN.search(text):
            return parts
        cut, position, line_end, spaced = parts[:1], len(parts[0]), -1, False
        for token, gap in zip(parts[1::2], parts[2::2], strict=True):
            if position > line_end:
                line_end = found.start() if (found := _LINE_BREAK.search(text, position)) else len(text)
                spaced = bool(_SPACED_WORDS.search(text, position, line_end))
            start = 0 if not spaced and _UNSPACED_RUN.match(token) else len(token)
            cut += [token, gap] if start else []
            while start < len(token):
                ends = range(min(len(token), start + _LONGEST_WORD), start + 1, -1)
                end = next((end for end in ends if token[start:end] in self._known_words), start + 1)
                cut += [token[start:end], gap if end == len(token) else ""]
                start = end
            position += len(token) + len(gap)
        return cut

    @cached_property
    def _known_words(self) -> frozenset[str]:
        return frozenset(self.vocabulary)

    def _sentence_starts(self, text: str, tokens: list[str], offsets: NDArray[np.int64]) -> list[int]:
        gaps = _SPACE if self.unit == "char" and self.spaces == "boundary" else _LINE_BREAK
        ends = [match.end() for match in gaps.finditer(text)]
        if self.unit == "word":
            rules = _RULES[self.version]
            stops = [match.span() for match in rules.sentence_stop.finditer(text)]
            owners = np.searchsorted(offsets[:, 0], [start for start, _ in stops], "right") - 1
            for token, (_, end) in zip(owners.tolist(), stops, strict=True):
                before = tokens[token - 1] if token and tokens[token] == "." else ""
                is_short = rules.abbreviation.fullmatch(before) or before in self.abbreviations
                if not (is_short or tokens[token][0].isalnum()):
                    ends.append(end)
        return np.searchsorted(offsets[:, 0], ends).tolist()


def abbreviations_in(texts: Iterable[str]) -> set[str]:
    """The short words that have a full stop after them, and more text after that."""
    return {word for text in texts for word in _SHORT_WORD_WITH_STOP.findall(text)}


def count_unspaced(text: str) -> int:
    """How many characters are in scripts that put no spaces between words."""
    return sum(map(len, _UNSPACED_RUN.findall(text)))


_SHORT_WORD_WITH_STOP = _compile(r"\b(\p{L}{2,4})\. ")
_UNSPACED_RUN = _compile(f"{_UNSPACED}+")
_SPACED_WORDS = _compile(f"{_UNSPACED} +{_UNSPACED}")
_LINE_BREAK = _compile(f"{_BREAK}+")
_SPACE = _compile(r"\s+")
