"""A token a line, its label last, and a blank line between sentences."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import regex

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.headings import (
    DOCUMENT_START,
    LABEL_HEADINGS,
    NUMBER_HEADINGS,
    WORD_HEADINGS,
    document_start,
    heading_key,
    token_number,
)
from chainfield.data.formats.predictions import alternative_columns, predicted_columns
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.rows import Rows, as_field, keeping_apart, sentence_bounds
from chainfield.data.label_columns import join_cells, listed_names
from chainfield.data.lines import LINE, read_blocks
from chainfield.data.tables import find_header
from chainfield.data.tokenize import Tokenizer, count_unspaced
from chainfield.document import WORD, Column, Document, column_name
from chainfield.errors import InputError, counted, first_few
from chainfield.labels import is_span_tag, is_typed_span_tag
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, display_name, read_pieces

_COMMENT = re.compile(r"# ?[\w.]+(?: id)? = ")
_HEADER_LINES = 8
_SAMPLE_LINES = 1000
# Between blank lines, so many of the lines may be tokens with a space in them.
_ODD_LINE_SHARE = 0.02
_SENTENCE_END = re.compile(r".*[.!?…。！？؟।][\"'”’»)]*")
_WORD = regex.compile(r"[\p{L}\p{M}'’]{2,}[,;:.!?]?")
_OTHER_FORMAT = "If the file is not a token a line with the label last, name its format with --format."


@dataclass(frozen=True, eq=False)
class _Block:
    rows: Rows
    token_lines: Array
    start_lines: Array  # -DOCSTART-
    comment_lines: Array
    header: int | None  # line
    word_position: int = 0  # 1 after a column of numbers
    label_positions: tuple[int, ...] = ()

    @property
    def widths(self) -> Array:
        return self.rows.field_counts[self.token_lines]


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each block of whole sentences."""
    width, word_position = None, 0
    for text, first_line in read_blocks(path, request.encoding, piece_bytes=request.block_bytes):
        block = _read_block(text, display_name(path), first_line, width)
        rows, lines = block.rows, block.token_lines
        if not len(lines):
            yield Document({WORD: Column.of([])}, np.zeros(1, np.int64), Column.of([]), original=block)
            continue
        is_first_block, width = width is None, int(block.widths[0])
        if width == 10 and [rows.fields(line)[0] for line in lines[:2]] == ["1", "2"]:
            raise rows.error(lines[0], "these ten numbered columns look like CoNLL-U. Pass --format conllu.")
        if is_first_block and request.skips_numbers and _is_numbered(block, request.labelled):
            word_position = 1
        block = replace(block, word_position=word_position)
        if request.labelled:
            block = replace(block, label_positions=_label_positions(block, request))
        inputs = range(word_position, min(block.label_positions, default=width))
        if is_first_block and request.labelled and request.label is None:
            _check_last_column(block, request.known_tags)
        breaks = rows.field_counts == 0
        breaks[block.start_lines] = True
        if word_position and not breaks[lines[0] : lines[-1]].any():
            breaks[_renumbered_lines(block)] = True
        yield Document(
            {column_name(place - word_position): rows.column(lines, place) for place in inputs},
            sentence_bounds(lines, breaks),
            join_cells([rows.column(lines, place) for place in block.label_positions]) if request.labelled else None,
            source=rows.source,
            lines=lines + first_line,
            original=block,
        )


def extras(document: Document, request: ReadRequest) -> Extras:
    """A block's document starts, its comments, and the columns after its label."""
    block = document.original_as(_Block)
    last_lines = block.token_lines[document.sentence_bounds[1:] - 1]
    found = Extras(set(np.searchsorted(last_lines, block.start_lines).tolist()))
    for line, sentence in zip(
        block.comment_lines, np.searchsorted(last_lines, block.comment_lines).tolist(), strict=True
    ):
        found.comments.setdefault(sentence, []).append(" ".join(block.rows.fields(line)))
    for position in range(block.word_position + len(document.columns) + 1, block.widths.max(initial=0)):
        if position not in block.label_positions:
            found.other_columns[f"Column {position}"] = block.rows.column(block.token_lines, position)
    if block.header is not None:
        found.others["the header"] = 0
    return found


