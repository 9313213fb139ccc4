"""A trained model with all that it needs to tag text: what is saved, loaded and used by the commands."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.data.alignment import token_spans
from chainfield.data.corpus import Data, Origin, listed, read_labelled
from chainfield.data.formats.frames import Frame, is_frame, read_frame
from chainfield.data.formats.tag_numbers import TagNames, listed_tag_names
from chainfield.data.tokenize import Tokenizer
from chainfield.data.whole_texts import as_documents, refuse_many_texts
from chainfield.document import WORD, Batch, Document, as_document, in_batches, joined_bounds, joined_column
from chainfield.errors import ChainfieldError
from chainfield.features.sources import FeatureFunction
from chainfield.labels import LabelSet
from chainfield.models.column_spans import with_column_spans
from chainfield.models.interface import Head, Model, Scored, Wanted
from chainfield.models.kinds import HEADS, KINDS, stored_class
from chainfield.models.migration import migrated
from chainfield.native.threads import map_ahead, thread_count
from chainfield.pages import FieldSpec
from chainfield.runtime import store
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.ledger import Barrier, input_barriers, keeping_ledger
from chainfield.runtime.limits import MAX_NBEST
from chainfield.scans.geometry.reader import ScanReader

# Code that only some models or methods need is imported where it runs, so that tagging starts quickly.
if TYPE_CHECKING:
    from chainfield.metrics.evaluation import Evaluation
    from chainfield.metrics.field_scores import FieldEvaluation
    from chainfield.models.rules.matching import Rules
    from chainfield.models.segmenter.model import Segmenter
    from chainfield.scans.results import Extraction

_BATCH_TOKENS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class Tagger:
    """A trained model, ready to tag. `train` and `load` make one.

    It is never changed, so threads may share it. It can also be pickled, for other processes.
    """

    kind: str  # a key of `models.kinds.KINDS`
    model: Model
    heads: tuple[Head, ...]  # one for each of the model's chains
    tokenizer: Tokenizer
    origin: Origin
    scan_reader: ScanReader = field(default_factory=ScanReader)
    segmenter: "Segmenter | None" = None  # learnt from a treebank; it cuts raw text in place of the tokeniser
    rules: "Rules | None" = None  # those that `model` is under; no sentence ends inside one of their matches
    # These two are about this copy, and are not saved.
    path: str | None = None  # the file that it was loaded from
    barriers: frozenset[Barrier] = frozenset()  # all that keeps users from that file, or from the training files

    def __repr__(self) -> str:
        if self.fields:
            return f"<Tagger of the fields {', '.join(self.fields)}>"
        return f"<Tagger: {self.kind}, {len(self.origin.tags)} tags>"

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

    def tag(
        self,
        text: str | Sequence[str] | Document,
        *,
        confidence: bool = False,
        min_confidence: float | None = None,
        nbest: int = 0,
    ) -> Document:
        """Tag raw text, one sentence given as a list of tokens, or a Document.

        Args:
            text: What to tag. It is not changed.
            confidence: Also give the probability of each tag, in `confidences`, and of each span.
            min_confidence: Give every span that has at least this probability, in place of those of the best
                tagging. A low value finds more spans, and a high one makes fewer mistakes.
            nbest: Also give so many of each sentence's likeliest taggings, in `alternatives`.
        """
        refuse_many_texts(text)
        wanted = self._checked(Wanted(True, confidence, nbest, min_confidence))
        return self._tag_batch([as_document(text)], [wanted])[0][0]

    def tag_all(
        self,
        texts: Iterable[str | Sequence[str] | Document] | Frame,
        *,
        spans: bool = True,
        confidence: bool = False,
        min_confidence: float | None = None,
        nbest: int = 0,
        threads: int | None = None,
    ) -> Iterator[Document]:
        """Tag many texts, in order, as they come. This is much faster than `tag` in a loop.

        Args:
            texts: Each is what `tag` takes. They are read a batch at a time, so there may be any number.
                Or a data frame or `Dataset`, with a column `text` or `tokens`.
            spans: False skips making Span objects, which saves time where only tags are needed.
            confidence: As in `tag`.
            min_confidence: As in `tag`.
            nbest: As in `tag`.
            threads: By default, one a core.
        """
        documents: Iterable[Document]
        if is_frame(texts):
            documents = read_frame(texts, self.origin.frame_request(labelled=False))
        else:
            documents = as_documents(texts)
        for _, [tagged] in self._tag_batches(documents, [Wanted(spans, confidence, nbest, min_confidence)], threads):
            yield from tagged

    def extract(
        self,
        scans: Data,
        *,
        ocr: str | None = None,
        lang: str | None = None,
        encoding: str | None = None,
        threads: int | None = None,
        min_confidence: float = 0.0,
    ) -> Iterator["Extraction"]:
        """Find the fields or entities of scans. A file or record that cannot be read gives a result with an `error`.

        Args:
            scans: Images, PDFs, OCR files, folders of them, files of scan records, or Documents; one or a list.
            ocr: "rapidocr" or "tesseract", in place of the engine that the model remembers.
            lang: The language for OCR, such as "eng" or "rus+eng", in place of the model's.
            encoding: That of records and OCR files, where it is not UTF-8.
            threads: How many the OCR engine may use. By default, one a core.
            min_confidence: Leave out each value, row or entity with less confidence than this, from 0 to 1.
        """
        from chainfield.scans.documents import ocr_of
        from chainfield.scans.extraction import Extractor

        def find_spans(documents: list[Document]) -> list[Document]:
            [tagged] = self._tag_batch(documents, [Wanted(spans=True, confidence=True)])
            if self.has_spans or self.span_columns:
                return tagged
            return [document.replace(spans=token_spans(document)) for document in tagged]

        choice = ocr_of(self.scan_reader, ocr, lang, threads)
        return Extractor(find_spans, choice, encoding, min_confidence).extract(scans)

    def evaluate(
        self,
        data: Data,
        *,
        format: str | None = None,
        tag_names: TagNames | None = None,
        encoding: str | None = None,
        threads: int | None = None,
        fields: PathLike | None = None,
        ocr: str | None = None,
        lang: str | None = None,
        ignore_case: bool | None = None,
        min_confidence: float | None = None,
        trade_off: bool = True,
    ) -> "Evaluation | FieldEvaluation":
        """Score the tagger on labelled data. A character span must match exactly, but for spaces at its ends.

        Args:
            data: A file, a Document, a data frame, a `Dataset`, or a list. With `fields`, scans or their folders.
            format: That of the files, where their extension does not say it.
            tag_names: As in `train`. By default, those that training was given.
            encoding: That of the files, where it is not UTF-8.
            threads: By default, one a core.
            fields: For a model of fields, the table of the scans' true values.
            ocr: With `fields`, as in `extract`.
            lang: With `fields`, as in `extract`.
            ignore_case: False counts a field's text as wrong if its capitals differ. By default they may.
            min_confidence: As in `tag`.
            trade_off: Also score spans at several values of `min_confidence`. False saves time.
        """
        from chainfield.metrics.evaluation import THRESHOLDS
        from chainfield.models.tag_scoring import score_tags

        if not self.fields:
            for flag, value in {"--fields": fields, "--ocr": ocr, "--lang": lang, "--ignore-case": ignore_case}.items():
                if value:
                    raise ChainfieldError(f"{flag} applies only to a model of fields. Leave it out.")
            origin = replace(self.origin, tag_names=listed_tag_names(tag_names) or self.origin.tag_names)
            documents = read_labelled(data, format, encoding, origin)
            ways = [Wanted(spans=self.has_nested_spans, min_confidence=min_confidence)]
            if trade_off and self.has_spans:
                ways.append(Wanted(confidence=True, min_confidence=min(THRESHOLDS)))
            return score_tags(self._tag_batches(documents, ways, threads), self.labels, self.origin.label_columns)

        from chainfield.scans.documents import ocr_of, read_for_scoring, refuse_scans, with_values
        from chainfield.scans.fields.scoring import fields_in_table, having_values, score_fields

        names, data = self.fields, listed(data)
        if fields is None:
            refuse_scans(data)
            if ocr or lang:
                raise ChainfieldError("--ocr and --lang apply only to scans, given with --fields. Leave them out.")
            documents = read_labelled(data, format, encoding, self.origin)
        else:
            choice, table = ocr_of(self.scan_reader, ocr, lang, threads), with_values(data, fields, encoding, format)
            names, documents = fields_in_table(names, table, fields), read_for_scoring(table, choice)
        batches = self._tag_batches(having_values(documents), [Wanted(min_confidence=min_confidence)], threads)
        return score_fields(((gold, tagged) for gold, [tagged] in batches), names, ignore_case is not False)

    def tokenized(self, document: Document) -> Document:
        """The document in the tokens, and in the order, that the model reads."""
        return self._tokenized([document])[0]

    def chains(self, documents: Sequence[Document]) -> dict[str, ChainBatch]:
        """The scores of the documents' sentences on each chain, by its name, with ill-formed paths forbidden.

        The chain of inner spans is not among them, since it runs only inside the spans that another has found.
        """
        return self._chains(self._tokenized(documents))[0]

    def chain(self, documents: Sequence[Document]) -> ChainBatch:
        """As `chains`, for a tagger that has only one. Its labels are `labels.names`."""
        if (count := sum(not head.follows_others for head in self.heads)) > 1:
            raise ChainfieldError(f"this tagger has {count} chains. Call `chains`, which gives each by name.")
        [chain] = self.chains(documents).values()
        return chain

    def with_reading_order(self) -> "Tagger":
        """The tagger that puts the ready tokens of a scan record in the order of their boxes before it tags them."""
        return replace(self, scan_reader=self.scan_reader.with_reading_order())

    def save(self, path: PathLike) -> None:
        """Write the model file. If that fails, what was at `path` stays whole.

        A model can reveal its training text, so the file is no more readable than the files that it came from.
        """
        store.save(path, self.contents(), self.barriers)

    def contents(self) -> store.Contents:
        """The settings and arrays that the model file holds."""
        model = self.model.contents()
        settings = {
            "kind": self.kind,
            "heads": [{"type": head.stored_as, **head.settings()} for head in self.heads],
            "tokenizer": asdict(self.tokenizer),
            "origin": asdict(self.origin),
            "scans": asdict(self.scan_reader),
            "model": model.settings,
        }
        contents = store.Contents(settings, model.arrays)
        return contents if self.segmenter is None else contents.with_part("segmenter", self.segmenter.contents())

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds what the model file does. So it names no inner class, and later releases can open it.
        contents = self.contents()
        parts = {"settings": json.dumps(contents.settings), "arrays": contents.arrays}
        return {"version": store.FORMAT_VERSION, **parts, "features": self.model.feature_function}

    def __setstate__(self, state: dict[str, Any]) -> None:
        store.check_version(state["version"], "the pickle")
        tagger = _restore(store.Contents(json.loads(state["settings"]), state["arrays"], state["version"]))
        vars(self).update(vars(tagger), model=tagger.model.with_feature_function(state["features"], "the pickle"))

    def _tag_batches(
        self, documents: Iterable[Document], ways: Sequence[Wanted], threads: int | None
    ) -> Iterator[tuple[list[Document], list[list[Document]]]]:
        """Batches of the documents, each with what `_tag_batch` gives. Several batches are in work at once."""
        count = thread_count(threads)
        tagger = self if threads is None else replace(self, model=self.model.with_threads(count))
        tag = partial(tagger._tag_batch, ways=list(map(self._checked, ways)))
        return map_ahead(lambda batch: (batch, tag(batch)), in_batches(documents, _BATCH_TOKENS), count)

    def _tag_batch(self, given: list[Document], ways: Sequence[Wanted]) -> list[list[Document]]:
        """For each of the ways, the tagged copies of the documents. The model scores them only once."""
        blank = list(map(Document.without_annotation, self._tokenized(given)))
        (chains, scored), answers = self._chains(blank), []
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
        tokenizer, documents, raw_places = self.tokenizer, [], []
        for place, document in enumerate(given):
            document = self.scan_reader.read(document, tokenizer)
            if document.is_raw:
                raw_places.append(place)
            elif document.unit != tokenizer.unit:
                document = document.replace(unit=tokenizer.unit)
            documents.append(document)
        raw = map(documents.__getitem__, raw_places)
        cut = self.segmenter.cut(list(raw), tokenizer) if self.segmenter and raw_places else map(tokenizer, raw)
        for place, document in zip(raw_places, cut, strict=True):
            documents[place] = document if self.rules is None else self.rules.keeping_matches_whole(document, tokenizer)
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
        for number, (head, scores) in enumerate(zip(self.heads, self.model.scores(as_read), strict=True)):
            if head.follows_others:
                words, bounds = joined_column(as_read, WORD), joined_bounds(as_read)
                scored[head.name] = Scored(scores, words, bounds, partial(self.model.weigh, number))
            else:
                chains[head.name] = head.chain(scores, documents)
        return chains, scored


# Pickles name a class by its module, and only this public name is sure to last.
Tagger.__module__ = "chainfield"


@keeping_ledger()
def load(path: PathLike, features: FeatureFunction | None = None, *, encoding: str | None = None) -> Tagger:
    """Open a model file that this release, an earlier one, or Wapiti saved. No code in it is run.

    Args:
        path: The file.
        features: The feature function that the model was trained with, if any. A model file cannot hold it.
        encoding: For a Wapiti model whose training text was not UTF-8, that text's encoding.
    """
    if store.is_wapiti_model(path):
        from chainfield.models.exchange.importing import open_wapiti

        imported, head, origin = open_wapiti(path, encoding)
        tagger = Tagger("crf", imported, (head,), Tokenizer(), origin)
    else:
        with store.opened(path) as contents:
            tagger = _restore(contents)
    model = tagger.model.with_feature_function(features, display_name(path))
    return replace(tagger, model=model, path=os.path.abspath(path), barriers=input_barriers())


def _restore(stored: store.Contents) -> Tagger:
    contents = migrated(stored)
    settings = contents.settings
    store.require(settings["kind"] in KINDS, f"its kind is {settings['kind']!r:.40}")
    heads = tuple(stored_class(HEADS, head["type"]).restore(head) for head in settings["heads"])
    store.require(0 < len(heads) == len({head.name for head in heads}), "it has no chains, or two of one name")
    if any(head.follows_others for head in heads):
        is_in_order = heads[0].labels.scheme is not None and [head.follows_others for head in heads] == [False, True]
        store.require(is_in_order and KINDS[settings["kind"]].learns_nested_spans, "its inner chain is invalid")
    restore = resolve_name(KINDS[settings["kind"]].restore)
    of_model, rules, segmenter = store.Contents(settings["model"], contents.arrays), None, None
    if "rules" in of_model.settings:
        from chainfield.models.rules.model import restore_under_rules

        model, rules = restore_under_rules(restore, of_model, heads)
    else:
        model = restore(of_model, heads)
    if "segmenter" in settings:
        from chainfield.models.segmenter.model import Segmenter

        segmenter = Segmenter.restore(contents.part("segmenter"))
    tokenizer, origin = store.record(Tokenizer, settings["tokenizer"]), store.record(Origin, settings["origin"])
    scan_reader = store.record(ScanReader, settings["scans"])
    return Tagger(settings["kind"], model, heads, tokenizer, origin, scan_reader, segmenter, rules)
