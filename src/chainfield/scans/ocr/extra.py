"""The packages of the `scans` extra, which are loaded only when an image or a PDF is read."""

from importlib import import_module
from typing import Any

from chainfield.errors import MissingExtraError


def load(module: str) -> Any:
    """Import a module of the extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        problem = f"reading images and PDFs needs {module}, which did not load ({error})."
        raise MissingExtraError(f'{problem} In a clone of Chainfield, run: pip install ".[scans]"') from None
