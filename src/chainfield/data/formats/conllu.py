"""CoNLL-U. Only FORM and the label are read; ranges (1-2) and empty nodes (8.1) are no tokens.

The format has no column for span tags, so they stand in MISC, as NE=B-PER. A file of CoNLL-U Plus names its
columns in its first line, and may have one for them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.predictions import predicted_columns, spell_probability
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.rows import Rows, as_field, keeping_apart, sentence_bounds
from chainfield.data.label_columns import as_one_cell, join_cells, listed_names
from chainfield.data.lines import read_blocks
from chainfield.data.multiwords import multiwords_in
from chainfield.document import WORD, Alternative, Column, Document, Spacing
from chainfield.errors import InputError
from chainfield.labels import is_span_tag, is_typed_span_tag
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, display_name

_FIELDS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_USUAL_LABELS = ("upos", "xpos", "feats")
_NAMED_LABELS = (*_USUAL_LABELS, "deprel")
_SPAN_ATTRIBUTES = ("NE", "NER", "name")  # as treebanks spell it; the first is ours
_WIDTH = len(_FIELDS)
COLUMNS_LINE = re.compile(r"\s*#[ \t]*global\.columns[ \t]*=([^\r\n]*)")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc\b")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
_ID = re.compile(r"[0-9]+(?:[-.][0-9]+)?")


@dataclass(frozen=True, eq=False)
class _Block:
    rows: Rows
    token_lines: Array
    labels: tuple[str, ...] = ()  # where its labels were read
    names: tuple[str, ...] = _FIELDS  # of its columns

    def position(self, name: str) -> int | None:
        """Where the column of that name stands, in any letter case."""
        return next((place for place, known in enumerate(self.names) if known.lower() == name.lower()), None)

    def column(self, name: str) -> Column:
        """Each word's field in that column; _ where the file has no such column."""
        if (position := self.position(name)) is None:
            return Column(["_"], np.zeros(len(self.token_lines), np.int32))
        return self.rows.column(self.token_lines, position)

    @property
    def added_names(self) -> list[str]:
        """The columns that plain CoNLL-U does not have."""
        return [name for name in self.names if name.upper() not in _FIELDS]


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each block of whole sentences."""
    names: tuple[str, ...] = _FIELDS
    label_names: tuple[str, ...] = ()
    found: set[str] = set()
    for text, first_line in read_blocks(path, request.encoding):
        rows = Rows.scan(text, True, display_name(path), first_line)
        if first_line == 1 and (declared := COLUMNS_LINE.match(text)):
            names = tuple(declared[1].split())
        block, breaks = _find_words(rows, names)
        lines = block.token_lines
        if request.labelled and not label_names and len(lines):
            label_names = _named_labels(block, request.label) if request.label else (_usual_label(block, request),)
        labels = join_cells([_labels(block, name) for name in label_names or ["upos"]]) if request.labelled else None
        found.update(name for name in label_names if block.position(name) is not None or name in _attributes(block))
        yield Document(
            {WORD: block.column("FORM")},
            sentence_bounds(lines, breaks),
            labels,
            label_name=None if label_names in ((), ("upos",)) else ",".join(label_names),
            source=rows.source,
            lines=lines + first_line,
            original=replace(block, labels=label_names),
            spacing=_spacing(block) if request.labelled else None,
        )
    for label in sorted(set(label_names) - found):
        problem = f"no word has {label}= in MISC. Give a file that has span tags there, such as {label}=B-PER."
        raise InputError.at(display_name(path), None, problem)


def _find_words(rows: Rows, names: tuple[str, ...]) -> tuple[_Block, Array]:
    """The block, and (lines,) bool: where a sentence ends before a line."""
    lines = _data_lines(rows)
    block, breaks = _Block(rows, lines, names=names), rows.field_counts == 0
    if block.position("FORM") is None:
        raise rows.error(0, "global.columns has no FORM, so there are no words. Add that column.")
    for line in lines[rows.field_counts[lines] != len(names)][:1]:
        raise rows.error(
            line,
            f"CoNLL-U has {len(names)} fields between tabs, and this line has {rows.field_counts[line]}. "
            "Write _ in an empty field and # before a comment, or name another format with --format.",
        )
    if block.position("ID") is None:
        return block, breaks
    ids = block.column("ID")
    for code, value in enumerate(ids.values):
        if not _ID.fullmatch(value):
            problem = f"the ID is {value[:20]!r}. Write a number, a range such as 1-2, or a decimal such as 8.1."
            raise rows.error(lines[np.argmax(ids.codes == code)], problem)
    is_word = np.array([value.isdecimal() for value in ids.values], bool)[ids.codes]
    breaks[lines[ids.numbered_by(["1"]) == 0]] = True  # even where the blank line is lost
    return replace(block, token_lines=lines[is_word]), breaks


def _spacing(words: _Block) -> Spacing | None:
    """None where the file does not say how its text was spaced."""

    def has_space_after(block: _Block) -> Array:
        misc = block.column("MISC")
        return np.array(["SpaceAfter=No" not in notes for notes in misc.values], bool)[misc.codes]

    others = replace(words, token_lines=np.setdiff1d(_data_lines(words.rows), words.token_lines, assume_unique=True))
    firsts = np.searchsorted(words.token_lines, others.token_lines).tolist()
    spaces, multiwords = has_space_after(words), {}
    for first, numbers, form, has_space in zip(
        firsts, others.column("ID"), others.column("FORM"), has_space_after(others), strict=True
    ):
        low, _, high = numbers.partition("-")
        size = int(high[:9]) - int(low[:9]) + 1 if high else 0  # an empty node has no range
        if 1 < size <= len(spaces) - first:
            multiwords[first], spaces[first + size - 1] = (size, form), has_space
    return None if spaces.all() else Spacing(spaces, multiwords)


def _data_lines(rows: Rows) -> Array:
    """The lines that are neither blank nor comments."""
    lines = np.flatnonzero(rows.field_counts)
    return lines[rows.first_bytes(lines) != ord("#")]


def extras(document: Document, request: ReadRequest) -> Extras:
    """A count of all that only CoNLL-U can hold."""
    block = document.original_as(_Block)
    rows, words, found = block.rows, block.token_lines, Extras()
    lines = np.flatnonzero(rows.field_counts)
    comments = int(np.count_nonzero(rows.first_bytes(lines) == ord("#")))
    found.others += Counter({"comments": comments, "ranges and empty nodes": len(lines) - comments - len(words)})
    for name in block.names:
        values = _attributes(block) - set(block.labels) if name == "MISC" else block.column(name).values
        if name.lower() not in ("id", "form", *map(str.lower, block.labels)) and set(values) - {"_"}:
            found.others[f"the column {name}"] = 0
    return found


def document_starts(document: Document) -> set[int]:
    """The sentences that have `# newdoc` above them."""
    block = document.original_as(_Block)
    rows = block.rows
    comments = np.setdiff1d(np.flatnonzero(rows.field_counts), _data_lines(rows))
    marks = [line for line in comments if _NEW_DOCUMENT.match(rows.fields(line)[0])]
    return set(np.searchsorted(block.token_lines[document.sentence_bounds[1:] - 1], marks).tolist())


def excerpt(document: Document, tokens: slice) -> object:
    """The block of one sentence, with its comments, ranges and empty nodes."""
    block = document.original_as(_Block)
    rows = block.rows
    first, last = _opening_line(rows, block.token_lines[tokens][0]), block.token_lines[tokens][-1]
    while first and rows.field_counts[first - 1] and rows.fields(first - 1)[0].startswith("#"):
        first -= 1
    while last + 2 < len(rows.first_fields) and _EMPTY_NODE.fullmatch("".join(rows.fields(last + 1)[:1])):
        last += 1
    text = rows.paragraph(first, last)
    if block.names != _FIELDS and not COLUMNS_LINE.match(text):
        text = f"# global.columns = {' '.join(block.names)}\n{text}"
    return _find_words(Rows.scan(text, True, rows.source, rows.first_line + first), block.names)[0]


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """The lines that were read, or new ones, with the label's column filled.

    Span tags and confidences go in MISC, and alternatives in comments.
    """
    written_names: list[tuple[str, ...]] = []
    numbers = count(1)

    def write(document: Document) -> bytes:
        if not len(document) and not isinstance(document.original, _Block):
            return b""
        block = document.original if isinstance(document.original, _Block) else _blank_block(document, numbers)
        if written_names and block.names != written_names[0]:
            raise document.error("its columns differ from those of the first file. Tag it alone, or pass --to jsonl.")
        written = _write(document, block, request)
        if written_names:
            return re.sub(rb"\A" + COLUMNS_LINE.pattern.encode() + rb"(\r\n?|\n)", b"", written)
        written_names.append(block.names)
        return written

    return keeping_apart(documents, write)


def _write(document: Document, block: _Block, request: WriteRequest) -> bytes:
    added, filled, noted, edits = predicted_columns(document, request), {}, {}, []
    for label, heading in zip(block.labels or _labels_to_write(block, request), list(added), strict=False):
        tags = added.pop(heading)
        if label in _NAMED_LABELS or block.position(label) is not None:
            # Only FORM, LEMMA and MISC may hold a space.
            filled[label] = Column([as_field(tag).replace(" ", "_") for tag in tags.values], tags.codes)
        else:
            noted[label] = Column([as_field(tag).replace("|", "\\p") for tag in tags.values], tags.codes)
    noted |= {name.title().replace(" ", ""): column for name, column in added.items()}  # such as SpanConfidence
    if noted:
        filled["MISC"] = block.column("MISC")
        for name, values in noted.items():
            filled["MISC"] = _with_attribute(filled["MISC"], name, values)
    block = _with_columns(block, [name.upper() for name in filled if block.position(name) is None])
    rows = block.rows
    for name, cells in filled.items():
        fields = rows.first_fields[block.token_lines] + block.position(name)
        edits.append((rows.starts[fields], rows.ends[fields], cells))
    if document.alternatives:
        # Comments go before a sentence's first line, which may be a range.
        firsts = block.token_lines[document.sentence_bounds[:-1]].tolist()
        starts = rows.starts[rows.first_fields[[_opening_line(rows, line) for line in firsts]]]
        edits.append((starts, starts, Column.of(map(_comments, document.alternatives))))
    starts, ends, texts = zip(*edits, strict=True)
    return rows.splice(np.concatenate(starts), np.concatenate(ends), Column.concatenate(texts))


def _with_columns(block: _Block, names: list[str]) -> _Block:
    """A block of CoNLL-U Plus with more columns, all blank."""
    if not names:
        return block
    rows, lines = block.rows, _data_lines(block.rows)
    ends = rows.ends[rows.first_fields[lines + 1] - 1]
    text = rows.splice(ends, ends, Column.of(["\t_" * len(names)] * len(lines))).decode()
    if declared := COLUMNS_LINE.match(text):
        text = " ".join([declared[0].rstrip(), *names]) + text[declared.end() :]
    return replace(block, rows=Rows.scan(text, True, rows.source, rows.first_line), names=(*block.names, *names))


def _blank_block(document: Document, sentence_numbers: Iterator[int]) -> _Block:
    lines, token_lines, rest = [], [], "\t_" * (_WIDTH - 3)
    touching = [*(document.offsets[1:, 0] == document.offsets[:-1, 1]).tolist(), False]
    kept, is_from_text = Extras.of(document), document.raw_text is not None
    multiwords = multiwords_in(document) if is_from_text and document.unit == "word" else {}
    # Processes that share the files each count from 1, so the file's name keeps their sentences apart.
    prefix = "_".join(Path(document.source).stem.split())
    for sentence, rows in enumerate(document.sentences):
        comments = kept.comments.get(sentence, [])
        keys = {comment.lstrip("# ").split()[0] for comment in comments}
        if sentence in kept.document_starts and "newdoc" not in keys:
            lines.append("# newdoc")
        lines += comments
        if is_from_text and "sent_id" not in keys:
            lines.append(f"# sent_id = {prefix}-{next(sentence_numbers)}")
        if "text" not in keys:
            lines.append(f"# text = {' '.join(_sentence_text(document, rows).split())}")
        multiword_end = 0
        for number, token in enumerate(range(rows.start, rows.stop), 1):
            if size := multiwords.get(token):
                multiword_end = token + size
                form = as_field(_sentence_text(document, slice(token, multiword_end)))
                misc = "SpaceAfter=No" if touching[multiword_end - 1] else "_"
                lines.append(f"{number}-{number + size - 1}\t{form}{rest}\t{misc}")
            token_lines.append(len(lines))
            misc = "SpaceAfter=No" if touching[token] and token >= multiword_end else "_"
            lines.append(f"{number}\t{as_field(document.tokens[token])}{rest}\t{misc}")
        lines.append("")
    return _Block(Rows.scan("\n".join(lines) + "\n", True, document.source, 1), np.array(token_lines))


def _with_attribute(misc: Column, name: str, values: Column) -> Column:
    """MISC with one attribute set, or removed where its value is _."""

    def spelled(given: str, value: str) -> str:
        others = [note for note in given.split("|") if note.partition("=")[0] not in ("", "_", name)]
        return "|".join([*others, f"{name}={value}"] if value != "_" else others) or "_"

    width = len(values.values)
    pairs, codes = np.unique(misc.codes.astype(np.int64) * width + values.codes, return_inverse=True)
    cells = [spelled(misc.values[pair // width], values.values[pair % width]) for pair in pairs.tolist()]
    return Column.of(cells)[codes]


def _attributes(block: _Block) -> set[str]:
    """The names in MISC."""
    return {note.partition("=")[0] for misc in block.column("MISC").values for note in misc.split("|")} - {"_"}


def _opening_line(rows: Rows, line: int) -> int:
    while line and rows.fields(line - 1)[:1] and _ID.fullmatch(rows.fields(line - 1)[0]):
        if rows.fields(line - 1)[0].isdecimal():
            break
        line -= 1
    return line


def _comments(ranked: list[Alternative]) -> str:
    spelled = (
        " ".join([spell_probability(one.probability), *(as_field(as_one_cell(tag)) for tag in one.tags)])
        for one in ranked
    )
    return "".join(f"# nbest_{rank} = {text}\n" for rank, text in enumerate(spelled, 1))


def _labels(block: _Block, label: str) -> Column:
    in_misc = label in _SPAN_ATTRIBUTES and block.position(label) is None
    cells, tags = block.column("MISC" if in_misc else label), []
    for code, cell in enumerate(cells.values):
        # In the columns that CoNLL-U Plus adds, * says that there is nothing to mark.
        tag = _span_tag_in(cell, label) if in_misc else "O" if cell == "*" and label in block.added_names else cell
        if not tag.strip():
            problem = f"MISC is {cell[:40]!r}. Write a span tag as {label}=B-PER, with | between attributes."
            line = block.token_lines[np.argmax(cells.codes == code)]
            raise block.rows.error(line, problem if in_misc else "the label's field is empty. Fill it in.")
        tags.append(tag)
    return Column.of(tags)[cells.codes]


def _span_tag_in(misc: str, attribute: str) -> str:
    """O where MISC has no span tag; empty where it has a malformed one."""
    if found := re.search(rf"(?:^|\|){attribute}=([^|]*)", misc):
        return found[1].replace("\\p", "|")
    misspelt = re.search(rf"(?:^|[|,; ])(?:(?i:{attribute})\s*[=:]|(?:NER?[ =:]+)?[BI]-\w)", misc)
    return "" if misspelt else "O"


def _sentence_text(document: Document, rows: slice) -> str:
    return document.text[document.offsets[rows.start, 0] : document.offsets[rows.stop - 1, 1]]


def _named_labels(block: _Block, label: str) -> tuple[str, ...]:
    usual = [name for name in _NAMED_LABELS if block.position(name) is not None]
    names = {name.lower(): name for name in (*usual, *_SPAN_ATTRIBUTES, *block.added_names)}
    for name in listed_names(label):
        if name.lower() not in names:
            raise InputError(f"--label {name} is not a CoNLL-U label. Choose from {', '.join(names.values())}.")
    return tuple(names[name.lower()] for name in listed_names(label))


def _usual_label(block: _Block, request: ReadRequest) -> str:
    """UPOS; but span tags, if there are any, for a model of spans or where UPOS is blank."""
    if not request.has_spans and block.column("upos").values != ["_"]:
        return "upos"
    present = _attributes(block)
    found = [name for name in _SPAN_ATTRIBUTES if name in present] + _span_columns(block)
    if not found and block.position("upos") is None:
        found = [name for name in _USUAL_LABELS if block.position(name) is not None] + block.added_names
        if len(found) != 1:
            raise block.rows.error(0, f"there is no UPOS among {' '.join(block.names)}. Name a column with --label.")
    return found[0] if found else "upos"


def _span_columns(block: _Block) -> list[str]:
    """The added columns that hold span tags."""
    values = {name: set(block.column(name).values) - {"*", "_"} for name in block.added_names}
    return [name for name, tags in values.items() if all(map(is_span_tag, tags)) and any(map(is_typed_span_tag, tags))]


def _labels_to_write(block: _Block, request: WriteRequest) -> list[str]:
    names = {name.lower(): name for name in (*_NAMED_LABELS, *_SPAN_ATTRIBUTES, *block.added_names)}
    if request.label_columns:
        # Columns from another format go in MISC unless CoNLL-U has them, and never over the words or the tree.
        return [names.get(name.lower()) or _attribute_for(name) for name in request.label_columns]
    if request.label is None:
        return [_SPAN_ATTRIBUTES[0] if request.has_spans else "upos"]
    return [names.get(request.label.lower(), request.label)]


def _attribute_for(heading: str) -> str:
    name = re.sub(r"\W", "", heading)
    return f"Column{name}" if name.upper() in _FIELDS or not name[:1].isalpha() else name
