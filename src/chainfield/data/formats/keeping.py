"""Which of a file's extras another format has a place for."""

import warnings
from collections import Counter
from dataclasses import replace

from chainfield.data import formats
from chainfield.data.formats.extras import Extras
from chainfield.data.formats.record_reader import Record, replaced_field
from chainfield.data.formats.traits import Holds, family_of, holds
from chainfield.document import Document
from chainfield.errors import DataWarning, first_few

# Within each of these families a writer is given what was read, and changes only the labels.
_KEEP_ALL = ("json", "tables", "conllu", "brat", "crfsuite")
_MOST_NAMED = 12


def keep_extras(
    documents: list[Document], source: str, request: formats.ReadRequest, target: str
) -> tuple[list[Document], Counter[str]]:
    """The documents for the target's writer, and a count of what is left out: 0 for what has no count."""
    lost = Counter[str]()
    if family_of(source) == "tables" and isinstance(documents[0].original, Record):
        source = "jsonl"  # each row of a table of texts is a record
    if family_of(source) != family_of(target) or family_of(source) not in _KEEP_ALL:
        return _with_extras(documents, source, request, target, lost), lost
    if family_of(source) == "json" and request.label is not None:
        names = (replaced_field(document, request.label) for document in documents)
        lost.update({f"the field {name}": 0 for name in names if name is not None})
    return documents, lost


def warn_of_losses(lost: Counter[str], source_name: str, target: str) -> None:
    """Name what `keep_extras` left out, if anything."""
    if lost:
        named = [f"{name} ({count:,})" if count else name for name, count in lost.items()]
        message = f"{source_name}: left out, since {target} has no place for them: {first_few(named, _MOST_NAMED)}."
        warnings.warn(message, DataWarning, stacklevel=3)


def _with_extras(
    documents: list[Document], source: str, request: formats.ReadRequest, target: str, lost: Counter[str]
) -> list[Document]:
    """The documents that have text, each with the extras that the target holds. The others are added to `lost`."""
    kept, waiting, extras_of = [], Extras(), getattr(formats.module_of(source), "extras", lambda *_: Extras())
    keeps_spans = holds(target, Holds.ANY_SPANS) and all(document.is_raw for document in documents)
    for document in documents:
        extras, end = extras_of(document, request), len(document.sentences)
        # What stood after the last sentence of one document belongs to the first of the next.
        extras.document_starts |= waiting.document_starts
        extras.comments[0] = waiting.comments.get(0, []) + extras.comments.get(0, [])
        waiting = Extras({0} if end in extras.document_starts else set(), {0: extras.comments.pop(end, [])})
        extras.document_starts.discard(end)
        lost.update(extras.others)
        if not document.is_blank:
            kept.append(replace(document, original=_held(extras, document, target, keeps_spans, lost)))
    lost.update(+Counter({"-DOCSTART- lines": len(waiting.document_starts), "comments": len(waiting.comments[0])}))
    return kept


def _held(extras: Extras, document: Document, target: str, keeps_spans: bool, lost: Counter[str]) -> Extras:
    held, counts, columns = Extras(), Counter[str](), list[str]()
    if holds(target, Holds.DOCUMENT_STARTS):
        held.document_starts = extras.document_starts
    else:
        counts["-DOCSTART- lines"] = len(extras.document_starts)
    if holds(target, Holds.COMMENTS):
        held.comments = extras.comments
    else:
        counts["comments"] = sum(map(len, extras.comments.values()))
    if keeps_spans and holds(target, Holds.RELATIONS):
        held.relations = extras.relations
    else:
        counts["relations"] = len(extras.relations)
    if not holds(target, Holds.FEATURES):
        columns += document.column_names[1:] or list(document.columns)[1:]
    if holds(target, Holds.OTHER_COLUMNS):
        held.other_columns = extras.other_columns
    else:
        columns += extras.other_columns
    lost.update({**+counts, **{f"the column {name.removeprefix('Column ')}": 0 for name in columns}})
    return held
