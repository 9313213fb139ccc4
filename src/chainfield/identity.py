"""A digest of all that decides which model a run finds, so that a checkpoint serves only its own run."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from chainfield import __version__
from chainfield.document import Column, Document
from chainfield.files import read_text
from chainfield.options import RUN_OPTIONS, Options


def run_identity(documents: Sequence[Document], options: Options) -> str:
    settings = {field.name: getattr(options, field.name) for field in fields(options) if field.name not in RUN_OPTIONS}
    for name in ("template", "lexicon"):
        paths = [settings[name]] if isinstance(settings[name], str | os.PathLike) else settings[name] or []
        # A pipe can be read only once, and training needs it.
        settings[name] = [read_text(path, options.encoding) for path in paths if os.path.isfile(path)]
    del settings["fields"]  # the table's values are in the documents
    if callable(options.features):
        # Code cannot be compared, but what it makes of a sentence can.
        tokens = options.features(documents[0].tokens[documents[0].sentences[0]])
        settings["features"] = [sorted(map(str, token)) for token in tokens if np.iterable(token)]
    digest = hashlib.sha256(repr([__version__, settings]).encode())
    for document in documents:
        parts = document.columns, document.labels, document.sentence_bounds, document.attributes, document.layout
        _add(digest, [*parts, document.raw_text, repr(document.spans), document.fields])
    return hashlib.sha256(repr(options.ranks.gather(digest.hexdigest())).encode()).hexdigest()


def _add(digest: Any, value: Any) -> None:
    if isinstance(value, np.ndarray):
        digest.update(repr(value.shape).encode())
        digest.update(np.ascontiguousarray(value).data)
    elif isinstance(value, Column):
        _add(digest, [repr(value.values), value.codes])
    elif isinstance(value, Mapping):
        _add(digest, list(value.items()))
    elif is_dataclass(value):
        _add(digest, [getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, list | tuple):
        for item in value:
            _add(digest, item)
    else:
        digest.update(repr(value).encode())
