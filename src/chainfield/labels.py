"""Tag schemes: the only code that knows how tags spell spans, and which tags may follow which."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chainfield.document import Column, Document, Span
from chainfield.native.jit import Array, as_kernel_array, kernel

OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
BETWEEN_COLUMNS = "\t"  # in a tag that stands for several columns
# Each scheme's letters for the first, an inner, the last and the only token of a span.
SCHEME_LETTERS = {"IOB2": "BIIB", "IOB1": "BIIB", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
_ROLES = {"O": OUTSIDE, "B": BEGIN, "I": INSIDE, "M": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}
_NO_TOKENS, _NO_CODES = np.empty(0, np.int64), np.empty(0, np.int32)
_SPAN_TAG = re.compile(r"O|[BIMELSU](?:[-_].+)?", re.IGNORECASE | re.DOTALL | re.ASCII)
# In GROBID's scheme I-<day> opens a field, and <day> goes on with it.
GROBID = "GROBID"
_GROBID_TAG = re.compile(r"(?:I-)?<\S+>")


@dataclass(frozen=True, eq=False)
class Constraints:
    """Scores of 0 or -inf to add to a chain."""

    start: NDArray[np.float64]  # (K,)
    transitions: NDArray[np.float64]  # (K, K)
    end: NDArray[np.float64]  # (K,)


class TokenSpans(NamedTuple):
    """Span m covers the tokens starts[m]:ends[m]. Spans are in order and do not overlap."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    types: Column

    @classmethod
    def from_tags(cls, tags: Column, sentence_bounds: NDArray[np.int64]) -> "TokenSpans":
        """Read tags of any scheme as conlleval does: a tag that cannot go on with a span opens one."""
        table, types = _span_table(tuple(tags.values))
        codes, bounds = as_kernel_array(tags.codes, np.int32), as_kernel_array(sentence_bounds, np.int64)
        most = len(codes)
        starts, ends, type_codes = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int32)
        count = _read_spans(table, codes, bounds, starts, ends, type_codes)
        if not count:
            return cls(_NO_TOKENS, _NO_TOKENS, Column(types, _NO_CODES))
        return cls(starts[:count], ends[:count], Column(types, type_codes[:count]))

    def touch_previous(self, sentence_bounds: NDArray[np.int64]) -> NDArray[np.bool_]:
        """(M,): which spans begin just where one of their own type ends."""
        touching = np.zeros(len(self.starts), bool)
        touching[1:] = (self.starts[1:] == self.ends[:-1]) & (self.types.codes[1:] == self.types.codes[:-1])
        return touching & ~np.isin(self.starts, sentence_bounds)

    def select(self, numbers: NDArray[np.int64]) -> "TokenSpans":
        """The spans with these numbers."""
        return TokenSpans(self.starts[numbers], self.ends[numbers], self.types[numbers])

    def in_text(self, document: Document) -> list[Span]:
        """The spans as characters of the document's text."""
        return self.in_texts([document])[0]

    def in_texts(self, documents: Sequence[Document], confidences: Sequence[float] | None = None) -> list[list[Span]]:
        """For documents laid end to end, the spans of each as characters of its text."""
        by_document: list[list[Span]] = [[] for _ in documents]
        number, first_token, stop_token = -1, 0, 0
        for span in range(len(self.starts)):
            first, last = self.starts.item(span), self.ends.item(span) - 1
            while stop_token <= first:
                number += 1
                document = documents[number]
                first_token, stop_token = stop_token, stop_token + len(document)
                text, offsets = document.text, document.offsets
            start, end = offsets.item(first - first_token, 0), offsets.item(last - first_token, 1)
            label = self.types.values[self.types.codes.item(span)]
            confidence = confidences[span] if confidences else None
            by_document[number].append(Span(start, end, label, confidence, text[start:end]))
        return by_document


