"""The checkpoint of a model whose chains are learnt one after another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from chainfield.linear.weights import Weights
from chainfield.models.linear.model import LinearModel, arrays_of, restored_weights
from chainfield.runtime.checkpoint import Checkpoint
from chainfield.runtime.store import Contents, require


class ChainsCheckpoint(Checkpoint):
    """Wraps a run's checkpoint. Beside the optimiser's state, it keeps the weights of the finished chains."""

    def __init__(self, inner: Checkpoint, untrained: LinearModel, label_counts: Sequence[int]) -> None:
        self._inner = inner
        self.finished: list[Weights] = []  # the trainer appends each chain's weights when they are learnt
        with inner.resuming() as saved:
            if saved is not None:
                count = saved.settings["finished_chains"]
                require(0 <= count < len(label_counts), "it has other chains")
                edge_count = len(untrained.edges.index) if untrained.edges else 0
                self.finished = restored_weights(saved, label_counts[:count], len(untrained.index), edge_count)

    @contextmanager
    def resuming(self) -> Iterator[Contents | None]:
        """The optimiser's state, if it is that of the chain whose turn has come."""
        with self._inner.resuming() as saved:
            is_current = saved is not None and saved.settings["finished_chains"] == len(self.finished)
            yield saved if is_current else None

    def save_if_due(self, state: Callable[[], Contents]) -> None:
        """Save the optimiser's `state` together with the finished chains."""

        def with_finished() -> Contents:
            optimiser = state()
            settings = {**optimiser.settings, "finished_chains": len(self.finished)}
            return Contents(settings, optimiser.arrays | arrays_of(self.finished))

        self._inner.save_if_due(with_finished)
