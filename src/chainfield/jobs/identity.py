"""A digest of all that decides which model a run finds, so that a checkpoint serves only its own run."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from chainfield.document import Column, Document
from chainfield.errors import ChainfieldError
from chainfield.models.kinds import ModelKind
from chainfield.models.options import Options
from chainfield.runtime.distributed import Ranks
from chainfield.runtime.files import read_text
from chainfield.runtime.version import __version__


def run_identity(
    kind: ModelKind, options: Options, documents: Sequence[Document], dev: Sequence[Document], ranks: Ranks
) -> str:
    """Of all ranks' documents end to end, so that a linear model resumes on any number of ranks."""
    settings, linear = options.as_keywords(), options.linear
    for name, paths in {"template": [linear.template or ""], "lexicon": linear.lexicon_files}.items():
        # A pipe can be read only once, and training needs it.
        settings[name] = [read_text(path, options.input.encoding) for path in paths if os.path.isfile(path)]
    if (start := options.pretrained.from_) is not None:
        with open(start, "rb") as stream:
            settings["from_"] = hashlib.file_digest(stream, "sha256").hexdigest()
    del settings["not_found"]  # it only names a listing
    del settings["fields"], settings["device"]  # the table's values are in the documents, and any device resumes
    if callable(linear.features):
        # Code cannot be compared, but what it makes of a sentence can.
        tokens = linear.features(documents[0].tokens[documents[0].sentences[0]])
        settings["features"] = [sorted(map(str, token)) for token in tokens if np.iterable(token)]
    if not kind.resumes_on_any_ranks:
        settings["ranks"] = ranks.size  # a network's batches depend on how its data is shared out
    digest = hashlib.sha256(repr([__version__, settings]).encode())
    if len(ranks.union([digest.hexdigest()])) > 1:
        raise ChainfieldError("the ranks differ in their release, options, template or word lists. Give each the same.")
    for part in (documents, dev):
        digests = np.frombuffer(b"".join(map(digest_of, part)), np.uint8)
        _add(digest, ranks.concatenate(digests))
    return digest.hexdigest()


def digest_of(document: Document) -> bytes:
    """Of all in a document that a model reads or learns from."""
    digest = hashlib.sha256()
    parts = document.columns, document.labels, document.sentence_bounds, document.attributes, document.layout
    _add(digest, [*parts, document.raw_text, repr(document.spans), document.fields])
    return digest.digest()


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
