"""A file of rules, and where they match."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from chainfield.data.alignment import without_overlaps
from chainfield.data.tokenize import Tokenizer
from chainfield.document import WORD, Column, Document, Span, first_tokens, joined_bounds, joined_columns
from chainfield.errors import InputError
from chainfield.features.derived.letters import Letters
from chainfield.features.derived.patterns import is_pattern
from chainfield.features.derived.phrases import Entry, Phrases, read_entries, spellings_of
from chainfield.labels import BETWEEN_COLUMNS, TokenSpans
from chainfield.models.nested.layers import Regions
from chainfield.models.rules.labelling import NO_SPAN
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.store import Contents

_LINE_BREAK = re.compile(r"[\n\r\x85\u2028\u2029]")
_TEXT_HEADING = re.compile(r"(phrase|pattern|regex|rule|text|term|word)s?", re.IGNORECASE)
_LABEL_HEADING = re.compile(r"(label|tag|type|kind)s?", re.IGNORECASE)
_FORM = "Give a phrase or a /regex/, a tab, and a label."


@dataclass(frozen=True, eq=False)
class Rules:
    """A word list whose kinds are labels."""

    phrases: Phrases

    @classmethod
    def read(cls, path: PathLike, encoding: str | None, label_columns: Sequence[str] = ()) -> Self:
        """A phrase or a /regex/, a tab and a label, on each line. For several columns, a label may have a cell each."""
        name, entries = display_name(path), read_entries(path, encoding, max(1, len(label_columns)))
        entries = list(_checked(entries, name, label_columns))
        if not entries:
            raise InputError.at(name, None, f"there are no rules in it. {_FORM}")
        return cls(Phrases.of(entries, name))

    @cached_property
    def labels(self) -> list[str]:
        """The labels that it gives, sorted."""
        return sorted(set(self.phrases.kinds) - {""})

    def spans(self, documents: Sequence[Document]) -> TokenSpans:
        """The matches in documents laid end to end, whose words are as the model reads them.

        Of two that overlap the longer stays; then the earlier; then a phrase before a pattern; then the first pattern.
        """
        starts, ends, kinds = self._matches(documents)
        kept = without_overlaps(starts, ends, ends - starts)
        return TokenSpans(starts[kept], ends[kept], Column(self.phrases.kinds, kinds[kept].astype(np.int32)))

    def every_match(self, documents: Sequence[Document], tokenizer: Tokenizer) -> list[list[Span]]:
        """For each tokenised document, its matches in the order of their starts, even those that overlap.

        Of several on the same tokens only the strongest stays. A match of O stays if `spans` has it, and then clears
        away those that overlap it.
        """
        found: list[list[Span]] = [[] for _ in documents]
        if not (filled := [tokenizer.for_model(document) for document in documents if len(document)]):
            return found
        matches, firsts = self._matches(filled), first_tokens(documents)
        starts, ends, kinds = matches = matches[:, np.unique(matches[:2], axis=1, return_index=True)[1]]
        is_no_span = Column(self.phrases.kinds, kinds).numbered_by([NO_SPAN]) == 0
        winners = without_overlaps(starts, ends, ends - starts)
        clearing = winners[is_no_span[winners]]
        cleared = Regions(starts[clearing], ends[clearing]).tokens
        is_kept = ~is_no_span & (cleared.searchsorted(starts) == cleared.searchsorted(ends))
        is_kept[clearing] = True
        for first, stop, kind in matches[:, is_kept].T.tolist():
            number = bisect_right(firsts, first) - 1
            document, label = documents[number], self.phrases.kinds[kind]
            start = int(document.offsets[first - firsts[number], 0])
            end = int(document.offsets[stop - 1 - firsts[number], 1])
            found[number].append(Span(start, end, label, text=document.text[start:end]))
        return found

    def keeping_matches_whole(self, document: Document, tokenizer: Tokenizer) -> Document:
        """Raw text that has just been cut, without the ends of sentences that fall in a match, as in `Yahoo! Japan`."""
        bounds = document.sentence_bounds
        if len(bounds) <= 2 or tokenizer.unit == "char":
            return document
        inner = bounds[1:-1]
        gaps = zip(document.offsets[inner - 1, 1].tolist(), document.offsets[inner, 0].tolist(), strict=True)
        is_in_line = np.array([False, *(not _LINE_BREAK.search(document.text, *gap) for gap in gaps), False])
        if not is_in_line.any():
            return document
        spans = self.spans([tokenizer.for_model(replace(document, sentence_bounds=bounds[~is_in_line]))])
        is_in_match: Array = np.searchsorted(spans.starts, bounds) > np.searchsorted(spans.ends, bounds, "right")
        return replace(document, sentence_bounds=bounds[~is_in_match]) if is_in_match.any() else document

    def _matches(self, documents: Sequence[Document]) -> Array:
        """(3, M): the first token, the end and the kind of each match. They are in order, and then strongest first."""
        letters = Letters.of(joined_columns(documents, [WORD])[WORD], joined_bounds(documents))
        found = self.phrases.found(letters, documents)
        matches = np.concatenate([np.empty((0, 3), np.int64), *found])[::-1].T
        return matches[:, np.argsort(matches[0], kind="stable")]

    def contents(self) -> Contents:
        """Its part of the model file."""
        arrays: dict[str, Array] = {}
        return Contents(self.phrases.stored("phrases", arrays), arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        """The reverse of `contents`."""
        return cls(Phrases.restore("phrases", contents.settings, contents))


def _below_header(entries: list[Entry], label_columns: Sequence[str]) -> list[Entry]:
    """Where the columns have headings, the rows under those, each with its label second."""
    for number, entry in enumerate(entries):
        names_columns = entry.kind.casefold() == BETWEEN_COLUMNS.join(label_columns).casefold() != ""
        if names_columns or (_TEXT_HEADING.fullmatch(entry.text) and _LABEL_HEADING.fullmatch(entry.kind)):
            return entries[number + 1 :]
        if _LABEL_HEADING.fullmatch(entry.text) and _TEXT_HEADING.fullmatch(entry.kind):
            return [Entry(line, text, label) for line, label, text in entries[number + 1 :]]
        if entry.text and entry.kind:
            break
    return entries


def _checked(entries: list[Entry], name: str, label_columns: Sequence[str]) -> Iterator[Entry]:
    """The rules, without comments and a header. Each has a label, and no phrase has two."""
    entries = _below_header([entry for entry in entries if entry.kind or not entry.text.startswith("#")], label_columns)
    earlier: dict[str, Entry] = {}
    for entry in entries:
        if not entry.kind or not entry.text:
            raise InputError.at(name, entry.line, f"{entry.text or entry.kind!r:.60} stands alone. {_FORM}")
        if is_pattern(entry.kind):
            raise InputError.at(name, entry.line, f"the pattern stands where its label should. {_FORM}")
        if is_pattern(entry.text):
            yield entry
            continue
        if entry.text.startswith("/") and re.search(r"[\\\[+*]", entry.text):
            raise InputError.at(name, entry.line, f"the pattern {entry.text:.80} is not closed. End it with / or /i.")
        for spelling in spellings_of(entry.text):
            if (first := earlier.setdefault(spelling, entry)).kind != entry.kind:
                problem = f"{entry.text!r:.60} is {entry.kind} here, but {first.kind} on line {first.line}."
                raise InputError.at(name, entry.line, f"{problem} Phrases ignore case and spaces. Keep one of the two.")
        yield entry
