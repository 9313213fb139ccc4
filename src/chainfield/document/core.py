"""The Document itself, and the ways to make one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, chain, pairwise, repeat
from numbers import Integral
from pkgutil import resolve_name
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from chainfield.document.column import WORD, Column
from chainfield.document.parts import Alternative, Attributes, FieldDetail, Spacing, Span
from chainfield.errors import InputError
from chainfield.pages import FieldValue, Finding, Layout

Original = TypeVar("Original")


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """A text of n tokens in S sentences, with its tags and spans. A long file is read as several documents.

    Make one with `from_text` or `from_sentences`. Tagging gives a copy that also has `spans`, and on request
    `confidences` (one for each token) and `alternatives` (a list for each sentence, best first).
    """

    columns: dict[str, Column]  # WORD, and any others that the input has; none until raw text is tokenised
    sentence_bounds: NDArray[np.int64]  # (S + 1,): sentence s is tokens bounds[s]:bounds[s + 1]
    labels: Column | None = None  # a tag for each token: gold, or predicted
    spans: list[Span] = field(default_factory=list)
    confidences: NDArray[np.float64] | None = None  # (n,): the probability of each predicted tag
    alternatives: list[list[Alternative]] | None = None  # for each sentence, best first
    raw_text: str | None = None  # None where the input was already tokens
    raw_offsets: NDArray[np.int64] | None = None  # (n, 2) into raw_text
    unit: str = "word"  # or "char"
    is_one_text: bool = False  # False where its sentences merely stand side by side in a file
    column_names: tuple[str, ...] = ()  # where the input has a header
    label_name: str | None = None  # where the reader chose another column than its usual one
    source: str = "the input"
    lines: NDArray[np.int64] | None = None  # (n,): each token's line in the source; or one line for all
    layout: Layout | None = None  # of a scan: where each token stands on its page
    fields: dict[str, FieldValue] | None = None  # of a scan: each field's value, gold or predicted
    field_details: dict[str, FieldDetail] = field(default_factory=dict)  # of each predicted field, absent ones too
    attributes: Attributes | None = None  # ready features, where the format has them in place of words
    spacing: Spacing | None = None  # of a treebank's words, for learning to cut raw text as it does
    original: object = None  # what the reader kept, so that its writer can leave all else unchanged

    @classmethod
    def from_sentences(
        cls, sentences: Iterable[Sequence[str]], tags: Iterable[Sequence[str]] | None = None
    ) -> "Document":
        """A document of ready tokens, with a tag for each if it is for training."""
        sentences = _lists_of_strings(sentences, "sentence")
        labels = None
        if tags is not None:
            tags = _lists_of_strings(tags, "list of tags")
            if list(map(len, tags)) != list(map(len, sentences)):
                raise InputError("the sentences and their tags differ in length. Give one tag for each token.")
            labels = Column.of(tag for sentence in tags for tag in sentence)
        words = Column.of_list(list(chain.from_iterable(sentences)))
        bounds = np.fromiter(accumulate(map(len, sentences), initial=0), np.int64)
        return _EMPTY.replace(columns={WORD: words}, sentence_bounds=bounds, labels=labels, spans=[], field_details={})

    @classmethod
    def from_text(cls, text: str, spans: Iterable[Span | tuple[int, int, str]] = ()) -> "Document":
        """Raw text, with its spans if it is for training. The tagger will cut it into tokens."""
        checked = []
        for span in spans:
            checked.append(_checked_span(span, text))
        return _EMPTY.replace(columns={}, spans=checked, raw_text=text, is_one_text=True, field_details={})

    def __len__(self) -> int:
        return self.sentence_bounds.item(-1)

    def replace(self, **changes: Any) -> "Document":
        """A copy with other values in some fields. It takes a fifth of the time of `dataclasses.replace`."""
        values = self.__dict__ | changes
        if len(values) > _FIELD_COUNT:
            if unknown := changes.keys() - self.__dataclass_fields__.keys():
                raise TypeError(f"a Document has no field {min(unknown)!r}")
            for name in "tokens", "tags", "_joined_text", "_joined_offsets":  # the cached properties
                values.pop(name, None)
        copy = _new_object(Document)
        _set_fields(copy, values)
        return copy

    @property
    def is_raw(self) -> bool:
        """Whether it is text that is yet to be cut into tokens."""
        return not self.columns

    @property
    def is_blank(self) -> bool:
        """Whether there is nothing in it to learn from or to score."""
        return not (self.fields or (self.text.strip() if self.is_raw else len(self)))

    @property
    def size(self) -> int:
        """Its tokens; for raw text, a guess."""
        return (len(self.text) + 3) // 4 if self.is_raw else len(self)

    def _repr_html_(self) -> str:
        # Only notebooks call this. The report package is built on Document, so it is looked up by name.
        return resolve_name("chainfield.report:document_html")(self)

    def __repr__(self) -> str:
        if self.is_raw:
            return f"<Document with {len(self.spans)} spans: {self.text!r:.80}>"
        shown = self.columns[WORD][:12]
        words = list(shown) if self.labels is None else map("{}/{}".format, shown, self.labels[:12])
        return f"<Document of {len(self)} tokens: {' '.join(words)}{' …' if len(self) > 12 else ''}>"

    @cached_property
    def tokens(self) -> list[str]:
        """The text of each token."""
        return list(self.columns.get(WORD, ()))

    @cached_property
    def tags(self) -> list[str]:
        """The tag of each token; none until the document is tagged."""
        return list(self.labels or ())

    @property
    def sentences(self) -> list[slice]:
        """A slice of `tokens` and `tags` for each sentence."""
        return [slice(first, stop) for first, stop in pairwise(self.sentence_bounds.tolist())]

    @property
    def text(self) -> str:
        """The original text; for ready tokens, a line for each sentence with spaces between words."""
        return self._joined_text if self.raw_text is None else self.raw_text

    @property
    def offsets(self) -> NDArray[np.int64]:
        """(n, 2): where each token starts and ends in `text`."""
        return self._joined_offsets if self.raw_offsets is None else self.raw_offsets

    @cached_property
    def _joined_text(self) -> str:
        space = "" if self.unit == "char" else " "
        return "\n".join(space.join(self.tokens[rows]) for rows in self.sentences if rows.stop > rows.start)

    @cached_property
    def _joined_offsets(self) -> NDArray[np.int64]:
        # Each token but the first has a gap before it: a line break, a space, or nothing between characters.
        steps = np.empty((len(self), 2), np.int64)
        steps[:, 0], steps[:, 1] = self.unit != "char", list(map(len, self.tokens))
        if self.unit == "char":
            steps[self.sentence_bounds[self.sentence_bounds < len(self)], 0] = 1
        steps[:1, 0] = 0
        return steps.cumsum().reshape(-1, 2)

    def as_dict(self) -> dict[str, Any]:
        """Plain dicts and lists, ready for JSON or a data frame.

        The keys are `text`, `tokens`, `tags` and `spans`; and `confidences` and `fields` where it has them.
        """
        spans = [span.as_dict() for span in self.spans]
        described: dict[str, Any] = {"text": self.text, "tokens": [*self.tokens], "tags": [*self.tags], "spans": spans}
        if self.confidences is not None:
            described["confidences"] = self.confidences.tolist()
        return described if self.fields is None else {**described, "fields": self.fields}

    def with_labels(self, labels: Column) -> "Document":
        """A copy with other tags, and without the spans and probabilities that went with the old ones."""
        return self.replace(labels=labels, spans=[], confidences=None, alternatives=None)

    def without_annotation(self) -> "Document":
        """The text alone, with no tags, spans or fields, whether gold or predicted."""
        if self.labels is None and self.fields is None and not self.spans:
            return self
        return self.replace(labels=None, spans=[], confidences=None, alternatives=None, fields=None, field_details={})

    def require_layout(self) -> Layout:
        """`layout`, or an error that says how to give one."""
        if self.layout is None:
            raise self.error(
                'the model reads scans and needs each token\'s box ("bboxes"), which this input lacks. Give it '
                'records of "tokens" and "bboxes" or of "lines", or pass images to `chainfield extract`.'
            )
        return self.layout

    def findings(self) -> list[Finding]:
        """The spans of a tagged scan, each with its text, its page and the box around it."""
        starts, ends = np.ascontiguousarray(self.offsets.T)
        return [
            self.finding(
                span.label,
                int(starts.searchsorted(span.start)),
                int(ends.searchsorted(span.end, "right")),
                1.0 if span.confidence is None else span.confidence,
            )
            for span in self.spans
        ]

    def finding(self, label: str, first: int, stop: int, confidence: float) -> Finding:
        """The tokens first:stop of a scan, with their text, their page and the box around them.

        `confidence` is the model's. A value is right only if OCR read it rightly too, so the two are multiplied.
        """
        layout = self.require_layout()
        text = " ".join(self.text[self.offsets[first, 0] : self.offsets[stop - 1, 1]].split())
        return Finding(label, text, confidence * layout.ocr_confidence(first, stop), *layout.place_of(first, stop))

    def original_as(self, kind: type[Original]) -> Original:
        """`original`, for the format whose reader put it there."""
        assert isinstance(self.original, kind)
        return self.original

    def error(self, problem: str, token: int = 0) -> InputError:
        """An error that names the file and the token's line."""
        if self.lines is None or not len(self.lines):
            return InputError.at(self.source, None, problem)
        return InputError.at(self.source, int(self.lines[min(token, len(self.lines) - 1)]), problem)


