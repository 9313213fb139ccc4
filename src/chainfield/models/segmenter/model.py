"""The learnt tokeniser. Text is cut into atoms, and a CRF says which of them make a token and which end a sentence.

An atom is a run of letters, a number, an address, a mark, or one character of a script that has no spaces. Tokens
that are several words, such as `don't`, are then parted by a table. UDPipe has the same two steps (Straka and
Straková, 2017).
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, compress, count, pairwise
from typing import NamedTuple, Self

import numpy as np

from chainfield.data.multiwords import Multiwords, word_places
from chainfield.data.tokenize import PreparedText, Tokenizer
from chainfield.document import WORD, Column, Document, join_offsets
from chainfield.labels import BEGIN, END, INSIDE, SINGLE, LabelSet, Scheme, parse_tag
from chainfield.models.linear import model as linear
from chainfield.models.tag_head import TagHead
from chainfield.native.jit import Array
from chainfield.native.substrings import offsets_of, substrings
from chainfield.runtime.store import Contents, record, require

GAP = "1"  # the column that says whether a space comes before an atom
# A token is a span of atoms. Its type says whether it is the last of its sentence.
TOKEN_TYPES = ["inner", "last"]
SCHEME = Scheme("BIOES")
LABELS = LabelSet(
    tuple(SCHEME.tag(role, name) for name in TOKEN_TYPES for role in (BEGIN, INSIDE, END, SINGLE)), SCHEME, SCHEME
)
_REMEMBERED_TOKENS = 2**15
_OPENS_TOKEN = np.array([parse_tag(name)[0] in (BEGIN, SINGLE) for name in LABELS.names])
_CLOSES_TOKEN = np.array([parse_tag(name)[0] in (END, SINGLE) for name in LABELS.names])
_IS_LAST = np.array([parse_tag(name)[1] == "last" for name in LABELS.names])
# Scores to add, for each value of GAP: after a space, a token must open.
_FORBIDDEN_BY_GAP = np.array([np.zeros(len(LABELS)), np.where(_OPENS_TOKEN, 0.0, -np.inf)])


class Atoms(NamedTuple):
    """The n atoms of a prepared text."""

    texts: list[str]
    offsets: Array  # (n, 2)
    line_bounds: Array  # (lines + 1,): each line is a chain

    @classmethod
    def of(cls, prepared: PreparedText, tokenizer: Tokenizer) -> Self:
        """Cut a text as finely as its tokens could be."""
        parts = tokenizer.atom_pattern.split(prepared.text, concurrent=False)
        offsets = offsets_of(parts)
        bounds = sorted({0, *tokenizer.starts_after_breaks(prepared, offsets), len(offsets)})
        return cls(parts[1::2], offsets, np.array(bounds, np.int64))


def atom_document(texts: Sequence[Atoms]) -> Document:
    """The atoms of some texts, laid end to end, as the CRF's input. Each has its offsets in its own text."""
    offsets = np.concatenate([atoms.offsets for atoms in texts])
    follows_space = np.ones(len(offsets) + 1, np.int32)
    follows_space[1:-1] = offsets[1:, 0] > offsets[:-1, 1]
    follows_space[_first_atoms(texts)] = True
    gaps, words = (
        Column(["none", "space"], follows_space[:-1]),
        Column.of(chain.from_iterable(atoms.texts for atoms in texts)),
    )
    return Document({WORD: words, GAP: gaps}, join_offsets([atoms.line_bounds for atoms in texts]), raw_offsets=offsets)


def _first_atoms(texts: Sequence[Atoms]) -> list[int]:
    """Where each text starts among the atoms of all, and where the last one ends."""
    return list(accumulate((len(atoms.texts) for atoms in texts), initial=0))


@dataclass(frozen=True, eq=False)
class Segmenter:
    """It is never changed, so threads may share it."""

    model: linear.LinearModel
    multiwords: Multiwords
    has_spaces_in_tokens: bool  # as Vietnamese has

    def cut(self, documents: Sequence[Document], tokenizer: Tokenizer) -> list[Document]:
        """Raw documents with their words and sentences. The `tokenizer` prepares the text, and says where lines end."""
        prepared = list(map(tokenizer.prepare, documents))
        texts = [Atoms.of(text, tokenizer) for text in prepared]
        atoms = atom_document(texts)
        labels = self._labels(atoms)
        [firsts] = _OPENS_TOKEN[labels].nonzero()
        offsets = atoms.offsets[firsts]
        offsets[:, 1] = atoms.offsets[_CLOSES_TOKEN[labels], 1]
        starts_sentence = np.zeros(len(firsts) + 1, bool)
        if tokenizer.cuts_at_stops:
            starts_sentence[1:] = _IS_LAST[labels[firsts]]
        starts_sentence[firsts.searchsorted(atoms.sentence_bounds)] = True
        rows = [slice(*pair) for pair in pairwise(firsts.searchsorted(_first_atoms(texts)).tolist())]
        return [
            self._in_words(text, offsets[part], starts_sentence[part].nonzero()[0])
            for text, part in zip(prepared, rows, strict=True)
        ]

    def contents(self) -> Contents:
        """Its part of the model file."""
        model = self.model.contents()
        settings = {"multiwords": asdict(self.multiwords), "has_spaces_in_tokens": self.has_spaces_in_tokens}
        return Contents(model.settings | settings, model.arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        """The reverse of `contents`, with every value checked."""
        model = linear.restore(contents, [TagHead(LABELS)])
        needs_function = any(source.needs_function for source in model.sources)
        require(set(model.columns) <= {WORD, GAP} and not needs_function, "its tokeniser's features are invalid")
        settings = contents.settings
        return cls(model, record(Multiwords, settings["multiwords"]), bool(settings["has_spaces_in_tokens"]))

    @cached_property
    def _words_of(self) -> Callable[[str], list[str]]:
        return lru_cache(_REMEMBERED_TOKENS)(self.multiwords.words_of)

    def _labels(self, atoms: Document) -> Array:
        if not len(atoms):
            return np.empty(0, np.int64)
        [scores] = self.model.scores([atoms])
        if not self.has_spaces_in_tokens:
            np.add(scores.emissions, _FORBIDDEN_BY_GAP.take(atoms.columns[GAP].codes, axis=0), out=scores.emissions)
        return scores.chain(atoms.sentence_bounds, LABELS.constraints).viterbi()[0]

    def _in_words(self, prepared: PreparedText, offsets: Array, sentence_starts: Array) -> Document:
        """The document whose tokens have these offsets (n, 2), with those that are several words parted."""
        tokens = substrings(prepared.text, offsets)
        several = {token: parts for token in set(tokens) if len(parts := self._words_of(token)) > 1}
        if not several:
            return prepared.tokenized(tokens, offsets, sentence_starts.tolist())
        numbers, sizes = list(compress(count(), map(several.__contains__, tokens))), np.ones(len(tokens), np.int64)
        words: list[str] = []
        parted: list[int] = []
        places, done = [], 0
        for number in numbers:
            token, parts = tokens[number], several[tokens[number]]
            words += tokens[done:number]
            parted += range(len(words), len(words) + len(parts))
            words += parts
            places.append(offsets[number, 0] + word_places(token, parts))
            sizes[number], done = len(parts), number + 1
        offsets = offsets.repeat(sizes, axis=0)
        offsets[parted] = np.concatenate(places)
        first_words = np.append(0, np.cumsum(sizes))
        return prepared.tokenized(words + tokens[done:], offsets, first_words[sentence_starts].tolist(), parted)
