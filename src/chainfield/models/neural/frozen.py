"""A pretrained network that only ever runs forwards: an encoder whose states are features, or a teacher."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch

from chainfield.data.tokenize import count_unspaced
from chainfield.document import WORD, Document, joined_columns
from chainfield.features.vectors.table import VectorTable
from chainfield.models.neural import pretrained
from chainfield.models.neural.runtime import choose_device, gpu_copy_of, limited_threads, on_gpu_or_cpu
from chainfield.models.neural.subwords import WORD_START, EncoderInput, split_words, windows
from chainfield.native.jit import Array
from chainfield.torch.int8 import use_int8

# The sub-words of one pass. On a CPU, more than this fall out of the cache between one layer and the next.
_PASS_SIZES = {"cpu": 512, "gpu": 16384}


class FrozenNetwork:
    """Gives a network's output for each sub-word. Threads may share it."""

    def __init__(self, network: Any, tokenizer: Any, layout: EncoderInput, context: int = 0) -> None:
        """The sentences of one text are read together, up to `context` sub-words. The `network` is changed."""
        self.tokenizer, self.layout, self.context = tokenizer, layout, min(context, layout.room)
        self._network = network.eval().requires_grad_(False)
        self._gpu_copy = gpu_copy_of(network, choose_device(None))
        use_int8(network)
        # One pass uses every core, so passes side by side would only take more memory.
        self._turn = threading.Lock()

    def run(self, documents: Sequence[Document], threads: int | None) -> tuple[Array, Array]:
        """The outputs (P, D) for the sub-words of some tokens, and where each token's start and end (N + 1,)."""
        words = joined_columns(documents, [WORD])[WORD]
        spellings = list(map(self._spelled, words.values, split_words(self.tokenizer, words.values, self.layout)))
        by_token = [spellings[code] for code in words.codes.tolist()]
        pieces, bounds = list(chain.from_iterable(by_token)), np.cumsum([0, *map(len, by_token)])
        # Only windows of one length share a pass. So none is padded, and no answer depends on the rest of the batch.
        by_length = defaultdict(list)
        for first, stop in self._passages(documents, bounds):
            for window in windows(first, stop, self.layout.room):
                by_length[window[1] - window[0]].append(window)
        outputs = {}
        with self._turn, limited_threads(threads), torch.inference_mode():
            for group in by_length.values():
                texts = [pieces[start:end] for start, end, _, _ in group]
                found = on_gpu_or_cpu(partial(self._outputs, texts), self._gpu_copy, self._network)
                for (start, _, used_from, used_until), output in zip(group, found, strict=True):
                    outputs[used_from] = output[used_from - start : used_until - start]
        return np.concatenate([outputs[start] for start in sorted(outputs)]), bounds

    def subword_table(self, name: str) -> VectorTable:
        """The vectors that the network's first layer is given."""
        return pretrained.subword_table(name, self._network, self.tokenizer)

    def _spelled(self, word: str, pieces: list[int]) -> list[int]:
        """In running text no space comes before a comma or a Chinese word, so the mark for one is left out."""
        is_attached = not word[:1].isalnum() or count_unspaced(word[0])
        starts_with_space = len(pieces) > 1 and pieces[0] == self.tokenizer.token_to_id(WORD_START)
        return pieces[1:] if is_attached and starts_with_space else pieces

    def _passages(self, documents: Sequence[Document], token_bounds: Array) -> Iterator[tuple[int, int]]:
        """The ranges of sub-words that are read together: a sentence, or a run of one text's sentences."""
        first_token = 0
        for document in documents:
            bounds = token_bounds[first_token + document.sentence_bounds].tolist()
            first_token += len(document)
            start, room = bounds[0], self.context if document.is_one_text else 0
            for sentence_start, sentence_end in pairwise(bounds):
                if sentence_end - start > room:
                    yield start, sentence_start
                    start = sentence_start
            yield start, bounds[-1]

    def _outputs(self, texts: list[list[int]], network: Any) -> list[Array]:
        """For each of some texts of one length, the output (length, D)."""
        layout, outputs = self.layout, []
        ids = torch.tensor([[*layout.before, *text, *layout.after] for text in texts], device=network.device)
        for batch in ids.split(max(1, _PASS_SIZES["cpu" if ids.is_cpu else "gpu"] // ids.shape[1])):
            states = network(input_ids=batch, attention_mask=torch.ones_like(batch))[0]
            outputs += list(states[:, len(layout.before) :].float().cpu().numpy())
        return outputs
