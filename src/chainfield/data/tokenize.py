"""Raw text into tokens and sentences that keep their offsets.

A model stores its tokeniser's fields and version. To cut text otherwise, add a version to `_RULES`: new models get
the latest, and old ones keep theirs.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
import regex
from numpy.typing import NDArray

from chainfield.data.normalize import EditedText, is_plain, normalize, normalize_with_offsets, normalize_words
from chainfield.data.wrapping import UNSPACED, unwrapping_edits
from chainfield.document import WORD, Batch, Column, Document, joined_column, one_sentence
from chainfield.native.substrings import offsets_of, substrings

_LETTER = rf"[\w--{UNSPACED}]"
_BREAK = r"[\n\r\x85\u2028\u2029]"
_PLAIN_LETTERS = "a-zA-Zа-яА-Я"  # words of these are most of many texts, and much quicker to match than any word
_LONGEST_WORD = 16
# A line with a space for every so many letters of an unspaced script has been cut into words already.
_LETTERS_PER_SPACE = 4


# Searches pass concurrent=False. Otherwise each match hands the GIL to another thread, which takes longer than it does.
def _compile(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern, regex.VERSION1)


@dataclass(frozen=True)
class _Rules:
    """The regular expressions of one version of the tokeniser."""

    address: str  # of a web page, or for email
    mark: str  # one token that is no word or number
    sentence_stop: "regex.Pattern[str]"
    abbreviation: "regex.Pattern[str]"  # an initial, or a short word that is seldom anything but an abbreviation
    cuts_plain_spelling: bool = False
    joins_at_soft_hyphens: bool = False  # also in text that does not look wrapped
    counts_spaces: bool = False  # if not, one space shows that a line of an unspaced script is already cut


_ADDRESS = (
    r"""(?:https?://|www\.)[!-~]{0,2000}[!-~--[.,;:!?'")\]>]]"""
    r"|[\w.+-]{1,64}+@[a-zA-Z0-9-]++(?:\.[a-zA-Z0-9-]+)+"
)
# Flags come first because \X counts back through a whole run of them.
_MARK = r"\.{2,}|[\U0001F1E6-\U0001F1FF]{1,2}\p{M}*|(?![\s\p{Cc}\p{Cf}])\X"
_ABBREVIATION = regex.compile(r"\p{L}|[A-Z][b-df-hj-np-tv-xz]{1,2}|vs")
_RULES = {
    1: _Rules(
        _ADDRESS,
        _MARK,
        _compile(
            r"""[.!?…।॥؟۔։።]["'»”’)\]]*+(?=[^\S\n\r]+["'«“‘(\[—–-]*+ ?[\p{Lu}\p{Lt}\p{Lo}])|[。！？]++[」』”’）]*+"""
        ),
        _ABBREVIATION,
    ),
    2: _Rules(
        _ADDRESS,
        _MARK,
        _compile(
            r"""[.!?।॥؟۔։።]["'»)\]]*+(?=\s++["'«(\[—–-]*+ ?[\p{Lu}\p{Lt}\p{Lo}])"""
            rf"""|(?:。|[!?](?<={UNSPACED}.))[。!?]*+[」』"')]*+"""
        ),
        _ABBREVIATION,
        cuts_plain_spelling=True,
        counts_spaces=True,
    ),
}
_RULES[3] = replace(_RULES[2], joins_at_soft_hyphens=True)
# A quick test, which passes every text in which some version's `sentence_stop` is found before the end.
_MAY_HAVE_INNER_STOP = re.compile(r"[.!?…।॥؟۔։።。！？].", re.DOTALL)
# What ends a sentence wherever it stands, for each value of `Tokenizer.breaks`.
_BREAKS = {
    "line": _compile(f"{_BREAK}+"),
    "paragraph": _compile(r"(?>\r\n|[\n\r])[^\S\n\r]*+[\n\r]|\u2029"),
    "none": _compile("(?!)"),
}


