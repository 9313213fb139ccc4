"""The tagger that gives one value for each field of a scan."""

import os
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import cast

from chainfield.checkpoint import Checkpoint
from chainfield.corpus import Data, Origin, listed, read_labelled
from chainfield.document import Document, in_batches
from chainfield.errors import ChainfieldError, DataWarning
from chainfield.features.layout_clues import BATCH_TOKENS
from chainfield.files import PathLike, display_name
from chainfield.identity import run_identity
from chainfield.labels import LabelSet, Scheme
from chainfield.linear import field_fitting
from chainfield.linear.field_checkpoint import FieldCheckpoint
from chainfield.linear.field_model import FieldModel
from chainfield.metrics.field_scores import FieldEvaluation
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.scans import sources
from chainfield.tagger import Tagger
from chainfield.tokenize import Tokenizer


class FieldTagger(Tagger):
    """`tag` fills a scan's `fields`, and gives a span for each."""

    def __repr__(self) -> str:
        return f"<Tagger of the fields {', '.join(self.fields)}>"

    @property
    def fields(self) -> list[str]:
        return list(cast(FieldModel, self.model).weights)

    def evaluate(  # type: ignore[override]
        self,
        data: Data,
        *,
        fields: PathLike | None = None,
        ocr: str | None = None,
        lang: str | None = None,
        ignore_case: bool = False,
        format: str | None = None,
        encoding: str | None = None,
        threads: int | None = None,
    ) -> FieldEvaluation:
        """Score it on records with "fields", or on scans with the table `fields`."""
        evaluation, scored = FieldEvaluation(ignore_case), self.fields
        if fields is None:
            sources.refuse_scans(data := listed(data))
            if ocr or lang:
                raise ChainfieldError("--ocr and --lang apply only to scans, given with --fields. Leave them out.")
            documents = read_labelled(data, format, encoding, self.origin)
        else:
            choice, table = sources.ocr_of(self.origin, ocr, lang), sources.with_values(data, fields, encoding, format)
            documents = sources.read_for_scoring(table.rows, choice and replace(choice, threads=threads))
            scored = [name for name in self.fields if name in table.fields]
            if unknown := ", ".join(repr(name) for name in self.fields if name not in scored):
                message = f"{display_name(fields)}: it has no column for {unknown}, so that is not scored."
                warnings.warn(message, DataWarning, stacklevel=2)
        for batch in in_batches(_having_values(documents), BATCH_TOKENS):
            for gold, tagged in zip(batch, self.tag_all(batch, threads=threads), strict=True):
                confidences = {span.label: span.confidence or 0.0 for span in tagged.spans}
                predicted = {name: value for name, value in (tagged.fields or {}).items() if name in scored}
                evaluation.add(gold.fields or {}, predicted, confidences)
        return evaluation

    def _tag_batch(
        self, documents: list[Document], spans: bool = False, confidence: bool = False, nbest: int = 0
    ) -> list[Document]:
        if nbest:
            raise ChainfieldError("--nbest does not apply to a model of fields. Use --confidence.")
        return cast(FieldModel, self.model).tag(documents)


def fit_fields(
    data: Data, dev: Data | None, options: Options, origin: Origin, path: PathLike | None, seconds: float
) -> tuple[FieldTagger, Checkpoint | None]:
    """`data` is documents with their fields; or with `options.fields`, the scans that that table describes.

    The run keeps a checkpoint at `path`, at most every `seconds`. Discard it once the tagger is safe.
    """
    if options.model != "crf" or options.label is not None or options.unit is not None:
        raise ChainfieldError("--model, --label and --unit do not apply to learning fields. Leave them out.")
    with closing(Progress(options.verbose)) as progress:
        if dev is not None:
            sources.refuse_scans(
                dev := listed(dev), "--dev takes records. Score on scans with `chainfield eval --fields`."
            )
        dev_documents = list(_having_values(read_labelled(dev or [], options.format, options.encoding, origin)))
        if options.fields is None:
            documents = list(_having_values(read_labelled(data, None, None, origin)))
            ocr = sources.ocr_for(documents, options.ocr, options.lang)
        else:
            table = sources.with_values(data, options.fields, options.encoding, options.format)
            documents, ocr = sources.read_for_training(table.rows, options, progress)
        progress.say(f"{len(documents):,} documents")
        checkpoint = None if path is None else FieldCheckpoint(path, run_identity(documents, options), seconds)
        if path is not None and os.path.exists(path):
            progress.say(f"found the checkpoint {path}")
        model = field_fitting.fit(documents, options, progress, checkpoint)
        tags = ("O", *(f"{role}-{name}" for name in model.weights for role in "BI"))
        origin = replace(sources.remembering(origin, ocr), tags=tags, reading_order=False)
        tagger = FieldTagger("fields", model, LabelSet(tags, Scheme("IOB2"), Scheme("IOB2")), Tokenizer(), origin)
        if dev_documents:
            progress.say(f"dev F1 {tagger.evaluate(dev_documents, threads=options.threads).overall.f1:.2%}")
        return tagger, checkpoint


def _having_values(documents: Iterator[Document]) -> Iterator[Document]:
    for document in documents:
        if document.fields is None:
            raise document.error('this has no "lines" with "fields", which a model of fields needs. Give them.')
        yield document
