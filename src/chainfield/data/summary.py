"""Small summaries of training data, from which every choice about a whole corpus is made.

Several processes may each hold a shard of the corpus. Each summarises its own, and the summaries are merged once.
Their fields are plain data, which JSON can carry.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from chainfield.data.crossings import crossings_in
from chainfield.data.normalize import count_half_width, normalize, normalize_words
from chainfield.data.tokenize import Tokenizer, count_unspaced
from chainfield.document import WORD, Column, Document, joined_labels
from chainfield.errors import InputError
from chainfield.labels import OUTSIDE, parse_tag

# So much of each text is enough to tell its script.
_SAMPLE_CHARACTERS = 1000
# Where more of the spans than this cut through a word, words are the wrong unit.
_CUT_WORD_SHARE = 0.1
# Where more of the spans than this run across a stop, stops are no sign of an end.
_CROSSED_STOP_SHARE = 0.01
# Where half-width forms are more common than this beside the letters, they are a choice, as in emoticons.
_HALF_WIDTH_SHARE = 0.01


@dataclass
class TextSummary:
    """Labelled documents before they are tokenised: all that is needed to choose a tokeniser."""

    token_counts: dict[str, int]  # of the documents that came as tokens
    letters: int  # in a sample of the raw text
    unspaced_letters: int  # those in scripts with no spaces between words
    half_width_forms: int
    spans: int
    spans_that_cut_words: int
    is_all_raw: bool
    texts: int  # raw ones
    texts_of_several_lines: int
    crossed_stops: list[str]  # see `crossings_in`
    crossed_breaks: list[str]

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        """Summarise documents of raw text with spans, of tagged tokens, or of both."""
        raw = [document for document in documents if document.is_raw]
        words = Column.concatenate([document.columns[WORD] for document in documents if not document.is_raw])
        typed = "".join(document.text[:_SAMPLE_CHARACTERS] for document in raw)
        sample = normalize(typed)
        spans = [(document.text, span) for document in raw for span in document.spans]
        return cls(
            words.counts(),
            sum(map(str.isalpha, sample)),
            count_unspaced(sample),
            count_half_width(typed),
            len(spans),
            sum(_is_inside_word(text, span.start) or _is_inside_word(text, span.end) for text, span in spans),
            len(raw) == len(documents),
            len(raw),
            sum(len(document.text.strip().splitlines()) > 1 for document in raw),
            *crossings_in(documents),
        )

    @classmethod
    def merge(cls, shards: Sequence[Self]) -> Self:
        """The summary of all the shards' documents."""
        token_counts: Counter[str] = Counter()
        for shard in shards:
            token_counts.update(shard.token_counts)
        return cls(
            token_counts,
            sum(shard.letters for shard in shards),
            sum(shard.unspaced_letters for shard in shards),
            sum(shard.half_width_forms for shard in shards),
            sum(shard.spans for shard in shards),
            sum(shard.spans_that_cut_words for shard in shards),
            all(shard.is_all_raw for shard in shards),
            sum(shard.texts for shard in shards),
            sum(shard.texts_of_several_lines for shard in shards),
            [stop for shard in shards for stop in shard.crossed_stops],
            sorted({kind for shard in shards for kind in shard.crossed_breaks}),
        )

    def tokenizer(self, unit: str | None, first: Document, sentences: str = "auto") -> Tokenizer:
        """The tokeniser for this data and for text that comes later. Errors name the `first` document."""
        if unit not in (None, "word", "char"):
            raise InputError(f"{unit!r} is not a unit. Choose word or char.")
        if self.token_counts:
            plain_counts = Counter(self.token_counts)
            for word, plain in zip(self.token_counts, normalize_words(Column.of_list([*plain_counts])), strict=True):
                if plain != word:
                    plain_counts[plain] += plain_counts.pop(word)
            tokenizer = Tokenizer.imitating(plain_counts, self._unit_of_tokens(unit, first))
        else:
            keeps_half_width = self.half_width_forms > _HALF_WIDTH_SHARE * self.letters
            tokenizer = Tokenizer(unit or self._unit_of_text(), keeps_half_width=keeps_half_width)
        if sentences == "auto":
            return self._cutting_no_span(tokenizer)
        if sentences == "lines":
            return replace(tokenizer, cuts_at_stops=False)
        if sentences == "none":
            return replace(tokenizer, cuts_at_stops=False, breaks="none", unwraps=True)
        raise InputError(f"{sentences!r} is not a way to cut sentences. Choose auto, lines or none.")

    def text_ends(self, tokenizer: Tokenizer) -> str:
        """Where one text ends and the next begins in a plain text file, as `ReadRequest.text_ends` says it."""
        if tokenizer.breaks == "line" or not self.texts_of_several_lines:
            return "unwrapped line" if tokenizer.unwraps else "line"
        return "blank line" if 2 * self.texts_of_several_lines > self.texts else "blank line, if any"

    def _cutting_no_span(self, tokenizer: Tokenizer) -> Tokenizer:
        """The tokeniser with the shortest sentences that leave every training span whole."""
        breaks = next(kind for kind in ("line", "paragraph", "none") if kind not in self.crossed_breaks)
        tokenizer = replace(tokenizer, breaks=breaks, unwraps=True)
        if self.spans and len(self.crossed_stops) > _CROSSED_STOP_SHARE * self.spans:
            return replace(tokenizer, cuts_at_stops=False)
        return replace(tokenizer, false_stops=tuple(sorted(set(self.crossed_stops))))

    def _unit_of_tokens(self, wanted: str | None, first: Document) -> str:
        has_words = any(len(word) != 1 for word in self.token_counts)
        if wanted == "char" and has_words:
            raise first.error("these tokens are already words, so --unit char cannot apply. Leave it out.")
        if wanted == "word" and first.unit == "char":
            raise first.error("this format is tagged by character, so --unit word cannot apply. Leave it out.")
        return wanted or ("word" if has_words else "char")

    def _unit_of_text(self) -> str:
        # One slip in a small file is no reason to change the unit.
        cuts_words = self.spans_that_cut_words > 1 + _CUT_WORD_SHARE * self.spans
        return "char" if 3 * self.unspaced_letters > self.letters or cuts_words else "word"


