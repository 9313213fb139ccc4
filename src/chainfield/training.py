"""From labelled files to a Tagger."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from chainfield import formats, store
from chainfield.alignment import RAW_SCHEME, prepare
from chainfield.checkpoint import Checkpoint
from chainfield.corpus import Data, Origin, listed, read_labelled
from chainfield.distributed import joined, threads_for_this_rank
from chainfield.document import Document
from chainfield.errors import ChainfieldError, DataWarning, EmptyInputError, InputError, OutputError
from chainfield.files import PathLike, check_writable, is_stream, write_atomically
from chainfield.identity import run_identity
from chainfield.labels import OUTSIDE, LabelSet, parse_tag
from chainfield.model import Model
from chainfield.options import RUN_OPTIONS, Options
from chainfield.progress import Progress
from chainfield.tagger import Tagger, module_of

CHECKPOINT_SECONDS = 60.0
_COMMON_OPTIONS = {"model", "format", "label", "encoding", "unit", "seed", *RUN_OPTIONS}
_SCAN_OPTIONS = {"fields", "reading_order", "ocr", "lang"}
_LINEAR_OPTIONS = {"lexicon", "features", "all_possible_states", "template", "c1", "c2", "max_iterations"}
_KINDS_FOR_MANY_RANKS = ("crf", "memm", "window", "bilstm", "transformer")


def train(
    data: Data,
    *,
    dev: Data | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    **choices: Any,
) -> Tagger:
    """Train on a file, a Document, or a list of either. `choices` are the fields of `Options`.

    With a `checkpoint` path, a run that was cut short goes on from there. The file is deleted at the end.
    """
    options = Options(**choices)
    if checkpoint is not None:
        check_writable(checkpoint)
    if options.fields is not None:
        return _train_fields(data, dev, options, Origin())
    tagger, used = _fit(*_read(listed(data), options), dev, options, checkpoint, checkpoint_every)
    if used is not None:
        used.discard()
    return tagger


def train_to_file(
    paths: Sequence[PathLike], output: PathLike, *, dev: PathLike | None, checkpoint_every: float, **choices: Any
) -> bool:
    """Train and save, with a checkpoint beside the model. Returns whether this process saved it.

    Processes that were launched together share out the files, and rank 0 saves.
    """
    options = Options(**choices)
    checkpoint = None if is_stream(output) else f"{output}.checkpoint"
    with joined() as everyone:
        if everyone.leads:
            check_writable(output)
            _refuse_data_as_output(output, paths)
        if options.fields is not None:
            _train_fields(paths, dev, replace(options, ranks=everyone), Origin()).save(output)
            return True
        documents, origin = _read(everyone.share(paths), replace(options, ranks=everyone))
        ranks, saved, used = everyone.where(bool(documents)), b"", None
        if ranks is not None:
            threads, verbose = threads_for_this_rank(options.threads), options.verbose and ranks.leads
            options = replace(options, ranks=ranks, threads=threads, verbose=verbose)
            tagger, used = _fit(documents, origin, dev, options, checkpoint, checkpoint_every)
            saved = store.to_bytes(tagger.contents()) if ranks.leads else b""
        # Rank 0 does not lead the training when its own shard is empty.
        if not everyone.gather(bool(saved))[0]:
            saved = np.concatenate(everyone.gather_arrays(np.frombuffer(saved, np.uint8))).tobytes()
        if not saved and everyone.leads:
            raise InputError("there is no training data. Give at least one labelled sentence.")
        if everyone.leads:
            with write_atomically(output) as stream:
                stream.write(saved)
        everyone.gather("saved")
        if used is not None:
            used.discard()
        return everyone.leads


def _refuse_data_as_output(output: PathLike, paths: Sequence[PathLike]) -> None:
    """`-o shard-*.conll` takes the first shard for the model's name."""
    extension = Path(output).suffix.lower()
    if extension and Path(output).is_file() and any(Path(path).suffix.lower() == extension for path in paths):
        raise OutputError(f"{output}: this looks like training data, and would be lost. Choose another output path.")


def _read(items: Sequence[PathLike | Document], options: Options) -> tuple[list[Document], Origin]:
    _check_options(options, getattr(module_of(options.model), "OPTIONS", _LINEAR_OPTIONS))
    paths = (item for item in items if not isinstance(item, Document))
    origin = Origin(
        format=next((formats.format_of(path, options.format, options.encoding) for path in paths), None),
        label=None if options.label is None else str(options.label),
    )
    documents: list[Document] = []
    for item in items:
        try:
            read = read_labelled([item], options.format, options.encoding, origin)
            documents += [replace(document, original=None) for document in read if document.size or document.fields]
        except EmptyInputError:
            if options.ranks.size == 1:
                raise
            warnings.warn(f"{item}: this shard is empty.", DataWarning, stacklevel=3)
    return documents, origin


