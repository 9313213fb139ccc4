"""One run of training: its options, its processes, and the life of its checkpoint."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from chainfield.data.corpus import Data
from chainfield.document import Document
from chainfield.errors import ChainfieldError
from chainfield.jobs.identity import run_identity
from chainfield.labels import LabelSet
from chainfield.linear.soft_labels import SoftLabels
from chainfield.models.kinds import ModelKind
from chainfield.models.options import Options
from chainfield.models.run import Run
from chainfield.runtime.checkpoint import CHECKPOINT_SECONDS, Checkpoint
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.files import PathLike
from chainfield.runtime.progress import DevScore, Progress


@dataclass
class TrainingJob:
    """All that `train` was given, but for the training data."""

    options: Options
    dev: Data | None = None
    threads: int | None = None
    verbose: bool = False
    checkpoint_path: PathLike | None = None
    checkpoint_every: float = CHECKPOINT_SECONDS
    ranks: Ranks = ALONE
    teacher: Callable[[LabelSet], SoftLabels | None] | None = None  # as in `Run`
    _checkpoint: Checkpoint | None = field(default=None, init=False)

    def check(self, kind: ModelKind) -> None:
        """Refuse what this kind of model does not support."""
        kind.check_options(self.options)
        if self.ranks.size > 1 and not kind.trains_on_many_ranks:
            raise ChainfieldError(f"a model of the kind {kind.name!r} trains in one process. Run it without torchrun.")

    def progress(self, dev_score: DevScore | None = None) -> Progress:
        """Where to report. Of several ranks, only the leader speaks."""
        return Progress(self.verbose and self.ranks.leads, dev_score)

    @contextmanager
    def running(
        self, kind: ModelKind, documents: Sequence[Document], dev: Sequence[Document], dev_score: DevScore
    ) -> Iterator[Run]:
        """What a model's `fit` needs for this data. `dev_score` is used only if there are `dev` documents."""
        with closing(self.progress(dev_score if dev else None)) as progress:
            if self.checkpoint_path is not None and kind.keeps_checkpoints:
                identity = run_identity(kind, self.options, documents, dev, self.ranks)
                self._checkpoint = Checkpoint(self.checkpoint_path, identity, self.checkpoint_every)
                if os.path.exists(self.checkpoint_path):
                    progress.say(f"found the checkpoint {self.checkpoint_path}")
            yield Run(self.threads, self.ranks, progress, self._checkpoint, self.teacher)

    def discard_checkpoint(self) -> None:
        """Call this once the tagger is safe."""
        if self._checkpoint is not None:
            self._checkpoint.discard()
