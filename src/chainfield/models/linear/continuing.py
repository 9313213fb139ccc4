"""Training that goes on from an earlier model.

The penalties pull each weight toward its earlier value, and not toward 0 (Chelba and Acero, 2004). So a feature that
the new data lacks keeps its weight, and the others move only as far as that data asks.

The new model has all the earlier one's sources of features. Each of its chains has the labels of the earlier chain
first, and in their order.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Self, cast

import numpy as np

from chainfield.document import WORD, Column, Document
from chainfield.errors import ChainfieldError
from chainfield.features.crfpp import TemplateFile
from chainfield.features.derived.columns import SPAN
from chainfield.features.derived.phrases import NO_MATCH, Phrases
from chainfield.features.derived.usual_tags import UNSEEN
from chainfield.features.sources import FeatureSource
from chainfield.features.sources.dense import DenseSource
from chainfield.features.sources.patterns import PatternSource
from chainfield.features.sources.templates import TemplateSource
from chainfield.features.templates import Template, Templates
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.weights import PairWeights, Weights
from chainfield.models.interface import Model
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, Recipe, fit_linear_model
from chainfield.models.run import Run

_BIAS = ("bias",)  # the first of the default templates, which no template file can spell


@dataclass(frozen=True, eq=False)
class EarlierModel:
    """What a linear model hands on. Where there is none, this hands on nothing."""

    linear: LinearModel | None

    @classmethod
    def of(cls, start: Model | None) -> Self:
        """Only linear kinds take `--from`, so any `start` is a linear model."""
        return cls(cast(LinearModel | None, start))

    @property
    def dense_sources(self) -> list[DenseSource]:
        """Its vectors and its encoder."""
        return [part.source for part in self.linear.dense] if self.linear else []

    @property
    def word_lists(self) -> dict[str, Phrases]:
        """The user's lists that it holds."""
        return {name: listed for name, listed in self._template_source.derived.phrases.items() if name != SPAN}

    @property
    def follows_template(self) -> bool:
        """Whether it was trained as CRFsuite would, on the features of a template file."""
        if self.linear is None:
            return False
        return self.linear.edges is not None or _BIAS not in self._template_source.templates.templates

    def with_its_templates(self, file: TemplateFile) -> TemplateFile:
        """Its templates and patterns, and after them those of `file` that it lacks."""
        if self.linear is None:
            return file
        edge_sources = [self.linear.edges.source] if self.linear.edges else []
        of_patterns = [source for source in (*self.linear.sources, *edge_sources) if isinstance(source, PatternSource)]
        patterns, follows_crfpp = [pattern for source in of_patterns for pattern in source.patterns], False
        if not file.follows_crfpp:
            patterns += file.patterns
        elif not patterns:
            # In the dialect of CRF++ the templates make the features, and the lines serve only to name them.
            patterns, follows_crfpp = list(file.patterns), True
        if (names := self.linear.names) is not None and names.follows_crfpp == follows_crfpp:
            patterns = [*names.patterns, *patterns]
        joined = TemplateFile(
            list(dict.fromkeys([*_templates_of(self.linear.sources), *file.unigrams])),
            file.has_transitions or bool(self.linear.weights[0].transitions.any()),
            list(dict.fromkeys([*_templates_of(edge_sources), *file.bigrams])),
            tuple({str(pattern): pattern for pattern in patterns}.values()),
            follows_crfpp,
            of_patterns[0].encoding if of_patterns else None,
        )
        if joined.bigrams and joined.edge_patterns and not follows_crfpp:
            problem = "the features of transitions of --from and of --template are in two dialects, CRF++ and Wapiti."
            raise ChainfieldError(f"{problem} Write the template in the earlier model's dialect, or leave it out.")
        return joined

    def with_its_tables(
        self, source: TemplateSource, columns: dict[str, Column], documents: Sequence[Document]
    ) -> tuple[TemplateSource, dict[str, Column]]:
        """What `TemplateSource.learn` gave for the new data, but with the earlier entry for each word that has one.

        The earlier weights were learnt with those entries, and most stand on more data than the new ones.
        """
        earlier, derived = self._template_source.derived, source.derived
        if not earlier.names:
            return source, columns
        usual_tags = {view: table.followed_by(derived.usual_tags[view]) for view, table in earlier.usual_tags.items()}
        phrases = {SPAN: earlier.phrases[SPAN].followed_by(derived.phrases[SPAN])} if SPAN in earlier.phrases else {}
        tables = replace(earlier, phrases={name: earlier.phrases[name] for name in phrases}, has_mentions=False)
        known = tables.columns(columns[WORD], documents)
        derived = replace(derived, usual_tags=derived.usual_tags | usual_tags, phrases=derived.phrases | phrases)
        return replace(source, derived=derived), columns | {name: _filled(known[name], columns[name]) for name in known}

    def fit(
        self, untrained: LinearModel, problems: Sequence[ChainProblem | None], recipe: Recipe, run: Run
    ) -> LinearModel:
        """As `fit_linear_model`, with each earlier chain as the prior of the problem in its place.

        An earlier chain with no problem is one that the new data says nothing of, and it stays as it is.
        """
        pairs = zip_longest(problems, self.priors(untrained))
        chains = [prior if problem is None else with_prior(problem, prior, untrained) for problem, prior in pairs]
        return fit_linear_model(untrained, chains, recipe, run)

    def priors(self, untrained: LinearModel) -> list[Weights]:
        """Each of its chains, with the features numbered as `untrained` has them. That one's indexes gain them."""
        if (linear := self.linear) is None:
            return []
        numbers = untrained.index.add(linear.index.fingerprints).astype(np.int64)
        # In training the numbers of the vectors are the first features. Those of a new source have no weight yet.
        dense_count = sum(part.source.width for part in untrained.dense)
        label_counts = [len(weights.transitions) for weights in linear.weights]
        matrix = np.vstack([np.empty((0, sum(label_counts))), *(part.matrix for part in linear.dense)])
        matrix = np.pad(matrix, [(0, dense_count - len(matrix)), (0, 0)])
        priors = []
        for weights, dense in zip(linear.weights, np.split(matrix, np.cumsum(label_counts)[:-1], axis=1), strict=True):
            label_count, pairs, edges = len(weights.transitions), weights.pairs, None
            codes = np.append(np.arange(dense.size), numbers[pairs.attributes] * label_count + pairs.labels)
            states = PairWeights.of_codes(codes, np.append(dense, weights.states), len(untrained.index), label_count)
            if linear.edges and untrained.edges and weights.edges:
                index, pairs = untrained.edges.index, weights.edges.pairs
                edge_numbers = index.add(linear.edges.index.fingerprints).astype(np.int64)
                codes = edge_numbers[pairs.attributes] * label_count**2 + pairs.labels
                edges = PairWeights.of_codes(codes, weights.edges.values, len(index), label_count**2)
            priors.append(Weights(states.pairs, states.values, weights.transitions, edges, dense_count))
        return priors

    @property
    def _template_source(self) -> TemplateSource:
        sources = self.linear.sources if self.linear else ()
        return next((one for one in sources if isinstance(one, TemplateSource)), TemplateSource(Templates([])))


