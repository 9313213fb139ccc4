"""The state of a long training run on disk, so that the same command goes on where it stopped."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from chainfield.errors import ChainfieldError, ModelFileError
from chainfield.runtime import store
from chainfield.runtime.files import PathLike

CHECKPOINT_SECONDS = 60.0
# Saving may take about this share of a run's time.
_SAVING_SHARE = 0.02


class Checkpoint:
    """The file in which one run keeps its state."""

    def __init__(self, path: PathLike, identity: str, seconds: float) -> None:
        """`identity` is a digest of the data and the settings. The state is saved at most every `seconds`."""
        self.path, self._identity, self._seconds = os.fspath(path), identity, seconds
        self._due = time.monotonic() + seconds
        self._is_used = False

    @contextmanager
    def resuming(self) -> Iterator[store.Contents | None]:
        """The state that was saved, if any. As in `store.opened`, what the block finds wrong is damage."""
        if not os.path.exists(self.path):
            yield None
            return
        try:
            with store.opened(self.path, may_be_replaced=True) as contents:
                is_ours = contents.settings["checkpoint_of"] == self._identity
                if is_ours:
                    self._is_used = True
                    yield store.Contents(contents.settings["state"], contents.arrays)
        except ModelFileError:
            raise ChainfieldError(f"{self.path}: this is no checkpoint, or it is damaged. Move or delete it.") from None
        if not is_ours:
            raise ChainfieldError(
                f"{self.path}: this checkpoint is from other data or settings, another release, or for a network "
                "another number of ranks. Run the command that wrote it, or delete it to start again."
            )

    def save_if_due(self, state: Callable[[], store.Contents]) -> None:
        """Call this often; it builds the state only when it saves."""
        if (started := time.monotonic()) >= self._due:
            contents = state()
            settings = {"checkpoint_of": self._identity, "state": contents.settings}
            store.save(self.path, store.Contents(settings, contents.arrays))
            self._is_used = True
            spent = time.monotonic() - started
            self._due = started + (max(self._seconds, spent / _SAVING_SHARE) if self._seconds else 0)

    def discard(self) -> None:
        """A file that this run neither wrote nor resumed from is someone else's, and stays."""
        if self._is_used:
            Path(self.path).unlink(missing_ok=True)
