"""What a user can choose when training a tagger. None leaves the choice to the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from chainfield.checkpoint import Checkpoint
from chainfield.distributed import ALONE, Ranks
from chainfield.files import PathLike

# From a sentence's tokens to a feature dict, or a list of names, for each.
FeatureFunction = Callable[[list[str]], Sequence[Any]]
# How a run is carried out, which does not change what it is meant to find.
RUN_OPTIONS = {"threads", "verbose", "ranks", "checkpoint"}


@dataclass(frozen=True)
class Options:
    model: str = "crf"
    format: str | None = None  # of the files; by default their extension says
    label: str | int | None = None  # the column that holds the tags
    encoding: str | None = None
    unit: str | None = None  # "word" or "char", for raw text
    lexicon: PathLike | Sequence[PathLike] = ()  # word lists
    features: FeatureFunction | None = None  # the user's own, beside the default ones
    all_possible_states: bool = False  # a weight for every pair of feature and label, as in CRF++
    template: PathLike | None = None  # a CRF++ template, in place of the default features
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    fields: PathLike | None = None  # a table of each scan's values
    reading_order: bool = False  # put a scan record's tokens in the order of their boxes
    ocr: str | None = None  # the engine
    lang: str | None = None  # and its language
    window: int | None = None
    encoder: str | None = None
    freeze: bool = False  # leave the encoder's weights as they are
    crf: bool = True  # False puts a plain softmax on a network
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    device: str | None = None
    seed: int = 0
    threads: int | None = None
    verbose: bool = False  # show progress on standard error
    ranks: Ranks = ALONE  # the processes that train together, each on its own documents
    checkpoint: Checkpoint | None = None  # `train` makes it from a path