@kernel
def _read_spans(table: Array, tags: Array, bounds: Array, starts: Array, ends: Array, types: Array) -> int:
    """Write the spans that tags (N,) spell, by the `_span_table` of those tags. Returns how many there are."""
    is_in_span, left_open, goes_on_with, type_of = table[0], table[1], table[2], table[3]
    count = 0
    for sentence in range(len(bounds) - 1):
        open_type = -1
        for token in range(bounds[sentence], min(bounds[sentence + 1], len(tags))):
            tag = tags[token]
            if is_in_span[tag]:
                if goes_on_with[tag] != open_type:
                    starts[count], types[count] = token, type_of[tag]
                    count += 1
                ends[count - 1] = token + 1
            open_type = left_open[tag]
    return count


@kernel
def _spell_spans(starts: Array, ends: Array, types: Array, marks_start: Array, by_role: Array, tags: Array) -> None:
    """Write the tags (N,) of spans. `by_role` has the codes of `_tags_by_role`."""
    for token in range(len(tags)):
        tags[token] = by_role[OUTSIDE]
    for span in range(len(starts)):
        for token in range(starts[span], min(ends[span], len(tags))):
            is_last = token == ends[span] - 1
            if token == starts[span] and marks_start[span]:
                role = SINGLE if is_last else BEGIN
            else:
                role = END if is_last else INSIDE
            tags[token] = by_role[5 * types[span] + role]


@dataclass(frozen=True)
class Scheme:
    """One of IOB1, IOB2, BIOES, BILOU, BMES and GROBID, as the user spells it."""

    name: str
    separator: str = "-"
    lowercase: bool = False

    def __post_init__(self) -> None:
        if self.name not in (*SCHEME_LETTERS, GROBID) or self.separator not in ("-", "_"):
            raise ValueError(f"unknown tag scheme {self.name!r}")

    def tag(self, role: int, span_type: str = "") -> str:
        """The tag for a role, such as BEGIN, in a span of that type."""
        if self.name == GROBID:
            return f"I-{span_type}" if role in (BEGIN, SINGLE) else span_type or "<other>"
        letter = ("O" + SCHEME_LETTERS[self.name])[role]
        letter = letter.lower() if self.lowercase else letter
        return f"{letter}{self.separator}{span_type}" if span_type else letter

    def for_labels(self) -> "Scheme":
        """The scheme of a model that has a label for each of these tags. A GROBID tag alone does not show its role."""
        return Scheme("IOB2") if self.name == GROBID else self

    def tags_of_span(self, span_type: str, length: int, touches_previous: bool) -> list[str]:
        """The tags of one span, which may begin just where another of its type ends."""
        starts = np.array([0, 1] if touches_previous else [0])
        stop = int(starts[-1]) + length
        spans = TokenSpans(starts, np.append(starts[1:], stop), Column.of([span_type] * len(starts)))
        return list(self.tags_for(spans, np.array([0, stop]))[-length:])

    def tags_for(self, spans: TokenSpans, sentence_bounds: NDArray[np.int64]) -> Column:
        """The well-formed tags that spell the spans."""
        spelled = _tags_by_role(self, tuple(spans.types.values) or ("",))
        starts, ends = as_kernel_array(spans.starts, np.int64), as_kernel_array(spans.ends, np.int64)
        types, codes = as_kernel_array(spans.types.codes, np.int32), np.empty(sentence_bounds[-1], np.int32)
        # IOB1 marks a span's start only if it touches an earlier span of its type.
        marks_start = spans.touch_previous(sentence_bounds) if self.name == "IOB1" else np.ones(len(starts), bool)
        _spell_spans(starts, ends, types, marks_start, spelled.codes, codes)
        return Column(spelled.values, codes)

    def respell(self, tags: Column, sentence_bounds: NDArray[np.int64]) -> Column:
        """The same spans, well-formed in this scheme."""
        return self.tags_for(TokenSpans.from_tags(tags, sentence_bounds), sentence_bounds)


