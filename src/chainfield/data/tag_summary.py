"""What a corpus's tags say of their scheme, and the labels that a model of them needs.

A summary is small, and those of several shards merge into that of the whole corpus. So no rule here needs all the
tags at once.
"""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from chainfield.document import Column, Document, joined_bounds, joined_labels
from chainfield.errors import DataWarning, InputError
from chainfield.labels import (
    BEGIN,
    GROBID,
    OUTSIDE,
    SCHEME_LETTERS,
    SINGLE,
    LabelSet,
    Scheme,
    TokenSpans,
    are_grobid_tags,
    is_span_tag,
    is_typed_span_tag,
    parse_tag,
)
from chainfield.runtime.limits import check_label_count

# Where fewer tokens than this share have tags outside a scheme, those tags are taken for slips.
_SLIP_SHARE = 0.02


@dataclass
class TagSummary:
    """Every field is plain data, which JSON can carry between processes."""

    counts: dict[str, int]
    # Each kind of span: its type, its length up to 3, and whether it begins just where one of its type ends.
    span_shapes: list[tuple[str, int, bool]] = field(default_factory=list)
    spans_opened_with_i: int = 0  # IOB1 does that
    needless_b_tags: int = 0  # a B that parts no two spans, which IOB1 never has
    tags_by_file: dict[str, list[str]] = field(default_factory=dict)
    first_stray: str | None = None  # the error that names the first tag that is no span tag

    @classmethod
    def of_tags(cls, tags: Column, sentence_bounds: NDArray[np.int64]) -> Self:
        """Enough of a summary to tell the scheme."""
        counts = tags.counts()
        if not (all(map(is_span_tag, counts)) or are_grobid_tags(counts)):
            return cls(counts)
        spans = TokenSpans.from_tags(tags, sentence_bounds)
        touching = spans.touch_previous(sentence_bounds)
        opens_with_b = np.array([tag[:1] in "Bb" for tag in tags.values], bool)[tags.codes[spans.starts]]
        lengths = np.minimum(spans.ends - spans.starts, 3)
        shapes = set(zip(spans.types, lengths.tolist(), touching.tolist(), strict=True))
        return cls(counts, sorted(shapes), int((~opens_with_b).sum()), int((opens_with_b & ~touching).sum()))

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        """The summary of tagged documents."""
        summary = cls.of_tags(joined_labels(documents), joined_bounds(documents))
        by_file: dict[str, list[Document]] = {}
        for document in documents:
            by_file.setdefault(document.source, []).append(document)
        summary.tags_by_file = {source: joined_labels(group).used_values() for source, group in by_file.items()}
        if strays := [tag for tag in summary.counts if not is_span_tag(tag)]:
            summary.first_stray = _first_stray(documents, strays)
        return summary

    @classmethod
    def merge(cls, shards: Sequence[Self]) -> Self:
        """The summary of the shards' documents laid end to end."""
        return cls(
            sum((Counter(shard.counts) for shard in shards), Counter()),
            sorted({(name, length, touches) for shard in shards for name, length, touches in shard.span_shapes}),
            sum(shard.spans_opened_with_i for shard in shards),
            sum(shard.needless_b_tags for shard in shards),
            {source: tags for shard in shards for source, tags in shard.tags_by_file.items()},
            next((shard.first_stray for shard in shards if shard.first_stray), None),
        )

    @property
    def tags(self) -> list[str]:
        """The distinct tags, sorted."""
        return sorted(self.counts)

    def scheme(self) -> Scheme | None:
        """The scheme that the tags follow; None for plain tags, such as parts of speech."""
        tags = self.tags
        if are_grobid_tags(tags):
            return Scheme(GROBID)
        if not all(map(is_span_tag, tags)):
            return None
        letters = {tag[0].upper() for tag in tags} - {"O"}
        typed = [tag for tag in tags if len(tag) > 1]
        name = next((name for name, spelling in SCHEME_LETTERS.items() if letters <= set(spelling)), None)
        if typed and name != "IOB2":
            name = self._commonest_scheme()
        # Bare letters may well be plain tags, so they must look like a whole scheme.
        if name is None or not (typed or ("B" in letters and (name == "IOB2" or letters & {"E", "L"}))):
            return None
        if name == "IOB2" and self.spans_opened_with_i > 2 * self.needless_b_tags:
            name = "IOB1"
        return Scheme(name, typed[0][1] if typed else "-", all(tag[0].islower() for tag in tags))

    def label_set(self, mark_ends: bool = False, scheme: Scheme | None = None) -> LabelSet:
        """The labels of a model. With `mark_ends` its spans are BIOES inside, which is more accurate."""
        scheme = inner = scheme or self.scheme()
        if scheme is None:
            self.refuse_slips()
            names = set(self.counts)
        else:
            self._warn_of_twins()
            inner = replace(scheme, name="BIOES") if mark_ends else scheme.for_labels()
            names = {tag for shape in self.span_shapes for tag in inner.tags_of_span(*shape)}
            if any(parse_tag(tag)[0] == OUTSIDE for tag in self.counts):
                names.add(inner.tag(OUTSIDE))
            # Every length needs a well-formed path, even where the data has no O and no one-token span.
            if not any(parse_tag(name)[0] in (OUTSIDE, SINGLE) for name in names) and "IOB" not in inner.name:
                names.add(inner.tag(SINGLE, parse_tag(min(names))[1]))
        check_label_count(len(names))
        return LabelSet(tuple(sorted(names)), scheme, inner)

    def _commonest_scheme(self) -> str:
        """The scheme with the most tags. A few strays, or a file in another scheme, do not change it."""
        by_letter: Counter[str] = Counter()
        for tag, count in self.counts.items():
            by_letter[tag[0].upper()] += count
        if sum(by_letter[letter] for letter in "MELSU") <= _SLIP_SHARE * by_letter["B"]:
            return "IOB2"
        return max(("BIOES", "BILOU", "BMES"), key=lambda name: sum(map(by_letter.__getitem__, SCHEME_LETTERS[name])))

    def _warn_of_twins(self) -> None:
        spellings: dict[str, str] = {}
        for span_type in sorted({parse_tag(tag)[1] for tag in self.counts}):
            if (twin := spellings.setdefault(span_type.casefold(), span_type)) != span_type:
                message = f"{twin!r} and {span_type!r} differ only in letter case, and are learned as two types."
                warnings.warn(message, DataWarning, stacklevel=4)

    def refuse_slips(self) -> None:
        """A mistyped tag, or a filler such as 0 or X, must not silently turn span tags into plain ones."""
        strays = [tag for tag in self.counts if not is_span_tag(tag)]
        typed = list(filter(is_typed_span_tag, self.counts))
        are_rare = sum(map(self.counts.__getitem__, strays)) <= max(1, _SLIP_SHARE * sum(self.counts.values()))
        # A plain tag set may have a tag such as S-ADV by chance, but hardly B-PER among so few others.
        are_few = len(strays) <= len(typed) and any(parse_tag(tag)[0] == BEGIN for tag in typed)
        if not (strays and are_rare):
            self._refuse_mixed_files()  # then this is the likelier cause
        if typed and strays and (are_rare or are_few):
            raise InputError(self.first_stray)

    def _refuse_mixed_files(self) -> None:
        """A file of plain tags must not silently turn the span tags of another into plain ones."""
        tags_of = self.tags_by_file
        typed = [source for source, tags in tags_of.items() if any(map(is_typed_span_tag, tags))]
        spanned = [source for source in typed if all(map(is_span_tag, tags_of[source])) and "O" in tags_of[source]]
        plain = [source for source, tags in tags_of.items() if source not in typed and set(tags) - {"O"}]
        if spanned and plain:
            remedy = "Train on one kind, or choose a column with --label."
            raise InputError.at(plain[0], None, f"its tags are plain, but {spanned[0]} has spans. {remedy}")


def scheme_of(documents: Sequence[Document]) -> Scheme | None:
    """The scheme that the documents' tags follow; None for plain tags."""
    return TagSummary.of_tags(joined_labels(documents), joined_bounds(documents)).scheme()


def _first_stray(documents: Sequence[Document], strays: list[str]) -> str | None:
    for document in documents:
        tags = joined_labels([document])
        for token in np.flatnonzero(tags.numbered_by(strays) >= 0)[:1].tolist():
            problem = f"the tag {tags[token]!r} is no span tag, but the others are. Write O, B-TYPE or I-TYPE."
            return str(document.error(problem, token))
    return None
