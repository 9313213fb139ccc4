"""From labelled files to a Tagger."""

from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import fields, replace
from typing import Any

from chainfield import formats
from chainfield.alignment import RAW_SCHEME, prepare
from chainfield.corpus import Data, Origin, listed, read_labelled
from chainfield.document import Document
from chainfield.errors import ChainfieldError, InputError
from chainfield.labels import OUTSIDE, LabelSet, parse_tag
from chainfield.model import Model
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.tagger import Tagger, module_of

_COMMON_OPTIONS = {"model", "format", "label", "encoding", "unit", "threads", "seed", "verbose", "ranks", "checkpoint"}
_LINEAR_OPTIONS = {"lexicon", "features", "all_possible_states", "template", "c1", "c2", "max_iterations"}


def train(data: Data, *, dev: Data | None = None, **choices: Any) -> Tagger:
    """Train on a file, a Document, or a list of either. `choices` are the fields of `Options`."""
    options, items = Options(**choices), listed(data)
    _check_options(options, getattr(module_of(options.model), "OPTIONS", _LINEAR_OPTIONS))
    paths = (item for item in items if not isinstance(item, Document))
    origin = Origin(
        format=next((formats.format_of(path, options.format, options.encoding) for path in paths), None),
        label=None if options.label is None else str(options.label),
    )
    given = [replace(doc, original=None) for doc in read_labelled(items, options.format, options.encoding, origin)]
    if not any(document.size for document in given):
        raise InputError("there is no training data. Give at least one labelled sentence.")
    origin = replace(origin, raw_text=all(document.is_raw for document in given))
    if origin.raw_text and not any(document.spans for document in given):
        raise given[0].error("no text has a span, so there is nothing to learn. Check the file's markup and --format.")
    documents, tokenizer = prepare(given, options.unit)
    documents = [document for document in documents if len(document)]
    origin = origin.describing(documents)
    dev_documents = [] if dev is None else list(read_labelled(dev, options.format, options.encoding, origin))
    _check_same_columns([*documents, *(document for document in dev_documents if not document.is_raw)])

    labels = LabelSet.learn(documents, options.template is None, RAW_SCHEME if origin.raw_text else None)
    if tokenizer.spaces == "skipped" and labels.scheme and all(parse_tag(tag)[0] != OUTSIDE for tag in labels.names):
        tokenizer = replace(tokenizer, spaces="boundary")  # every character is in a word, and no word has a space
    kind = _kind_for(documents, options)

    def tagger_with(model: Model) -> Tagger:
        return Tagger(kind, model, labels, tokenizer, origin)

    def dev_score(model: Model) -> tuple[str, float]:
        return tagger_with(model).evaluate(dev_documents, threads=options.threads).headline

    with closing(Progress(options.verbose, dev_score if dev_documents else None)) as progress:
        sentences = sum(len(document.sentence_bounds) - 1 for document in documents)
        progress.say(
            f"{sum(map(len, documents)):,} tokens (unit: {tokenizer.unit}), {sentences:,} sentences, "
            f"{len(origin.tags)} {f'{labels.scheme.name} span tags' if labels.scheme else 'tags'}"
        )
        return tagger_with(module_of(kind).fit(documents, labels, options, progress))


def _kind_for(documents: Sequence[Document], options: Options) -> str:
    if documents[0].attributes is None:
        return options.model
    if options.model != "crf":
        raise documents[0].error(f"ready attributes train only a CRF, not --model {options.model}. Leave that out.")
    _check_options(options, module_of("attributes").OPTIONS)
    return "attributes"


def _check_options(options: Options, honoured: Collection[str]) -> None:
    for field in fields(options):
        value = getattr(options, field.name)
        if field.name not in {*_COMMON_OPTIONS, *honoured} and value not in (field.default, []):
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
