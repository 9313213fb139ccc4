"""What a reader is told, and what a writer is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadRequest:
    """How to read a file, given the user's options and what the model expects."""

    labelled: bool = True  # False when tagging: gold tags may be there, but need not be
    label: str | None = None  # the column that holds the tags, or several with commas between them
    text: str | None = None  # the column or field that holds whole texts
    text_is_optional: bool = False  # `text` is only what the training data called it
    tag_field: str | None = None  # the field of records that training found the tags in
    tag_names: tuple[str, ...] = ()  # of the tags 0, 1, 2 and so on, in files that hold numbers
    known_tags: tuple[str, ...] = ()  # the model's
    encoding: str | None = None
    column_names: tuple[str, ...] = ()  # the headings of the model's columns, the word first
    prefers_text: bool = False  # where a record has both text and tokens
    skips_numbers: bool = True  # a first column that numbers the tokens is neither the word nor a feature
    keeps_bytes: bool = False  # raw text is to be written back exactly, so its line ends are kept
    by_line: bool = False  # each line of raw text is a text of its own
    # What ends a text in a plain text file: each "line", each "unwrapped line", a "blank line", or a
    # "blank line, if any" is near the start of the file
    text_ends: str = "line"
    unit: str = "char"  # what the tokens of segmented text are
    span_types: tuple[str, ...] | None = None  # the only markers to expect in inline text
    for_doccano: bool = False  # the user named that format, so offsets are counted as doccano does
    crlf_is_one: bool | None = None  # whether offsets count CRLF as one character; None lets each record show it
    is_gold: bool = True  # if not, the texts that were refused or never annotated count like any others
    keeps_untouched: bool = False  # texts that look unannotated are marked, and not left out
    has_spans: bool = False  # the model finds spans, so span tags are the labels to look for
    block_bytes: int | None = None  # a document of columns should hold about so much of the file, at most


@dataclass(frozen=True)
class WriteRequest:
    """What the documents to be written hold."""

    labelled: bool = True  # their labels are gold; False where they are predictions
    label: str | None = None  # the column that gets the tags
    has_spans: bool = False  # the tags spell spans. If not, a writer gets a span for each token
    has_nested_spans: bool = False  # the tags spell only the outermost, so the spans must be written too
    has_relations: bool = False  # some document's Extras have them
    encoding: str | None = None  # of the input, for the one format that keeps it
    confidence: bool = False  # probabilities were asked for
    nbest: int = 0  # how many alternatives were asked for
    label_columns: tuple[str, ...] = ()  # where each tag stands for several columns, their names
