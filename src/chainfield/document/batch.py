"""Documents laid end to end, so that many are scored in one call."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from chainfield.document.column import Column
from chainfield.document.core import Document
from chainfield.errors import ChainfieldError

Item = TypeVar("Item")


class Batch(tuple[Document, ...]):
    """Tokenised documents that are scored together. They are laid end to end once, however many parts ask for that."""

    sentence_bounds: NDArray[np.int64]
    columns: dict[str, Column]  # those that have been joined so far

    def __init__(self, _: Iterable[Document]) -> None:
        if len(self) == 1:
            self.sentence_bounds, self.columns = self[0].sentence_bounds, self[0].columns.copy()
        else:
            self.sentence_bounds, self.columns = join_offsets([document.sentence_bounds for document in self]), {}

    def with_column(self, name: str, column: Column) -> "Batch":
        """The documents with a changed copy of one of their joined columns. Only those that differ are copied."""
        before, documents = joined_column(self, name), list(self)
        firsts, changed = first_tokens(self), {0}
        if len(self) > 1:
            changed_tokens = np.flatnonzero(before.numbered_by(column.values) != column.codes)
            changed = set((np.searchsorted(firsts, changed_tokens, "right") - 1).tolist())
        for number in changed:
            share = column[firsts[number] : firsts[number + 1]]
            documents[number] = self[number].replace(columns=self[number].columns | {name: share})
        batch = Batch(documents)
        batch.columns[name] = column
        return batch


def join_offsets(parts: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """The offsets of packed arrays laid end to end. Each part starts at 0."""
    if len(parts) == 1:
        return parts[0]
    joined = np.concatenate([np.zeros(1, np.int64), *parts])
    part_starts = np.cumsum([1, *map(len, parts)])[:-1]
    return np.append(0, np.delete(np.diff(joined), part_starts - 1).cumsum())


def first_tokens(documents: Iterable[Document]) -> list[int]:
    """Where each document starts when they are laid end to end, and where the last one ends."""
    return [0, *accumulate(map(len, documents))]


def joined_bounds(documents: Sequence[Document]) -> NDArray[np.int64]:
    """(S + 1,): the sentence bounds of documents laid end to end."""
    if isinstance(documents, Batch):
        return documents.sentence_bounds
    return join_offsets([document.sentence_bounds for document in documents])


def joined_column(documents: Sequence[Document], name: str) -> Column:
    """One column of documents laid end to end."""
    known = documents.columns if isinstance(documents, Batch) else {}
    if name not in known:
        known[name] = Column.concatenate([document.columns[name] for document in documents])
    return known[name]


def joined_columns(documents: Sequence[Document], names: Iterable[str]) -> dict[str, Column]:
    """Some columns of documents laid end to end."""
    return {name: joined_column(documents, name) for name in names}


def joined_labels(documents: Sequence[Document]) -> Column:
    """The tags of documents laid end to end."""
    for document in documents:
        if document.labels is None or len(document.labels) != len(document):
            raise document.error("the tokens have no tags. Give a tag for each token.")
    return Column.concatenate([document.labels for document in documents if document.labels is not None])


def in_batches(
    documents: Iterable[Item], tokens: int, size_of: Callable[[Item], int] = attrgetter("size")
) -> Iterator[list[Item]]:
    """Group documents so that each group but the last has at least so many tokens.

    If reading fails, the documents before the failure still come first.
    """
    batch: list[Item] = []
    size = 0
    try:
        for document in documents:
            batch.append(document)
            size += size_of(document) + 1
            if size >= tokens:
                yield batch
                batch, size = [], 0
    except ChainfieldError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