def excerpt(document: Document, tokens: slice) -> object:
    """The block of one sentence, with the comments above it."""
    block = document.original_as(_Block)
    rows, lines = block.rows, block.token_lines[tokens]
    first = lines[0]
    while first - 1 in block.comment_lines:
        first -= 1
    sentence = _read_block(rows.paragraph(first, lines[-1]), rows.source, rows.first_line + first, block.widths[0])
    return replace(sentence, word_position=block.word_position)


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """The lines that were read, each with its tag as one more column; else new lines."""
    is_first = True

    def write(document: Document) -> bytes:
        nonlocal is_first
        written, block = _write(document, request), document.original
        if not is_first and isinstance(block, _Block) and block.header is not None:
            # Further down, a header and its title would be read as tokens.
            written = b"".join(written.splitlines(keepends=True)[block.header + 1 :])
        is_first = is_first and not written
        return written

    return keeping_apart(documents, write)


def _write(document: Document, request: WriteRequest) -> bytes:
    added, block = predicted_columns(document, request) | alternative_columns(document, request), document.original
    if not isinstance(block, _Block):
        return _new_lines(document, [*document.columns.values(), *added.values()])
    rows, tokens = block.rows, block.token_lines
    spaced = len(tokens) and block.widths[0] > 1 and rows.data[rows.ends[rows.first_fields[tokens[0]]]] == ord(" ")
    separator = " " if spaced and not any(" " in cell for column in added.values() for cell in column.values) else "\t"
    cells = added["Tag"] if len(added) == 1 else Column.of(map(separator.join, zip(*added.values(), strict=True)))
    # Marker and header lines get columns too, so that every line still has as many.
    headers = [] if block.header is None else [block.header]
    heading = separator.join(f"predicted_{name.lower().replace(' ', '_')}" for name in added)
    others = Column.of([separator.join("O" * len(added))] * len(block.start_lines) + [heading] * len(headers))
    lines_written = np.concatenate([tokens, block.start_lines, np.array(headers, np.int64)])
    ends, cells = rows.ends[rows.first_fields[lines_written + 1] - 1], Column.concatenate([cells, others])
    return rows.splice(ends, ends, Column([separator + cell for cell in cells.values], cells.codes))


def _new_lines(document: Document, columns: list[Column]) -> bytes:
    fields = (Column(list(map(as_field, column.values)), column.codes) for column in columns)
    lines = list(map("\t".join, zip(*fields, strict=True)))
    sentences = ["\n".join(lines[rows]) + "\n\n" for rows in document.sentences]
    kept = Extras.of(document)
    for number, comments in kept.comments.items():
        sentences[number] = "\n".join([*comments, sentences[number]])
    for number in kept.document_starts:
        sentences[number] = "\t".join(document_start(len(columns))) + "\n\n" + sentences[number]
    return "".join(sentences).encode()


def has_shape(
    path: PathLike,
    encoding: str | None,
    width: int,
    tags: Collection[str],
    tokenizer: Tokenizer | None = None,
    most_will_do: bool = False,
) -> bool:
    """Whether a file's first lines are `width` columns, or more with one of `tags` where a label stands."""

    def fits(fields: list[str]) -> bool:
        if len(fields) == width == 1:
            # A whole sentence is one field too, in a script with no spaces.
            is_text = count_unspaced(fields[0]) and len(fields[0]) > 1
            return not is_text or len((tokenizer or Tokenizer())(Document.from_text(fields[0]))) == 1
        if len(fields) == 2 and fields[-1] in tags:
            return True
        if len(fields) <= width + 1:
            return len(fields) == width or (len(fields) > width and fields[-1] in tags)
        # Marks such as the full stop are tags in some sets, and also end the lines of running text.
        return any(field in tags and any(map(str.isalnum, field)) for field in fields[width:])

    lines = LINE.findall(next(read_pieces(path, encoding), "")[:65536].strip() + "\n")[:_SAMPLE_LINES]
    rows = [re.findall(r"[^ \t]+", line) for line in lines if not _COMMENT.match(line)]
    tokens = [fields for fields in rows if fields and fields[0].upper() != DOCUMENT_START and not _has_headings(fields)]
    misfits = [fields for fields in tokens if not fits(fields)]
    if most_will_do or any("\t" in line for line in lines) or any(len(row) > width and fits(row) for row in tokens):
        return 2 * len(misfits) < len(tokens)
    # With no labels and no tabs, a line that is too long shows that the short ones are texts too.
    return bool(tokens) and len(misfits) <= (_ODD_LINE_SHARE * len(tokens) if [] in rows else 0)