@dataclass(frozen=True)
class LabelSet:
    """A model's K labels. They follow `inner_scheme`, and the user's tags `scheme`; both are None for plain tags.

    A label of several columns counts as a plain tag. Those of its columns that spell spans still constrain the paths.
    """

    names: tuple[str, ...]
    scheme: Scheme | None = None
    inner_scheme: Scheme | None = None
    column_schemes: tuple[Scheme | None, ...] = ()  # where there are several columns, that of each
    allows_any_path: bool = False  # ill-formed ones too, as Wapiti does

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, tags: Column, sentence_bounds: NDArray[np.int64]) -> NDArray[np.int32]:
        """(n,): the user's tags as label numbers; -1 for one that the model lacks."""
        if self.inner_scheme is not None:
            tags = self.inner_scheme.respell(tags, sentence_bounds)
        return tags.numbered_by(self.names)

    def decode(self, path: NDArray[np.integer], sentence_bounds: NDArray[np.int64]) -> Column:
        """The label numbers (n,) of well-formed paths as the user's tags."""
        if self._spelled is not None:
            return Column(self._spelled.values, self._spelled.codes.take(path))
        assert self.scheme is not None
        return self.scheme.respell(Column(list(self.names), path.astype(np.int32)), sentence_bounds)

    @cached_property
    def _spelled(self) -> Column | None:
        """The user's tag for each label. None where that depends on the neighbours, as in IOB1."""
        if self.scheme is None or self.scheme == self.inner_scheme:
            return Column(list(self.names), np.arange(len(self), dtype=np.int32))
        has_ends = self.inner_scheme is not None and self.inner_scheme.name == "BIOES"
        if self.scheme.name == "IOB1" or not (has_ends or self.scheme.name == GROBID):
            return None
        return Column.of(self.scheme.tag(*parse_tag(name)) for name in self.names)

    def spans(self, document: Document) -> list[Span]:
        """The spans that a tagged document's tags spell; none for plain tags."""
        if self.scheme is None or document.labels is None:
            return []
        return TokenSpans.from_tags(document.labels, document.sentence_bounds).in_text(document)

    def masks_by_role(self, span_types: Column) -> tuple[NDArray[np.bool_], ...]:
        """For each of M types, masks (M, K) of the labels of that type that are BEGIN, INSIDE, END and SINGLE."""
        return tuple(_masks_of_types(self, tuple(span_types.values)).take(span_types.codes, axis=1))

    @cached_property
    def constraints(self) -> Constraints | None:
        """What keeps a path well-formed; None for plain tags."""
        if self.allows_any_path:
            return None
        if self.inner_scheme is not None:
            return constraints_for(self.names, self.inner_scheme.name)
        spanned = [
            constraints_for([column.names[code] for code in codes], column.scheme.name)
            for column, codes in self.by_column
            if column.scheme is not None
        ]
        if not spanned:
            return None
        by_kind = zip(*((one.start, one.transitions, one.end) for one in spanned), strict=True)
        return Constraints(*(np.sum(scores, axis=0) for scores in by_kind))

    @cached_property
    def by_column(self) -> list[tuple["LabelSet", NDArray[np.int32]]]:
        """For each column its own labels, and (K,) which of them each label has there."""
        if not self.column_schemes:
            return [(self, np.arange(len(self), dtype=np.int32))]
        columns = split_cells(Column.of(self.names), len(self.column_schemes))
        pairs = zip(columns, self.column_schemes, strict=True)
        return [(LabelSet(tuple(column.values), scheme, scheme), column.codes) for column, scheme in pairs]


def split_cells(tags: Column, count: int) -> list[Column]:
    """Tags that stand for so many columns, as those columns. A cell that a tag lacks is empty."""
    rows = [[*tag.split(BETWEEN_COLUMNS), *[""] * count] for tag in tags.values]
    columns = (Column.of(row[number] for row in rows) for number in range(count))
    return [column[tags.codes] for column in columns]


