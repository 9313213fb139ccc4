"""Tag schemes: the only code that knows how tags spell spans, and which tags may follow which."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from chainfield.distributed import ALONE, Ranks
from chainfield.document import Column, Document, Span, joined_bounds, joined_labels
from chainfield.errors import DataWarning, InputError
from chainfield.limits import check_label_count

OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
# Each scheme's letters for the first, an inner, the last and the only token of a span.
_LETTERS = {"IOB2": "BIIB", "IOB1": "BIIB", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
_ROLES = {"O": OUTSIDE, "B": BEGIN, "I": INSIDE, "M": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}
_SPAN_TAG = re.compile(r"O|[BIMELSU](?:[-_].+)?", re.IGNORECASE | re.DOTALL | re.ASCII)
# Where fewer tokens than this share have tags outside a scheme, those tags are taken for slips.
_SLIP_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Constraints:
    """Scores of 0 or -inf to add to a chain."""

    start: NDArray[np.float64]  # (K,)
    transitions: NDArray[np.float64]  # (K, K)
    end: NDArray[np.float64]  # (K,)


@dataclass(frozen=True, eq=False)
class TokenSpans:
    """Span m covers the tokens starts[m]:ends[m]. Spans are in order and do not overlap."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    types: Column

    @classmethod
    def from_tags(cls, tags: Column, sentence_bounds: NDArray[np.int64]) -> "TokenSpans":
        """Read tags of any scheme as conlleval does: a tag that cannot go on with a span opens one."""
        parsed = [parse_tag(value) for value in tags.values]
        types = Column.of(span_type for _, span_type in parsed)
        roles, type_codes = (np.array([role for role, _ in parsed], np.int8)[tags.codes], types.codes[tags.codes])
        continues = np.zeros(len(tags) + 1, bool)
        continues[1:-1] = _continues(roles[:-1], roles[1:]) & (type_codes[:-1] == type_codes[1:])
        continues[sentence_bounds] = False
        starts = np.flatnonzero((roles != OUTSIDE) & ~continues[:-1])
        ends = np.flatnonzero((roles != OUTSIDE) & ~continues[1:]) + 1
        return cls(starts, ends, Column(types.values, type_codes[starts]))

    def touch_previous(self, sentence_bounds: NDArray[np.int64]) -> NDArray[np.bool_]:
        """(M,): which spans begin just where one of their own type ends."""
        touching = np.zeros(len(self.starts), bool)
        touching[1:] = (self.starts[1:] == self.ends[:-1]) & (self.types.codes[1:] == self.types.codes[:-1])
        return touching & ~np.isin(self.starts, sentence_bounds)

    def in_text(self, document: Document) -> list[Span]:
        starts, ends = document.offsets[self.starts, 0].tolist(), document.offsets[self.ends - 1, 1].tolist()
        return list(map(Span, starts, ends, self.types))


@dataclass(frozen=True)
class Scheme:
    """One of IOB1, IOB2, BIOES, BILOU and BMES, as the user spells it."""

    name: str
    separator: str = "-"
    lowercase: bool = False

    def __post_init__(self) -> None:
        if self.name not in _LETTERS or self.separator not in ("-", "_"):
            raise ValueError(f"unknown tag scheme {self.name!r}")

    @classmethod
    def of(cls, tags: Column, sentence_bounds: NDArray[np.int64], ranks: Ranks = ALONE) -> "Scheme | None":
        """The scheme that the tags follow; None for plain tags, such as parts of speech."""
        values = ranks.union(tags.used_values())
        if not all(map(is_span_tag, values)):
            return None
        letters = {value[0].upper() for value in values} - {"O"}
        typed = [value for value in values if len(value) > 1]
        name = next((name for name, own in _LETTERS.items() if letters <= set(own)), None)
        if typed and name != "IOB2":
            name = _commonest_scheme(tags, ranks)
        # Bare letters may well be plain tags, so they must look like a whole scheme.
        if name is None or not (typed or ("B" in letters and (name == "IOB2" or letters & {"E", "L"}))):
            return None
        if name == "IOB2":
            spans = TokenSpans.from_tags(tags, sentence_bounds)
            with_b = np.array([value[:1] in "Bb" for value in tags.values])[tags.codes[spans.starts]]
            needless_b = with_b & ~spans.touch_previous(sentence_bounds)
            votes_for_2, votes_for_1 = ranks.sum(np.array([2 * needless_b.sum(), (~with_b).sum()], np.int64))
            name = "IOB1" if votes_for_1 > votes_for_2 else name
        return cls(name, typed[0][1] if typed else "-", all(value[0].islower() for value in values))

    def tag(self, role: int, span_type: str = "") -> str:
        letter = ("O" + _LETTERS[self.name])[role]
        letter = letter.lower() if self.lowercase else letter
        return f"{letter}{self.separator}{span_type}" if span_type else letter

    def tags_for(self, spans: TokenSpans, sentence_bounds: NDArray[np.int64]) -> Column:
        """The well-formed tags that spell the spans."""
        lengths = spans.ends - spans.starts
        roles, type_codes = np.zeros((2, sentence_bounds[-1]), np.int32)
        covered = np.arange(lengths.sum()) + np.repeat(spans.starts - (np.cumsum(lengths) - lengths), lengths)
        roles[covered], type_codes[covered] = INSIDE, np.repeat(spans.types.codes, lengths)
        if self.name == "IOB1":
            roles[spans.starts[spans.touch_previous(sentence_bounds)]] = BEGIN
        else:
            roles[spans.ends - 1] = END
            roles[spans.starts] = np.where(lengths == 1, SINGLE, BEGIN)
        types = spans.types.values or [""]
        spelled = Column.of(self.tag(role, name if role else "") for name in types for role in range(5))
        return Column(spelled.values, spelled.codes[5 * type_codes + roles])

    def respell(self, tags: Column, sentence_bounds: NDArray[np.int64]) -> Column:
        """The same spans, well-formed in this scheme."""
        return self.tags_for(TokenSpans.from_tags(tags, sentence_bounds), sentence_bounds)


