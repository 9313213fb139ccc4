"""A pretrained Hugging Face encoder as a tagger. A word's vector is the mean of its sub-words' vectors."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chainfield.document import WORD, Document
from chainfield.errors import ChainfieldError
from chainfield.features.vectors.table import VectorTable
from chainfield.models.interface import Head
from chainfield.models.neural import pretrained
from chainfield.models.neural.embedding import Feature, FeatureEmbedding, learn_features
from chainfield.models.neural.loop import Schedule, train_network
from chainfield.models.neural.model import NeuralModel, Scorer, restore_model, with_weights
from chainfield.models.neural.subwords import EncoderInput, lay_out, split_words
from chainfield.models.neural.tokens import PASS_SIZE, Tokens
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.native.jit import Array
from chainfield.runtime.hub import located
from chainfield.runtime.store import Contents, require

_SCHEDULE = Schedule(epochs=3, batch_size=16, learning_rate=5e-5, pretrained=pretrained.PREFIX, fresh_rate=1e-3)
_ROUNDING = 1e-5


class TransformerScorer(Scorer):
    """An encoder, and a layer from its word vectors to label scores."""

    def __init__(
        self,
        label_count: int,
        encoder: Any,
        tokenizer: Any,
        config: dict[str, Any],
        layout: dict[str, Any],
        features: Sequence[Feature],
        vector_size: int,
        hidden_size: int = 0,  # only models that 0.2.0 trained on a frozen encoder have a hidden layer
        feature_size: int = 32,
    ) -> None:
        super().__init__()
        sizes = {"vector_size": vector_size, "hidden_size": hidden_size, "feature_size": feature_size}
        self.settings = {"config": config, "layout": layout, "features": features, **sizes}
        self.encoder, self.tokenizer, self.layout = encoder, tokenizer, EncoderInput(**layout)
        self.ignores_padding = _ignores_padding(encoder, self.layout)
        self.embedding = FeatureEmbedding(features, feature_size, dropout=0.05)
        width = vector_size + self.embedding.width
        self.hidden = nn.Sequential(nn.Linear(width, hidden_size), nn.ReLU()) if hidden_size else nn.Identity()
        self.dropout = nn.Dropout(0.1)
        self.output = nn.Linear(hidden_size or width, label_count)

    def encode(self, corpus: Document) -> Tokens:
        """The extra columns' features, and each distinct word's sub-words."""
        words = corpus.columns[WORD]
        pieces = split_words(self.tokenizer, words.values, self.layout)
        return Tokens(corpus.sentence_bounds, self.embedding.encode(corpus), words.codes, pieces)

    def sizes(self, tokens: Tokens) -> Array:
        """(N,): how many sub-words each token has."""
        return np.array([len(tokens.pieces[word]) for word in tokens.words.tolist()])

    def forward(self, batch: Tokens) -> Tensor:
        """Label scores (n, K)."""
        device, sizes = self.output.weight.device, self.sizes(batch)
        pieces = np.fromiter(chain.from_iterable(batch.pieces[word] for word in batch.words.tolist()), np.int64)
        word_bounds = np.concatenate([[0], np.cumsum(sizes)])
        windows = lay_out(pieces, word_bounds[batch.bounds], self.layout)
        vectors = self._vectors(*windows) if self.ignores_padding else self._vectors_without_padding(*windows)
        firsts = torch.as_tensor(word_bounds[:-1], device=device)
        words = nn.functional.embedding_bag(torch.arange(len(pieces), device=device), vectors, firsts, mode="mean")
        return self.output(self.dropout(self.hidden(torch.cat([words, self.embedding(batch.features)], 1))))

    def _vectors(self, ids: Array, filled: Array, used: Array) -> Tensor:
        """(used positions, D), row by row, for the windows that `lay_out` gives."""
        device, at_once = self.output.weight.device, max(1, PASS_SIZE // ids.shape[1])
        groups = (torch.as_tensor(array, device=device).split(at_once) for array in (ids, filled, used))
        return torch.cat(
            [
                self.encoder(input_ids=group, attention_mask=mask.long())[0][wanted]
                for group, mask, wanted in zip(*groups, strict=True)
            ]
        )

    def _vectors_without_padding(self, ids: Array, filled: Array, used: Array) -> Tensor:
        """As `_vectors`, but only windows of one length share a pass. So no answer depends on the rest of the batch."""
        lengths, parts = filled.sum(1), []
        for length in np.unique(lengths).tolist():
            parts.append(self._vectors(*(array[lengths == length, :length] for array in (ids, filled, used))))
        by_length = np.argsort(np.repeat(lengths, used.sum(1)), kind="stable")
        return torch.cat(parts).index_select(0, torch.as_tensor(np.argsort(by_length), device=parts[0].device))

    def vector_table(self) -> VectorTable:
        """The encoder's table of sub-words."""
        return pretrained.subword_table("the teacher's encoder", self.encoder, self.tokenizer)

    def arrays(self) -> dict[str, Array]:
        """Its weights and its tokeniser, for the model file."""
        return {**super().arrays(), "tokenizer": np.frombuffer(self.tokenizer.to_str().encode(), np.uint8)}

    @classmethod
    def restore(cls, contents: Contents, label_count: int) -> Scorer:
        """Build the encoder and its tokeniser again, with no download."""
        encoder, tokenizer, layout = pretrained.restore(contents)
        require(pretrained.vector_size(encoder, layout) == contents.settings["vector_size"], "its sizes disagree")
        return with_weights(lambda: cls(label_count, encoder, tokenizer, **contents.settings), contents)


