"""The packages of the optional extras, which are loaded only when they are needed."""

from importlib import import_module
from typing import Any

from chainfield.errors import MissingExtraError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or say that `purpose` needs it and how to install the `extra` that has it."""
    try:
        return import_module(module)
    except ImportError as error:
        problem = f"{purpose} needs {module}, which did not load ({error})."
        raise MissingExtraError(f'{problem} In a clone of Chainfield, run: pip install ".[{extra}]"') from None
