"""A trained model with all that it needs to tag text: what is saved, loaded and used by the commands."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import import_module
from itertools import islice
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from chainfield import store
from chainfield.alignment import with_tags
from chainfield.chain import ChainBatch
from chainfield.confidence import ranked_tags, span_probabilities, tag_probabilities
from chainfield.corpus import Data, Origin, read_labelled
from chainfield.document import (
    Alternative,
    Column,
    Document,
    Span,
    as_document,
    in_batches,
    joined_bounds,
    joined_labels,
)
from chainfield.errors import ChainfieldError, InputError
from chainfield.files import PathLike, display_name
from chainfield.labels import LabelSet, Scheme, TokenSpans
from chainfield.limits import MAX_LABELS, MAX_NBEST
from chainfield.metrics import Evaluation
from chainfield.model import Model
from chainfield.native.threads import map_ahead, thread_count
from chainfield.options import FeatureFunction
from chainfield.tokenize import Tokenizer

if TYPE_CHECKING:
    from chainfield.scans.results import Extraction

# Each kind's module, imported only when it is used.
MODEL_KINDS = {
    "crf": "chainfield.linear.crf_model",
    "memm": "chainfield.linear.memm_model",
    "hmm": "chainfield.linear.hmm_model",
    "window": "chainfield.torch.window",
    "bilstm": "chainfield.torch.bilstm",
    "transformer": "chainfield.torch.transformer",
    "attributes": "chainfield.linear.attribute_model",
    "layout": "chainfield.linear.layout_model",
    "fields": "chainfield.linear.field_model",
}
_BATCH_TOKENS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class Tagger:
    """Made by `train` or `load`. It is never changed, so threads may share it."""

    kind: str
    model: Model
    labels: LabelSet
    tokenizer: Tokenizer
    origin: Origin

    def __repr__(self) -> str:
        return f"<Tagger: {self.kind}, {len(self.origin.tags)} tags>"

    def tag(self, text: str | Sequence[str] | Document, *, confidence: bool = False, nbest: int = 0) -> Document:
        """Tag raw text, one sentence given as a list of tokens, or a Document.

        `confidence` fills `confidences` and each span's own; `nbest` fills `alternatives`.
        """
        return self._tag_batch([as_document(text)], True, confidence, nbest)[0]

    def tag_all(
        self,
        texts: Iterable[str | Sequence[str] | Document],
        *,
        spans: bool = True,
        confidence: bool = False,
        nbest: int = 0,
        threads: int | None = None,
    ) -> Iterator[Document]:
        """Tag many texts on threads, in order, as they come. With `spans=False` no Span objects are made."""
        documents = map(as_document, [texts] if isinstance(texts, str | Document) else texts)
        work = partial(self._with_threads(threads)._tag_batch, spans=spans, confidence=confidence, nbest=nbest)
        for batch in map_ahead(work, in_batches(documents, _BATCH_TOKENS), thread_count(threads)):
            yield from batch

    def extract(self, scans: Data, **choices: Any) -> Iterator["Extraction"]:
        """The fields or entities of images, PDFs, OCR files, folders and scan records. See `scans.extraction`."""
        from chainfield.scans.extraction import extract

        return extract(self, scans, **choices)

    def tokenized(self, document: Document) -> Document:
        """The document in the tokens that the model reads."""
        if document.layout is not None and document.is_raw:
            from chainfield.features.layout_tokens import WORDS, cut_by, read_pages

            return read_pages(document, cut_by(WORDS) if self.kind == "layout" else self.tokenizer, by_blocks=True)
        if document.is_raw:
            return self.tokenizer(document)
        return document if document.unit == self.tokenizer.unit else replace(document, unit=self.tokenizer.unit)

    def chain(self, documents: Sequence[Document]) -> ChainBatch:
        """The scores of the documents' sentences over `labels.names`, with ill-formed spans forbidden."""
        documents = [document for document in map(self.tokenized, documents) if len(document)]
        if not documents:
            return ChainBatch.from_sequences([], np.zeros((len(self.labels),) * 2))
        for document in documents:
            if (document.attributes is not None) != (self.kind == "attributes"):
                raise document.error("the model and its input must both be in CRFsuite's format. Check --format.")
            self.origin.check_columns(document, self.model.columns)
        return self.model.scores(documents).chain(joined_bounds(documents), self.labels.constraints)

    def evaluate(
        self, data: Data, *, format: str | None = None, encoding: str | None = None, threads: int | None = None
    ) -> Evaluation:
        """Score the tagger on labelled files or documents. Character spans must match exactly as they are given."""
        evaluation = Evaluation(has_spans=self.labels.scheme is not None)
        batches = in_batches(read_labelled(data, format, encoding, self.origin), _BATCH_TOKENS)
        tagger = self._with_threads(threads)
        for batch, tagged in map_ahead(lambda batch: (batch, tagger._tag_batch(batch)), batches, thread_count(threads)):
            if not any(document.is_raw for document in batch):
                evaluation.add(joined_labels(batch), joined_labels(tagged), joined_bounds(batch))
                continue
            for gold, predicted in zip(batch, tagged, strict=True):
                self._score_document(gold, predicted, evaluation)
        return evaluation

    def save(self, path: PathLike) -> None:
        """Write the model file. If that fails, what was at `path` stays whole."""
        store.save(path, self.contents())

    def contents(self) -> store.Contents:
        contents = self.model.contents()
        parts = {"labels": asdict(self.labels), "tokenizer": asdict(self.tokenizer), "origin": asdict(self.origin)}
        return store.Contents({"kind": self.kind, **parts, "model": contents.settings}, contents.arrays)

    def _with_threads(self, threads: int | None) -> "Tagger":
        """A network has threads of its own, which must keep to the limit too."""
        if threads is None or not hasattr(self.model, "with_threads"):
            return self
        return replace(self, model=self.model.with_threads(thread_count(threads)))

    def _tag_batch(
        self, documents: list[Document], spans: bool = False, confidence: bool = False, nbest: int = 0
    ) -> list[Document]:
        if not 0 <= nbest <= MAX_NBEST:
            raise ChainfieldError(f"--nbest is {nbest}. Ask for 1 to {MAX_NBEST:,} alternatives.")
        if self.origin.reading_order:
            from chainfield.features.layout_tokens import in_given_order, in_reading_order

            plain = replace(self, origin=replace(self.origin, reading_order=False))
            done = plain._tag_batch([in_reading_order(doc, None) for doc in documents], spans, confidence, nbest)
            return [in_given_order(*pair, self.labels.scheme) for pair in zip(done, documents, strict=True)]
        documents = list(map(self.tokenized, documents))
        chain, has_spans = self.chain(documents), self.labels.scheme is not None
        tags = self.labels.decode(chain.viterbi()[0], chain.offsets)
        marginals = tag_probabilities(chain, self.labels, tags) if confidence and len(tags) else np.empty(0)
        span_chances: Iterator[float] = iter(())
        if confidence and has_spans and len(tags):
            span_chances = iter(
                span_probabilities(chain, self.labels, TokenSpans.from_tags(tags, chain.offsets)).tolist()
            )
        ranked = iter(ranked_tags(chain, self.labels, nbest) if nbest else ())

        tagged, first = [], 0
        for document in documents:
            rows, first = slice(first, first + len(document)), first + len(document)
            document = document.with_labels(tags[rows])
            if spans:
                document = replace(document, spans=self.labels.spans(document))
            if confidence:
                found = [replace(span, confidence=next(span_chances)) for span in self.labels.spans(document)]
                document = replace(document, spans=found, confidences=marginals[rows])
            if nbest:
                own = islice(ranked, len(document.sentences) if len(document) else 0)
                pairs = zip(document.sentences, own, strict=False)
                document = replace(document, alternatives=[self._alternatives(document, *pair) for pair in pairs])
            tagged.append(document)
        return tagged

    def _alternatives(self, document: Document, rows: slice, ranked: list[tuple[Column, float]]) -> list[Alternative]:
        def spans(tags: Column) -> list[Span]:
            found = TokenSpans.from_tags(tags, np.array([0, len(tags)]))
            return replace(found, starts=found.starts + rows.start, ends=found.ends + rows.start).in_text(document)

        return [Alternative(list(tags), chance, spans(tags) if self.labels.scheme else []) for tags, chance in ranked]

    def _score_document(self, gold: Document, predicted: Document, evaluation: Evaluation) -> None:
        if gold.fields is not None:
            raise gold.error("this has fields, but the model tags tokens. Score it on tokens and their tags.")
        if not gold.is_raw:
            evaluation.add(joined_labels([gold]), joined_labels([predicted]), gold.sentence_bounds)
            return
        if self.labels.scheme is None:
            raise gold.error("this has spans, but the model gives plain tags. Score it on tokens and their tags.")
        aligned = with_tags(replace(predicted, spans=gold.spans), Counter(), self.labels.scheme)
        evaluation.add_tags(joined_labels([aligned]), joined_labels([predicted]))
        both = gold.spans, self.labels.spans(predicted)
        evaluation.add_spans(*({(span.start, span.end, span.label) for span in spans} for spans in both))


