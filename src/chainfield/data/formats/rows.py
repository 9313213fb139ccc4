"""Text of one token a line, read and written back as bytes, with no Python object for each token."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from chainfield.document import Column, Document
from chainfield.errors import InputError
from chainfield.native.cpython import address_of, copy_bytes
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_slices, first_uses
from chainfield.native.jit import Array, as_kernel_array, inline, kernel
from chainfield.native.strings import PackedStrings

_TAB, _SPACE, _LF, _CR = b"\t \n\r"


@dataclass(frozen=True, eq=False)
class Rows:
    """The lines of a block, cut into fields. A blank line has none."""

    data: Array  # uint8
    first_fields: Array  # (lines + 1,): line i has the fields first_fields[i]:first_fields[i + 1]
    starts: Array  # of each field in `data`
    ends: Array
    source: str
    first_line: int

    @classmethod
    def scan(cls, text: str, tabs_only: bool, source: str, first_line: int) -> "Rows":
        """Fields end at each tab, or else at each run of spaces and tabs. No other space is a separator."""
        data = np.frombuffer(bytearray(text, "utf-8"), np.uint8)
        room = np.count_nonzero(data <= _SPACE) + 2
        first_fields, starts, ends = (np.empty(room, np.int64) for _ in range(3))
        lines = _scan(data, tabs_only, first_fields, starts, ends)
        fields = first_fields[lines]
        return cls(data, first_fields[: lines + 1], starts[:fields], ends[:fields], source, first_line)

    @property
    def field_counts(self) -> Array:
        """(lines,): how many fields each line has."""
        return np.diff(self.first_fields)

    def fields(self, line: int) -> list[str]:
        """One line's fields as text."""
        fields = slice(self.first_fields[line], self.first_fields[line + 1])
        return PackedStrings.from_slices(self.data, self.starts[fields], self.ends[fields]).tolist()

    def first_bytes(self, lines: Array) -> Array:
        """The first byte of each of `lines`, none of which may be blank."""
        return self.data[self.starts[self.first_fields[lines]]]

    def column(self, lines: Array, position: int) -> Column:
        """Field `position` of each of `lines`, which must all have it."""
        fields = self.first_fields[lines] + position
        starts, ends = self.starts[fields], self.ends[fields]
        codes = FingerprintIndex().add(fingerprint_slices(self.data, starts, ends))
        distinct = first_uses(codes)
        return Column(PackedStrings.from_slices(self.data, starts[distinct], ends[distinct]).tolist(), codes)

    def paragraph(self, first: int, last: int) -> str:
        """The lines from `first` to `last`, neither of which may be blank, and then a blank one."""
        start, end = self.starts[self.first_fields[first]], self.ends[self.first_fields[last + 1] - 1]
        text = self.data[start:end].tobytes().decode()
        return text + ("\r\n" if self.data[end : end + 2].tobytes() == b"\r\n" else "\n") * 2

    def splice(self, starts: Array, ends: Array, replacements: Column) -> bytes:
        """The block with each data[start:end] replaced, and a line end after its last line."""
        order, packed = np.argsort(starts, kind="stable"), PackedStrings.of(replacements.values)
        starts, ends = starts[order], ends[order]
        added = np.diff(packed.bounds)[replacements.codes].sum() - (ends - starts).sum()
        spliced = np.empty(len(self.data) + added, np.uint8)
        codes = as_kernel_array(replacements.codes[order], np.int32)
        _splice(
            self.data,
            as_kernel_array(starts, np.int64),
            as_kernel_array(ends, np.int64),
            codes,
            packed.data,
            packed.bounds,
            spliced,
        )
        return spliced.tobytes() + (b"" if self.data[-1] in (_LF, _CR) else b"\n")

    def error(self, line: int, problem: str) -> InputError:
        """An error that names the file, and that line of the block."""
        return InputError.at(self.source, self.first_line + int(line), problem)


def sentence_bounds(token_lines: Array, breaks: Array) -> Array:
    """(S + 1,): cut the tokens wherever a line with `breaks` (lines,) bool stands between two."""
    sentence_of_token = np.cumsum(breaks)[token_lines]
    return np.append(np.flatnonzero(np.diff(sentence_of_token, prepend=-1)), len(token_lines))


def as_field(text: str) -> str:
    """Text that cannot break its line or its column."""
    return re.sub(r"[\t\r\n\0]", " ", text) or "_"


def keeping_apart(documents: Iterable[Document], write: Callable[[Document], bytes]) -> Iterator[bytes]:
    """The documents as written, with a blank line wherever one file's last sentence would run into the next."""
    gap = b""
    for document in documents:
        if part := write(document):
            yield gap + part
            gap = sentence_gap(part)


def sentence_gap(written: bytes) -> bytes:
    """A blank line, unless what was written ends in one."""
    # An LF after a CR would only complete that line end.
    line_end = b"\r" if written.endswith(b"\r") else b"\n"
    return line_end if written[-256:].splitlines()[-1].strip() else b""


@inline
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB)


@kernel
def _scan(data: Array, tabs_only: bool, first_fields: Array, starts: Array, ends: Array) -> int:
    position = lines = fields = first_fields[0] = 0
    while position < len(data):
        filled, start = fields, position
        while True:
            # Nearly every byte is above the space, and so part of a field.
            while position < len(data) and data[np.uintp(position)] > _SPACE:
                position += 1
            byte = data[position] if position < len(data) else _LF
            at_line_end = (byte == _LF) | (byte == _CR)
            if at_line_end or byte == _TAB or (byte == _SPACE and not tabs_only):
                first, last = start, position
                while first < last and _is_blank(data[first]):
                    first += 1
                while first < last and _is_blank(data[last - 1]):
                    last -= 1
                if first < last:
                    starts[fields], ends[fields] = first, last
                    fields = filled = fields + 1
                elif tabs_only:
                    starts[fields], ends[fields] = start, position  # a token may itself be a space
                    fields += 1
                start = position + 1
            position += 1
            if at_line_end:
                position += byte == _CR and position < len(data) and data[position] == _LF
                break
        fields = filled  # without empty fields at the end
        lines += 1
        first_fields[lines] = fields
    return lines


@kernel
def _splice(data: Array, starts: Array, ends: Array, codes: Array, pool: Array, bounds: Array, spliced: Array) -> None:
    read = written = 0
    for index in range(len(starts)):
        copy_bytes(address_of(spliced, written), address_of(data, read), starts[index] - read)
        written += starts[index] - read
        size = bounds[codes[index] + 1] - bounds[codes[index]]
        copy_bytes(address_of(spliced, written), address_of(pool, bounds[codes[index]]), size)
        read, written = ends[index], written + size
    copy_bytes(address_of(spliced, written), address_of(data, read), len(data) - read)
