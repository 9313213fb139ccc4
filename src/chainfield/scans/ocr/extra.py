"""The packages of the `scans` extra, which are loaded only when an image or a PDF is read."""

from typing import Any

from chainfield.runtime.optional import import_extra


def load(module: str) -> Any:
    """Import a module of the extra, or say how to install it."""
    return import_extra(module, "scans", "reading images and PDFs")
