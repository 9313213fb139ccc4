"""The spans in lists of tags, read as seqeval reads them: leniently, or strictly in one scheme."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from chainfield.document import Column
from chainfield.errors import DataWarning, InputError
from chainfield.labels import TokenSpans, is_span_tag, is_typed_span_tag
from chainfield.metrics.well_formed import ill_formed_counts, well_formed

Entity = tuple[str, int, int]  # its type, and its first and last token
NO_TYPE = "_"
LETTERS = {"IOB2": "OBI", "IOE2": "OIE", "IOBES": "OBIES", "BILOU": "OBILU", "IOB1": "OBI", "IOE1": "OIE"}


@dataclass(frozen=True, eq=False)
class TagLists:
    """The tags of S sentences, laid end to end."""

    tags: Column
    bounds: NDArray[np.int64]  # (S + 1,)

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]], suffix: bool) -> Self:
        """With `suffix`, the tags are spelt as PER-B."""
        tags = Column.of(chain.from_iterable(sentences))
        for tag in tags.values:
            if not (isinstance(tag, str) and tag):
                raise InputError(f"a tag is {tag!r}. Give names such as B-PER, and not their numbers.")
        if suffix:
            tags = Column([f"{tag[-1]}-{tag[:-2]}" if tag[-2:-1] == "-" else tag for tag in tags.values], tags.codes)
        return cls(tags, np.cumsum([0, *map(len, sentences)], dtype=np.int64))

    @property
    def are_plain(self) -> bool:
        """Whether they are tags such as NOUN, which spell no spans."""
        return not (all(map(is_span_tag, self.tags.values)) or any(map(is_typed_span_tag, self.tags.values)))

    def likeliest_scheme(self) -> str:
        """The first scheme that has all the tags' letters."""
        letters = {tag[0] for tag in self.tags.values}
        return next((name for name, allowed in LETTERS.items() if letters <= set(allowed)), "IOB2")

    def tokens_as_entities(self) -> list[Entity]:
        """An entity for each token that is not O."""
        return [(tag, token, token) for token, tag in enumerate(self.tags) if tag != "O"]

    def entities(self, scheme: str | None) -> list[Entity]:
        """With a scheme, only those that are well-formed in it."""
        if not len(self.tags):
            return []
        spans = TokenSpans.from_tags(self.tags, self.bounds)
        starts, kept = spans.starts, np.ones(len(spans.starts), bool)
        if scheme is not None:
            starts, kept = self._strictly(spans, scheme)
        names = Column([name or NO_TYPE for name in spans.types.values], spans.types.codes[kept])
        return list(zip(names, starts[kept].tolist(), (spans.ends[kept] - 1).tolist(), strict=True))

    def warn_of_ill_formed(self, scheme: str | None) -> None:
        """Say how many gold spans break their scheme, since strict and lenient scores differ on those."""
        if not len(self.tags):
            return
        counts = ill_formed_counts(TokenSpans.from_tags(self.tags, self.bounds), self.tags, self.bounds)
        if count := min(counts.values()) if scheme is None else counts[_same_rules(scheme)]:
            fate = "They still count as spans" if scheme is None else "Strict mode does not count them"
            warnings.warn(f"y_true has ill-formed spans: {count:,}. {fate}.", DataWarning, stacklevel=4)

    def _strictly(self, spans: TokenSpans, scheme: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """(M,) each: where the spans start, and which of them count."""
        for tag in self.tags.values:
            if tag[0] not in LETTERS[scheme] or not is_span_tag(tag):
                raise InputError(f"{tag!r} is no tag of {scheme}. Name the scheme that the tags follow.")
        kept = well_formed(spans, self.tags, self.bounds)[_same_rules(scheme)]
        letters = np.array([tag[0] for tag in self.tags.values])[self.tags.codes]
        is_single, first_letters = spans.ends - spans.starts == 1, letters[spans.starts]
        # In the two schemes below, seqeval departs from the definition. Its scores are the ones that people compare.
        if scheme == "IOB1":
            # A needless B is cut off its span, and a lone B is lost before the B of another type.
            starts = spans.starts + ~kept
            next_letters = np.where(np.isin(spans.ends, self.bounds), "O", np.append(letters, "O")[spans.ends])
            is_before_other = (next_letters == "B") & ~np.roll(spans.touch_previous(self.bounds), -1)
            return starts, (starts < spans.ends) & ~(is_single & (first_letters == "B") & is_before_other)
        if scheme == "IOE1":
            # A lone E counts only after another span of its type.
            kept = kept & ((first_letters != "E") | spans.touch_previous(self.bounds))
        return spans.starts, kept


def _same_rules(scheme: str) -> str:
    return "IOBES" if scheme == "BILOU" else scheme