@dataclass(frozen=True)
class LabelSet:
    """A model's K labels. They follow `inner_scheme`, and the user's tags `scheme`; both are None for plain tags."""

    names: tuple[str, ...]
    scheme: Scheme | None = None
    inner_scheme: Scheme | None = None

    @classmethod
    def learn(
        cls, documents: Sequence[Document], mark_ends: bool = False, scheme: Scheme | None = None, ranks: Ranks = ALONE
    ) -> "LabelSet":
        """The labels of training documents. With `mark_ends`, spans are BIOES inside, which is more accurate."""
        tags, bounds = joined_labels(documents), joined_bounds(documents)
        scheme = inner = scheme or Scheme.of(tags, bounds, ranks)
        if scheme is None:
            _refuse_slips(tags, documents, ranks)
            if len(ranks.union({document.source for document in documents})) > 1:
                _refuse_mixed_files(documents, ranks)
            names = set(ranks.union(tags.used_values()))
        else:
            _warn_of_twins(ranks.union(tags.used_values()))
            inner = replace(scheme, name="BIOES") if mark_ends else scheme
            names = set(ranks.union(inner.respell(tags, bounds).used_values()))
            # Every length needs a well-formed path, even where the data has no O and no one-token span.
            if not any(parse_tag(name)[0] in (OUTSIDE, SINGLE) for name in names) and "IOB" not in inner.name:
                names.add(inner.tag(SINGLE, parse_tag(min(names))[1]))
        check_label_count(len(names))
        return cls(tuple(sorted(names)), scheme, inner)

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, tags: Column, sentence_bounds: NDArray[np.int64]) -> NDArray[np.int32]:
        """(n,): the user's tags as label numbers; -1 for one that the model lacks."""
        if self.inner_scheme is not None:
            tags = self.inner_scheme.respell(tags, sentence_bounds)
        return tags.numbered_by(self.names)

    def decode(self, path: NDArray[np.integer], sentence_bounds: NDArray[np.int64]) -> Column:
        """Label numbers (n,) as the user's tags."""
        tags = Column(list(self.names), path.astype(np.int32))
        if self.scheme is None or self.scheme == self.inner_scheme:
            return tags
        return self.scheme.respell(tags, sentence_bounds)

    def spans(self, document: Document) -> list[Span]:
        """The spans that a tagged document's tags spell; none for plain tags."""
        if self.scheme is None or document.labels is None:
            return []
        return TokenSpans.from_tags(document.labels, document.sentence_bounds).in_text(document)

    def masks_by_role(self, span_types: Column) -> tuple[NDArray[np.bool_], ...]:
        """For each of M types, masks (M, K) of the labels of that type that are BEGIN, INSIDE, END and SINGLE."""
        assert self.inner_scheme is not None
        numbers = {name: number for number, name in enumerate(self.names)}
        masks = np.zeros((4, len(span_types.values), len(self) + 1), bool)
        for code, name in enumerate(span_types.values):
            for role in (BEGIN, INSIDE, END, SINGLE):
                masks[role - 1, code, numbers.get(self.inner_scheme.tag(role, name), -1)] = True
        return tuple(masks[:, span_types.codes, :-1])

    @cached_property
    def constraints(self) -> Constraints | None:
        """What keeps a path well-formed; None for plain tags."""
        return None if self.inner_scheme is None else constraints_for(self.names, self.inner_scheme.name)


