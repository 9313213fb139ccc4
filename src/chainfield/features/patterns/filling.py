"""Patterns filled in at each token, as fingerprints or as names. A macro runs once for each distinct cell."""

import codecs
import string
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from chainfield.document import Document, column_name, joined_bounds, joined_columns
from chainfield.features.dicts import fingerprints_of
from chainfield.features.patterns.expressions import Expression
from chainfield.features.patterns.packing import packed
from chainfield.features.patterns.syntax import Macro, Pattern
from chainfield.native.fingerprints import BASE, fingerprint_strings
from chainfield.native.jit import Array

# What cells read outside a sentence, from the farthest before it to the farthest after it. Beyond those, they repeat.
Padding = Sequence[bytes]
WAPITI_PADDING = b"_x-# _x-4 _x-3 _x-2 _x-1 _x+1 _x+2 _x+3 _x+4 _x+#".split()

_expression = lru_cache(1024)(Expression.parse)


class Filler:
    """Fills in patterns at the N tokens of some documents, laid end to end."""

    def __init__(
        self, patterns: Sequence[Pattern], documents: Sequence[Document], padding: Padding, encoding: str | None = None
    ) -> None:
        """Cells are read as bytes in `encoding`, or by default in UTF-8."""
        self._encoding = encoding
        self.bounds = joined_bounds(documents)
        self._columns = joined_columns(documents, columns_of(patterns))
        self._padding = list(padding)
        lengths = np.diff(self.bounds)
        self._firsts = np.repeat(self.bounds[:-1], lengths)
        self._lasts = np.repeat(self.bounds[1:] - 1, lengths)
        self._results: dict[Macro, tuple[list[bytes], Array, Array]] = {}
        self._places: dict[tuple[int, bool], tuple[Array, Array, Array]] = {}

    def fingerprints(self, pattern: Pattern) -> Array:
        """(N,) uint64: of the pattern's feature at each token."""
        texts = fingerprint_strings(list(pattern.texts))
        joined = np.full(len(self._firsts), texts[0, 0])
        for macro, (text_after, power_after) in zip(pattern.macros, texts[1:], strict=True):
            _, fingerprints, powers = self._results_of(macro)
            codes = self._codes(macro)
            joined = (joined * powers[codes] + fingerprints[codes]) * power_after + text_after
        return joined

    def names(self, pattern: Pattern, tokens: Array) -> list[bytes]:
        """The pattern's feature at each of `tokens`."""
        form = pattern.filled(["%b"] * len(pattern.macros)).encode()
        if not pattern.macros:
            return [form] * len(tokens)
        cells = [
            map(self._results_of(macro)[0].__getitem__, self._codes(macro)[tokens].tolist()) for macro in pattern.macros
        ]
        return list(map(form.__mod__, zip(*cells, strict=True)))

    def _codes(self, macro: Macro) -> Array:
        """(N,): which of the macro's results each token gets."""
        key = macro.row, macro.is_absolute
        if key not in self._places:
            self._places[key] = self._find_places(*key)
        read, outside, paddings = self._places[key]
        codes = self._columns[column_name(macro.column)].codes[read] + len(self._padding)
        codes[outside] = paddings
        return codes

    def _find_places(self, row: int, is_absolute: bool) -> tuple[Array, Array, Array]:
        """The token (N,) that each token reads; those that read outside their sentence; and the padding of those."""
        if not is_absolute:
            wanted = np.arange(len(self._firsts)) + row
        elif row < 0:
            wanted = self._lasts + row + 1
        else:
            wanted = self._firsts + row - 1
        nearest = np.minimum(np.maximum(wanted, self._firsts), self._lasts)
        outside, reach = np.flatnonzero(wanted != nearest), len(self._padding) // 2
        distances = np.clip(wanted[outside] - nearest[outside], -reach, reach)
        return nearest, outside, np.where(distances < 0, reach + distances, reach + distances - 1)

    def _results_of(self, macro: Macro) -> tuple[list[bytes], Array, Array]:
        """What it gives for the padding and then for its column's values, with their fingerprints and powers."""
        key = macro._replace(row=0, is_absolute=False)
        if key not in self._results:
            values = self._columns[column_name(macro.column)].values
            results = _apply(macro, self._padding + encoded(values, self._encoding))
            strings = packed(results)
            self._results[key] = results, fingerprints_of(strings), BASE ** np.diff(strings.bounds).astype(np.uint64)
        return self._results[key]


def encoded(texts: Iterable[str], encoding: str | None) -> list[bytes]:
    """The texts as Wapiti would meet them in a file: in `encoding`, or by default in UTF-8."""
    if encoding is None:
        return [text.encode(errors="surrogatepass") for text in texts]
    # A character that the encoding lacks must not pass for a question mark.
    return [text.encode(encoding, "xmlcharrefreplace") for text in texts]


def extends_ascii(encoding: str) -> bool:
    """Whether the name is that of an encoding that Wapiti could read: one in which ASCII is spelled as it is."""
    try:
        return string.printable.encode(encoding, "xmlcharrefreplace") == string.printable.encode()
    except (LookupError, ValueError):
        return False


def is_legacy(encoding: str | None) -> bool:
    """Whether the name is that of an encoding that Wapiti could read, other than UTF-8 and ASCII."""
    return encoding is not None and extends_ascii(encoding) and codecs.lookup(encoding).name not in ("utf-8", "ascii")


def columns_of(patterns: Sequence[Pattern]) -> list[str]:
    """The keys of `Document.columns` that the patterns read."""
    return list(map(column_name, sorted({macro.column for pattern in patterns for macro in pattern.macros})))


def _apply(macro: Macro, cells: list[bytes]) -> list[bytes]:
    if macro.expression is not None:
        matches = _expression(macro.expression).first_matches(cells)
        if macro.command in "tT":
            return [b"false" if match is None else b"true" for match in matches]
        cells = [match or b"" for match in matches]
    return [cell.lower() for cell in cells] if macro.command.isupper() else cells
