"""From labelled files to a Tagger, or to a model file."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from chainfield.data import formats
from chainfield.data.corpus import Data, Origin, listed, read_labelled
from chainfield.data.formats.record_reader import Record, tag_field_of
from chainfield.data.formats.tag_numbers import TagNames, listed_tag_names
from chainfield.document import Document
from chainfield.errors import DataWarning, EmptyInputError, InputError, OutputError
from chainfield.features.sources import FeatureFunction
from chainfield.jobs.knowledge.earlier_tagger import with_other_rules
from chainfield.jobs.knowledge.rules import rules_alone
from chainfield.jobs.train_tags import train_tags
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.kinds import check_choice
from chainfield.models.options import Options
from chainfield.runtime import store
from chainfield.runtime.checkpoint import CHECKPOINT_SECONDS
from chainfield.runtime.distributed import joined, threads_for_this_rank
from chainfield.runtime.files import PathLike, check_writable, is_stream, write_atomically
from chainfield.runtime.ledger import Barrier, input_barriers, keeping_ledger, note_input
from chainfield.tagger import Tagger

Trainer = Callable[[Sequence[PathLike], TrainingJob], Tagger | None]


@keeping_ledger()
def train(
    data: Data = (),
    *,
    dev: Data | None = None,
    model: str = "crf",
    format: str | None = None,
    label: str | int | Sequence[str | int] | None = None,
    text: str | None = None,
    tag_names: TagNames | None = None,
    encoding: str | None = None,
    unit: str | None = None,
    sentences: str = "auto",
    lexicon: PathLike | Sequence[PathLike] = (),
    rules: PathLike | None = None,
    features: FeatureFunction | None = None,
    template: PathLike | None = None,
    all_possible_states: bool = False,
    c1: float | None = None,
    c2: float | None = None,
    max_iterations: int | None = None,
    vectors: PathLike | None = None,
    encoder: PathLike | None = None,
    layers: int | None = None,
    from_: PathLike | None = None,
    fields: PathLike | None = None,
    not_found: PathLike | None = None,
    reading_order: bool = False,
    ocr: str | None = None,
    lang: str | None = None,
    window: int | None = None,
    freeze: bool = False,
    crf: bool = True,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    device: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
) -> Tagger:
    """Train a tagger. Only `data` is needed. An option that means nothing to the chosen model is refused.

    Args:
        data: A labelled file, a Document, a data frame, a `Dataset`, or a list. With `fields`, scans or their folders.
            A model of `rules` alone needs none.
        dev: Labelled data to score on while training. A network keeps its best epoch by it.
        model: "crf", "memm", "hmm", "window", "bilstm" or "transformer".
        format: That of the files, where their extension does not say it.
        label: The column to learn: a CoNLL-U column, a heading, a JSON field, or a number from 0.
            Several, as a list or as in "upos,feats", give one model that fills them all.
        text: The column of a table, or the field of a record, that holds whole texts.
        tag_names: The names of tags that are stored as numbers, from 0: a list, "O,B-PER,I-PER", or a file of them.
        encoding: That of the files, where it is not UTF-8.
        unit: "word" or "char": how to cut raw text. By default the data decides.
        sentences: Where raw text is cut into chains: at the ends of "lines", or "none" for nowhere. With "auto" it is
            cut into sentences, or into longer parts if the spans need that.
        lexicon: A file of words, phrases or /patterns/, or a list of such files, to use as features.
        rules: A file of phrases and /patterns/ that always get their label, which follows each after a tab.
        features: A function from a sentence's tokens to a feature dict for each. They join the other features.
        template: A CRF++ template file, in place of the default features.
        all_possible_states: Give a weight to every pair of feature and label, and not only to those seen together.
        c1: The L1 penalty. More gives a smaller model. Its default depends on the features.
        c2: The L2 penalty. Its default depends on the features.
        max_iterations: Stop after so many iterations, even if training has not converged.
        vectors: Add pretrained vectors as features: an encoder's sub-word table, by its Hugging Face name or its
            folder, or a text file of word2vec or fastText.
        encoder: The Hugging Face name, or the folder, of an encoder. A CRF or MEMM adds its frozen states as features,
            and the transformer model fine-tunes it.
        layers: How many of the encoder's layers to use. By default, two thirds for features and all for fine-tuning.
        from_: A model file to start from. Its labels, weights, word lists and rules carry over.
        fields: A table with a row of values for each scan.
        not_found: Where to list the values of fields that are not found in their scans, and the text that was read.
        reading_order: Put the tokens of each scan record in the order of their boxes, now and in tagging.
        ocr: "rapidocr" or "tesseract". By default the script of the data decides.
        lang: The language for OCR, such as "eng" or "rus+eng".
        window: The width of a window network, in tokens.
        freeze: With the transformer model, the same as a CRF with `encoder`.
        crf: False puts a plain softmax on a network, in place of a CRF.
        epochs: A network's most passes over the data.
        batch_size: The sentences in each step of a network's training.
        learning_rate: A network's peak learning rate.
        device: Where a network trains, such as "cpu" or "cuda:1". By default a GPU, if there is one.
        seed: The seed of a network's training; by default 0. The other models draw no random numbers.
        threads: By default, one a core.
        verbose: Show progress on standard error.
        checkpoint: A file from which a run that was cut short goes on. It is deleted at the end.
        checkpoint_every: The least number of seconds between two saves of the checkpoint.
    """
    options = Options.from_keywords(locals())
    if checkpoint is not None:
        check_writable(checkpoint)
    job = TrainingJob(options, dev, threads, verbose, checkpoint, checkpoint_every)
    tagger = train_shard(training_items(data, options), job)
    assert tagger is not None
    job.discard_checkpoint()
    return replace(tagger, barriers=input_barriers())


@keeping_ledger()
def train_to_file(
    paths: Sequence[PathLike], output: PathLike, job: TrainingJob, trainer: Trainer | None = None
) -> bool:
    """Train on all the ranks that were launched, with a checkpoint beside the model.

    Returns whether this process saved the model, as rank 0 does. A `trainer` takes the place of `train_shard`.
    """
    if output == "-":
        raise OutputError("a model is not written to standard output. Name a file with -o.")
    with joined() as everyone:
        if everyone.leads:
            check_writable(output)
            for path in paths:  # also those that other ranks read
                note_input(path)
            _refuse_data_as_output(output, paths)
        checkpoint_path = None if is_stream(output) else f"{output}.checkpoint"
        job = replace(job, ranks=everyone, threads=threads_for_this_rank(job.threads), checkpoint_path=checkpoint_path)
        tagger = (trainer or train_shard)(paths, job)
        saved = b"" if tagger is None else store.to_bytes(tagger.contents())
        # Rank 0 does not lead the training when its own shard is empty.
        if not everyone.gather(bool(saved))[0]:
            saved = everyone.concatenate(np.frombuffer(saved, np.uint8)).tobytes()
        barriers = [Barrier(*fields) for shard in everyone.gather(list(input_barriers())) for fields in shard]
        if everyone.leads:
            with write_atomically(output, barriers) as stream:
                stream.write(saved)
        everyone.gather("saved")
        job.discard_checkpoint()
        return everyone.leads


def train_shard(items: Sequence[PathLike | Document], job: TrainingJob) -> Tagger | None:
    """Train on this rank's share of `items`. The first rank that has any data gets the tagger, and the others None."""
    check_choice(job.options)
    if not items and job.options.input.rules is not None:
        return (rules_alone if job.options.pretrained.from_ is None else with_other_rules)(job.options)
    if job.options.scans.fields is not None:
        return _train_fields(items, Origin(), job)
    return train_documents(*_read(job.ranks.share(items), job), job)