@dataclass
class CorpusSummary:
    """Tokenised documents: their size and their columns. `TagSummary` has their tags."""

    shard_sizes: list[int]  # in tokens
    sentence_count: int
    outside_tokens: int  # those that are tagged O
    has_texts: bool  # some document is one text, and not sentences that merely stand side by side
    has_long_texts: bool  # and has several sentences
    last_column_values: list[str]  # none where the words are the only column
    column_samples: dict[str, list[str]]  # two values of each column but the words, or its only one
    column_count: tuple[str, int]  # the first file, and how many columns it has
    headings: tuple[str, list[str]] | None  # the first file that names its feature columns, and their names

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        """Summarise one shard, which must not be empty."""
        texts = [document for document in documents if document.is_one_text]
        last_columns = [list(document.columns.values())[-1] for document in documents if len(document.columns) > 1]
        return cls(
            [sum(map(len, documents))],
            sum(len(document.sentence_bounds) - 1 for document in documents),
            sum(count for tag, count in joined_labels(documents).counts().items() if parse_tag(tag)[0] == OUTSIDE),
            bool(texts),
            any(len(document.sentence_bounds) > 2 for document in texts),
            sorted({value for column in last_columns for value in column.values}),
            _two_values_each({name: column.values for name, column in one.columns.items()} for one in documents),
            (documents[0].source, len(documents[0].columns)),
            next(((document.source, _headings(document)) for document in documents if _headings(document)), None),
        )

    @classmethod
    def merge(cls, shards: Sequence[Self]) -> Self:
        """The summary of the shards' documents laid end to end."""
        return cls(
            [size for shard in shards for size in shard.shard_sizes],
            sum(shard.sentence_count for shard in shards),
            sum(shard.outside_tokens for shard in shards),
            any(shard.has_texts for shard in shards),
            any(shard.has_long_texts for shard in shards),
            sorted({value for shard in shards for value in shard.last_column_values}),
            _two_values_each(shard.column_samples for shard in shards),
            shards[0].column_count,
            next((shard.headings for shard in shards if shard.headings), None),
        )

    @property
    def token_count(self) -> int:
        """Over all shards."""
        return sum(self.shard_sizes)

    @property
    def is_mostly_outside(self) -> bool:
        """Whether most tokens are in no span, as with names in prose, and unlike the parts of a reference."""
        return 2 * self.outside_tokens > self.token_count

    def without_fillers(self, document: Document) -> Document:
        """The document without the columns that are the same for all tokens. New text then need not have them."""
        fillers = {name for name, values in self.column_samples.items() if len(values) < 2}
        if not fillers:
            return document
        return replace(
            document, columns={name: document.columns[name] for name in document.columns if name not in fillers}
        )

    def check_columns(self, documents: Sequence[Document]) -> None:
        """Refuse tokenised documents whose columns are not those of the first file."""
        first_source, count = self.column_count
        headed_source, names = self.headings or ("", [])
        for document in documents:
            if len(document.columns) != count:
                raise document.error(
                    f"there are {len(document.columns)} columns before the label, but {first_source} has {count}. "
                    "Give every file the same columns."
                )
            if names and (headings := _headings(document)) and headings != names:
                raise document.error(
                    f"its columns are {', '.join(headings)}, but {headed_source} has {', '.join(names)}. "
                    "Give every file the same columns, in one order."
                )


def _is_inside_word(text: str, position: int) -> bool:
    before, after = normalize(text[max(position - 4, 0) : position]), normalize(text[position : position + 4])
    return before[-1:].isalnum() and after[:1].isalnum()


def _two_values_each(parts: Iterable[dict[str, list[str]]]) -> dict[str, list[str]]:
    samples: dict[str, list[str]] = {}
    for columns in parts:
        for name in columns.keys() - {WORD}:
            samples[name] = sorted({*samples.get(name, ()), *columns[name][:2]})[:2]
    return samples


def _headings(document: Document) -> list[str]:
    return [name.casefold() for name in document.column_names[1:]]
