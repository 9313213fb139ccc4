"""The checkpoint of a model of fields, whose fields are learnt one after another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chainfield.checkpoint import Checkpoint
from chainfield.linear.field_model import arrays_of, restored_weights
from chainfield.linear.weights import Weights
from chainfield.store import Contents, require


class FieldCheckpoint(Checkpoint):
    """Beside the optimiser's state, it keeps the weights of the fields that are finished."""

    _finished: dict[str, Weights]

    def finished(self, names: list[str], attribute_count: int) -> dict[str, Weights]:
        """Those of the first `names` that an earlier run finished. Add each to this dict when it is learnt."""
        with super().resuming() as saved:
            done = [] if saved is None else saved.settings["fields"]
            require(done == names[: len(done)], "it has other fields")
            self._finished = {} if saved is None else restored_weights(saved, done, attribute_count)
        return self._finished

    @contextmanager
    def resuming(self) -> Iterator[Contents | None]:
        """The optimiser's state, if it is that of the field whose turn has come."""
        with super().resuming() as saved:
            yield saved if saved is not None and saved.settings["fields"] == list(self._finished) else None

    def save_if_due(self, state: Callable[[], Contents]) -> None:
        def with_finished() -> Contents:
            own = state()
            return Contents({**own.settings, "fields": list(self._finished)}, own.arrays | arrays_of(self._finished))

        super().save_if_due(with_finished)
