"""The HMM, the MEMM and the CRF on the same data, side by side."""

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chainfield.data.corpus import Data, Origin, listed, read_labelled
from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.jobs.train import train
from chainfield.models.kinds import KINDS
from chainfield.runtime.files import STANDARD_INPUT, display_name
from chainfield.tagger import Tagger

MODELS = ("hmm", "memm", "crf")
# A small test file is tagged again and again for this long, so that its speed is more than noise.
_LEAST_TAGGING_SECONDS = 0.2


@dataclass(frozen=True)
class Outcome:
    """How one model did."""

    model: str
    measure: str  # "accuracy", or "F1" for spans
    score: float  # from 0 to 1
    training_seconds: float  # with reading the files
    tokens_per_second: float  # without
    size_bytes: int  # of the model file


def compare(
    training_data: Data,
    test_data: Data,
    *,
    format: str | None = None,
    label: str | int | None = None,
    unit: str | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> Iterator[Outcome]:
    """Train an HMM, a MEMM and a CRF with their defaults, and test each. An outcome comes as soon as it is known.

    Args:
        training_data: A labelled file, a Document, a data frame, a `Dataset`, or a list.
        test_data: The same, to score on.
        format: As in `train`.
        label: As in `train`.
        unit: As in `train`.
        encoding: As in `train`.
        threads: As in `train`.
    """
    origin = Origin(label=None if label is None else str(label))
    training_data, test_data = listed(training_data, origin.frame_request()), listed(test_data, origin.frame_request())
    for item in [*training_data, *test_data]:
        if isinstance(item, Document):
            continue
        if item == STANDARD_INPUT or (os.path.exists(item) and not (os.path.isfile(item) or os.path.isdir(item))):
            raise InputError.at(display_name(item), None, "it can be read only once. Save it to a file first.")
    first = next(read_labelled(training_data, format, encoding, origin), None)
    if first is not None and (first.fields is not None or first.attributes is not None):
        raise first.error(
            "only a CRF learns from fields or ready attributes. Use `train` and `eval`, or give tagged text."
        )
    choices: dict[str, Any] = {"format": format, "label": label, "unit": unit, "encoding": encoding, "threads": threads}
    for model in MODELS:
        # A short run comes first. It loads the kernels, which no model should be timed on, and tries the test data.
        iterations = 1 if "max_iterations" in KINDS[model].options else None
        rehearsal = train(training_data, model=model, max_iterations=iterations, **choices)
        documents = list(read_labelled(test_data, format, encoding, rehearsal.origin))
        rehearsal.evaluate(documents, threads=threads, trade_off=False)
        if not any(document.size for document in documents):
            raise InputError("there is no test data. Give at least one labelled sentence.")
        del rehearsal

        started = time.perf_counter()
        tagger = train(training_data, model=model, **choices)
        seconds = time.perf_counter() - started
        measure, score = tagger.evaluate(documents, threads=threads, trade_off=False).headline
        yield Outcome(model, measure, score, seconds, _tagging_speed(tagger, documents, threads), _file_size(tagger))


def _tagging_speed(tagger: Tagger, documents: list[Document], threads: int | None) -> float:
    started, tokens, seconds = time.perf_counter(), 0, 0.0
    while seconds < _LEAST_TAGGING_SECONDS:
        tokens += sum(map(len, tagger.tag_all(documents, spans=False, threads=threads)))
        seconds = time.perf_counter() - started
    return tokens / seconds


def _file_size(tagger: Tagger) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        tagger.save(path)
        return path.stat().st_size
