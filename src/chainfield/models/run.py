"""What a model's `fit` is given beside the user's options: the data, and the means to work on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from chainfield.data.summary import CorpusSummary
from chainfield.document import Document
from chainfield.labels import LabelSet
from chainfield.linear.soft_labels import SoftLabels
from chainfield.models.interface import Model
from chainfield.models.nested.head import InnerHead
from chainfield.runtime.checkpoint import Checkpoint
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.progress import Progress


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """This process's tagged documents, with the labels and the summary of all the training data."""

    documents: list[Document]
    labels: LabelSet
    summary: CorpusSummary
    unknown: NDArray[np.bool_] | None = (
        None  # (N,): the tokens whose tag is not known, and has a stand-in in `documents`
    )
    inner: InnerHead | None = None  # where the documents have spans that their tags leave out
    start: Model | None = None  # an earlier model of the same kind, from which training goes on


@dataclass(frozen=True, eq=False)
class Run:
    """How training is carried out. Only a teacher changes the model that it is meant to find."""

    threads: int | None = None
    ranks: Ranks = ALONE
    progress: Progress = field(default_factory=lambda: Progress(verbose=False))
    checkpoint: Checkpoint | None = None
    # In distillation, gives the teacher's probabilities of some labels, where it can.
    teacher: Callable[[LabelSet], SoftLabels | None] | None = None
