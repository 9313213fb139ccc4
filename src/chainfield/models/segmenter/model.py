"""The learnt tokeniser. Text is cut into atoms, and a CRF says which of them make a token and which end a sentence.

An atom is a run of letters, a number, an address, a mark, or one character of a script that has no spaces. Tokens
that are several words, such as `don't`, are then parted by a table. UDPipe has the same two steps (Straka and
Straková, 2017).
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache, reduce
from itertools import accumulate, compress, count
from operator import iadd
from typing import NamedTuple, Self

import numpy as np

from chainfield.data.multiwords import Multiwords, word_places
from chainfield.data.tokenize import PreparedText, Tokenizer
from chainfield.document import WORD, Batch, Column, Document, join_offsets, tokens_document
from chainfield.labels import BEGIN, END, INSIDE, SINGLE, LabelSet, Scheme, parse_tag
from chainfield.models.linear import model as linear
from chainfield.models.tag_head import TagHead
from chainfield.native.jit import Array, kernel
from chainfield.native.substrings import offsets_of, substrings
from chainfield.runtime.store import Contents, record, require

GAP = "1"  # the column that says whether a space comes before an atom
_GAPS = ["none", "space"]  # its values
# A token is a span of atoms. Its type says whether it is the last of its sentence.
TOKEN_TYPES = ["inner", "last"]
SCHEME = Scheme("BIOES")
LABELS = LabelSet(
    tuple(SCHEME.tag(role, name) for name in TOKEN_TYPES for role in (BEGIN, INSIDE, END, SINGLE)), SCHEME, SCHEME
)
_REMEMBERED_TOKENS = 2**15
_OPENS_TOKEN = np.array([parse_tag(name)[0] in (BEGIN, SINGLE) for name in LABELS.names])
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
    offsets = texts[0].offsets if len(texts) == 1 else np.concatenate([atoms.offsets for atoms in texts])
    line_bounds, gaps = join_offsets([atoms.line_bounds for atoms in texts]), np.empty(len(offsets), np.int32)
    _find_gaps(offsets, line_bounds, gaps)
    words = Column.of_list(reduce(iadd, [atoms.texts for atoms in texts], []))
    return tokens_document({WORD: words, GAP: Column(_GAPS, gaps)}, line_bounds).replace(raw_offsets=offsets)


@kernel
def _find_gaps(offsets: Array, line_bounds: Array, gaps: Array) -> None:
    """Write 1 for each atom that follows a space or opens a line, and 0 for the others."""
    for line in range(len(line_bounds) - 1):
        for atom in range(line_bounds[line], line_bounds[line + 1]):
            gaps[atom] = atom == line_bounds[line] or offsets[atom, 0] > offsets[atom - 1, 1]


@kernel
def _join_atoms(
    labels: Array,  # (n,), well-formed in each line
    atom_offsets: Array,  # (n, 2)
    line_bounds: Array,
    cuts_at_stops: bool,
    offsets: Array,  # out (n, 2): first those of the tokens
    opens_sentence: Array,  # out (n,) bool: the same
    tokens_before: Array,  # out (n + 1,): how many tokens the atoms before each make
) -> None:
    count = 0
    for line in range(len(line_bounds) - 1):
        follows_end = True
        for atom in range(line_bounds[line], line_bounds[line + 1]):
            tokens_before[atom] = count
            if _OPENS_TOKEN[labels[atom]]:
                offsets[count, 0], opens_sentence[count] = atom_offsets[atom, 0], follows_end
                follows_end = cuts_at_stops and _IS_LAST[labels[atom]]
                count += 1
            offsets[count - 1, 1] = atom_offsets[atom, 1]
    tokens_before[len(labels)] = count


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
        offsets, opens_sentence = np.empty((len(labels), 2), np.int64), np.empty(len(labels), bool)
        tokens_before = np.empty(len(labels) + 1, np.int64)
        lines = atoms.offsets, atoms.sentence_bounds, tokenizer.cuts_at_stops
        _join_atoms(labels, *lines, offsets, opens_sentence, tokens_before)
        cut, first_atom = [], 0
        for text, of_text in zip(prepared, texts, strict=True):
            stop_atom = first_atom + len(of_text.texts)
            rows = slice(tokens_before.item(first_atom), tokens_before.item(stop_atom))
            cut.append(self._in_words(text, offsets[rows], opens_sentence[rows].nonzero()[0].tolist()[1:]))
            first_atom = stop_atom
        return cut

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
    def _parts_of(self) -> Callable[[str], list[str] | None]:
        """A token's words, if it has several."""
        words_of = self.multiwords.words_of
        return lru_cache(_REMEMBERED_TOKENS)(lambda token: parts if len(parts := words_of(token)) > 1 else None)

    def _labels(self, atoms: Document) -> Array:
        if not len(atoms):
            return np.empty(0, np.int64)
        [scores] = self.model.scores(Batch([atoms]))
        if not self.has_spaces_in_tokens:
            np.add(scores.emissions, _FORBIDDEN_BY_GAP.take(atoms.columns[GAP].codes, axis=0), out=scores.emissions)
        return scores.chain(atoms.sentence_bounds, LABELS.constraints).viterbi()[0]

    def _in_words(self, prepared: PreparedText, offsets: Array, sentence_starts: list[int]) -> Document:
        """The document whose tokens have these offsets (n, 2), with those that are several words parted."""
        tokens = substrings(prepared.text, offsets)
        all_parts = list(map(self._parts_of, tokens))
        if not any(all_parts):
            return prepared.tokenized(tokens, offsets, sentence_starts)
        words: list[str] = []
        parted: list[int] = []
        places: list[tuple[int, int]] = []
        sizes, done = [1] * len(tokens), 0
        for number, parts in zip(compress(count(), all_parts), filter(None, all_parts), strict=True):
            words += tokens[done:number]
            parted += range(len(words), len(words) + len(parts))
            words += parts
            token_start = offsets.item(number, 0)
            places += [(token_start + start, token_start + end) for start, end in word_places(tokens[number], parts)]
            sizes[number], done = len(parts), number + 1
        offsets = offsets.repeat(sizes, axis=0)
        offsets[parted] = places
        first_words = [0, *accumulate(sizes)]
        sentence_starts = [first_words[token] for token in sentence_starts]
        return prepared.tokenized(words + tokens[done:], offsets, sentence_starts, parted)
