"""The MEMM as a tagger's model: the CRF's templates and weights, normalised at each token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from chainfield.document import Document, joined_bounds
from chainfield.labels import Constraints, LabelSet
from chainfield.linear import crf_model
from chainfield.linear.crf_model import LinearModel
from chainfield.linear.memm_likelihood import forbid_at_ends, locally_normalised, memm_loss
from chainfield.model import Scores
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.store import Contents, require

OPTIONS = crf_model.OPTIONS


@dataclass(frozen=True, eq=False)
class LocalModel(LinearModel):
    """Each softmax is over the labels that the tag scheme allows there, in training and in tagging alike."""

    constraints: Constraints | None = field(default=None, kw_only=True)

    def scores(self, documents: Sequence[Document]) -> Scores:
        scores, bounds = super().scores(documents), joined_bounds(documents)
        transitions = scores.transitions
        if self.constraints is not None:
            transitions = transitions + self.constraints.transitions
            forbid_at_ends(scores.emissions, bounds, self.constraints)
        return replace(scores, emissions=locally_normalised(scores.emissions, bounds, transitions))


def fit(documents: Sequence[Document], labels: LabelSet, options: Options, progress: Progress) -> LinearModel:
    loss = partial(memm_loss, constraints=labels.constraints)
    return crf_model.fit(documents, labels, options, progress, loss=loss, model_class=_model_class(labels))


def restore(contents: Contents, labels: LabelSet) -> LinearModel:
    model = crf_model.restore(contents, labels, model_class=_model_class(labels))
    require(model.edges is None, "a MEMM has no transition features")
    return model


def _model_class(labels: LabelSet) -> Callable[..., LinearModel]:
    return partial(LocalModel, constraints=labels.constraints)