def _fit(
    given: list[Document], origin: Origin, dev: Data | None, options: Options, path: PathLike | None, seconds: float
) -> tuple[Tagger, Checkpoint | None]:
    if not given:
        raise InputError("there is no training data. Give at least one labelled sentence.")
    if any(document.fields is not None for document in given):
        return _train_fields(given, dev, options, origin), None
    ranks, kind = options.ranks, _kind_for(given, options)
    if options.reading_order or options.ocr or options.lang or given[0].layout is not None:
        from chainfield.scans.sources import ready_for_training

        given, origin = ready_for_training(given, options, origin)
    origin = replace(origin, raw_text=all(ranks.gather(all(document.is_raw for document in given))))
    if origin.raw_text and not any(ranks.gather(any(document.spans for document in given))):
        raise given[0].error("no text has a span, so there is nothing to learn. Check the file's markup and --format.")
    documents, tokenizer = prepare(given, options.unit, ranks)
    documents = [document for document in documents if len(document)]
    origin = origin.describing(documents, ranks)
    held_out = (
        list(read_labelled(dev, options.format, options.encoding, origin)) if dev is not None and ranks.leads else []
    )
    _check_same_columns([*documents, *(document for document in held_out if not document.is_raw)])

    labels = LabelSet.learn(documents, options.template is None, RAW_SCHEME if origin.raw_text else None, ranks)
    if tokenizer.spaces == "skipped" and labels.scheme and all(parse_tag(tag)[0] != OUTSIDE for tag in labels.names):
        tokenizer = replace(tokenizer, spaces="boundary")  # every character is in a word, and no word has a space
    if path is not None:
        options = replace(options, checkpoint=Checkpoint(path, run_identity([*documents, *held_out], options), seconds))

    def tagger_with(model: Model) -> Tagger:
        return Tagger(kind, model, labels, tokenizer, origin)

    def dev_score(model: Model) -> tuple[str, float]:
        return tagger_with(model).evaluate(held_out, threads=options.threads).headline

    with closing(Progress(options.verbose, dev_score if held_out else None)) as progress:
        sizes = [(len(document), len(document.sentence_bounds) - 1) for document in documents]
        tokens, sentences = ranks.sum(np.array(sizes, np.int64).sum(axis=0).reshape(2))
        progress.say(
            f"{tokens:,} tokens (unit: {tokenizer.unit}), {sentences:,} sentences, {len(origin.tags)} "
            f"{f'{labels.scheme.name} span tags' if labels.scheme else 'tags'}"
            + (f", on {ranks.size} ranks" if ranks.size > 1 else "")
        )
        if path is not None and Path(path).exists():
            progress.say(f"found the checkpoint {path}")
        return tagger_with(module_of(kind).fit(documents, labels, options, progress)), options.checkpoint


def _train_fields(data: Data, dev: Data | None, options: Options, origin: Origin) -> Tagger:
    from chainfield.field_tagger import train_fields

    _check_options(options, module_of("layout").OPTIONS)
    if options.ranks.size > 1:
        raise ChainfieldError("a model of fields trains in one process. Run it without torchrun.")
    return train_fields(data, dev, options, origin)


def _kind_for(documents: Sequence[Document], options: Options) -> str:
    kind, has_attributes = options.model, documents[0].attributes is not None
    for document in documents:
        if (document.attributes is not None) != has_attributes:
            raise document.error("files in CRFsuite's format cannot be mixed with others. Train on one kind.")
    if has_attributes:
        if kind != "crf":
            raise documents[0].error(f"ready attributes train only a CRF, not --model {kind}. Leave that out.")
        kind = "attributes"
    elif kind == "crf" and options.template is None and any(document.layout is not None for document in documents):
        kind = "layout"
    if kind != options.model:
        _check_options(options, module_of(kind).OPTIONS)
    if options.ranks.size > 1 and kind not in _KINDS_FOR_MANY_RANKS:
        raise ChainfieldError(f"a model of the kind {kind!r} trains in one process. Run it without torchrun.")
    return kind


def _check_options(options: Options, honoured: Collection[str]) -> None:
    for field in fields(options):
        value = getattr(options, field.name)
        if field.name not in {*_COMMON_OPTIONS, *_SCAN_OPTIONS, *honoured} and value not in (field.default, []):
            flag = f"--{'no-' * (value is False)}{field.name.replace('_', '-')}"
            raise ChainfieldError(f"{flag} does not apply to --model {options.model} on this data. Leave it out.")


def _check_same_columns(documents: Sequence[Document]) -> None:
    first = documents[0]
    for document in documents:
        if document.columns.keys() != first.columns.keys():
            raise document.error(
                f"there are {len(document.columns)} columns before the label, but {first.source} has "
                f"{len(first.columns)}. Give every file the same columns."
            )
        names, own = ([name.casefold() for name in one.column_names[1:]] for one in (first, document))
        if names and own and names != own:
            raise document.error(
                f"its columns are {', '.join(own)}, but {first.source} has {', '.join(names)}. "
                "Give every file the same columns, in one order."
            )
