"""A frozen encoder as features of the linear model. A token's vector is the mean of its sub-words' states."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from chainfield.document import Document
from chainfield.errors import ChainfieldError
from chainfield.features.sources.dense import DenseSource
from chainfield.features.vectors.table import VectorTable, letters_by_script
from chainfield.models.neural import pretrained
from chainfield.models.neural.frozen import FrozenNetwork
from chainfield.models.run import Run
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require

# The last layers serve the task that the encoder was pretrained on, and say less of a word's kind than earlier ones.
_DEPTH_SHARE = 2 / 3
# The sentences of one text are read together, up to so many sub-words (Schweter and Akbik, 2020).
_CONTEXT = 192
# Of a standardised vector. Longer ones are penalised less, and overfit.
_LENGTH = 8.0
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class EncoderSource(DenseSource):
    """The first layers of an encoder. Their weights are stored in 16 bits."""

    stored_as = "encoder.v1"
    is_slow = True
    network: FrozenNetwork
    config: dict[str, Any]
    weights: dict[str, Array]  # the network's, as the model file holds them
    mean: Array  # (D,) float32: this is taken from a token's states,
    scale: Array  # and they are then multiplied by this
    threads: int | None = None

    @classmethod
    def learn(cls, name: str, layers: int | None, documents: Sequence[Document], run: Run) -> Self:
        """Fetch the encoder, and check that it suits the training data. It is not yet run on that."""
        depth = pretrained.read_config(name).num_hidden_layers
        layers = max(1, round(_DEPTH_SHARE * depth)) if layers is None else layers
        pretrained.check_layers(name, layers)
        run.progress.say(f"loading {layers} of the {depth} layers of {name}")
        is_spaced = documents[0].unit != "char"
        encoder, config, tokenizer, layout = pretrained.fetch(name, is_spaced, run.progress.verbose, layers)
        pretrained.subword_table(name, encoder, tokenizer).check_script(run.ranks.gather(letters_by_script(documents)))
        # Training must see the states of the weights as they will be stored.
        weights = {pretrained.PREFIX + key: weight.numpy() for key, weight in encoder.half().state_dict().items()}
        if run.ranks.size > 1 and len(run.ranks.union([Contents(config, weights).checksum()])) > 1:
            raise ChainfieldError("the machines' copies of the encoder differ. Give each the same files.")
        width = pretrained.vector_size(encoder.float(), layout)
        has_context = any(document.is_one_text and len(document.sentence_bounds) > 2 for document in documents)
        network = FrozenNetwork(encoder, tokenizer, layout, _CONTEXT if any(run.ranks.gather(has_context)) else 0)
        return cls(network, config, weights, np.zeros(width, np.float32), np.ones(width, np.float32), run.threads)

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def parts(self) -> list[tuple[str, int, slice]]:
        return [("encoder", 0, slice(self.width))]

    def vectors(self, documents: Sequence[Document]) -> Array:
        states, bounds = self.network.run(documents, self.threads)
        means = np.add.reduceat(states, bounds[:-1]) / np.diff(bounds).astype(np.float32)[:, None]
        return (means - self.mean) * self.scale

    def standardised(self, vectors: Array, sum_over_shards: Callable[[Array], Array]) -> Self:
        sums = [np.full(self.width, len(vectors)), vectors.sum(axis=0, dtype=np.float64)]
        count, total, squares = sum_over_shards(np.stack([*sums, np.einsum("nd,nd->d", vectors, vectors, dtype=float)]))
        variance = np.maximum(squares / count - (total / count) ** 2, _LEAST_VARIANCE)
        mean, scale = (total / count).astype(np.float32), (_LENGTH / np.sqrt(variance * self.width)).astype(np.float32)
        vectors -= mean
        vectors *= scale
        return replace(self, mean=mean, scale=scale, threads=None)

    def table(self) -> VectorTable:
        return self.network.subword_table("the teacher's encoder")

    def with_threads(self, threads: int) -> Self:
        return replace(self, threads=threads)

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        network = self.network
        arrays |= self.weights | {"states.mean": self.mean, "states.scale": self.scale}
        arrays["tokenizer"] = np.frombuffer(network.tokenizer.to_str().encode(), np.uint8)
        return {"config": self.config, "layout": asdict(network.layout), "context": network.context}

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        encoder, tokenizer, layout = pretrained.restore(Contents(settings, contents.arrays))
        width = pretrained.vector_size(encoder, layout)
        mean, scale = (contents.array(name, np.float32, width) for name in ("states.mean", "states.scale"))
        require(type(settings["context"]) is int, "its encoder's context is invalid")
        weights = {name: array for name, array in contents.arrays.items() if name.startswith(pretrained.PREFIX)}
        network = FrozenNetwork(encoder, tokenizer, layout, settings["context"])
        return cls(network, settings["config"], weights, mean, scale)
