"""Labelled data for training or scoring, and what a tagger remembers of its shape."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from chainfield.data import formats
from chainfield.data.formats.frames import Frame, is_frame, read_frame, source_of
from chainfield.data.label_columns import names_of_columns
from chainfield.data.unknown_tags import UNKNOWN_TAGS
from chainfield.data.whole_texts import refuse_mapping
from chainfield.document import WORD, Document
from chainfield.errors import DataWarning, EmptyInputError, InputError, first_few
from chainfield.labels import BETWEEN_COLUMNS, OUTSIDE, is_span_tag, parse_tag
from chainfield.runtime.files import PathLike, display_name

if TYPE_CHECKING:
    from chainfield.data.summary import CorpusSummary

Data = PathLike | Document | Frame | Iterable[PathLike | Document | Frame]
# A block is scored at once. With hundreds of tags the scores of a usual block would take hundreds of megabytes.
_BLOCK_BYTES_TIMES_TAGS, _LEAST_BLOCK_BYTES = 20_000_000, 65_536


@dataclass(frozen=True)
class Origin:
    """The shape of the training data, which says how to read what comes later."""

    format: str | None = None  # None for documents made in Python
    label: str | None = None
    text: str | None = None  # the column or field of whole texts, where the user named it
    tag_field: str | None = None  # the field of records that had the tags, where the user named none
    tag_names: tuple[str, ...] = ()  # of the tags 0, 1, 2 and so on, where the user gave them
    skips_numbers: bool = False  # a first column of token numbers was left out
    column_count: int = 1  # without the label
    column_names: tuple[str, ...] = ()  # where the data had a header
    tags: tuple[str, ...] = ()  # as the user spells them
    last_column_has_tags: bool = False
    raw_text: bool = False  # it was text with spans, not ready tokens
    whole_texts: bool = False  # its sentences belonged to longer texts
    text_ends: str = "line"  # as in `ReadRequest`

    @property
    def has_span_tags(self) -> bool:
        """Whether all the training tags were span tags, such as O and B-PER."""
        return bool(self.tags) and not self.label_columns and all(map(is_span_tag, self.tags))

    @property
    def label_columns(self) -> tuple[str, ...]:
        """Where each tag stands for several columns, their names."""
        return names_of_columns(self.label, self.tags)

    def describing(self, first: Document, summary: "CorpusSummary", tags: list[str]) -> "Origin":
        """This, with what the tagged training data shows. `first` is the first of its documents."""
        if len(tags) == 1 and set(tags[0].split(BETWEEN_COLUMNS)) == {"_"}:
            raise first.error("every label is _, so there is nothing to learn. Choose the column with --label.")
        return replace(
            self,
            label=self.label or first.label_name,
            column_count=len(first.columns),
            column_names=first.column_names,
            tags=tuple(tags),
            last_column_has_tags=not set(tags).isdisjoint(summary.last_column_values),
            whole_texts=summary.has_long_texts,
        )

    def request(self, format: str, encoding: str | None, labelled: bool = True) -> formats.ReadRequest:
        """How to read a file for a model with this origin."""
        reads_alike = self.format is None or formats.family_of(self.format) == formats.family_of(format)
        label = self.label if reads_alike else None
        if self.tags and self.format == format == "conllu":
            label = label or "upos"  # whatever the tags are
        return formats.ReadRequest(
            labelled=labelled,
            label=label,
            text=self.text,
            tag_field=self.tag_field,
            tag_names=self.tag_names,
            known_tags=self.tags,
            text_is_optional=bool(self.tags),
            skips_numbers=self.skips_numbers or (bool(self.tags) and self.column_count == 1),
            encoding=encoding,
            column_names=self.column_names,
            prefers_text=self.raw_text,
            block_bytes=max(_BLOCK_BYTES_TIMES_TAGS // max(len(self.tags), 1), _LEAST_BLOCK_BYTES),
            by_line=self.whole_texts,
            text_ends=self.text_ends,
            has_spans=self.has_span_tags,
        )

    def frame_request(self, labelled: bool = True) -> formats.ReadRequest:
        """How to read a data frame or a `Dataset`, whose rows are records."""
        return self.request("jsonl", None, labelled)

    def check_columns(self, document: Document, needed: Sequence[str]) -> None:
        """Refuse a document that lacks one of the `needed` columns."""
        if len(needed) == len(document.columns) == 1 and needed[0] in document.columns:
            return  # the usual case, met once for each record
        missing = [name for name in needed if name not in document.columns]
        if not missing and len(document.columns) == self.column_count > 1 and not self.last_column_has_tags:
            # Without this, a file of words and gold tags would pass for one of words and an extra column.
            name, last = list(document.columns.items())[-1]
            if name in needed and set(last.values) <= set(self.tags):
                missing = [name]
        if missing:
            headings = {str(position): f" ({name})" for position, name in enumerate(self.column_names)}
            named = [name + headings.get(name, "") for name in missing]
            listing = " and ".join(named) if len(named) <= 2 else first_few(named, 3)
            noun = "columns" if len(missing) > 1 else "column"
            raise document.error(
                f"the model needs {noun} {listing}, which this input lacks (the {WORD} is "
                f"column 0). Give it {self.column_count} columns before any label, as in training, or train a model "
                "on the words alone."
            )

    def check_not_tagged(self, document: Document) -> None:
        """Warn of a file that looks like the output of `tag`, whose last column is the model's own answer."""
        if len(document.columns) <= self.column_count or document.label_name or self.label or document.column_names:
            return
        before_last = set(list(document.columns.values())[-1].used_values())
        if len(before_last) > 1 and before_last <= set(self.tags):
            problem = "the last two columns both hold the model's tags, and the last is taken for the gold one."
            remedy = "If `chainfield tag` wrote it, score the file that was tagged."
            warnings.warn(f"{document.source}: {problem} {remedy}", DataWarning, stacklevel=4)

    def check_gold(self, tags: Counter[str], span_types: Counter[str], source: str) -> None:
        """Refuse a file whose labels are of another kind than the model's, and warn where most are."""
        known, kind, counts = set(self.tags), "tags", tags
        shares_none = bool(tags) and known.isdisjoint(tags)
        if self.has_span_tags:
            # By type, since the file may spell its spans in another scheme.
            known, kind, counts = set(_span_types(Counter(self.tags))), "span types", span_types + _span_types(tags)
            shares_none = shares_none and known.isdisjoint(counts)
        unknown = Counter({name: count for name, count in counts.items() if name not in known})
        expected = f"the model's {kind} ({_some(sorted(known))})"
        strange = _some([name for name, _ in (tags if shares_none else unknown).most_common()])
        if shares_none:
            problem = (
                f"none of its tags ({strange}) is among {expected}. Give a file labelled as the training data was."
            )
            raise InputError.at(source, None, problem)
        if 2 * unknown.total() > counts.total():
            problem = f"most of its labels ({strange}) are not among {expected}, and count as misses."
            warnings.warn(f"{source}: {problem}", DataWarning, stacklevel=4)