def _read_block(text: str, source: str, first_line: int, width: int | None) -> _Block:
    """Cut at spaces and tabs; where that gives uneven rows, at tabs alone, since tokens may hold spaces."""
    spaced = _find_tokens(Rows.scan(text, False, source, first_line), at_top=width is None)
    if not len(spaced.token_lines):
        return spaced
    usual = width or _commonest(spaced.widths)
    if np.all(spaced.widths == usual):
        return spaced
    tabbed = _find_tokens(Rows.scan(text, True, source, first_line), at_top=width is None)
    block, usual_tabbed = spaced, width or _commonest(tabbed.widths)
    fits_better = np.count_nonzero(tabbed.widths != usual_tabbed) <= np.count_nonzero(spaced.widths != usual)
    if fits_better and (usual_tabbed > 1 or usual == 1):
        block, usual = tabbed, usual_tabbed
    uneven = block.token_lines[block.widths != usual]
    if len(uneven):
        found = block.rows.fields(uneven[0])
        raise block.rows.error(
            uneven[0],
            f"{' '.join(found)[:60]!r} has {counted(len(found), 'column')} where most lines have "
            f"{usual}. Complete or remove the line. {_OTHER_FORMAT}",
        )
    return block


def _find_tokens(rows: Rows, at_top: bool) -> _Block:
    """Tell token lines from -DOCSTART-, `# key = value` comments, and a header with all above it."""
    lines = np.flatnonzero(rows.field_counts)
    header = find_header(lines[:_HEADER_LINES].tolist(), lambda line: _is_header(rows, line, lines)) if at_top else None
    if header is not None:
        lines = lines[lines > header]
    first_bytes, first_fields = rows.first_bytes(lines), rows.first_fields[lines]
    marked = lines[
        (first_bytes == ord("-")) & (rows.ends[first_fields] - rows.starts[first_fields] == len(DOCUMENT_START))
    ]
    starts = np.array([line for line in marked if rows.fields(line)[0].upper() == DOCUMENT_START], np.int64)
    hashed = lines[first_bytes == ord("#")]
    # Where every token's line starts with its number, no token's line starts with #.
    numbered = np.count_nonzero((first_bytes >= ord("0")) & (first_bytes <= ord("9")))
    has_numbers = len(hashed) < int(numbered) == len(lines) - len(hashed)
    comments = np.array([line for line in hashed if _is_comment(rows.fields(line), has_numbers)], np.int64)
    if len(starts) or len(comments):
        lines = lines[~np.isin(lines, np.concatenate([starts, comments]))]
    return _Block(rows, lines, starts, comments, header)


def _is_comment(fields: list[str], has_numbers: bool) -> bool:
    return bool(_COMMENT.match(" ".join(fields))) or (has_numbers and not is_span_tag(fields[-1]))


def _has_headings(fields: list[str]) -> bool:
    """Whether a line reads like `word tag`, or `id word tag`."""
    word = fields[1] if len(fields) > 2 and heading_key(fields[0]) in NUMBER_HEADINGS else fields[0]
    return word.lower() in WORD_HEADINGS and heading_key(fields[-1]) in LABEL_HEADINGS


