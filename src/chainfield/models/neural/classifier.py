"""A Hugging Face token classifier as a model, so that it can teach. It is never saved."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import WORD, Document, joined_bounds
from chainfield.errors import InputError
from chainfield.features.vectors.table import VectorTable
from chainfield.models.interface import Model, Scores
from chainfield.models.neural import pretrained
from chainfield.models.neural.frozen import FrozenNetwork
from chainfield.models.tag_head import TagHead
from chainfield.runtime.store import Contents

# What `transformers` calls the labels that nobody has named.
_NAMELESS = re.compile(r"LABEL_\d+")


def read_labels(name: str) -> list[str]:
    """The classifier's labels, in the order of its scores. This fetches no weights."""
    config = pretrained.read_config(name)
    labels = [config.id2label.get(number, f"LABEL_{number}") for number in range(len(config.id2label))]
    if not any(architecture.endswith("ForTokenClassification") for architecture in config.architectures):
        problem = "this model has no labels for tokens, so it cannot teach."
        remedy = "Give a token-classification model, or train a teacher on this one with `chainfield train --encoder`."
        raise InputError.at(name, None, f"{problem} {remedy}")
    if all(map(_NAMELESS.fullmatch, labels)):
        raise InputError.at(name, None, "this model has no names for its labels. Set id2label in its config.json.")
    return labels


@dataclass(frozen=True, eq=False)
class TokenClassifier(Model):
    """A word's scores are those of its first sub-word, which is the one that such models are trained on."""

    name: str
    network: FrozenNetwork
    checksum: int  # of its config and weights
    threads: int | None = None

    @classmethod
    def fetch(cls, name: str, label_count: int, verbose: bool) -> Self:
        """The classifier of that name or folder."""
        network, config, tokenizer, layout = pretrained.fetch(name, True, verbose, label_count=label_count)
        weights = {key: weight.numpy(force=True) for key, weight in network.state_dict().items()}
        checksum = Contents(config, weights).checksum()
        return cls(name, FrozenNetwork(network, tokenizer, layout), checksum)

    @property
    def columns(self) -> list[str]:
        return [WORD]

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        outputs, bounds = self.network.run(documents, self.threads)
        return [Scores(outputs[bounds[:-1]].astype(np.float64), np.zeros((outputs.shape[1],) * 2))]

    def with_threads(self, threads: int) -> Self:
        return replace(self, threads=threads)

    def vector_table(self) -> VectorTable:
        return self.network.subword_table(self.name)

    def contents(self) -> Contents:
        """Only enough to tell it from other teachers."""
        return Contents({"checksum": self.checksum}, {})


class ClassifierHead(TagHead):
    """Takes each word's best tag. A config does not say which scheme the model learnt, so no path is forbidden."""

    def chain(self, scores: Scores, documents: Sequence[Document]) -> ChainBatch:
        return scores.chain(joined_bounds(documents), None)
