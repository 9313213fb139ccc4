"""Labels in a format that cannot spell every character."""

import warnings
from collections.abc import Callable

from chainfield.errors import DataWarning, OutputError


class LabelNames:
    """The names of one output's labels. A changed name is announced, and two labels never get the same."""

    def __init__(self, format: str, spell: Callable[[str], str]) -> None:
        self._format, self._spell = format, spell
        self._names: dict[str, str] = {}  # by label
        self._labels: dict[str, str] = {}  # by name

    def __getitem__(self, label: str) -> str:
        if label not in self._names:
            name = self._spell(label)
            if (other := self._labels.setdefault(name, label)) != label:
                problem = f"{self._format} would write both {other!r} and {label!r} as {name!r}"
                raise OutputError(f"{problem}. Rename one of them, or pass --to jsonl.")
            if label and name != label:
                message = f"{self._format} cannot spell the label {label!r}, so it is written as {name!r}."
                warnings.warn(message, DataWarning, stacklevel=2)
            self._names[label] = name
        return self._names[label]
