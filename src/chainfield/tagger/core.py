"""What users call: `Tagger` and `load`."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from chainfield.chain import ChainBatch
from chainfield.data.alignment import token_spans
from chainfield.data.corpus import Data, listed, read_labelled
from chainfield.data.formats.frames import Frame, is_frame, read_frame
from chainfield.data.formats.tag_numbers import TagNames, listed_tag_names
from chainfield.data.tokenize import Tokenizer
from chainfield.data.whole_texts import as_documents, refuse_many_texts
from chainfield.document import Document, as_document
from chainfield.errors import ChainfieldError
from chainfield.features.sources import FeatureFunction
from chainfield.models.interface import Wanted
from chainfield.runtime import store
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.ledger import Barrier, input_barriers, keeping_ledger
from chainfield.tagger.pipeline import Pipeline
from chainfield.tagger.storage import contents_of, restored

# Code that only some models or methods need is imported where it runs, so that tagging starts quickly.
if TYPE_CHECKING:
    from chainfield.metrics.evaluation import Evaluation
    from chainfield.metrics.field_scores import FieldEvaluation
    from chainfield.scans.results import Extraction


@dataclass(frozen=True, eq=False, repr=False)
class Tagger(Pipeline):
    """A trained model, ready to tag. `train` and `load` make one.

    It is never changed, so threads may share it. It can also be pickled, for other processes.
    """

    # These two are about this copy, and are not saved.
    path: str | None = None  # the file that it was loaded from
    barriers: frozenset[Barrier] = frozenset()  # all that keeps users from that file, or from the training files

    def __repr__(self) -> str:
        if self.fields:
            return f"<Tagger of the fields {', '.join(self.fields)}>"
        return f"<Tagger: {self.kind}, {len(self.origin.tags)} tags>"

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
        return contents_of(self)

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds what the model file does. So it names no inner class, and later releases can open it.
        contents = self.contents()
        parts = {"settings": json.dumps(contents.settings), "arrays": contents.arrays}
        return {"version": store.FORMAT_VERSION, **parts, "features": self.model.feature_function}

    def __setstate__(self, state: dict[str, Any]) -> None:
        store.check_version(state["version"], "the pickle")
        tagger = restored(Tagger, store.Contents(json.loads(state["settings"]), state["arrays"], state["version"]))
        vars(self).update(vars(tagger), model=tagger.model.with_feature_function(state["features"], "the pickle"))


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
            tagger = restored(Tagger, contents)
    model = tagger.model.with_feature_function(features, display_name(path))
    return replace(tagger, model=model, path=os.path.abspath(path), barriers=input_barriers())