_FIELD_COUNT = len(Document.__dataclass_fields__)
_new_object, _set_fields = object.__new__, vars(Document)["__dict__"].__set__  # these pass by `frozen`
_EMPTY = Document({}, np.zeros(1, np.int64))


@lru_cache(256)
def one_sentence(length: int) -> NDArray[np.int64]:
    """The sentence bounds of so many tokens that are all one sentence. Documents share them."""
    return np.array([0, length], np.int64)


def tokens_document(columns: dict[str, Column], sentence_bounds: NDArray[np.int64]) -> Document:
    """As `Document(columns, sentence_bounds)`, in a fifth of the time."""
    return _EMPTY.replace(columns=columns, sentence_bounds=sentence_bounds, spans=[], field_details={})


def sentence_document(tokens: list[str], tags: Column | None) -> Document:
    """A whole text of one sentence, for a reader that has checked its tokens."""
    columns, bounds = {WORD: Column.of_list(tokens)}, one_sentence(len(tokens))
    return _EMPTY.replace(
        columns=columns, sentence_bounds=bounds, labels=tags, spans=[], is_one_text=True, field_details={}
    )


def text_document(text: str, source: str, line: int, original: object, is_one_text: bool = True) -> Document:
    """Raw text with no spans, which a reader found at a line of a file."""
    return _EMPTY.replace(
        columns={},
        spans=[],
        raw_text=text,
        is_one_text=is_one_text,
        source=source,
        lines=np.array([line]),
        field_details={},
        original=original,
    )