@dataclass(slots=True)
class PreparedText:
    """A document's text as it is cut: unwrapped, and in its plain spelling."""

    document: Document
    text: str
    steps: tuple[EditedText, ...] = ()  # the edits that led to `text`
    may_have_breaks: bool = True

    def tokenized(
        self, tokens: list[str], offsets: NDArray[np.int64], sentence_starts: list[int], parted: Sequence[int] = ()
    ) -> Document:
        """The document with these tokens of `text`, each spelled as the document has it, and with its offsets there.

        The `parted` tokens are words of a longer one. Any that the text does not spell, as `de` in `du`, is kept.
        """
        if tokens and not sentence_starts:
            bounds = one_sentence(len(tokens))
        else:
            bounds = np.array(sorted({0, *sentence_starts, len(tokens)}), np.int64)
        if self.steps and self.text != (original := self.document.text):
            in_text = zip(parted, substrings(self.text, offsets[list(parted)]), strict=True)
            unspelled = {number: tokens[number] for number, spelling in in_text if tokens[number] != spelling}
            had_text = offsets[:, 0] < offsets[:, 1]
            for step in reversed(self.steps):
                offsets = step.original_offsets(offsets)
            # One character, such as a ligature, may have given several tokens. The first of them stands for it.
            is_kept = (offsets[:, 0] < offsets[:, 1]) | ~had_text
            tokens = substrings(original, offsets)
            for number, token in unspelled.items():
                tokens[number] = token
            if not is_kept.all():
                tokens, offsets = list(compress(tokens, is_kept)), offsets[is_kept]
                bounds = np.unique(np.searchsorted(np.flatnonzero(is_kept), bounds))
        return self.document.replace(
            columns={WORD: Column.of_list(tokens)}, sentence_bounds=bounds, raw_offsets=offsets
        )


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
    cuts_at_stops: bool = True  # a full stop or the like can end a sentence
    false_stops: tuple[str, ...] = ()  # those that stood inside a span in training, as `stop_before` gives them
    breaks: str = "line"  # what else ends one: each "line" break, a blank line after a "paragraph", or "none"
    unwraps: bool = False  # the line breaks of hard-wrapped prose read as spaces
    normalizes: bool = False  # the model reads each word in its plain spelling
    keeps_half_width: bool = False  # the training data uses half-width katakana, so they may mean something
    version: int = max(_RULES)

    def __post_init__(self) -> None:
        if self.version not in _RULES:
            raise ValueError(f"its tokeniser has version {self.version}, which only a newer release could have")
        if self.breaks not in _BREAKS:
            raise ValueError("its tokeniser is invalid")

    @classmethod
    def imitating(cls, counts: Counter[str], unit: str = "word") -> "Tokenizer":
        """A tokeniser that cuts raw text about as some ready tokens were cut, given how often each occurs."""
        if unit == "char":
            return cls("char", "token" if counts[" "] else "skipped")

        # None of the patterns below fits a word of ASCII letters and digits.
        unusual = [word for word in counts if not (word.isascii() and word.isalnum())]

        def matching(pattern: str, least: int) -> tuple[str, ...]:
            fitting = filter(partial(_compile(pattern).fullmatch, concurrent=False), unusual)
            return tuple(sorted(word for word in fitting if counts[word] >= least))

        hyphenated = sum(counts[word] for word in matching(r"\w+(?:-\w+)+", 1))
        stems = (word[:-1] for word in matching(r"(?:\p{L}+\.)+", 2))
        return cls(
            whole_words=True,
            whole_hyphenated=2 * hyphenated >= counts["-"],
            abbreviations=tuple(stem for stem in stems if counts[stem] < counts[f"{stem}."]),
            clitics=matching(r"n['’]t|['’]\p{Ll}{1,2}|\p{Ll}{1,2}['’]", 2),
            vocabulary=matching(rf"{UNSPACED}{{2,{_LONGEST_WORD}}}", 1),
        )

    def __call__(self, document: Document) -> Document:
        """A raw document with its tokens and sentences."""
        prepared = self.prepare(document)
        text = prepared.text
        parts = self._token_pattern.split(text, concurrent=False)
        if self.whole_words and not text.isascii():
            parts = self._cut_unspaced(parts, text)
        tokens, offsets = parts[1::2], offsets_of(parts)
        starts = self.starts_after_breaks(prepared, offsets)
        if self.unit == "word" and self.cuts_at_stops:
            starts += self._starts_after_stops(text, tokens, offsets)
        return prepared.tokenized(tokens, offsets, starts)

    def prepare(self, document: Document) -> PreparedText:
        """The text of a raw document, ready to be cut."""
        if document.unit != self.unit:
            document = document.replace(unit=self.unit)
        text = document.text
        if text.isprintable() and is_plain(text):  # no line break is printable
            return PreparedText(document, text, may_have_breaks=False)
        # Lines that merely stand side by side come from a reader, which has found that they are not wrapped.
        rules, unwraps = _RULES[self.version], self.unwraps and document.is_one_text
        steps = [EditedText.of(text, unwrapping_edits(text, rules.joins_at_soft_hyphens) if unwraps else ())]
        if rules.cuts_plain_spelling:
            steps.append(normalize_with_offsets(steps[0].text, self.keeps_half_width))
        return PreparedText(document, steps[-1].text, tuple(steps))

    def starts_after_breaks(self, prepared: PreparedText, offsets: NDArray[np.int64]) -> list[int]:
        """Which tokens, with these offsets (n, 2) in the prepared text, follow a break that ends a sentence."""
        if self.unit == "char" and self.spaces == "boundary":
            gaps = _SPACE
        elif prepared.may_have_breaks:
            gaps = _BREAKS[self.breaks if prepared.document.is_one_text else "line"]
        else:
            return []
        ends = [match.end() for match in gaps.finditer(prepared.text, concurrent=False)]
        return offsets[:, 0].searchsorted(ends).tolist() if ends else []

    def for_model(self, document: Document) -> Document:
        """A tokenised document with its words as the model reads them."""
        return self.batch_for_model(Batch([document]))[0]

    def batch_for_model(self, documents: Batch) -> Batch:
        """As `for_model`, with each distinct word of all the documents looked at once."""
        if not self.normalizes or WORD not in documents[0].columns:
            return documents
        words = joined_column(documents, WORD)
        plain = normalize_words(words, self.keeps_half_width)
        return documents if plain is words else documents.with_column(WORD, plain)

    @cached_property
    def atom_pattern(self) -> "regex.Pattern[str]":
        """It finds the smallest pieces of text that a learnt tokeniser may join into a token."""
        rules = _RULES[self.version]
        letters = rf"[\p{{L}}--{UNSPACED}][\p{{L}}\p{{M}}--{UNSPACED}]*+"
        return _compile(
            rf"(?=\S)([{_PLAIN_LETTERS}]++(?=[ \n,])|{rules.address}|\d+(?:[.,:]\d+)*|{letters}|{rules.mark})"
        )

    @cached_property
    def _token_pattern(self) -> "regex.Pattern[str]":
        rules = _RULES[self.version]
        if self.unit == "char":
            return _compile(rf"([^{_BREAK}])" if self.spaces == "token" else r"(\S)")
        if not self.whole_words:
            return _compile(rf"(?=\S)([{_PLAIN_LETTERS}]+\b|\d+(?:[.,:]\d+)+|{_LETTER}+|{rules.mark})")
        joiner = "[-'’]" if self.whole_hyphenated else "['’]"
        word = rf"{_LETTER}++(?:{joiner}{_LETTER}++)*"
        before = "|".join(regex.escape(clitic) for clitic in self.clitics if clitic.endswith(("'", "’")))
        after = "|".join(regex.escape(clitic) for clitic in self.clitics if not clitic.endswith(("'", "’")))
        choices = [
            # Plain words and marks are most of any text, so they are tried first.
            r"[\p{Latin}\p{Cyrillic}]++(?=[ \n,])|[,.](?![^ \n])",
            rules.address,
            *([rf"(?:{'|'.join(map(regex.escape, self.abbreviations))})\.(?!\w)"] if self.abbreviations else []),
            # So are other plain words and single marks, before the slow search for clitics.
            rf"""[{_PLAIN_LETTERS}]++(?![\w'’-])|[()":;](?![^ -~])""",
            *([rf"(?i:{before})(?=\p{{L}})"] if before else []),
            *([rf"(?<=\w)(?i:{after})\b|{_LETTER}+?(?=(?i:{after})\b)"] if after else []),
            rf"\d+(?:[.,:]\d+)+|(?:(?<!\w)[#@])?{word}|{UNSPACED}+|[!?]{{2,}}|-{{2,}}|{rules.mark}",
        ]
        # Without the first test, every choice would be tried at every space.
        return _compile(rf"(?=\S)({'|'.join(choices)})")

    def _cut_unspaced(self, parts: list[str], text: str) -> list[str]:
        """Cut runs of an unspaced script into known words, unless their line already has spaces between words."""
        runs = [run.span() for run in _UNSPACED_RUN.finditer(text, concurrent=False)]
        if not runs:
            return parts
        starts = offsets_of(parts)[:, 0]
        line_bounds = [0, *(found.end() for found in _BREAKS["line"].finditer(text, concurrent=False)), len(text)]
        cut: list[str] = []
        done, line_end, is_spaced = 0, 0, False
        for (run_start, _), tokens in zip(runs, starts.searchsorted(runs).tolist(), strict=True):
            if run_start >= line_end:
                line = bisect_right(line_bounds, run_start)
                line_end = line_bounds[line]
                is_spaced = self._is_spaced(text[line_bounds[line - 1] : line_end])
            for token in () if is_spaced else range(*tokens):
                cut += [*parts[done : 2 * token + 1], *self._longest_words(parts[2 * token + 1])]
                done = 2 * token + 2
        return cut + parts[done:]

    def _longest_words(self, run: str) -> list[str]:
        """The known words and single characters of a run, with an empty gap between each two."""
        parts, start = [], 0
        while start < len(run):
            ends = range(min(len(run), start + _LONGEST_WORD), start + 1, -1)
            end = next((end for end in ends if run[start:end] in self._known_words), start + 1)
            parts += [run[start:end], ""]
            start = end
        return parts[:-1]

    @cached_property
    def _known_words(self) -> frozenset[str]:
        return frozenset(self.vocabulary)

    @cached_property
    def _false_stops(self) -> frozenset[str]:
        return frozenset(self.false_stops)

    def _is_spaced(self, line: str) -> bool:
        spaces = len(_SPACE_BETWEEN_UNSPACED.findall(line))
        if _RULES[self.version].counts_spaces:
            return _LETTERS_PER_SPACE * spaces >= count_unspaced(line)
        return spaces > 0

    def _starts_after_stops(self, text: str, tokens: list[str], offsets: NDArray[np.int64]) -> list[int]:
        if not _MAY_HAVE_INNER_STOP.search(text):
            return []
        rules, ends = _RULES[self.version], []
        if not (stops := [match.span() for match in rules.sentence_stop.finditer(text, concurrent=False)]):
            return []
        owners = offsets[:, 0].searchsorted([start for start, _ in stops], "right") - 1
        for token, (_, end) in zip(owners.tolist(), stops, strict=True):
            before = tokens[token - 1] if token and tokens[token] == "." else ""
            is_short = rules.abbreviation.fullmatch(before) or before in self.abbreviations
            is_false = self.false_stops and stop_before(text, end) in self._false_stops
            if not (is_short or is_false or tokens[token][0].isalnum()):
                ends.append(end)
        return offsets[:, 0].searchsorted(ends).tolist()


def stop_before(text: str, position: int) -> str:
    """The stop that ends at `position`, with the word before it: `purr?`, or `0.` for any number."""
    stop = _WORD_AND_STOP.match(normalize(text[max(position - 100, 0) : position]))
    return _DIGITS.sub("0", "".join(stop[0].split())).lower() if stop else ""


def count_unspaced(text: str) -> int:
    """How many characters are in scripts that put no spaces between words."""
    return sum(map(len, _UNSPACED_RUN.findall(text)))


_WORD_AND_STOP = _compile(r"(?r)\w{0,20}(?:\s*+[^\w\s]){1,6}")
_DIGITS = _compile(r"\d+")
# The range rules out most other letters before their script is looked up.
_UNSPACED_RUN = _compile(rf"[[\u0e00-\U0010ffff]&&{UNSPACED}]+")
_SPACE_BETWEEN_UNSPACED = _compile(f"{UNSPACED} +(?={UNSPACED})")
_SPACE = _compile(r"\s+")
