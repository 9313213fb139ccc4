"""A pretrained table with a vector for each piece of a word, and the check that it suits a text."""

import os
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from chainfield.document import WORD, Document, joined_columns
from chainfield.errors import InputError
from chainfield.features.vectors.reading import read_vectors
from chainfield.features.vectors.vocabulary import Vocabulary
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike

# A vocabulary knows a script if it passes any of these. English ones hold a few hundred stray letters of other scripts.
_LEAST_SHARE, _LEAST_PIECES, _LEAST_LONG_PIECES = 0.05, 1500, 100
# At least this share of a text's letters must be in scripts that the vocabulary knows.
_LEAST_KNOWN_LETTERS = 1 / 3
# A vocabulary with a smaller share of capitalised pieces than this was made from text in lower case.
_CASED_SHARE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class VectorTable:
    """V pieces, and their vectors."""

    name: str
    vocabulary: Vocabulary
    rows: Array  # (V, D) float32
    scripts: frozenset[str] = frozenset()  # those that it knows; none if that is not on record

    def __repr__(self) -> str:
        return f"<VectorTable {self.name}: {self.rows.shape}>"

    @classmethod
    def read(cls, name: PathLike) -> "VectorTable":
        """The table of an encoder, by its folder or its name on the hub; or that of a file of word vectors."""
        return cls.of(os.fspath(name), *read_vectors(name))

    @classmethod
    def of(cls, name: str, pieces: Mapping[bytes, int], rows: Array) -> "VectorTable":
        """The table in which each of the `pieces` has the row with its number."""
        texts = [piece.decode(errors="ignore").strip() for piece in pieces]
        is_cased = sum(map(str.istitle, texts)) > _CASED_SHARE * len(texts)
        vocabulary, positions = Vocabulary.of(list(pieces), is_cased)
        numbers = list(pieces.values())
        return cls(name, vocabulary, rows[[numbers[position] for position in positions]], _known_scripts(texts))

    def check_script(self, letters_by_shard: Sequence[Mapping[str, int]]) -> None:
        """Refuse text that is mostly in scripts which the table's makers did not train on. See `letters_by_script`."""
        letters: Counter[str] = sum(map(Counter, letters_by_shard), Counter())
        unknown = Counter({script: count for script, count in letters.items() if script not in self.scripts})
        if self.scripts and letters.total() - unknown.total() < _LEAST_KNOWN_LETTERS * letters.total():
            script = unknown.most_common(1)[0][0]
            problem = f"the text is in the {script} script, and this model has hardly any words in it."
            remedy = "Choose one for the text's language, or for many, such as FacebookAI/xlm-roberta-base."
            raise InputError.at(self.name, None, f"{problem} {remedy}")


def letters_by_script(documents: Sequence[Document]) -> Counter[str]:
    """How many letters the words of tokenised documents have in each script."""
    letters: Counter[str] = Counter()
    for word, count in joined_columns(documents, [WORD])[WORD].counts().items():
        if word[:1].isalpha():
            letters[_script(word[0])] += count * len(word)
    return letters


def _known_scripts(pieces: list[str]) -> frozenset[str]:
    words = [piece for piece in pieces if piece[:1].isalpha()]
    counts = Counter(_script(word[0]) for word in words)
    long_counts = Counter(_script(word[0]) for word in words if len(word) > 1)
    least = min(_LEAST_PIECES, _LEAST_SHARE * len(words))
    return frozenset(name for name in counts if counts[name] >= least or long_counts[name] >= _LEAST_LONG_PIECES)


@cache
def _script(letter: str) -> str:
    """The first word of its Unicode name, such as Latin."""
    name = unicodedata.name(letter, "unnamed").partition(" ")[0]
    return "Han" if name == "CJK" else name.title()
