"""A table from strings, known only by their fingerprints, to other strings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chainfield.document import Column
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require


@dataclass(frozen=True, eq=False)
class Lookup:
    """Each field has a string for each key, and a last one for all that is not a key."""

    keys: FingerprintIndex
    fields: dict[str, Column]

    def find(self, fingerprints: Array, codes: Array) -> dict[str, Column]:
        """Each field for the tokens whose keys are fingerprints[codes]."""
        rows = self.keys.find(fingerprints)[codes]
        return {name: field[rows] for name, field in self.fields.items()}

    def followed_by(self, other: "Lookup") -> "Lookup":
        """This table, and the rows of another with the same fields for the keys that this one lacks."""
        added = np.flatnonzero(self.keys.find(other.keys.fingerprints) < 0)
        keys = FingerprintIndex(np.concatenate([self.keys.fingerprints, other.keys.fingerprints[added]]))
        rows = np.append(added, -1)
        later = {name: field[rows] for name, field in other.fields.items()}
        return Lookup(
            keys, {name: Column.concatenate([field[:-1], later[name]]) for name, field in self.fields.items()}
        )

    def stored(self, name: str, arrays: dict[str, Array]) -> dict[str, list[str]]:
        """Add its arrays, and return its settings."""
        arrays[f"{name}/keys"] = self.keys.fingerprints
        arrays[f"{name}/fields"] = np.stack([field.codes for field in self.fields.values()])
        return {key: field.values for key, field in self.fields.items()}

    @classmethod
    def restore(cls, name: str, settings: Any, contents: Contents) -> "Lookup":
        """The reverse of `stored`."""
        keys = FingerprintIndex(contents.array(f"{name}/keys", np.uint64, None))
        rows, fields = contents.array(f"{name}/fields", np.int32, len(settings), len(keys) + 1), {}
        for (key, values), codes in zip(settings.items(), rows, strict=True):
            all_text = isinstance(values, list) and all(isinstance(value, str) for value in values)
            require(all_text and 0 <= codes.min() <= codes.max() < len(values), f"the table {name} is invalid")
            fields[key] = Column(values, codes)
        return cls(keys, fields)