def with_prior(problem: ChainProblem, prior: Weights | None, untrained: LinearModel) -> ChainProblem:
    """The problem with a prior, whose features the indexes of `untrained` have gained since its examples were made."""

    def examples() -> Examples:
        edge_count = len(untrained.edges.index) if untrained.edges else 0
        return replace(problem.examples(), attribute_count=len(untrained.index), edge_attribute_count=edge_count)

    def adjust_pairs(pairs: Pairs, examples: Examples) -> Pairs:
        """A pair that is too rare in the new data to get a weight keeps the one that it has."""
        pairs = problem.adjust_pairs(pairs, examples)
        return pairs if prior is None else pairs.joined(prior.pairs, examples.label_count)

    return replace(problem, examples=examples, adjust_pairs=adjust_pairs, prior=prior)


def _templates_of(sources: Iterable[FeatureSource]) -> list[Template]:
    return [one for source in sources if isinstance(source, TemplateSource) for one in source.templates.templates]


def _filled(first: Column, second: Column) -> Column:
    """The first column, with the second's value wherever the first has found nothing."""
    both, is_blank = Column.concatenate([first, second]), first.numbered_by([UNSEEN, NO_MATCH]) >= 0
    return Column(both.values, np.where(is_blank, both.codes[len(first) :], both.codes[: len(first)]))
