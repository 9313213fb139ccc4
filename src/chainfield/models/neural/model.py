"""A trained network as a tagger's model."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from chainfield.document import Document
from chainfield.features.vectors.table import VectorTable
from chainfield.models.interface import Head, Model, Scores
from chainfield.models.neural.embedding import FeatureEmbedding
from chainfield.models.neural.runtime import choose_device, gpu_copy_of, limited_threads, on_gpu_or_cpu
from chainfield.models.neural.tokens import Tokens, joined, passes
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require


class Scorer(nn.Module):
    """A network whose `forward` turns Tokens into label scores (n, K)."""

    embedding: FeatureEmbedding
    output: nn.Linear  # the last layer
    settings: dict[str, Any]  # what builds it again
    pretrained_checksum = 0  # of all that training took from outside its data and options

    def encode(self, corpus: Document) -> Tokens:
        """A document as the numbers that `forward` reads."""
        raise NotImplementedError

    def sizes(self, tokens: Tokens) -> Array:
        """(N,): how many positions each token takes in the network."""
        return np.ones(len(tokens.words), np.int64)

    def vector_table(self) -> VectorTable | None:
        """As `Model.vector_table`."""
        return None

    def arrays(self) -> dict[str, Array]:
        """Its weights, for the model file."""
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def restore(cls, contents: Contents, label_count: int) -> "Scorer":
        """The network that `settings` and `arrays` describe."""
        return with_weights(lambda: cls(label_count, **contents.settings), contents)


@dataclass(frozen=True, eq=False)
class NeuralModel(Model):
    """A network's scores for one chain, with the transitions of the CRF on top of it."""

    scorer: Scorer
    transitions: Array  # (K, K); like the next two, zeros where there is no CRF
    start: Array  # (K,)
    end: Array  # (K,)
    threads: int | None = None  # None leaves PyTorch's setting
    gpu_copy: Scorer | None = None  # of the scorer; it does the work wherever it can
    # One pass uses every core, so passes side by side would only take more memory.
    _turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def columns(self) -> list[str]:
        return self.scorer.embedding.columns

    def with_threads(self, threads: int) -> Self:
        return replace(self, threads=threads)

    def vector_table(self) -> VectorTable | None:
        return self.scorer.vector_table()

    def placed(self, device: torch.device) -> "NeuralModel":
        """The model for tagging on a device. The scorer itself goes to the CPU, where forked workers can reach it."""
        self.scorer.cpu()
        return replace(self, gpu_copy=gpu_copy_of(self.scorer, device))

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        emissions = np.empty((sum(map(len, documents)), len(self.start)))
        if len(emissions):
            tokens = self.scorer.encode(joined(documents, self.columns))
            sizes = np.add.reduceat(self.scorer.sizes(tokens), tokens.bounds[:-1])
            with self._turn, limited_threads(self.threads), torch.inference_mode():
                for sentences in passes(np.arange(len(sizes)), sizes):
                    batch, rows = tokens.take(sentences)
                    emissions[rows] = on_gpu_or_cpu(partial(_emissions, batch), self.gpu_copy, self.scorer)
        return [Scores(emissions, self.transitions, self.start, self.end)]

    def contents(self) -> Contents:
        chain = {"crf.transitions": self.transitions, "crf.start": self.start, "crf.end": self.end}
        return Contents(self.scorer.settings, {**self.scorer.arrays(), **chain})


def _emissions(batch: Tokens, scorer: Scorer) -> Array:
    return scorer(batch).float().cpu().numpy()


def restore_model(kind: type[Scorer], contents: Contents, heads: Sequence[Head]) -> NeuralModel:
    """A stored network with that kind of scorer, on the device that it will tag on."""
    [label_count] = (len(head.labels) for head in heads)
    transitions = contents.array("crf.transitions", np.float64, label_count, label_count)
    start, end = (contents.array(name, np.float64, label_count) for name in ("crf.start", "crf.end"))
    return NeuralModel(kind.restore(contents, label_count).eval(), transitions, start, end).placed(choose_device(None))


def with_weights(build: Callable[[], Scorer], contents: Contents) -> Scorer:
    """Build a network with no memory behind it, then give it the stored arrays, which must have its shapes."""
    try:
        with torch.device("meta"):
            scorer = build()
    except RuntimeError as error:
        raise ValueError(f"its sizes are invalid: {error}") from None
    wanted = {name: tensor.shape for name, tensor in scorer.state_dict().items() if tensor.is_meta}
    weights = {name: torch.from_numpy(contents.array(name, np.float32, *shape)) for name, shape in wanted.items()}
    scorer.load_state_dict(weights, strict=False, assign=True)
    require(all(weight.numel() or name == "embedding.table" for name, weight in weights.items()), "a layer is empty")
    return scorer
