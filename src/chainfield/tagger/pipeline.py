"""The steps from a batch of documents to their answers: cut into tokens, score, and let each head decode."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.data.corpus import Origin
from chainfield.data.tokenize import Tokenizer
from chainfield.document import WORD, Batch, Document, in_batches, joined_bounds, joined_column
from chainfield.errors import ChainfieldError
from chainfield.labels import LabelSet
from chainfield.models.column_spans import with_column_spans
from chainfield.models.interface import Head, Model, Scored, Wanted
from chainfield.models.kinds import KINDS
from chainfield.native.threads import map_ahead, thread_count
from chainfield.pages import FieldSpec
from chainfield.runtime.limits import MAX_NBEST
from chainfield.scans.geometry.reader import ScanReader

# Code that only some models or methods need is imported where it runs, so that tagging starts quickly.
if TYPE_CHECKING:
    from chainfield.models.rules.matching import Rules
    from chainfield.models.segmenter.model import Segmenter

_BATCH_TOKENS = 8192
# A batch of so many tiny texts is nearly all work for the interpreter, and threads would only wait for each other.
_MANY_TEXTS = _BATCH_TOKENS // 12


@dataclass(frozen=True, eq=False, repr=False)
class Pipeline:
    """The parts that a model file holds, and how they work together. `Tagger` adds what users call."""

    kind: str  # a key of `models.kinds.KINDS`
    model: Model
    heads: tuple[Head, ...]  # one for each of the model's chains
    tokenizer: Tokenizer
    origin: Origin
    scan_reader: ScanReader = field(default_factory=ScanReader)
    segmenter: "Segmenter | None" = None  # learnt from a treebank; it cuts raw text in place of the tokeniser
    rules: "Rules | None" = None  # those that `model` is under; no sentence ends inside one of their matches

    @property
    def labels(self) -> LabelSet:
        """The labels of the first chain. `labels.names` are the columns of that chain's scores."""
        return self.heads[0].labels

    @property
    def has_spans(self) -> bool:
        """Whether the tagger finds spans. If not, it gives each token a plain tag."""
        return any(head.has_spans for head in self.heads)

    @property
    def has_nested_spans(self) -> bool:
        """Whether its spans may overlap. A document's tags then spell only the outermost."""
        return any(head.follows_others for head in self.heads)

    @cached_property
    def span_columns(self) -> list[str]:
        """In a tagger of several columns, those that hold span tags. It finds their spans too."""
        schemes = zip(self.origin.label_columns, self.labels.column_schemes, strict=False)
        return [name for name, scheme in schemes if scheme is not None]

    @property
    def fields(self) -> list[str]:
        """The fields that it finds in a scan; none for a tagger of tokens."""
        return [spec.name for spec in self.field_specs]

    @property
    def field_specs(self) -> list[FieldSpec]:
        """For each of `fields`, its type, and whether it holds one value, several, or rows."""
        return [spec for head in self.heads for spec in head.fields]

    def _tag_batches(
        self, documents: Iterable[Document], ways: Sequence[Wanted], threads: int | None
    ) -> Iterator[tuple[list[Document], list[list[Document]]]]:
        """Batches of the documents, each with what `_tag_batch` gives. Several batches are in work at once."""
        count = thread_count(threads)
        tagger = self if threads is None else replace(self, model=self.model.with_threads(count))
        tag = partial(tagger._tag_batch, ways=list(map(self._checked, ways)))
        batches = in_batches(documents, _BATCH_TOKENS)
        return map_ahead(lambda batch: (batch, tag(batch)), batches, count, lambda batch: len(batch) < _MANY_TEXTS)

    def _tag_batch(self, given: list[Document], ways: Sequence[Wanted]) -> list[list[Document]]:
        """For each of the ways, the tagged copies of the documents. The model scores them only once."""
        blank = [document.without_annotation() for document in self._tokenized(given)]
        chains, scored = self._chains(blank)
        answers = []
        # The first chain has room for only those matches of rules that lie in no other span.
        matches = self.rules.every_match(blank, self.tokenizer) if self.rules and self.has_nested_spans else None
        for wanted in ways:
            documents = blank
            for head in self.heads:
                if head.name in chains:
                    documents = head.annotate(documents, chains[head.name], wanted)
                elif head.name in scored:
                    documents = head.follow_up(documents, scored[head.name], wanted)
            if self.span_columns and (wanted.spans or wanted.confidence):
                documents = with_column_spans(documents, chains[self.heads[0].name], self.labels, wanted.confidence)
            if matches is not None:
                from chainfield.models.rules.overlapping import with_matches_nested

                documents = list(map(partial(with_matches_nested, labels=self.labels), documents, matches))
            answers.append(self.scan_reader.in_given_order(documents, given, self.labels.scheme))
        return answers

    def _checked(self, wanted: Wanted) -> Wanted:
        if not 0 <= wanted.nbest <= MAX_NBEST:
            raise ChainfieldError(f"--nbest is {wanted.nbest}. Ask for 1 to {MAX_NBEST:,} alternatives.")
        if wanted.min_confidence is not None:
            if not 0 <= wanted.min_confidence <= 1:
                raise ChainfieldError(f"--min-confidence is {wanted.min_confidence}. Give a number from 0 to 1.")
            if self.fields:
                raise ChainfieldError("this is a model of fields. Pass --min-confidence to `chainfield extract`.")
            if not self.has_spans:
                raise ChainfieldError("--min-confidence chooses spans, but this model tags every token. Leave it out.")
        return wanted

    def _tokenized(self, given: Sequence[Document]) -> list[Document]:
        tokenizer = self.tokenizer
        documents: list[Document] = []
        raw_places: list[int] = []
        for document in given:
            document = self.scan_reader.read(document, tokenizer)
            if document.is_raw:
                raw_places.append(len(documents))
                if self.segmenter is None:
                    document = tokenizer(document)
            elif document.unit != tokenizer.unit:
                document = document.replace(unit=tokenizer.unit)
            documents.append(document)
        if self.segmenter is not None and raw_places:
            cut = self.segmenter.cut([documents[place] for place in raw_places], tokenizer)
            for place, document in zip(raw_places, cut, strict=True):
                documents[place] = document
        if self.rules is not None:
            for place in raw_places:
                documents[place] = self.rules.keeping_matches_whole(documents[place], tokenizer)
        return documents

    def _chains(self, tokenised: list[Document]) -> tuple[dict[str, ChainBatch], dict[str, Scored]]:
        """By the name of their heads: the chains, and the scores of heads that follow others."""
        documents = Batch(filter(len, tokenised))
        if not documents:
            sizes = {head.name: len(head.labels) for head in self.heads if not head.follows_others}
            return {name: ChainBatch.from_sequences([], np.zeros((size, size))) for name, size in sizes.items()}, {}
        columns = self.model.columns
        for document in documents:
            KINDS[self.kind].check_input(document)
            self.origin.check_columns(document, columns)
        as_read, chains, scored = self.tokenizer.batch_for_model(documents), {}, {}
        for number, scores in enumerate(self.model.scores(as_read)):
            head = self.heads[number]
            if head.follows_others:
                words, bounds = joined_column(as_read, WORD), joined_bounds(as_read)
                scored[head.name] = Scored(scores, words, bounds, partial(self.model.weigh, number))
            else:
                chains[head.name] = head.chain(scores, documents)
        return chains, scored
