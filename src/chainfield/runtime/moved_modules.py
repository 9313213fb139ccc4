"""The modules that pickles from 0.2.0 name, and where their classes are now.

A pickle imports each class by its module's name. This is the whole migration: the classes kept their fields.
Later pickles name only `chainfield.CRF`, `MEMM` and `HMM`, so this table does not grow.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "chainfield.linear.estimator": "chainfield.estimators.crf",
    "chainfield.linear.memm": "chainfield.estimators.memm",
    "chainfield.linear.hmm": "chainfield.estimators.hmm",
    "chainfield.linear.named": "chainfield.crfsuite",
    "chainfield.linear.named.log": "chainfield.crfsuite.log",
    "chainfield.linear.named.model": "chainfield.crfsuite.model",
    "chainfield.linear.named.predictor": "chainfield.estimators.predictor",
}


class _MovedModuleImporter:
    """Python asks it last, so it sees only the names that no real module has."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        members = vars(import_module(_MOVED[module.__name__]))
        vars(module).update({name: value for name, value in members.items() if isinstance(value, type)})


def allow_old_pickles() -> None:
    """Let `pickle` import the old names."""
    sys.meta_path.append(_MovedModuleImporter())
