"""The MEMM (McCallum, Freitag and Pereira, 2000) as a tagger: the CRF's features, normalised at each token."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial

from chainfield.document import Document, joined_bounds
from chainfield.labels import Constraints
from chainfield.linear.memm_likelihood import forbid_at_ends, locally_normalised, memm_loss
from chainfield.models.interface import Head, Scores
from chainfield.models.linear import model
from chainfield.models.linear.continuing import EarlierModel
from chainfield.models.linear.crf import recipe_for, templates_for, text_problem
from chainfield.models.linear.model import LinearModel
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.runtime.store import Contents, require


@dataclass(frozen=True, eq=False)
class LocallyNormalisedModel(LinearModel):
    """Each softmax is over the labels that the tag scheme allows there, in training and in tagging alike."""

    constraints: Constraints | None = field(default=None, kw_only=True)

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        [scores], bounds = super().scores(documents), joined_bounds(documents)
        transitions = scores.transitions
        if self.constraints is not None:
            transitions = transitions + self.constraints.transitions
            forbid_at_ends(scores.emissions, bounds, self.constraints)
        return [scores.with_emissions(locally_normalised(scores.emissions, bounds, transitions))]


def fit(training: TrainingSet, options: Options, run: Run) -> LinearModel:
    """Train a MEMM."""
    constraints = training.labels.constraints
    untrained, problem = text_problem(training, templates_for(training, options), options, run)
    recipe = replace(recipe_for(training, options, run), loss=partial(memm_loss, constraints=constraints))
    return EarlierModel.of(training.start).fit(_locally_normalised(untrained, constraints), [problem], recipe, run)


def restore(contents: Contents, heads: Sequence[Head]) -> LinearModel:
    """A MEMM is stored as a CRF is."""
    [head], linear = heads, model.restore(contents, heads)
    require(linear.edges is None, "a MEMM has no transition features")
    return _locally_normalised(linear, head.labels.constraints)


def _locally_normalised(linear: LinearModel, constraints: Constraints | None) -> LocallyNormalisedModel:
    parts = {part.name: getattr(linear, part.name) for part in fields(linear)}
    return LocallyNormalisedModel(**parts, constraints=constraints)
