"""Compiling a model's kernels ahead of time, by tagging a few words in every way that the model can."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from chainfield.document import Document
from chainfield.errors import ChainfieldError, InputError
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.jobs.tag import tag_files
from chainfield.models.interface import Model, Scores
from chainfield.native.jit import Array
from chainfield.native.processors import families_of_this_processor
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.store import Contents
from chainfield.tagger import Tagger, load

_WORDS = ["Ada", "Lovelace", "paid", "Zoë", "12.50", "on", "2024-01-31", "."]
_WAYS_TO_TAG: list[dict[str, Any]] = [
    {},
    {"to": "conllu"},
    {"to": "jsonl", "confidence": True},
    {"to": "jsonl", "confidence": True, "nbest": 2},
    {"to": "jsonl", "confidence": True, "min_confidence": 0.1},
]
_NOISE = 30.0  # more than the scores of labels differ by


def compile_kernels(model: PathLike) -> str:
    """Do what `chainfield compile` does: put all that tagging with a model needs into the cache of kernels.

    The code suits this processor's whole family, so an image that holds the cache can run on another machine.

    Args:
        model: The model file.

    Returns:
        The family's name, such as "x86-64-v3".
    """
    family = families_of_this_processor()[0]
    # Numba chooses the processor once in a process, when it is imported.
    environment = {**os.environ, "NUMBA_CPU_NAME": family, "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-m", __name__, os.fspath(model)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise ChainfieldError(done.stderr.strip().rpartition("\n")[2] or f"compiling ended with {done.returncode}.")
    if "NUMBA_CACHE_DIR" in done.stderr:
        raise ChainfieldError("there is no folder to keep the kernels in. Set NUMBA_CACHE_DIR to a writable one.")
    return family


@dataclass(frozen=True, eq=False)
class _NoisyModel(Model):
    """Some kernels run only on spans, and a model may find none in the samples. With random scores added, it will."""

    model: Model

    @property
    def columns(self) -> list[str]:
        return self.model.columns

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        random, chains = np.random.default_rng(0), self.model.scores(documents)
        return [one.with_emissions(random.normal(one.emissions, _NOISE)) for one in chains]

    def weigh(self, chain: int, features: Callable[[Numbering], FeatureMatrix]) -> Array:
        return self.model.weigh(chain, features)

    def contents(self) -> Contents:
        return self.model.contents()


def _tag_samples(model: str) -> None:
    tagger, tagged_count = _loaded(model), 0
    tagger = replace(tagger, model=_NoisyModel(tagger.model))
    with TemporaryDirectory() as folder:
        sample, output = Path(folder, "sample"), Path(folder, "output")
        for format, text in _samples(tagger):
            sample.write_text(text, "utf-8")
            for choices in _WAYS_TO_TAG:
                # A model takes only some of the formats and choices.
                with suppress(ChainfieldError):
                    tag_files(tagger, [sample], output, format=format, **choices)
                    tagged_count += 1
    if not tagged_count:
        raise InputError.at(display_name(model), None, "the model tags none of the samples. Check it with `tag`.")


def _loaded(model: str) -> Tagger:
    # If the model needs a feature function, any other runs the same kernels.
    with suppress(InputError):
        return load(model, lambda tokens: [{"word": token, "length": len(token)} for token in tokens])
    return load(model)


def _samples(tagger: Tagger) -> list[tuple[str, str]]:
    """A sentence in each format whose reader has kernels, or that some kind of model needs."""
    column_count = max(tagger.origin.column_count, 1)
    boxes = [[60 * place, 0, 60 * place + 50, 20] for place in range(len(_WORDS))]
    return [
        # Caseless text, and text that is not in its plain spelling, have kernels of their own.
        ("text", " ".join(_WORDS) + "\nYes\nno capitals\n“Curly” quotes\n"),
        ("columns", "".join("\t".join([word] * column_count) + "\n" for word in _WORDS)),
        ("columns", "\t".join(["Yes"] * column_count) + "\n"),  # so has one token, where each has its own transitions
        ("conllu", "".join(f"{place}\t{word}" + "\t_" * 8 + "\n" for place, word in enumerate(_WORDS, 1)) + "\n"),
        ("jsonl", json.dumps({"tokens": _WORDS, "bboxes": boxes}) + "\n"),
        ("crfsuite", "".join(f"O\tword={word}\tlength:{len(word)}\n" for word in _WORDS)),
    ]


if __name__ == "__main__":
    try:
        _tag_samples(sys.argv[1])
    except ChainfieldError as error:
        sys.exit(str(error))
