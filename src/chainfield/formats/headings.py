"""The names that people give to the columns of a table, likeliest first."""

import re

WORD_HEADINGS = ("word", "words", "token", "tokens", "form", "text")
LABEL_HEADINGS = ("tag", "tags", "label", "labels", "ner", "nertag", "nertags", "chunk", "upos", "xpos", "pos")


def heading_key(heading: str) -> str:
    """A heading without its letter case, spaces and marks."""
    return re.sub(r"[\W_]", "", heading).lower()
