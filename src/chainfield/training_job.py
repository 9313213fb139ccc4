"""Training as the command does it: on the ranks that were launched, from files to a saved model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from chainfield import store
from chainfield.checkpoint import CHECKPOINT_SECONDS
from chainfield.distributed import joined, threads_for_this_rank
from chainfield.errors import OutputError
from chainfield.files import PathLike, check_writable, is_stream, write_atomically
from chainfield.options import Options
from chainfield.training import fit_share


def train_to_file(
    paths: Sequence[PathLike],
    output: PathLike,
    *,
    dev: PathLike | None = None,
    checkpoint_every: float | None = None,
    **choices: Any,
) -> bool:
    """Train, with a checkpoint beside the model. Returns whether this process saved it, as rank 0 does."""
    options = Options(**choices)
    if output == "-":
        raise OutputError("a model is not written to standard output. Name a file with -o.")
    checkpoint = None if is_stream(output) else f"{output}.checkpoint"
    seconds = CHECKPOINT_SECONDS if checkpoint_every is None else checkpoint_every
    with joined() as everyone:
        if everyone.leads:
            check_writable(output)
            _refuse_data_as_output(output, paths)
        options = replace(options, ranks=everyone, threads=threads_for_this_rank(options.threads))
        tagger, used = fit_share(paths, dev, options, checkpoint, seconds)
        saved = b"" if tagger is None else store.to_bytes(tagger.contents())
        # Rank 0 does not lead the training when its own shard is empty.
        if not everyone.gather(bool(saved))[0]:
            saved = np.concatenate(everyone.gather_arrays(np.frombuffer(saved, np.uint8))).tobytes()
        if everyone.leads:
            with write_atomically(output) as stream:
                stream.write(saved)
        everyone.gather("saved")
        if used is not None:
            used.discard()
        return everyone.leads


def _refuse_data_as_output(output: PathLike, paths: Sequence[PathLike]) -> None:
    """`-o shard-*.conll` takes the first shard for the model's name."""
    extension = Path(output).suffix.lower()
    if extension and Path(output).is_file() and any(Path(path).suffix.lower() == extension for path in paths):
        raise OutputError(f"{output}: this looks like training data, and would be lost. Choose another output path.")
