"""Training that goes on from an earlier model.

The penalties pull each weight toward its earlier value, and not toward 0 (Chelba and Acero, 2004). So a feature that
the new data lacks keeps its weight, and the others move only as far as that data asks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from chainfield.document import WORD, Column, Document
from chainfield.errors import InputError
from chainfield.features.derived.columns import SPAN
from chainfield.features.derived.phrases import NO_MATCH, Phrases
from chainfield.features.derived.usual_tags import UNSEEN
from chainfield.features.sources.templates import TemplateSource
from chainfield.linear.examples import Pairs
from chainfield.linear.weights import Weights
from chainfield.models.linear import model
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem
from chainfield.models.run import Start


@dataclass(frozen=True, eq=False)
class EarlierModel:
    """What a CRF hands on. The new model's labels begin with the earlier ones, in their order."""

    linear: LinearModel

    @classmethod
    def of(cls, start: Start) -> Self:
        """Refuse a model that has weights which training could not take over."""
        linear = model.restore(start.contents, [start.head])
        extras = {
            "pretrained vectors or an encoder": bool(linear.dense),
            "labels that share parts": linear.parts is not None,
            "features of transitions": linear.edges is not None,
        }
        for name, is_there in extras.items():
            if is_there:
                problem = f"--from cannot go on from a model with {name}. Train on all the data, without --from."
                raise InputError.at(start.file_name, None, problem)
        return cls(linear)

    @property
    def source(self) -> TemplateSource:
        """Its templates, with their tables and lists."""
        return cast(TemplateSource, self.linear.sources[0])

    @property
    def word_lists(self) -> dict[str, Phrases]:
        """The user's lists that it holds."""
        return {name: listed for name, listed in self.source.derived.phrases.items() if name != SPAN}

    def with_its_tables(
        self, source: TemplateSource, columns: dict[str, Column], documents: Sequence[Document]
    ) -> tuple[TemplateSource, dict[str, Column]]:
        """What `TemplateSource.learn` gave for the new data, but with the earlier entry for each word that has one.

        The earlier weights were learnt with those entries, and most stand on more data than the new ones.
        """
        earlier, derived = self.source.derived, source.derived
        usual_tags = {view: table.followed_by(derived.usual_tags[view]) for view, table in earlier.usual_tags.items()}
        phrases = {SPAN: earlier.phrases[SPAN].followed_by(derived.phrases[SPAN])} if SPAN in earlier.phrases else {}
        tables = replace(earlier, phrases={name: earlier.phrases[name] for name in phrases}, has_mentions=False)
        known = tables.columns(columns[WORD], documents)
        derived = replace(derived, usual_tags=derived.usual_tags | usual_tags, phrases=derived.phrases | phrases)
        return replace(source, derived=derived), columns | {name: _filled(known[name], columns[name]) for name in known}

    def as_prior_of(self, problem: ChainProblem, untrained: LinearModel) -> ChainProblem:
        """The problem with the earlier weights as its prior. Their features are added to the index of `untrained`."""
        [weights] = self.linear.weights
        label_count = len(weights.transitions)
        numbers = untrained.index.add(self.linear.index.fingerprints).astype(np.int64)
        codes = numbers[weights.pairs.attributes] * label_count + weights.pairs.labels
        pairs = Pairs.from_codes(codes, len(untrained.index), label_count)
        prior = Weights(pairs, weights.states[np.argsort(codes)], weights.transitions)
        examples = replace(problem.examples(), attribute_count=len(untrained.index))
        return replace(problem, examples=lambda: examples, prior=prior)


def _filled(first: Column, second: Column) -> Column:
    """The first column, with the second's value wherever the first has found nothing."""
    both, is_blank = Column.concatenate([first, second]), first.numbered_by([UNSEEN, NO_MATCH]) >= 0
    return Column(both.values, np.where(is_blank, both.codes[len(first) :], both.codes[: len(first)]))
