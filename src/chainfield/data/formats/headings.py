"""The names that people give to the columns of a table, likeliest first."""

import re

DOCUMENT_START = "-DOCSTART-"  # heads a document, and is no token
WORD_HEADINGS = ("word", "words", "token", "tokens", "form", "text")
TEXT_HEADINGS = ("text", "texts", "sentence", "content", "body", "message", "review", "comment", "description")
NUMBER_HEADINGS = ("id", "idx", "index", "no", "nr", "num", "number", "tokenid", "wordid")
LABEL_HEADINGS = (
    *("tag", "tags", "label", "labels", "ner", "nertag", "nertags", "nerlabel", "netag"),
    *("entity", "entities", "entitytag", "entitytype", "bio", "biotag", "iob", "iob2", "iobtag"),
    *("chunk", "chunktag", "chunktags", "upos", "xpos", "pos", "postag", "postags"),
)
_TOKEN_NUMBER = re.compile(r"(?:\d+[-._:])?(\d{1,9})[.)]?")


def heading_key(heading: str) -> str:
    """A heading without its letter case, spaces and marks."""
    return re.sub(r"[\W_]", "", heading).lower()


def document_start(width: int) -> list[str]:
    """The row that heads a document, as CoNLL-2003 writes it."""
    return [DOCUMENT_START, *["-X-"] * (width - 2), "O"]


def token_number(cell: str) -> int | None:
    """The count in a cell such as `7` or `7.`, or in `2-7`, where the sentence's number comes first."""
    match = _TOKEN_NUMBER.fullmatch(cell)
    return int(match[1]) if match else None
