"""The one table of formats: the extensions of each, and what it has a place for."""

from dataclasses import dataclass
from enum import Flag, auto


class Holds(Flag):
    """What a format can be given to write, besides tokens and their tags."""

    NOTHING = 0
    SPANS = auto()  # it marks stretches of a text, so plain tags become a span for each token
    ANY_SPANS = auto()  # also those that overlap or cut a word, so text on its way there is never cut into tokens
    RELATIONS = auto()
    FEATURES = auto()  # columns between the word and the label
    OTHER_COLUMNS = auto()
    DOCUMENT_STARTS = auto()
    COMMENTS = auto()
    CONFIDENCE = auto()
    NBEST = auto()


@dataclass(frozen=True)
class Format:
    """A row of the table. The module of the same name reads and writes the format."""

    extensions: tuple[str, ...] = ()
    holds: Holds = Holds.NOTHING
    family: str | None = None  # "json" or "tables": its formats share a reader, and take --text
    has_named_labels: bool = True  # so that --label can choose
    is_result: bool = False  # it is only written, and only from spans
    is_binary: bool = False  # it is written where the output's extension asks for it
    is_one_piece: bool = False  # several processes cannot each write a part
    answered_in: str | None = None  # what `tag` writes by default, where that is not the format itself


_SCORES = Holds.CONFIDENCE | Holds.NBEST
_LINES = Holds.DOCUMENT_STARTS | Holds.COMMENTS | _SCORES
_TABLE = Holds.FEATURES | Holds.OTHER_COLUMNS | Holds.DOCUMENT_STARTS | _SCORES
_ALL_SPANS = Holds.SPANS | Holds.ANY_SPANS
_TASKS = _ALL_SPANS | Holds.RELATIONS | _SCORES
_RECORDS = _TASKS | Holds.FEATURES | Holds.OTHER_COLUMNS
_COLUMN_EXTENSIONS = (".conll", ".data", ".txt", ".bio", ".iob", ".iob1", ".iob2", ".bioes", ".bmes")

FORMATS = {
    "columns": Format(_COLUMN_EXTENSIONS, _LINES | Holds.FEATURES),
    "conllu": Format((".conllu", ".conllup", ".cupt"), _LINES),
    "csv": Format((".csv",), _TABLE, "tables", is_one_piece=True),
    "tsv": Format((".tsv",), _TABLE, "tables", is_one_piece=True),
    "xlsx": Format((".xlsx",), _TABLE, "tables", is_binary=True, is_one_piece=True, answered_in="csv"),
    "jsonl": Format((".jsonl", ".ndjson", ".json"), _RECORDS, "json"),
    "doccano": Format((), _TASKS, "json"),
    "labelstudio": Format((), _TASKS, "json", is_one_piece=True),
    "parquet": Format((".parquet",), _RECORDS, "json", is_binary=True, is_one_piece=True, answered_in="jsonl"),
    "inline": Format((), Holds.SPANS, has_named_labels=False),
    "segmented": Format((), Holds.SPANS, has_named_labels=False),
    "xml": Format((".xml",), _ALL_SPANS, has_named_labels=False, is_one_piece=True),
    "brat": Format((".ann",), _TASKS & ~Holds.NBEST, has_named_labels=False, is_one_piece=True),
    "records": Format((), _ALL_SPANS | Holds.CONFIDENCE, is_result=True),
    "redacted": Format((), _ALL_SPANS, is_result=True),
    "webanno": Format(answered_in="jsonl"),
    "spacy": Format((".spacy",), is_binary=True, answered_in="jsonl"),
    "crfsuite": Format((".crfsuite",), Holds.FEATURES, has_named_labels=False),
    "text": Format(),
}


def holds(format: str, wanted: Holds) -> bool:
    """Whether a format has a place for all that is wanted."""
    return wanted in FORMATS[format].holds


def family_of(format: str) -> str:
    """A name that formats share if they have one reader."""
    return FORMATS.get(format, Format()).family or format  # a later release's model may name another
