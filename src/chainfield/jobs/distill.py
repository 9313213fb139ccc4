"""A fast tagger from a slow one: the teacher labels raw text, and the default CRF learns from that.

It learns the teacher's probabilities where their chains are alike, and otherwise its best tags (Kim and Rush, 2016).
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from tempfile import TemporaryDirectory

from chainfield.data.corpus import Data, listed
from chainfield.data.formats import ReadRequest
from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.features.vectors.table import VectorTable
from chainfield.jobs.teaching.cache import CachedModel
from chainfield.jobs.teaching.probabilities import soft_labels
from chainfield.jobs.teaching.teacher import Teacher, batches_of
from chainfield.jobs.teaching.texts import set_aside
from chainfield.jobs.train import train_documents, train_to_file
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.kinds import check_choice
from chainfield.models.options import Options, PretrainedOptions, ScanOptions
from chainfield.runtime.files import PathLike, is_stream
from chainfield.runtime.ledger import input_barriers, keeping_ledger
from chainfield.tagger import Tagger

# With less text than this, a student has the usual L1 penalty, which is where the larger one starts.
_TOKENS_OF_LITTLE_TEXT, _L1_PER_ROOT_OF_TOKENS = 10_000, 0.0005
# These load the student's kernels before it is timed.
_WARM_UP_PASSAGES = 10


@keeping_ledger()
def distill(
    teacher: Tagger | PathLike,
    raw: Data,
    *,
    gold: Data | None = None,
    vectors: PathLike | bool = True,
    cache: PathLike | None = None,
    format: str | None = None,
    text: str | None = None,
    encoding: str | None = None,
    c1: float | None = None,
    c2: float | None = None,
    max_iterations: int | None = None,
    threads: int | None = None,
    verbose: bool = False,
) -> Tagger:
    """Train a fast tagger on what a teacher makes of unlabelled text.

    Args:
        teacher: A Tagger, a model file, or the Hugging Face name or the folder of a token-classification model.
        raw: A file of text, a Document, or a list of either. Any labels in them are ignored.
        gold: Labelled data to learn from as well.
        vectors: The student's table, as in `train`. True is the teacher's, if it has one, and False is none.
        cache: A folder that keeps the teacher's scores, so that no later call labels the same text again.
        format: That of the `raw` files, where their extension does not say it.
        text: The column of a table, or the field of a record, that holds the raw texts.
        encoding: That of the files, where it is not UTF-8.
        c1: The student's L1 penalty. More gives a smaller model. By default it grows with the text.
        c2: Its L2 penalty.
        max_iterations: Stop after so many iterations, even if training has not converged.
        threads: By default, one a core.
        verbose: Show progress on standard error, and at the end how the student compares with its teacher.
    """
    job = TrainingJob(Options.from_keywords(locals() | {"vectors": None}), threads=threads, verbose=verbose)
    labelled, unlabelled = ReadRequest(), ReadRequest(labelled=False, text=text)
    distillation = Distillation(teacher, [] if gold is None else listed(gold, labelled), vectors, cache)
    student = distillation.train(listed(raw, unlabelled), job)
    assert student is not None
    job.progress().say(distillation.report)
    return replace(student, barriers=input_barriers())


@dataclass
class Distillation:
    """One run of `distill`, whose arguments these are."""

    teacher: Tagger | PathLike
    gold: Sequence[PathLike | Document]
    vectors: PathLike | bool
    cache_folder: PathLike | None
    report: str = field(default="", init=False)  # how the student compares with the teacher
    _cache: CachedModel | None = field(default=None, init=False)

    @keeping_ledger()
    def to_file(self, raw: Sequence[PathLike], output: PathLike, job: TrainingJob) -> bool:
        """As `train_to_file`. With no `cache_folder`, one beside the model serves until the model is saved."""
        is_temporary = self.cache_folder is None and not is_stream(output)
        if is_temporary:
            self.cache_folder = f"{output}.labels"
        has_saved = train_to_file(raw, output, job, self.train)
        if is_temporary and self._cache is not None:
            self._cache.discard()
        return has_saved

    def train(self, raw: Sequence[PathLike | Document], job: TrainingJob) -> Tagger | None:
        """Label this rank's share of the files, and train with the other ranks. Rank 0 gets the student."""
        check_choice(job.options)
        if not raw:
            raise InputError("there is no text for the teacher to label. Give at least one file.")
        teacher = Teacher.prepare(self.teacher, job.ranks.share(raw), job.ranks.share(self.gold), job)
        scans = ScanOptions(reading_order=teacher.tagger.scan_reader.reading_order)
        job.options = replace(job.options, pretrained=PretrainedOptions(self._table(teacher, job)), scans=scans)
        with TemporaryDirectory() as scratch:
            self._cache = CachedModel.of(teacher.tagger.model, self.cache_folder or scratch)
            return self._teach(teacher, self._cache, job)

    def _teach(self, teacher: Teacher, cache: CachedModel, job: TrainingJob) -> Tagger | None:
        texts, aside = set_aside(teacher.texts) if job.ranks.leads else (teacher.texts, [])
        labelled = teacher.label(texts, cache, job)
        has_found = any(document.spans or document.fields for document in labelled)
        if teacher.tagger.has_spans and not any(job.ranks.gather(has_found)):
            raise InputError(
                "the teacher finds nothing in this text. Give more text, of the kind that it was made for."
            )

        if job.options.linear.c1 is None and not teacher.tagger.fields:
            job.options = replace(job.options, linear=replace(job.options.linear, c1=_l1_penalty(labelled, job)))
        remembering, gold_tokens = replace(teacher.tagger, model=cache), sum(map(len, teacher.gold))
        job.teacher = partial(soft_labels, remembering, batches_of(texts), labelled, gold_tokens)
        student = train_documents([*teacher.gold, *labelled], teacher.tagger.origin, job)
        if student is None:
            return None
        # The student must read and cut its input as the teacher does.
        origin = replace(teacher.tagger.origin, tags=student.origin.tags)
        tokenizer = replace(teacher.tagger.tokenizer, normalizes=student.tokenizer.normalizes)
        segmenter = teacher.tagger.segmenter or student.segmenter
        reader = replace(student.scan_reader, ocr=teacher.tagger.scan_reader.ocr, lang=teacher.tagger.scan_reader.lang)
        student = replace(student, tokenizer=tokenizer, segmenter=segmenter, origin=origin, scan_reader=reader)
        self.report = _comparison(student, teacher.tagger, aside, labelled[:_WARM_UP_PASSAGES], job.threads)
        return student

    def _table(self, teacher: Teacher, job: TrainingJob) -> VectorTable | None:
        if isinstance(self.vectors, bool):
            return teacher.table if self.vectors else None
        table = VectorTable.read(self.vectors)
        teacher.check_script(table, job)
        return table


