"""From labelled files to a Tagger."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from chainfield import formats
from chainfield.alignment import RAW_SCHEME, prepare
from chainfield.checkpoint import CHECKPOINT_SECONDS, Checkpoint
from chainfield.corpus import Data, Origin, listed, read_labelled
from chainfield.distributed import Ranks
from chainfield.document import Document
from chainfield.errors import ChainfieldError, DataWarning, EmptyInputError, InputError
from chainfield.files import PathLike, check_writable
from chainfield.identity import run_identity
from chainfield.labels import OUTSIDE, LabelSet, parse_tag
from chainfield.model import Model
from chainfield.options import RUN_OPTIONS, Options
from chainfield.progress import Progress
from chainfield.tagger import Tagger, module_of

_COMMON_OPTIONS = {"model", "format", "label", "encoding", "unit", "seed", *RUN_OPTIONS}
_SCAN_OPTIONS = {"fields", "reading_order", "ocr", "lang"}
_KINDS_FOR_MANY_RANKS = ("crf", "memm", "window", "bilstm", "transformer")
# The other kinds are a CRF on ready attributes or on scans, and the data picks them.
_KINDS_TO_CHOOSE = ("crf", "memm", "hmm", "window", "bilstm", "transformer")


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
    tagger, used = fit_share(listed(data), dev, options, checkpoint, checkpoint_every)
    assert tagger is not None
    if used is not None:
        used.discard()
    return tagger


def fit_share(
    items: Sequence[PathLike | Document], dev: Data | None, options: Options, path: PathLike | None, seconds: float
) -> tuple[Tagger | None, Checkpoint | None]:
    """Train on this rank's share of `items`, with a checkpoint at `path`; discard that once the tagger is safe.

    The tagger goes to the first rank that has any data, and the others get None.
    """
    everyone = options.ranks
    if options.fields is not None:
        return _fit_fields(items, dev, options, Origin(), path, seconds)
    documents, origin = _read(everyone.share(items), options)
    if not any(everyone.gather(bool(documents))):
        raise InputError("there is no training data. Give at least one labelled sentence.")
    if (ranks := everyone.where(bool(documents))) is None:
        return None, None
    options = replace(options, ranks=ranks, verbose=options.verbose and ranks.leads)
    fit = _fit_fields if any(document.fields is not None for document in documents) else _fit_tags
    tagger, used = fit(documents, dev, options, origin, path, seconds)
    return tagger if ranks.leads else None, used


def _read(items: Sequence[PathLike | Document], options: Options) -> tuple[list[Document], Origin]:
    if options.model not in _KINDS_TO_CHOOSE:
        raise ChainfieldError(f"{options.model!r} is not a kind of model. Choose from {', '.join(_KINDS_TO_CHOOSE)}.")
    _check_options(options, module_of(options.model).OPTIONS)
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


def _fit_tags(
    given: list[Document], dev: Data | None, options: Options, origin: Origin, path: PathLike | None, seconds: float
) -> tuple[Tagger, Checkpoint | None]:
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
    _check_same_columns([*documents, *(document for document in held_out if not document.is_raw)], ranks)

    labels = LabelSet.learn(documents, options.template is None, RAW_SCHEME if origin.raw_text else None, ranks)
    if tokenizer.spaces == "skipped" and labels.scheme and all(parse_tag(tag)[0] != OUTSIDE for tag in labels.names):
        tokenizer = replace(tokenizer, spaces="boundary")  # every character is in a word, and no word has a space
    if path is not None and kind != "hmm":  # which only counts
        options = replace(options, checkpoint=Checkpoint(path, run_identity(documents, options, held_out), seconds))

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
        if options.checkpoint is not None and Path(options.checkpoint.path).exists():
            progress.say(f"found the checkpoint {path}")
        return tagger_with(module_of(kind).fit(documents, labels, options, progress)), options.checkpoint


def _fit_fields(
    data: Data, dev: Data | None, options: Options, origin: Origin, path: PathLike | None, seconds: float
) -> tuple[Tagger, Checkpoint | None]:
    from chainfield.field_tagger import fit_fields

    _check_options(options, module_of("layout").OPTIONS)
    if options.ranks.size > 1:
        raise ChainfieldError("a model of fields trains in one process. Run it without torchrun.")
    return fit_fields(data, dev, options, origin, path, seconds)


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


def _check_same_columns(documents: Sequence[Document], ranks: Ranks) -> None:
    def headings(document: Document) -> list[str]:
        return [name.casefold() for name in document.column_names[1:]]

    first_source, count = ranks.gather([documents[0].source, len(documents[0].columns)])[0]
    own_headed = next(([document.source, headings(document)] for document in documents if headings(document)), None)
    headed_source, names = next(filter(None, ranks.gather(own_headed)), ("", []))
    for document in documents:
        if len(document.columns) != count:
            raise document.error(
                f"there are {len(document.columns)} columns before the label, but {first_source} has {count}. "
                "Give every file the same columns."
            )
        if (own := headings(document)) and own != names:
            raise document.error(
                f"its columns are {', '.join(own)}, but {headed_source} has {', '.join(names)}. "
                "Give every file the same columns, in one order."
            )