def read_labelled(data: Data, format: str | None, encoding: str | None, origin: Origin) -> Iterator[Document]:
    """The documents of files that should be like the training data. A file with no text is an error."""
    for item in _items(data):
        if isinstance(item, Document):
            yield item
            continue
        if isinstance(item, str | os.PathLike):
            file_format = formats.format_of(item, format, encoding, None if origin.tags else origin.text)
            source = display_name(item)
            documents = formats.read(item, file_format, origin.request(file_format, encoding))
        else:
            source, documents = source_of(item), read_frame(item, origin.frame_request())
        is_empty, tags, span_types = True, Counter[str](), Counter[str]()
        for document in documents:
            if document.is_blank:
                continue
            if is_empty and origin.tags:
                origin.check_not_tagged(document)
            is_empty = False
            if origin.tags:
                tags.update(document.labels.counts() if document.labels else ())
                span_types.update(span.label for span in document.spans)
            yield document
        if is_empty:
            remedy = "Give a file of labelled text" + (", or scans with --fields" if os.path.isdir(source) else "")
            raise EmptyInputError.at(source, None, f"there are no tokens in it. {remedy}.")
        origin.check_gold(tags, span_types, source)


def listed_paths(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """Paths as a list, whether one was given or many."""
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise InputError("no file was given. Give at least one.")
    return files


def listed(data: Data, frame_request: formats.ReadRequest | None = None) -> list[PathLike | Document]:
    """Paths and Documents as a list, whether one was given or many. A frame gives a Document for each row."""
    items: list[PathLike | Document] = []
    for item in _items(data):
        if isinstance(item, str | Document | os.PathLike):
            items.append(item)
        elif frame_request is not None:
            items += read_frame(item, frame_request)
        else:
            raise InputError(f"{source_of(item)} cannot be read here. Save it as Parquet, or give Documents.")
    return items


def _items(data: Data) -> list[PathLike | Document | Frame]:
    items: list[Any] = [data]
    if isinstance(data, Iterable) and not isinstance(data, str) and not is_frame(data):
        refuse_mapping(data)
        items = list(data)
    for item in items:
        if not (isinstance(item, str | Document | os.PathLike) or is_frame(item)):
            raise InputError(
                f"{item!r:.60} is no path and no Document. Use Document.from_text or Document.from_sentences."
            )
    return items


def _span_types(tags: Counter[str]) -> Counter[str]:
    types = Counter[str]()
    for tag, count in tags.items():
        role, name = parse_tag(tag)
        if role != OUTSIDE and tag not in UNKNOWN_TAGS:
            types[name] += count
    return types


def _some(names: list[str]) -> str:
    return first_few([name[:40] or "no type" for name in names], 5)
