"""All that changes while a network trains, and its form in a checkpoint."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields

import numpy as np
import torch

from chainfield.errors import ChainfieldError
from chainfield.models.neural.runtime import generator_state, set_generator_state
from chainfield.runtime.checkpoint import Checkpoint
from chainfield.runtime.distributed import Ranks
from chainfield.runtime.store import Contents

_ADAM_PARTS = ("step", "exp_avg", "exp_avg_sq")


@dataclass
class Position:
    """How far training has come, and its best dev score so far."""

    steps: int = 0  # those done, over all epochs
    loss: float = 0.0  # summed over this epoch so far
    measure: str = ""
    best: float = -1.0  # the best dev score
    kept: int = 0  # the last epoch that had it
    improved: int = 0  # the first epoch that had it


class TrainingState:
    """The trained weights, the optimiser, the position, and a copy of the best epoch's weights."""

    def __init__(
        self, weights: dict[str, torch.nn.Parameter], optimiser: torch.optim.Optimizer, pretrained_checksum: int
    ) -> None:
        self._pretrained = pretrained_checksum
        self.weights, self.optimiser, self.position = weights, optimiser, Position()
        self.device = next(iter(weights.values())).device
        self.best_weights: dict[str, torch.Tensor] = {}

    def note_score(self, epoch: int, measure: str, value: float) -> None:
        """Record an epoch's dev score, and keep its weights if no earlier epoch did better."""
        position = self.position
        # A score of 0 means that learning has not begun, not that it is over.
        if value > position.best or value == 0:
            position.improved = epoch
        if value >= position.best:
            position.measure, position.best, position.kept = measure, value, epoch
            self.best_weights = {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    def contents(self) -> Contents:
        """The state as a checkpoint holds it."""
        tensors = {f"best/{name}": weight for name, weight in self.best_weights.items()}
        for name, weight in self.weights.items():
            tensors[f"weight/{name}"] = weight
            tensors |= {f"{part}/{name}": tensor for part, tensor in self.optimiser.state.get(weight, {}).items()}
        tensors[f"generator/{self.device.type}"] = generator_state(self.device)
        arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
        return Contents({**asdict(self.position), "pretrained": self._pretrained}, arrays)

    def resume(self, checkpoint: Checkpoint | None, ranks: Ranks) -> None:
        """Take up the leader's checkpoint, if there is one, on every rank."""
        with checkpoint.resuming() if checkpoint and ranks.leads else nullcontext() as saved:
            # The run's identity has the encoder's name, but the files of that name can change.
            is_stale = saved is not None and saved.settings.get("pretrained", 0) != self._pretrained
            if saved is not None and not is_stale:
                self._take(saved)
        if checkpoint and is_stale:
            raise ChainfieldError(
                f"{checkpoint.path}: the encoder's files have changed since this checkpoint. "
                "Put them back, or delete it to start again."
            )
        outline = saved and (saved.settings, [(name, a.dtype.str, a.shape) for name, a in saved.arrays.items()])
        if outline := ranks.gather(outline)[0]:
            settings, shapes = outline
            arrays = {
                name: ranks.broadcast(saved.arrays[name] if saved else np.empty(shape, dtype))
                for name, dtype, shape in shapes
            }
            if not ranks.leads:
                self._take(Contents(settings, arrays))

    def _take(self, saved: Contents) -> None:
        def tensor(part: str, name: str) -> torch.Tensor:
            shape = () if part == "step" else self.weights[name].shape
            return torch.from_numpy(saved.array(f"{part}/{name}", np.float32, *shape)).reshape(shape).clone()

        self.position = Position(**{field.name: saved.settings[field.name] for field in fields(Position)})
        for name, weight in self.weights.items():
            weight.data.copy_(tensor("weight", name))
            if self.position.kept:
                self.best_weights[name] = tensor("best", name)
            if f"step/{name}" in saved.arrays:
                self.optimiser.state[weight] = {part: tensor(part, name) for part in _ADAM_PARTS}
        self.optimiser.load_state_dict(self.optimiser.state_dict())  # moves each part to where Adam wants it
        if (key := f"generator/{self.device.type}") in saved.arrays:
            size = len(generator_state(self.device))
            set_generator_state(torch.tensor(saved.array(key, np.uint8, size)), self.device)