def _ignores_padding(encoder: Any, layout: EncoderInput) -> bool:
    """Found by trying it. FNet has no attention mask, and ConvBERT's convolutions reach past it."""
    text = [*layout.before, *[layout.unknown] * (min(layout.room, 8) // 2 or 1), *layout.after]
    padding = [layout.padding] * min(layout.length - len(text), 4)
    with torch.device("cpu"), torch.no_grad():
        ids, mask = torch.tensor([text + padding]), torch.tensor([[1] * len(text) + [0] * len(padding)])
        padded = encoder.eval()(input_ids=ids, attention_mask=mask)[0][:, : len(text)]
        alone = encoder(input_ids=ids[:, : len(text)], attention_mask=mask[:, : len(text)])[0]
    return bool((padded - alone).abs().max() <= _ROUNDING * alone.abs().max())


def fit(training: TrainingSet, options: Options, run: Run) -> NeuralModel:
    """Train the network, with a CRF on top unless the options say otherwise."""
    if not options.pretrained.encoder:
        raise ChainfieldError(
            "the transformer model needs --encoder. Give a folder, or a Hugging Face name such as "
            "FacebookAI/roberta-base for English or FacebookAI/xlm-roberta-base for many languages."
        )
    name, layers = located(options.pretrained.encoder), options.pretrained.layers
    if layers is not None:
        pretrained.check_layers(name, layers)

    def build(corpus: Document) -> Scorer:
        run.progress.say(f"loading {name}")
        encoder, config, tokenizer, layout = pretrained.fetch(name, corpus.unit != "char", run.progress.verbose, layers)
        # Training would reach few rows of this table, and move those away from the rest, at great cost.
        encoder.get_input_embeddings().requires_grad_(False)
        size = pretrained.vector_size(encoder, layout)
        features = learn_features(corpus, run.ranks, with_words=False)
        scorer = TransformerScorer(len(training.labels), encoder, tokenizer, config, asdict(layout), features, size)
        weights = {name: weight.numpy(force=True) for name, weight in encoder.state_dict().items()}
        fetched = {"config": config, "layout": asdict(layout), "tokenizer": tokenizer.to_str()}
        scorer.pretrained_checksum = Contents(fetched, weights).checksum()
        return scorer

    return train_network(build, _SCHEDULE, training, options.network, run)


def restore(contents: Contents, heads: Sequence[Head]) -> NeuralModel:
    """The reverse of `NeuralModel.contents`."""
    return restore_model(TransformerScorer, contents, heads)
