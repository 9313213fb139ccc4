"""python-crfsuite's Tagger."""

import os
import sys
import threading
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from chainfield.crfsuite import crfsuite_file
from chainfield.crfsuite.choices import listed
from chainfield.crfsuite.decoder import Decoder
from chainfield.crfsuite.model import NamedModel
from chainfield.crfsuite.single import Workspace
from chainfield.errors import ChainfieldError, InputError
from chainfield.features.dicts import text_of
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, write_atomically
from chainfield.runtime.store import Contents


@dataclass(frozen=True)
class ParsedDump:
    """What `Tagger.info` returns. Numbers in the first three are strings, as in python-crfsuite."""

    header: dict[str, str]
    labels: dict[str, str]
    attributes: dict[str, str]
    transitions: dict[tuple[str, str], float]
    state_features: dict[tuple[str, str], float]


class _Current(threading.local):
    """The sequence that a thread last set or tagged, and what is known of it so far."""

    def __init__(self, decoder: Decoder) -> None:
        self.workspace = decoder.workspace()
        self.marginals: Array | None = None


class Tagger:
    """Tags with a CRFsuite model file. Each thread has its own current sequence."""

    _decoder: Decoder | None = None

    @classmethod
    def of(cls, decoder: Decoder) -> Self:
        """An open tagger for a model that is already in memory."""
        tagger = cls()
        tagger._use(decoder)
        return tagger

    def open(self, name: PathLike) -> closing[Self]:
        """Read a model file. One that cannot be read raises OSError, which callers of python-crfsuite catch."""
        return self._use(Decoder(crfsuite_file.decode(Path(os.fsdecode(name)).read_bytes(), os.fsdecode(name))))

    def open_inmemory(self, value: bytes) -> closing[Self]:
        """As `open`, from the bytes of a model file."""
        return self._use(Decoder(crfsuite_file.decode(bytes(value), "the model in memory")))

    def close(self) -> None:
        """Let go of the model."""
        self._decoder = None

    def labels(self) -> list[str]:
        """The model's labels."""
        return list(self._opened().model.labels)

    def set(self, xseq: Any) -> None:
        """Make `xseq` the sequence that `tag()`, `probability` and `marginal` speak of."""
        self._opened()
        current = self._current
        current.marginals = None
        reader = current.workspace.reader
        reader.clear()
        reader.add(xseq)

    def tag(self, xseq: Any = None) -> list[str]:
        """The best labels of `xseq`, which becomes the current sequence; or of the current one."""
        if xseq is not None:
            self.set(xseq)
        return self._opened().best_labels(self._current.workspace)

    def probability(self, yseq: Any) -> float:
        """The probability that the current sequence has just these labels."""
        workspace = self._workspace()
        path = np.array(list(map(self._number, listed(yseq, workspace.reader.offsets[-1], 0))), np.int64)
        return float(np.exp(self._opened().log_prob(workspace, path)))

    def marginal(self, y: str, pos: int) -> float:
        """The probability of label `y` at position `pos`."""
        label, current = self._number(y), self._current
        if current.marginals is None:
            current.marginals = self._opened().marginals(self._workspace())
        if not ((type(pos) is int or isinstance(pos, Integral)) and 0 <= pos < len(current.marginals)):
            raise InputError(f"the position is {pos!r}, but the sequence has {len(current.marginals)} tokens.")
        return current.marginals.item(pos, label)

    def info(self) -> ParsedDump:
        """The model's header, names and weights."""
        model = self._opened().model
        labels, attributes = (
            {name: str(number) for number, name in enumerate(names)}
            for names in (model.labels, model.attributes.names.tolist())
        )
        header = crfsuite_file.header_of(model)
        return ParsedDump(header, labels, attributes, dict(model.transition_features), dict(model.state_features))

    def dump(self, filename: PathLike | None = None) -> None:
        """Write the model as `crfsuite dump` does, to a file or to standard output."""
        info = self.info()
        sections = {
            "FILEHEADER": [f"{name}: {value}" for name, value in info.header.items()],
            "LABELS": [f"{number:>5}: {name}" for name, number in info.labels.items()],
            "ATTRIBUTES": [f"{number:>5}: {name}" for name, number in info.attributes.items()],
            "TRANSITIONS": [f"(1) {a} --> {b}: {weight:f}" for (a, b), weight in info.transitions.items()],
            "STATE_FEATURES": [f"(0) {a} --> {b}: {weight:f}" for (a, b), weight in info.state_features.items()],
        }
        text = "".join("\n  ".join([f"{title} = {{", *lines]) + "\n}\n\n" for title, lines in sections.items())
        if filename is None:
            sys.stdout.write(text)
        else:
            with write_atomically(os.fsdecode(filename)) as stream:
                stream.write(text.encode())

    def __getstate__(self) -> dict[str, Any]:
        # The current sequence belongs to a thread, and stays behind.
        if self._decoder is None:
            return {"model": None}
        contents = self._decoder.model.contents()
        return {"model": (contents.settings, contents.arrays), "adjust": self._decoder.adjust}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["model"] is not None:
            self._use(Decoder(NamedModel.restore(Contents(*state["model"])), state["adjust"]))

    def _use(self, decoder: Decoder) -> closing[Self]:
        self._decoder, self._current = decoder, _Current(decoder)
        return closing(self)

    def _opened(self) -> Decoder:
        if self._decoder is None:
            raise NotOpenedError("the tagger is not opened. Call open(path) first.")
        return self._decoder

    def _number(self, label: Any) -> int:
        name, numbers = label if type(label) is str else text_of(label), self._opened().numbers
        if name not in numbers:
            raise UnknownLabelError(f"{label!r:.60} is not a label of this model. Give one of labels().")
        return numbers[name]

    def _workspace(self) -> Workspace:
        self._opened()
        if len(self._current.workspace.reader.offsets) == 1:
            raise InputError("there is no current sequence. Call set(xseq) or tag(xseq) first.")
        return self._current.workspace


class NotOpenedError(ChainfieldError, RuntimeError):
    """python-crfsuite raises RuntimeError for this in some methods, and ValueError in others."""


class UnknownLabelError(InputError, RuntimeError):
    """python-crfsuite raises RuntimeError for this, so programs catch that."""
