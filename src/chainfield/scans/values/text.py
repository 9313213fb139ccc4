"""Text values, compared without their case, spacing and punctuation."""

import unicodedata
from functools import lru_cache

import regex

from chainfield.data.normalize import fold_case, normalize

# The scripts that put no spaces between words, as a pattern lists them.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_OTHER_MARKS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
# Capitals and keyboards often lose the accents of these scripts. In others a mark is a vowel, and stays.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")


@lru_cache(2**16)
def letters_and_digits(text: str) -> str:
    """What is left to compare: `NIKE, Inc.` and `Nike Inc` both give `nikeinc`."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", normalize(text))))
    return _OTHER_MARKS.sub("", fold_case(text))
