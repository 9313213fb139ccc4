"""Telling whole texts from tokens, where either may fill a list or a column."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import regex

from chainfield.data.tokenize import count_unspaced
from chainfield.document import Document, as_document
from chainfield.errors import InputError, first_few

# A token may hold a space or two, as a Vietnamese word or "New York" does, but hardly so many words as this.
_WORDS_OF_A_SURE_TEXT = 6
# In a script with no spaces, so many letters are more than a word. Thai spells a word with more than Chinese does.
_IDEOGRAPHS_OF_A_TEXT, _UNSPACED_LETTERS_OF_A_TEXT = 6, 20
_IDEOGRAPH = regex.compile("[\u3040-\u309f\u3400-\u9fff]")
_TEXT_TYPES = (str, Document, Iterable)
_CLOSING_MARK = re.compile(r"\w\w[.!?。！？؟।]\s*$")


def is_whole_text(string: str) -> bool:
    """Whether a string reads as a sentence or more, and not as one token or a heading."""
    words = len(string.split())
    if words > 2 or (words == 2 and _CLOSING_MARK.search(string)):
        return any(map(str.isalpha, string))
    if string.isascii():
        return False
    has_many_ideographs = len(_IDEOGRAPH.findall(string)) >= _IDEOGRAPHS_OF_A_TEXT
    return has_many_ideographs or count_unspaced(string) >= _UNSPACED_LETTERS_OF_A_TEXT


def are_whole_texts(strings: Sequence[str]) -> bool:
    """Whether half of the strings are whole texts, or one in twenty surely is."""
    filled = [string for string in strings if string.strip()]
    texts = list(filter(is_whole_text, filled))
    sure = sum(len(text.split()) >= _WORDS_OF_A_SURE_TEXT for text in texts)
    return bool(texts) and (2 * len(texts) >= len(filled) or 20 * sure >= len(filled))


def as_documents(texts: Iterable[str | Sequence[str] | Document] | Document) -> Iterator[Document]:
    """A document for each text or list of tokens. An error names its row, counted from 0."""
    refuse_mapping(texts)
    for row, text in enumerate([texts] if isinstance(texts, str | Document) else texts):
        if not isinstance(text, _TEXT_TYPES):
            raise InputError(f"row {row} is {text!r:.40}, so its text is missing. Fill it in, or drop the row.")
        refuse_mapping(text)
        try:
            yield as_document(text)
        except InputError:
            raise InputError(f"row {row} is {text!r:.60}. Give a text, or a list of strings.") from None


def refuse_mapping(given: object) -> None:
    """Refuse a dict, such as a row or a slice of a `Dataset`. Its keys would be taken for the input."""
    if type(given) is not str and isinstance(given, Mapping):
        problem = f"this is a dict, with the keys {first_few(list(map(str, given)), 5)}."
        raise InputError(f'{problem} Give its text or tokens, as in row["tokens"], or some rows as dataset.select(…).')


def refuse_many_texts(given: object) -> None:
    """Refuse a list or a data frame's column of texts, where one text or one sentence's tokens should be."""
    if isinstance(given, str):
        return
    refuse_mapping(given)
    if hasattr(given, "columns") and hasattr(given, "shape"):
        raise InputError("this is a whole data frame, and `tag` takes one text. Give the frame to `tag_all`.")
    is_column = getattr(given, "ndim", 0) == 1
    if not (is_column or isinstance(given, list | tuple)):
        return
    strings = [item for item in given if isinstance(item, str)]  # type: ignore[attr-defined]
    joined = "".join(strings)
    if " " not in joined and (joined.isascii() or not count_unspaced(joined)):
        return
    mostly_spaced = 2 * sum(" " in string.strip() for string in strings) >= len(strings)
    if are_whole_texts(strings) or (is_column and mostly_spaced):
        raise InputError(
            f"{max(strings, key=len)[:40]!r} is a text, but `tag` takes a list for the tokens of one sentence. "
            "Give many texts to `tag_all`. If these are tokens, wrap them with Document.from_sentences."
        )
