"""Finding the scans in a folder."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from chainfield.errors import DataWarning, InputError
from chainfield.runtime.files import PathLike, is_stream
from chainfield.scans.ocr.reading import is_scan, is_unreadable_scan


def scans_in(folder: PathLike) -> list[str]:
    """The scans in a folder and below it, by name. A folder with none is an error."""
    found = _scans_under(folder)
    if not found:
        raise InputError.at(os.fspath(folder), None, "there are no scans in it. Give images, PDFs or OCR files.")
    return found


def with_folders_opened(paths: Iterable[str]) -> list[str]:
    """A folder with no scans stays, so that reading it can say so."""
    return [scan for path in paths for scan in (os.path.isdir(path) and _scans_under(path)) or [path]]


def _scans_under(folder: PathLike) -> list[str]:
    """The scans in a folder and those below it, by name. Hidden files are passed over.

    One that cannot be read is listed too, so that reading names it, unless it has a readable copy beside it.
    """

    def warn(error: OSError) -> None:
        warnings.warn(f"{error.filename}: cannot open it ({error.strerror}), so it is left out.", DataWarning, 2)

    found: list[Path] = []
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=warn, followlinks=True):
        seen.add(os.path.realpath(parent))
        below = (name for name in sorted(folders) if name[0] != ".")
        folders[:] = [name for name in below if os.path.realpath(Path(parent, name)) not in seen]
        seen.update(os.path.realpath(Path(parent, name)) for name in folders)
        paths = [Path(parent, name) for name in names if name[0] != "." and not is_stream(Path(parent, name))]
        readable = [path for path in paths if is_scan(path)]
        stems = {path.stem for path in readable}
        found += readable + [path for path in paths if path.stem not in stems and is_unreadable_scan(path)]
    return sorted(map(str, found))