def _l1_penalty(labelled: list[Document], job: TrainingJob) -> float | None:
    """More text brings ever more rare features. A penalty that grows with its square root keeps the file small."""
    token_count = sum(job.ranks.gather(sum(len(document) for document in labelled if document.layout is None)))
    return round(_L1_PER_ROOT_OF_TOKENS * token_count**0.5, 2) if token_count > _TOKENS_OF_LITTLE_TEXT else None


def _comparison(
    student: Tagger, teacher: Tagger, aside: list[Document], warm_up: list[Document], threads: int | None
) -> str:
    """The teacher labels the text that was kept aside only now, so that both are timed on the same tokens."""
    if not aside:
        return "there was too little text to keep some aside, so the student was not compared with its teacher"
    _timed(student, warm_up, threads)
    (labelled, teacher_seconds), (_, student_seconds) = (_timed(one, aside, threads) for one in (teacher, student))
    measure, value = student.evaluate(labelled, threads=threads, trade_off=False).headline
    count = sum(map(len, aside))
    return (
        f"on {count:,} tokens kept aside, the student agrees with its teacher with {measure} {value:.2%}\n"
        f"it is {teacher_seconds / student_seconds:,.1f} times as fast: "
        f"{count / student_seconds:,.0f} tokens a second of processor time, against {count / teacher_seconds:,.0f}"
    )


def _timed(tagger: Tagger, documents: list[Document], threads: int | None) -> tuple[list[Document], float]:
    started = time.process_time()
    tagged = list(tagger.tag_all(documents, threads=threads))
    return tagged, max(time.process_time() - started, 1e-6)