def is_span_tag(tag: str) -> bool:
    return _SPAN_TAG.fullmatch(tag) is not None


def parse_tag(tag: str) -> tuple[int, str]:
    """A tag's role and its span's type. A tag of no scheme reads as INSIDE a span of its own name."""
    return (_ROLES[tag[0].upper()], tag[2:]) if is_span_tag(tag) else (INSIDE, tag)


def constraints_for(names: Iterable[str], scheme_name: str) -> Constraints:
    parsed = [parse_tag(name) for name in names]
    roles, types = np.array([role for role, _ in parsed]), Column.of(name for _, name in parsed).codes
    same_type = types[:, None] == types
    goes_on = _continues(roles[:, None], roles) & same_type
    may_open, may_close = np.isin(roles, [OUTSIDE, BEGIN, SINGLE]), np.ones(len(roles), bool)
    if scheme_name == "IOB1":
        may_open, goes_on = roles != BEGIN, same_type & (roles != OUTSIDE)[:, None]
    elif scheme_name != "IOB2":
        may_close = np.isin(roles, [OUTSIDE, END, SINGLE])
    allowed = may_open, goes_on | (may_close[:, None] & may_open), may_close
    return Constraints(*(np.where(mask, 0.0, -np.inf) for mask in allowed))


def _commonest_scheme(tags: Column, ranks: Ranks) -> str:
    """The scheme with the most tags. A few strays, or a file in another scheme, do not change it."""
    letters = "BIMELSU"
    codes = np.array([letters.find(value[:1].upper()) + 1 for value in tags.values], np.int64)[tags.codes]
    counts = dict(zip(letters, ranks.sum(np.bincount(codes, minlength=len(letters) + 1)[1:].copy()), strict=True))
    if sum(counts[letter] for letter in "MELSU") <= _SLIP_SHARE * counts["B"]:
        return "IOB2"
    return max(("BIOES", "BILOU", "BMES"), key=lambda name: sum(counts[letter] for letter in _LETTERS[name]))


def _continues(earlier: NDArray[np.integer], later: NDArray[np.integer]) -> NDArray[np.bool_]:
    return ((earlier == BEGIN) | (earlier == INSIDE)) & ((later == INSIDE) | (later == END))


def _warn_of_twins(tags: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for span_type in sorted({parse_tag(tag)[1] for tag in tags}):
        if (twin := spellings.setdefault(span_type.casefold(), span_type)) != span_type:
            message = f"{twin!r} and {span_type!r} differ only in letter case, and are learned as two types."
            warnings.warn(message, DataWarning, stacklevel=4)


def _refuse_mixed_files(documents: Sequence[Document], ranks: Ranks) -> None:
    """A file of plain tags must not silently turn the span tags of another into plain ones."""
    own: dict[str, set[str]] = {}
    for document in documents:
        own.setdefault(document.source, set()).update(joined_labels([document]).used_values())
    shares = ranks.gather({source: list(tags) for source, tags in own.items()})
    tags_of = {source: set(tags) for share in shares for source, tags in share.items()}
    typed = [source for source, tags in tags_of.items() if any(len(tag) > 1 and is_span_tag(tag) for tag in tags)]
    spanned = [source for source in typed if all(map(is_span_tag, tags_of[source])) and "O" in tags_of[source]]
    plain = [source for source, tags in tags_of.items() if source not in typed and tags - {"O"}]
    if spanned and plain:
        problem = f"its tags are plain, but {spanned[0]} has spans. Train on one kind, or choose a column with --label."
        raise InputError.at(plain[0], None, problem)


def _refuse_slips(tags: Column, documents: Sequence[Document], ranks: Ranks) -> None:
    """One mistyped tag must not silently turn span tags into plain ones."""
    stray = np.array([not is_span_tag(value) for value in tags.values], bool)[tags.codes]
    has_spans = any(len(value) > 1 and is_span_tag(value) for value in ranks.union(tags.used_values()))
    strays, tokens = ranks.sum(np.array([stray.sum(), len(tags)], np.int64))
    if has_spans and stray.any() and strays <= max(1, _SLIP_SHARE * tokens):
        token = int(stray.argmax())
        problem = f"the tag {tags[token]!r} is no span tag, but nearly all others are. Write O, B-TYPE or I-TYPE."
        for document in documents:
            if token < len(document):
                raise document.error(problem, token)
            token -= len(document)