def _is_header(rows: Rows, line: int, lines: Array) -> bool:
    fields = rows.fields(line)
    if not _has_headings(fields):
        return False
    # POS is a heading and also a tag. As a tag it recurs, and seldom opens the file.
    others = (rows.fields(other) for other in lines[:_SAMPLE_LINES])
    recurs = any(other[-1] == fields[-1] and other != fields for other in others)
    return not recurs or (line == lines[0] and fields[0][0].isupper())


def _commonest(widths: Array) -> int:
    """Of two equally common widths, the larger: a column is more often lost than gained."""
    counts = np.bincount(widths, minlength=1)
    return len(counts) - 1 - int(counts[::-1].argmax())


def _is_numbered(block: _Block, labelled: bool) -> bool:
    """Whether the first column counts the tokens or the sentences, and the words come second."""
    lines = block.token_lines[:_SAMPLE_LINES]
    if block.widths[0] < (3 if labelled else 2) or len(lines) < 2:
        return False
    cells, words = block.rows.column(lines, 0), block.rows.column(lines, 1)
    if None in map(token_number, cells.values) or all(map(str.isdecimal, words.values)):
        return False
    numbers = np.array(list(map(token_number, cells)))
    steps = np.diff(numbers)
    is_within_sentence = np.diff(lines) == 1
    counts_tokens = np.all((steps == 1) | ((steps <= 0) & (numbers[1:] <= 1)) | ~is_within_sentence)
    return bool(counts_tokens or np.all((steps == 0) | (steps == 1) | ~is_within_sentence))


def _renumbered_lines(block: _Block) -> Array:
    """Where the tokens' count starts again, or the sentence's number changes."""
    cells = block.rows.column(block.token_lines, 0)
    numbers = np.array([token_number(cell) or 0 for cell in cells.values])[cells.codes]
    steps = np.diff(numbers)
    numbers_sentences = np.all(steps >= 0) and np.any(steps == 0)
    return block.token_lines[1:][steps != 0 if numbers_sentences else steps <= 0]


def _check_last_column(block: _Block, known_tags: Collection[str]) -> None:
    """Refuse a last column that is plainly not the labels."""
    rows, lines, width = block.rows, block.token_lines[:_SAMPLE_LINES], int(block.widths[0])
    counts = rows.column(lines, width - 1).counts()
    if 2 * (counts.get("-", 0) + counts.get("_", 0)) > len(lines):
        for position in range(block.word_position + 1, width - 1):
            tags = rows.column(lines, position).values
            if all(map(is_span_tag, tags)) and any(map(is_typed_span_tag, tags)):
                raise rows.error(
                    lines[0], f"the last column is mostly blank. For the span tags, pass --label {position}."
                )
    if all(is_span_tag(tag) or tag.isupper() or tag in known_tags for tag in counts):
        return
    end_sentences = width > 2 and all(map(_SENTENCE_END.fullmatch, counts))
    seldom_recur = len(counts) > 0.8 * len(lines) and (width > 3 or len(lines) >= 10)
    # In a few lines tags need not recur. But such a file has some other sign of columns: a tab, or a blank line.
    is_bare = len(lines) >= 3 and rows.field_counts.all() and ord("\t") not in rows.data
    end_in_words = is_bare and len(counts) == len(lines) and all(map(_WORD.fullmatch, counts))
    if end_sentences or seldom_recur or end_in_words:
        problem = f"this reads as text with no labels, since lines end in {first_few(list(counts), 3)[:60]!r}."
        raise rows.error(lines[0], f"{problem} Give labelled text, or name the column with --label. {_OTHER_FORMAT}")


def _label_positions(block: _Block, request: ReadRequest) -> tuple[int, ...]:
    width, line = int(block.widths[0]), block.token_lines[0]
    if width == 1:
        raise block.rows.error(
            line, f"there is one column, so no label. Put a space or a tab before it. {_OTHER_FORMAT}"
        )
    if request.label is None:
        return (width - 1,)
    first, names = block.word_position + 1, listed_names(request.label)
    for name in names:
        if not (name.isdecimal() and first <= int(name) < width):
            problem = f"--label {name} is not one of its columns. Give {first} to {width - 1}."
            raise InputError.at(block.rows.source, None, problem)
    return tuple(map(int, names))
