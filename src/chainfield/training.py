"""From labelled files to a Tagger."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from chainfield import formats
from chainfield.document import Document, joined_labels
from chainfield.errors import InputError
from chainfield.labels import LabelSet
from chainfield.model import Model
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.tagger import Data, Origin, Tagger, listed, module_of, read_labelled


def train(data: Data, *, dev: Data | None = None, **choices: Any) -> Tagger:
    """Train on a file, a Document, or a list of either. `choices` are the fields of `Options`."""
    options, items = Options(**choices), listed(data)
    module = module_of(options.model)
    file_formats = (formats.format_of(item, options.format) for item in items if not isinstance(item, Document))
    origin = Origin(next(file_formats, None), None if options.label is None else str(options.label))
    documents = [replace(doc, original=None) for doc in read_labelled(items, options.format, options.encoding, origin)]
    origin = _describe(documents, origin)
    dev_documents = None if dev is None else list(read_labelled(dev, options.format, options.encoding, origin))
    labels = LabelSet.learn(documents, mark_ends=options.template is None)

    def dev_score(model: Model) -> tuple[str, float]:
        tagger = Tagger(options.model, model, labels, origin)
        return tagger.evaluate(dev_documents or [], threads=options.threads).headline

    _check_same_columns([*documents, *(dev_documents or [])])
    with closing(Progress(options.verbose, dev_score if dev_documents else None)) as progress:
        sentences = sum(len(document.sentence_bounds) - 1 for document in documents)
        kind_of_tags = f"{labels.scheme.name} span tags" if labels.scheme else "tags"
        progress.say(f"{sum(map(len, documents)):,} tokens, {sentences:,} sentences, {len(origin.tags)} {kind_of_tags}")
        return Tagger(options.model, module.fit(documents, labels, options, progress), labels, origin)


def _describe(documents: Sequence[Document], origin: Origin) -> Origin:
    if not any(map(len, documents)):
        raise InputError("there is no training data. Give at least one labelled sentence.")
    tags = sorted(joined_labels(documents).used_values())
    if tags == ["_"]:
        raise documents[0].error("every label is _, so there is nothing to learn. Choose the column with --label.")
    last_values = {value for document in documents for value in list(document.columns.values())[-1].values}
    return replace(
        origin,
        column_count=len(documents[0].columns),
        tags=tuple(tags),
        last_column_has_tags=not last_values.isdisjoint(tags),
    )


def _check_same_columns(documents: Sequence[Document]) -> None:
    first = documents[0]
    for document in documents:
        if document.columns.keys() != first.columns.keys():
            raise document.error(
                f"there are {len(document.columns)} columns before the label, but {first.source} has "
                f"{len(first.columns)}. Give every file the same columns."
            )
