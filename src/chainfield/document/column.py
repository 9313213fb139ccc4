"""A string for each token: its word, its tag, or any other column."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

WORD = "word"


def column_name(position: int) -> str:
    """The key in `Document.columns` of an input column, counted from 0 as in a template."""
    return str(position) if position else WORD


class Column(Sequence[str]):
    """A string for each token, held as the distinct strings and an index into them."""

    _listed: list[str] | None  # the string of each token, until `values` or `codes` is asked for

    def __init__(self, values: list[str], codes: NDArray[np.int32]) -> None:
        self.values, self.codes, self._listed = values, codes, None

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Column":
        """The column of some strings."""
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(numbers.__getitem__, strings), np.int32)
        return cls(list(numbers), codes)

    @staticmethod
    def of_list(strings: list[str]) -> "Column":
        """As `of`, but numbered on first use. So the short columns of a batch are numbered once, all together."""
        return _ListedColumn(strings)

    @staticmethod
    def of_held(strings: list[str], codes: NDArray[np.int32] | None) -> "Column":
        """The reverse of `as_held`. The strings need not be distinct."""
        return _ListedColumn(strings) if codes is None else Column.of(strings)[codes]

    @classmethod
    def concatenate(cls, parts: Sequence["Column"]) -> "Column":
        """Columns laid end to end."""
        if len(parts) == 1:
            return parts[0]
        lists = [part._listed for part in parts]
        if None not in lists:
            return cls.of(chain.from_iterable(filter(None, lists)))
        values, codes = [part.values for part in parts], [part.codes for part in parts]
        merged = cls.of(chain.from_iterable(values))
        firsts = np.cumsum([0, *map(len, values)])[:-1].repeat(list(map(len, codes)))
        return cls(merged.values, merged.codes[firsts + np.concatenate([np.empty(0, np.int32), *codes])])

    def as_held(self) -> tuple[list[str], NDArray[np.int32] | None]:
        """`values` and `codes`; or, if it is not numbered yet, the string of each token and None."""
        listed = self._listed
        return (self.values, self.codes) if listed is None else (listed, None)

    def as_list(self) -> list[str]:
        """The string of each token. The list may be the column's own, so do not change it."""
        strings, codes = self.as_held()
        return strings if codes is None else list(map(strings.__getitem__, codes.tolist()))

    def mapped(self, change: Callable[[str], str]) -> "Column":
        """The column with each string changed."""
        strings, codes = self.as_held()
        return Column.of_held(list(map(change, strings)), codes)

    def numbered_by(self, names: Sequence[str]) -> NDArray[np.int32]:
        """(n,): each string's position in `names`, or -1."""
        numbers = {name: number for number, name in enumerate(names)}
        return np.array([numbers.get(value, -1) for value in self.values], np.int32)[self.codes]

    def used_values(self) -> list[str]:
        """The distinct strings that some token has."""
        return [self.values[code] for code in np.flatnonzero(np.bincount(self.codes))]

    def counts(self) -> dict[str, int]:
        """How often each string occurs, if it does."""
        counts = np.bincount(self.codes)
        return {self.values[code]: int(counts[code]) for code in np.flatnonzero(counts)}

    def __len__(self) -> int:
        listed = self._listed
        return len(self.codes if listed is None else listed)

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_list())

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> "Column": ...
    def __getitem__(self, index: int | slice | NDArray[Any]) -> "str | Column":
        if isinstance(index, slice | np.ndarray):
            return Column(self.values, self.codes[index])
        return self.values[self.codes[index]]


class _ListedColumn(Column):
    # Not `cached_property`: in Python 3.11 that takes a lock, which a forked child could inherit for ever.
    def __init__(self, strings: list[str]) -> None:
        self._listed = strings

    @property
    def values(self) -> list[str]:  # type: ignore[override]
        return self._as_numbered().values

    @property
    def codes(self) -> NDArray[np.int32]:  # type: ignore[override]
        return self._as_numbered().codes

    def _as_numbered(self) -> Column:
        if (listed := self._listed) is not None:
            self._numbered = Column.of(listed)
            self._listed = None
        return self._numbered