def load(path: PathLike, features: FeatureFunction | None = None) -> Tagger:
    """Open a model file. It holds no code, so a model trained with a feature function needs that again."""
    with store.opened(path) as contents:
        settings, stored = contents.settings, contents.settings["labels"]
        schemes = (
            own if own is None else store.record(Scheme, own) for own in (stored["scheme"], stored["inner_scheme"])
        )
        labels = LabelSet(tuple(stored["names"]), *schemes)
        store.require(all(isinstance(name, str) for name in labels.names), "a label is not text")
        store.require(0 < len(labels) <= MAX_LABELS, "it has too few or too many labels")
        store.require((labels.scheme is None) == (labels.inner_scheme is None), "its tag scheme is invalid")
        tokenizer, origin = store.record(Tokenizer, settings["tokenizer"]), store.record(Origin, settings["origin"])
        model = module_of(settings["kind"]).restore(store.Contents(settings["model"], contents.arrays), labels)
    if hasattr(model, "with_features"):
        model = model.with_features(features, display_name(path))
    elif features is not None:
        raise InputError.at(display_name(path), None, "this model takes no feature function. Leave `features` out.")
    if settings["kind"] == "fields":
        from chainfield.field_tagger import FieldTagger

        return FieldTagger("fields", model, labels, tokenizer, origin)
    return Tagger(settings["kind"], model, labels, tokenizer, origin)


def module_of(kind: str) -> ModuleType:
    if kind not in MODEL_KINDS:
        raise ChainfieldError(f"{kind!r} is not a kind of model. Choose from {', '.join(MODEL_KINDS)}.")
    return import_module(MODEL_KINDS[kind])
