"""What OCR has read before, kept between runs.

Scans are private. Only their owner can open the folder, and each entry is enciphered with a key that is made from the
page's own pixels: without the scan, it is noise. A cache that cannot be read or written only costs time.
"""

import hashlib
import json
import os
import re
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from chainfield.pages import Page

VARIABLE = "CHAINFIELD_OCR_CACHE"
KEPT_DAYS = 30
_SALT_BYTES = 16
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.ocr(\w+\.part)?")


def cached(identity: Iterable[bytes], read: Callable[[], Page]) -> Page:
    """What `read` gives, which must depend on `identity` alone."""
    folder = _folder()
    if folder is None:
        return read()
    key = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in identity)).digest()
    entry = folder / f"{hashlib.sha256(b'name' + key).hexdigest()}.ocr"
    with suppress(OSError, ValueError, TypeError, zlib.error):
        content = entry.read_bytes()
        page = Page(*json.loads(zlib.decompress(_masked(content[_SALT_BYTES:], key, content[:_SALT_BYTES]))))
        with suppress(OSError):
            entry.touch()
        return page
    page, salt = read(), os.urandom(_SALT_BYTES)
    parts = [page.width, page.height, page.texts, page.boxes.tolist(), page.turns, page.confidences.tolist()]
    content = zlib.compress(json.dumps(parts).encode())
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        _forget_old(folder)
        with tempfile.NamedTemporaryFile(dir=folder, prefix=entry.name, suffix=".part", delete=False) as draft:
            draft.write(salt + _masked(content, key, salt))
        os.replace(draft.name, entry)
    return page


def _folder() -> Path | None:
    if chosen := os.environ.get(VARIABLE):
        return None if chosen.lower() == "off" else Path(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return Path(caches, "chainfield", "ocr") if os.path.isabs(caches) else None


def _masked(content: bytes, key: bytes, salt: bytes) -> bytes:
    """Enciphers, and deciphers."""
    stream = hashlib.shake_256(key + salt).digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()


@cache
def _forget_old(folder: Path) -> None:
    """Once in a run."""
    for entry in folder.iterdir():
        with suppress(OSError):
            if _ENTRY_NAME.fullmatch(entry.name) and time.time() - entry.stat().st_mtime > KEPT_DAYS * 86400:
                entry.unlink()
