"""A file of predictions against a file of gold labels, with no model."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from chainfield.annotation.suspects import line_of
from chainfield.data import formats
from chainfield.data.alignment import RAW_SCHEME, with_tags
from chainfield.data.corpus import Origin, read_labelled
from chainfield.data.formats.headings import heading_key
from chainfield.data.formats.table_header import open_table
from chainfield.data.formats.tag_numbers import TagNames, listed_tag_names
from chainfield.data.label_columns import listed_names, names_of_columns
from chainfield.data.tag_summary import TagSummary
from chainfield.data.tokenize import Tokenizer
from chainfield.data.unknown_tags import unknown_marks
from chainfield.document import WORD, Column, Document, joined_bounds, joined_columns, joined_labels
from chainfield.errors import EmptyInputError, InputError
from chainfield.labels import LabelSet, Scheme, split_cells
from chainfield.metrics import Evaluation
from chainfield.models.tag_scoring import score_tags
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, display_name

_PREDICTED_HEADINGS = ("predictedtag", "predictedspans", "tag", "spans")


def evaluate_predictions(
    predictions: PathLike,
    gold: PathLike,
    *,
    format: str | None = None,
    label: str | None = None,
    predicted_label: str | None = None,
    tag_names: TagNames | None = None,
    encoding: str | None = None,
) -> Evaluation:
    """Do what `chainfield eval --predictions` does: score what any tool predicted.

    Args:
        predictions: A file with the same texts, or the same tokens, as `gold`, in the same order.
        gold: The file of right labels.
        format: That of both files, where their extensions do not say it.
        label: The column or field that holds the gold labels, or a list of them, as in `train`.
        predicted_label: The one that holds the predictions. By default, the one that `tag` writes.
        tag_names: The names of tags that are stored as numbers, as in `train`.
        encoding: That of both files, where it is not UTF-8.
    """
    names = listed_tag_names(tag_names)
    gold_origin = Origin(label=label, tag_names=names)
    right = list(read_labelled(gold, format, encoding, gold_origin))
    columns = () if right[0].is_raw else names_of_columns(label, joined_labels(right).used_values())
    predicted_label = predicted_label or _where_tag_writes(predictions, format, encoding, label, columns)
    if columns and len(listed_names(predicted_label or "")) != len(columns):
        problem = f"--label names {len(columns)} columns. Name as many of this file's with --predicted-label."
        raise InputError.at(display_name(predictions), None, problem)
    found = _every_text(predictions, format, encoding, Origin(label=predicted_label, tag_names=names))
    if right[0].is_one_text and len(found) > len(right) and os.path.isfile(gold):
        found = _of_annotated_texts(found, right, _every_text(gold, format, encoding, gold_origin))
    if len({document.is_raw for document in [*right, *found]}) > 1:
        raise found[0].error("one file has tokens, and the other texts with spans. `convert` both to one format.")
    if right[0].is_raw:
        return score_tags([(right, [list(_paired_texts(right, found))])], LabelSet((), RAW_SCHEME, RAW_SCHEME))
    tags, bounds = joined_labels(right), joined_bounds(right)
    if columns:
        labels = LabelSet((), column_schemes=tuple(_scheme(cells, bounds) for cells in split_cells(tags, len(columns))))
    else:
        scheme = _scheme(tags, bounds)
        labels = LabelSet((), scheme, scheme)
    return score_tags([(right, [list(_paired_tokens(right, found))])], labels, columns)


def _every_text(path: PathLike, format: str | None, encoding: str | None, origin: Origin) -> list[Document]:
    """Also those that look unannotated: among predictions, a long run with no span is an answer like any other."""
    format = formats.format_of(path, format, encoding)
    request = replace(origin.request(format, encoding), is_gold=False)
    if not (documents := [one for one in formats.read(path, format, request) if not one.is_blank]):
        raise EmptyInputError.at(display_name(path), None, "there are no tokens in it. Give a file of labelled text.")
    return documents


def _of_annotated_texts(predicted: list[Document], gold: list[Document], every: list[Document]) -> list[Document]:
    """Where `every` text of the gold file has a prediction, those for the texts that its annotators did not skip."""
    if len(predicted) != len(every):
        return predicted
    annotated = {(document.text, line_of(document, 0, 0)) for document in gold}
    pairs = zip(predicted, every, strict=True)
    return [found for found, document in pairs if (document.text, line_of(document, 0, 0)) in annotated]


def _scheme(tags: Column, sentence_bounds: Array) -> Scheme | None:
    if unknown_marks(tags.used_values(), question_mark_is_on_word=False):
        return RAW_SCHEME
    return TagSummary.of_tags(tags, sentence_bounds).scheme()


def _where_tag_writes(
    path: PathLike, format: str | None, encoding: str | None, label: str | None, columns: tuple[str, ...]
) -> str | None:
    """A tagged file often still has its gold labels, which must not be taken for the predictions."""
    format = formats.format_of(path, format, encoding)
    if format == "labelstudio":
        raise InputError.at(display_name(path), None, "Label Studio's predictions are not read. Tag with --to jsonl.")
    if formats.family_of(format) == "tables" and (header := open_table(path, encoding, None)[1]) is not None:
        headings = {heading_key(cell): cell for cell in header.cells}
        if columns:
            return ",".join(headings.get(heading_key(f"Predicted {name}"), name) for name in columns)
        keys = [heading_key(f"Predicted {label or 'tag'}"), *_PREDICTED_HEADINGS]
        return next((headings[key] for key in keys if key in headings), label)
    return label if format == "conllu" or (columns and format == "jsonl") else None


def _paired_texts(gold: list[Document], predicted: list[Document]) -> Iterator[Document]:
    """The predicted documents with tokens and tags, as a tagger would give them."""
    for right, found in zip(gold, predicted, strict=False):
        if right.text != found.text:
            raise found.error(f"this is not the text that stands at its place in {right.source}. Keep the same order.")
        spans = sorted(set(found.spans), key=lambda span: (span.start, -span.end))
        yield with_tags(replace(Tokenizer()(found), spans=spans), Counter())
    _require_as_many(len(gold), len(predicted), "texts", gold[0], predicted[0])


def _paired_tokens(gold: list[Document], predicted: list[Document]) -> Iterator[Document]:
    """Each gold document with the predicted tags. The two files may be cut into documents at other places."""
    words, tags = joined_columns(predicted, [WORD])[WORD], joined_labels(predicted)
    first = 0
    for right in gold:
        rows = slice(first, first + len(right))
        for token, (word, other) in enumerate(zip(right.tokens, words[rows], strict=False)):
            if word != other:
                raise right.error(
                    f"{predicted[0].source} has {other!r} in place of {word!r}. Keep the same tokens.", token
                )
        first = rows.stop
        if first <= len(words):
            yield right.with_labels(tags[rows])
    _require_as_many(first, len(words), "tokens", gold[0], predicted[0])


def _require_as_many(gold_count: int, count: int, what: str, gold: Document, predicted: Document) -> None:
    if count != gold_count:
        problem = f"it has {count:,} {what}, but {gold.source} has {gold_count:,}. Give a prediction for each."
        raise InputError.at(predicted.source, None, problem)