def as_document(text: str | Sequence[str] | Document) -> Document:
    """Raw text, or one sentence given as a list of tokens."""
    if isinstance(text, Document):
        return text
    return Document.from_text(text) if isinstance(text, str) else Document.from_sentences([text])


def _checked_span(given: Span | tuple[int, int, str], text: str) -> Span:
    span = given if isinstance(given, Span) else Span(*given)
    if type(span.start) is bool or not all(isinstance(end, Integral) for end in (span.start, span.end)):
        raise InputError(f"a span runs from {span.start!r} to {span.end!r}. Give whole numbers.")
    if not 0 <= span.start <= span.end <= len(text):
        raise InputError(
            f"the span {span.start}:{span.end} does not lie within the text's {len(text)} characters. "
            "Count code points from 0, and leave the end out of the span."
        )
    if not isinstance(span.label, str):
        raise InputError(f"a span's label is {span.label!r}. Give a string.")
    return Span(span.start, span.end, span.label, span.confidence, text[span.start : span.end])


def _lists_of_strings(rows: Iterable[Sequence[str]], what: str) -> list[Sequence[str]]:
    lists: list[Sequence[str]] = []
    for number, row in enumerate(rows):
        lists.append([None] if isinstance(row, str) or not np.iterable(row) else list(row))  # type: ignore[list-item]
        if not all(map(isinstance, lists[-1], repeat(str))):
            raise InputError(f"{what} {number} is {row!r:.60}. Give a list of strings.")
    return lists