def is_span_tag(tag: str) -> bool:
    """Whether a tag could belong to some scheme, as O, B-PER and S do."""
    return _SPAN_TAG.fullmatch(tag) is not None


def is_typed_span_tag(tag: str) -> bool:
    """Whether a span tag names a type, as B-PER does. Few plain tags look so."""
    return len(tag) > 1 and is_span_tag(tag)


def parse_tag(tag: str) -> tuple[int, str]:
    """A tag's role and its span's type. A tag of no scheme reads as INSIDE a span of its own name."""
    return (_ROLES[tag[0].upper()], tag[2:]) if is_span_tag(tag) else (INSIDE, tag)


def are_grobid_tags(tags: Collection[str]) -> bool:
    """Whether all the tags are like I-<day> and <day>, and some opens a field."""
    return all(map(_GROBID_TAG.fullmatch, tags)) and any(tag.startswith("I-") for tag in tags)


def parse_tags(tags: Collection[str]) -> list[tuple[int, str]]:
    """`parse_tag` for all the tags of some data, which together show whether I-<day> opens a span."""
    if are_grobid_tags(tags):
        return [(BEGIN, tag[2:]) if tag.startswith("I-") else (INSIDE, tag) for tag in tags]
    return [parse_tag(tag) for tag in tags]


def constraints_for(names: Iterable[str], scheme_name: str) -> Constraints:
    """What keeps a path over these labels well-formed in a scheme."""
    names = tuple(names)
    roles = np.array([parse_tag(name)[0] for name in names])
    _, left_open, goes_on_with, types = _span_table(names)[0]
    same_type, goes_on = types[:, None] == types, left_open[:, None] == goes_on_with
    may_open, may_close = np.isin(roles, [OUTSIDE, BEGIN, SINGLE]), np.ones(len(roles), bool)
    if scheme_name == "IOB1":
        may_open, goes_on = roles != BEGIN, same_type & (roles != OUTSIDE)[:, None]
    elif scheme_name != "IOB2":
        may_close = np.isin(roles, [OUTSIDE, END, SINGLE])
    allowed = may_open, goes_on | (may_close[:, None] & may_open), may_close
    return Constraints(*(np.where(mask, 0.0, -np.inf) for mask in allowed))


@lru_cache(32)
def _tags_by_role(scheme: Scheme, span_types: tuple[str, ...]) -> Column:
    """Five tags for each type, one for each role."""
    return Column.of(scheme.tag(role, name if role else "") for name in span_types for role in range(5))


@lru_cache(32)
def _span_table(tags: tuple[str, ...]) -> tuple[NDArray[np.int32], list[str]]:
    """What `from_tags` needs of each tag, and the names of the types.

    The rows (4, tags) are: whether it is in a span; the type of span that it leaves open, or -1; the type that it can
    go on with, or -2; and its type.
    """
    parsed = parse_tags(tags)
    roles, types = np.array([role for role, _ in parsed]), Column.of(span_type for _, span_type in parsed)
    left_open = np.where((roles == BEGIN) | (roles == INSIDE), types.codes, -1)
    goes_on_with = np.where((roles == INSIDE) | (roles == END), types.codes, -2)
    return np.array([roles != OUTSIDE, left_open, goes_on_with, types.codes], np.int32), types.values


@lru_cache(32)
def _masks_of_types(labels: LabelSet, span_types: tuple[str, ...]) -> NDArray[np.bool_]:
    """(4, types, K), for `LabelSet.masks_by_role`."""
    assert labels.inner_scheme is not None
    roles = BEGIN, INSIDE, END, SINGLE
    tags = np.array([labels.inner_scheme.tag(role, name) for role in roles for name in span_types], object)
    return tags.reshape(len(roles), len(span_types), 1) == np.array(labels.names, object)
