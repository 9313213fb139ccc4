"""The learnt tokeniser. Text is cut into atoms, and a CRF says which of them make a token and which end a sentence.

An atom is a run of letters, a number, an address, a mark, or one character of a script that has no spaces. Tokens
that are several words, such as `don't`, are then parted by a table. UDPipe has the same two steps (Straka and
Straková, 2017).
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from chainfield.data.multiwords import Multiwords, word_places
from chainfield.data.tokenize import PreparedText, Tokenizer, offsets_of
from chainfield.document import WORD, Column, Document, join_offsets
from chainfield.labels import BEGIN, END, INSIDE, SINGLE, LabelSet, Scheme, parse_tag
from chainfield.models.linear import model as linear
from chainfield.models.tag_head import TagHead
from chainfield.native.jit import Array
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
_IS_LAST = np.array([parse_tag(name)[1] == "last" for name in LABELS.names])


@dataclass(frozen=True, eq=False)
class Atoms:
    """The n atoms of a prepared text."""

    texts: list[str]
    offsets: Array  # (n, 2)
    line_bounds: Array  # (lines + 1,): each line is a chain

    @classmethod
    def of(cls, prepared: PreparedText, tokenizer: Tokenizer) -> Self:
        """Cut a text as finely as its tokens could be."""
        parts = tokenizer.atom_pattern.split(prepared.text)
        offsets = offsets_of(parts)
        bounds = sorted({0, *tokenizer.starts_after_breaks(prepared, offsets), len(offsets)})
        return cls(parts[1::2], offsets, np.array(bounds, np.int64))

    @property
    def follows_space(self) -> Array:
        """(n,) bool."""
        follows = np.ones(len(self.texts), bool)
        follows[1:] = self.offsets[1:, 0] > self.offsets[:-1, 1]
        return follows


def atom_document(texts: Sequence[Atoms]) -> Document:
    """The atoms of some texts, laid end to end, as the CRF's input."""
    gaps = Column(["none", "space"], np.concatenate([atoms.follows_space for atoms in texts]).astype(np.int32))
    words = Column.of(atom for atoms in texts for atom in atoms.texts)
    return Document({WORD: words, GAP: gaps}, join_offsets([atoms.line_bounds for atoms in texts]))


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
        labels = np.split(self._labels(atom_document(texts)), np.cumsum([len(atoms.texts) for atoms in texts[:-1]]))
        return [self._tokenized(*parts, tokenizer) for parts in zip(prepared, texts, labels, strict=True)]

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
            scores.emissions[(atoms.columns[GAP].codes == 1)[:, None] & ~_OPENS_TOKEN] = -np.inf
        return scores.chain(atoms.sentence_bounds, LABELS.constraints).viterbi()[0]

    def _tokenized(self, prepared: PreparedText, atoms: Atoms, labels: Array, tokenizer: Tokenizer) -> Document:
        firsts = np.flatnonzero(_OPENS_TOKEN[labels])
        lasts = np.append(firsts, len(labels))[1:] - 1
        offsets = np.stack([atoms.offsets[firsts, 0], atoms.offsets[lasts, 1]], axis=1)
        sentence_starts = np.searchsorted(firsts, atoms.line_bounds)
        if tokenizer.cuts_at_stops:
            sentence_starts = np.append(sentence_starts, np.flatnonzero(_IS_LAST[labels[firsts]]) + 1)
        text = prepared.text
        tokens = [text[start:end] for start, end in offsets.tolist()]
        words = list(map(self._words_of, tokens))
        if sum(map(len, words)) > len(tokens):
            sizes = np.fromiter(map(len, words), np.int64, len(words))
            first_words = np.append(0, np.cumsum(sizes))
            offsets, sentence_starts = np.repeat(offsets, sizes, axis=0), first_words[sentence_starts]
            for number in np.flatnonzero(sizes > 1).tolist():
                rows = slice(first_words[number], first_words[number + 1])
                offsets[rows] = offsets[rows, :1] + word_places(tokens[number], words[number])
            tokens = [word for group in words for word in group]
        return prepared.tokenized(tokens, offsets, sentence_starts.tolist())
