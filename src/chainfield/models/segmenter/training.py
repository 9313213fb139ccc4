"""Learning the tokeniser from the words of a treebank and the spaces between them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from chainfield.data.multiwords import Multiwords
from chainfield.data.normalize import normalize, normalize_words
from chainfield.data.summary import CorpusSummary
from chainfield.data.tokenize import PreparedText, Tokenizer, count_unspaced
from chainfield.document import WORD, Column, Document, Spacing
from chainfield.features.crfpp import TemplateFile
from chainfield.features.defaults import atom_templates
from chainfield.labels import TokenSpans
from chainfield.models.linear.crf import training_examples
from chainfield.models.linear.training import ChainProblem, Recipe, fit_linear_model
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.models.segmenter.model import GAP, LABELS, SCHEME, TOKEN_TYPES, Atoms, Segmenter, atom_document
from chainfield.native.jit import Array
from chainfield.native.threads import in_background
from chainfield.optimize import Settings

# On fewer words than this, rules cut better. More than the most would cost time, and gain next to nothing.
_LEAST_WORDS, _MOST_WORDS = 5000, 60_000
# The sample is runs of so many words, spread over the treebank, so that sentences keep their neighbours.
_RUN_WORDS = 500
_CHAIN_SENTENCES = 20
_SPACED_TOKEN_SHARE = 0.001
_RECIPE = Recipe(Settings(c1=0.05, c2=0.1, max_iterations=25), wrong_cost=4.0, reproducible=True)


@dataclass
class _Sample:
    """Sentences of a treebank, as the tokens that were written. Its fields are plain data, which JSON can carry."""

    tokens: list[str] = field(default_factory=list)  # between tabs, the words of a token follow it if it has several
    has_space_after: list[bool] = field(default_factory=list)
    is_last: list[bool] = field(default_factory=list)  # of its sentence

    def add(self, document: Document, spacing: Spacing, is_chosen: Array) -> None:
        """Add the document's sentences that are chosen (S,)."""
        words, has_space_after = normalize_words(document.columns[WORD]), spacing.has_space_after.copy()
        tokens = np.array(words.values, object)[words.codes]
        is_kept = np.repeat(is_chosen, np.diff(document.sentence_bounds))
        is_last = np.isin(np.arange(1, len(document) + 1), document.sentence_bounds)
        for first, (size, written) in spacing.multiwords.items():
            if is_kept[first]:
                last = first + size - 1
                tokens[first] = "\t".join([normalize(written), *tokens[first : last + 1]])
                has_space_after[first], is_last[first] = has_space_after[last], is_last[last]
                is_kept[first + 1 : last + 1] = False
        self.tokens += tokens[is_kept].tolist()
        self.has_space_after += has_space_after[is_kept].tolist()
        self.is_last += is_last[is_kept].tolist()

    @classmethod
    def merge(cls, shards: Sequence[Self]) -> Self:
        """The shards' samples, laid end to end."""
        return cls(*(list(chain(*parts)) for parts in zip(*(vars(shard).values() for shard in shards), strict=True)))


def start_segmenter(documents: Sequence[Document], tokenizer: Tokenizer, run: Run) -> Callable[[], Segmenter | None]:
    """Start to learn it, on a core that would be idle while a tagger's features are made. The result waits for it.

    It is None where the data does not show enough raw text, and on all ranks but the leader.
    """
    shard_sizes = run.ranks.gather(sum(len(document) for document in documents if document.spacing))
    if sum(shard_sizes) < _LEAST_WORDS or tokenizer.unit != "word":
        return lambda: None
    sample, share = _Sample(), _MOST_WORDS / sum(shard_sizes)
    words_before = sum(shard_sizes[: run.ranks.rank])  # so the sample is the same on any number of ranks
    for document in documents:
        if document.spacing is not None:
            runs = (words_before + document.sentence_bounds[:-1]) // _RUN_WORDS
            sample.add(document, document.spacing, runs * share % 1 < share)
            words_before += len(document)
    sample = run.ranks.merged(sample)
    if not run.ranks.leads:
        return lambda: None
    return in_background(partial(_fit, sample, Run(threads=1)), run.threads)


def _fit(sample: _Sample, run: Run) -> Segmenter:
    written = [token.partition("\t")[0] for token in sample.tokens]
    lasts = np.flatnonzero(sample.is_last)
    text, starts = _raw_text(written, sample.has_space_after, lasts.tolist())
    atoms = Atoms.of(PreparedText(Document.from_text(text), text), Tokenizer())
    atom_starts = atoms.offsets[:, 0]

    # Tokens that part an atom, as `gon` and `na` do, count as one token of several words.
    first_tokens = np.flatnonzero(np.isin(starts, atom_starts))
    stop_tokens = np.append(first_tokens[1:], len(written))
    first_atoms = np.searchsorted(atom_starts, starts[first_tokens])
    types = Column(TOKEN_TYPES, np.isin(stop_tokens - 1, lasts).astype(np.int32))
    spans = TokenSpans(first_atoms, np.append(first_atoms[1:], len(atom_starts)), types)
    # Short chains stay in cache.
    chain_starts = starts[lasts[_CHAIN_SENTENCES:-1:_CHAIN_SENTENCES] + 1]
    bounds = np.union1d(atoms.line_bounds, np.searchsorted(atom_starts, chain_starts))
    tags = SCHEME.respell(SCHEME.tags_for(spans, bounds), bounds)
    document = replace(atom_document([atoms]), sentence_bounds=bounds, labels=tags)

    file = TemplateFile(atom_templates(GAP, is_unspaced=3 * count_unspaced(text) > len(text)), True)
    training = TrainingSet([document], LABELS, CorpusSummary.of([document]))
    untrained, examples = training_examples(training, file, Options(), run)
    problem = ChainProblem("tokens", LABELS, lambda: examples, LABELS.constraints)
    model = fit_linear_model(untrained, [problem], _RECIPE, run)

    readings = [sample.tokens[first] for first in first_tokens.tolist()]
    for number in np.flatnonzero(stop_tokens - first_tokens > 1).tolist():
        parts = written[first_tokens[number] : stop_tokens[number]]
        readings[number] = "\t".join(["".join(parts), *parts])
    has_spaces = sum(" " in token for token in written) > _SPACED_TOKEN_SHARE * len(written)
    return Segmenter(model, Multiwords.learn(Counter(map(str.lower, readings))), has_spaces)


def _raw_text(tokens: list[str], has_space_after: list[bool], lasts: list[int]) -> tuple[str, Array]:
    """The text, and where each token starts in it. `lasts` are the tokens that end a sentence."""
    pieces = [token + " " if has_space else token for token, has_space in zip(tokens, has_space_after, strict=True)]
    # Where most sentences end in a stop, one that does not, such as a heading, must have had a line to itself.
    unstopped = [last for last in lasts if tokens[last][-1:].isalnum()]
    if 2 * len(unstopped) < len(lasts):
        for last in unstopped:
            pieces[last] = tokens[last] + "\n"
    return "".join(pieces), np.cumsum([0, *map(len, pieces[:-1])])
