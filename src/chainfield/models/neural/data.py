"""The training data, cut into runs that fit in memory, with a part held out to stop on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from chainfield.document import Document, joined_labels
from chainfield.labels import LabelSet
from chainfield.metrics import Evaluation
from chainfield.models.interface import Model
from chainfield.models.neural.tokens import PASS_SIZE, joined, rows_of
from chainfield.native.jit import Array
from chainfield.runtime.distributed import ALONE, Ranks

# With fewer sentences, a held-out part is too small to judge by, and too dear to give up.
_FEWEST_TO_SPLIT = 1000
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 2000
_LONGEST_RUN = PASS_SIZE // 2


def training_corpus(documents: Sequence[Document]) -> Document:
    """Tagged documents as one."""
    return joined(documents, list(documents[0].columns)).with_labels(joined_labels(documents))


def hold_out(corpus: Document, random: np.random.Generator, ranks: Ranks = ALONE) -> tuple[Document, Document | None]:
    """This rank's sentences to train on, and those to stop on. Every tag stays among the first."""
    count = len(corpus.sentence_bounds) - 1
    total = sum(ranks.gather(count))
    if total < _FEWEST_TO_SPLIT:
        return corpus, None
    held = np.zeros(count, bool)
    held[random.permutation(count)[: round(count * min(_HELD_OUT_SHARE, _MOST_HELD_OUT / total))]] = True
    _, first_uses = np.unique(joined_labels([corpus]).codes, return_index=True)
    held[np.searchsorted(corpus.sentence_bounds, first_uses, side="right") - 1] = False
    return (_select(corpus, ~held), _select(corpus, held)) if held.any() else (corpus, None)


def score(model: Model, corpus: Document | None, labels: LabelSet, ranks: Ranks) -> tuple[str, float]:
    """Span F1, or accuracy for plain tags, over what all ranks have held out."""
    found = Evaluation(has_spans=labels.scheme is not None)
    if corpus is not None:
        bounds = corpus.sentence_bounds
        path, _ = model.scores([corpus])[0].chain(bounds, labels.constraints).viterbi()
        found.add(joined_labels([corpus]), labels.decode(path, bounds), bounds)
    measure, value = found.headline
    # Each measure is a share of this many things.
    weight = found.overall.predicted + found.overall.gold if found.has_spans else found.tokens
    right, everything = ranks.sum(np.array([round(value * weight), weight], np.int64)).tolist()
    return measure, right / max(everything, 1)


def run_bounds(bounds: Array, sizes: Array, gold: Array, labels: LabelSet) -> Array:
    """Sentence bounds, with more of them in very long sentences, between spans. `sizes` and `gold` are (N,)."""
    may_cut, rules = np.ones(len(gold), bool), labels.constraints
    if rules is not None:
        may_cut[1:] = np.isfinite(rules.end[gold[:-1]] + rules.start[gold[1:]])
    before, cuts = np.concatenate([[0], np.cumsum(sizes)]), [bounds]
    for first, stop in pairwise(bounds.tolist()):
        if before[stop] - before[first] > _LONGEST_RUN:
            places = first + np.flatnonzero(may_cut[first:stop])
            cuts.append(places[np.unique((before[places] - before[first]) // _LONGEST_RUN, return_index=True)[1]])
    return np.unique(np.concatenate(cuts))


def _select(corpus: Document, chosen: Array) -> Document:
    rows, bounds = rows_of(corpus.sentence_bounds, np.flatnonzero(chosen))
    columns = {name: column[rows] for name, column in corpus.columns.items()}
    tags = joined_labels([corpus])
    return replace(corpus, columns=columns, sentence_bounds=bounds, labels=tags[rows])
