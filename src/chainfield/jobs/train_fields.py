"""Training on scans and the values of their fields."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import cast

from chainfield.data.corpus import Data, Origin, listed, read_labelled
from chainfield.data.tokenize import Tokenizer
from chainfield.errors import ChainfieldError
from chainfield.jobs.knowledge.earlier_tagger import EarlierTagger
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.interface import Model
from chainfield.models.kinds import DataKind, kind_for
from chainfield.scans.documents import (
    check_output,
    ocr_for,
    read_for_training,
    refuse_scans,
    with_ocr_settings,
    with_values,
)
from chainfield.scans.fields.continuing import lessons_after
from chainfield.scans.fields.heads.base import FieldHead
from chainfield.scans.fields.locating import locate_values
from chainfield.scans.fields.scoring import having_values
from chainfield.scans.geometry.reader import ScanReader
from chainfield.tagger import Tagger


def train_fields(data: Data, origin: Origin, job: TrainingJob) -> Tagger:
    """`data` is documents with their fields; or, if the options name a table of values, the scans in that table."""
    earlier, _ = EarlierTagger.and_rules(job.options, has_fields=True)
    if earlier:
        job.options = earlier.options(job.options)
    options, progress = job.options, job.progress()
    choices, scan_options = options.input, options.scans
    kind = kind_for(options.model, DataKind.FIELDS)
    if kind is None or choices.label is not None or choices.unit is not None:
        raise ChainfieldError("--model, --label and --unit do not apply to learning fields. Leave them out.")
    job.check(kind)
    if scan_options.not_found is not None:
        check_output(scan_options.not_found)
    dev_items = [] if job.dev is None else listed(job.dev)
    refuse_scans(dev_items, "--dev takes records. Score on scans with `chainfield eval --fields`.")
    dev = list(having_values(read_labelled(dev_items, choices.format, choices.encoding, origin)))
    if scan_options.fields is None:
        scans = list(having_values(read_labelled(data, None, None, origin)))
        ocr = ocr_for(scans, scan_options.ocr, scan_options.lang)
    else:
        table = with_values(data, scan_options.fields, choices.encoding, choices.format)
        scans, ocr = read_for_training(table, scan_options, job.threads, progress)
    progress.say(f"{len(scans):,} documents")

    reader = earlier.tagger.scan_reader if earlier else ScanReader(kind.scan_tokens, is_one_sequence=True)
    not_found = scan_options.not_found if job.ranks.leads else None
    located = locate_values(scans, with_ocr_settings(reader, ocr), progress, not_found, keeps_reader=bool(earlier))
    earlier_heads = cast(tuple[FieldHead, ...], earlier.tagger.heads if earlier else ())
    if earlier:
        lessons = lessons_after(earlier_heads, located.lessons, earlier.file_name)
        located = replace(located, lessons=lessons, start=earlier.tagger.model, earlier_fields=earlier.tagger.fields)
    # An earlier field keeps its place, and one that the new data lacks stays as it is.
    heads = tuple({head.name: head for head in [*earlier_heads, *(one.head for one in located.lessons)]}.values())
    labels = dict.fromkeys(label for head in heads for spec in head.fields for label in spec.columns or [spec.name])
    origin = replace(origin, tags=("O", *(f"{role}-{label}" for label in labels for role in "BI")))

    def tagger_with(model: Model) -> Tagger:
        return Tagger(kind.name, model, heads, Tokenizer(), origin, located.reader)

    def dev_score(model: Model) -> tuple[str, float]:
        return tagger_with(model).evaluate(dev, threads=job.threads).headline

    with job.running(kind, scans, dev, dev_score) as run:
        return tagger_with(resolve_name(kind.fit)(located, options, run))
