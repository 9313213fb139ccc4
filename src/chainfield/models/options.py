"""What a user can choose when training, by subject. `chainfield.train` describes each option.

None leaves the choice to the model.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

from chainfield.data.formats.tag_numbers import TagNames
from chainfield.features.sources import FeatureFunction
from chainfield.runtime.files import PathLike

if TYPE_CHECKING:
    from chainfield.features.vectors.table import VectorTable


@dataclass(frozen=True)
class InputOptions:
    """How to read the training files, and the rules that go with them."""

    format: str | None = None
    label: str | int | Sequence[str | int] | None = None
    text: str | None = None
    tag_names: TagNames | None = None
    encoding: str | None = None
    unit: str | None = None
    sentences: str = "auto"
    rules: PathLike | None = None

    @property
    def label_text(self) -> str | None:
        """`label` as the command spells it."""
        if self.label is None:
            return None
        return ",".join(map(str, self.label)) if isinstance(self.label, list | tuple) else str(self.label)


@dataclass(frozen=True)
class LinearOptions:
    """The features and penalties of a linear model."""

    lexicon: PathLike | Sequence[PathLike] = ()
    features: FeatureFunction | None = None
    template: PathLike | None = None
    all_possible_states: bool = False
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None

    @property
    def lexicon_files(self) -> list[PathLike]:
        """The word lists, whether one was given or several."""
        return [self.lexicon] if isinstance(self.lexicon, str | os.PathLike) else list(self.lexicon or ())


@dataclass(frozen=True)
class PretrainedOptions:
    """What a model starts from, beside its training data."""

    vectors: "PathLike | VectorTable | None" = None  # one model may hand another its own
    encoder: PathLike | None = None
    layers: int | None = None
    from_: PathLike | None = None


@dataclass(frozen=True)
class ScanOptions:
    """How to read scans, and where their values are."""

    fields: PathLike | None = None
    not_found: PathLike | None = None
    reading_order: bool = False
    ocr: str | None = None
    lang: str | None = None


@dataclass(frozen=True)
class NetworkOptions:
    """The shape and the training of a neural network."""

    window: int | None = None
    freeze: bool = False
    crf: bool = True
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    device: str | None = None
    seed: int | None = None


_GROUPS = {
    "input": InputOptions,
    "linear": LinearOptions,
    "pretrained": PretrainedOptions,
    "scans": ScanOptions,
    "network": NetworkOptions,
}


@dataclass(frozen=True)
class Options:
    """All that decides which model a run finds, apart from the data."""

    model: str = "crf"
    input: InputOptions = InputOptions()
    linear: LinearOptions = LinearOptions()
    pretrained: PretrainedOptions = PretrainedOptions()
    scans: ScanOptions = ScanOptions()
    network: NetworkOptions = NetworkOptions()

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Sort the keywords of `train` into their groups. Those that are no options are passed over."""
        if keywords.get("freeze") and keywords.get("model") == "transformer" and keywords.get("encoder"):
            keywords = _for_frozen_encoder(keywords)
        groups = {
            name: group(**{field.name: keywords[field.name] for field in fields(group) if field.name in keywords})
            for name, group in _GROUPS.items()
        }
        return cls(keywords.get("model", cls.model), **groups)

    def as_keywords(self) -> dict[str, Any]:
        """The reverse of `from_keywords`."""
        return {"model": self.model} | {
            key: value for name in _GROUPS for key, value in vars(getattr(self, name)).items()
        }

    def given(self) -> dict[str, Any]:
        """The options, other than `model`, that differ from their defaults."""
        defaults = Options(self.model).as_keywords()
        return {name: value for name, value in self.as_keywords().items() if value not in (defaults[name], [])}


def _for_frozen_encoder(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """`--model transformer --freeze` is another spelling of the CRF with `--encoder`, which trains no network."""
    defaults = {name: value for name, value in vars(NetworkOptions()).items() if name != "window"}
    if unused := [name for name, value in defaults.items() if name != "freeze" and keywords.get(name, value) != value]:
        problem = "a frozen encoder's states are features of the linear CRF, so these options have no effect"
        warnings.warn(f"{problem}: {', '.join(unused)}.", stacklevel=5)
    return {**keywords, **defaults, "model": "crf"}