def train_documents(documents: list[Document], origin: Origin, job: TrainingJob) -> Tagger | None:
    """As `train_shard`, for this rank's labelled documents."""
    if not any(job.ranks.gather(bool(documents))):
        raise InputError("there is no training data. Give at least one labelled sentence.")
    if (with_data := job.ranks.where(bool(documents))) is None:
        return None
    job.ranks = with_data
    has_fields = any(document.fields is not None for document in documents)
    tagger = _train_fields(documents, origin, job) if has_fields else train_tags(documents, origin, job)
    return tagger if with_data.leads else None


def _train_fields(data: Data, origin: Origin, job: TrainingJob) -> Tagger:
    # Imported here, so that training on text does not wait for the readers of scans to load.
    from chainfield.jobs.train_fields import train_fields

    return train_fields(data, origin, job)


def training_items(data: Data, options: Options) -> list[PathLike | Document]:
    """The training data as paths and Documents."""
    return listed(data, training_origin([], options).frame_request())


def training_origin(items: Sequence[PathLike | Document], options: Options) -> Origin:
    """How to read the training files, before anything is known of what they hold."""
    choices = options.input
    paths = (item for item in items if not isinstance(item, Document))
    of_files = (formats.format_of(path, choices.format, choices.encoding, choices.text) for path in paths)
    has_rows = any(isinstance(item, Document) and isinstance(item.original, Record) for item in items)
    return Origin(
        format=next(of_files, "jsonl" if has_rows else None),
        label=choices.label_text,
        text=choices.text,
        tag_names=listed_tag_names(choices.tag_names),
        # A template counts the file's columns as they stand.
        skips_numbers=options.linear.template is None,
    )


def _read(items: Sequence[PathLike | Document], job: TrainingJob) -> tuple[list[Document], Origin]:
    choices, origin = job.options.input, training_origin(items, job.options)
    documents: list[Document] = []
    tag_field = None
    for item in items:
        try:
            for document in read_labelled([item], choices.format, choices.encoding, origin):
                if not documents and origin.label is None:
                    tag_field = tag_field_of(document)
                if document.size or document.fields:
                    documents.append(replace(document, original=None))
        except EmptyInputError:
            if job.ranks.size == 1:
                raise
            warnings.warn(f"{item}: this shard is empty.", DataWarning, stacklevel=3)
    return documents, replace(origin, tag_field=tag_field)


def _refuse_data_as_output(output: PathLike, paths: Sequence[PathLike]) -> None:
    """`-o shard-*.conll` takes the first shard for the model's name."""
    extension = Path(output).suffix.lower()
    if extension and Path(output).is_file() and any(Path(path).suffix.lower() == extension for path in paths):
        raise OutputError(f"{output}: this looks like training data, and would be lost. Choose another output path.")
