"""What only the whole of an annotation tool's export can tell: which records are gold, and how offsets count."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, pairwise
from typing import Any

from chainfield.data.formats.json_values import Located
from chainfield.data.formats.record_spans import crlf_votes, has_numbered_labels, span_field
from chainfield.data.formats.request import ReadRequest
from chainfield.errors import DataWarning, InputError, counted, first_few

_PRODIGY_ANSWERS = ("accept", "reject", "ignore")
# A run of records with no spans was never annotated if chance would give it less often than this. Work mostly stops
# before the end, so a last run needs less proof.
_CHANCE_OF_A_RUN, _CHANCE_OF_A_LAST_RUN = 1e-4, 1e-2
_SHORTEST_RUN = 5


def gold_records(
    records: Iterator[Located], source: str, request: ReadRequest
) -> tuple[Iterable[Located], ReadRequest]:
    """The records to learn from, and how to read them. Only doccano's are held in memory for that."""
    first = next(records, None)
    if first is None:
        return [], request
    if not _is_from_doccano(first[0], request):
        records = chain([first], records)
        return _accepted(records, source) if request.is_gold else records, request
    export = [(_flattened(fields), line) for fields, line in chain([first], records)]
    if not all(isinstance(fields, dict) for fields, _ in export):
        return export, request  # reading will name the first that is no record
    if any(has_numbered_labels(fields) for fields, _ in export):
        problem = "its labels are doccano's ids, such as 7. For their names, export it as JSONL (text label)."
        warnings.warn(f"{source}: {problem}", DataWarning, stacklevel=2)
    request = replace(request, crlf_is_one=_counts_crlf_as_one(export, source, request))
    if request.is_gold:
        export = _without_untouched(list(_accepted(export, source)), source, request)
    return export, request


def _accepted(records: Iterable[Located], source: str) -> Iterator[Located]:
    """Without the tasks that Prodigy's user did not accept as whole and right."""
    refused = partial = 0
    for fields, line in records:
        if not isinstance(fields, dict) or fields.get("answer") not in _PRODIGY_ANSWERS:
            yield fields, line
        elif fields["answer"] != "accept":
            refused += 1
        elif fields.get("_view_id") == "ner":
            partial += 1
        else:
            yield _with_accepted_spans(fields), line
    if refused:
        message = f"{source}: left out {counted(refused, 'record')} whose answer is reject or ignore."
        warnings.warn(message, DataWarning, stacklevel=2)
    if partial:
        problem = "A yes to one span says nothing of the other words. Complete them with ner.silver-to-gold."
        warnings.warn(f"{source}: left out {counted(partial, 'binary task')}. {problem}", DataWarning, stacklevel=2)


def _with_accepted_spans(task: dict[str, Any]) -> dict[str, Any]:
    """Prodigy leaves out an empty list, and merged tasks have an answer for each span."""
    spans = task.get("spans", [])
    if not isinstance(spans, list) or ("spans" not in task and span_field(task) is not None):
        return task
    return task | {
        "spans": [one for one in spans if not isinstance(one, dict) or one.get("answer", "accept") == "accept"]
    }


def _is_from_doccano(fields: Any, request: ReadRequest) -> bool:
    if not isinstance(fields, dict) or isinstance(fields.get("data"), dict) or "annotation_id" in fields:
        return False
    if request.for_doccano or "Comments" in fields or "annotation_approver" in fields:
        return True
    has_its_fields = {"entities", "relations"} <= fields.keys() or fields.keys() & {"label", "labels", "annotations"}
    return "id" in fields and bool(has_its_fields) and fields.keys().isdisjoint(("spans", "tokens", "words"))


def _flattened(fields: Any) -> Any:
    """Some releases put a project's entities and relations inside "label"."""
    match fields:
        case {"label": {"entities": list()} as inner, **others}:
            return others | inner
    return fields


def _counts_crlf_as_one(export: list[Located], source: str, request: ReadRequest) -> bool:
    """doccano's editor can count CRLF as one character, while its export keeps both."""
    votes = [(vote, line, "id" in fields) for fields, line in export for vote in crlf_votes(fields, request.label)]
    total = sum(vote for vote, _, _ in votes)
    for _, line, is_exported in votes[:1]:
        if total == 0 and is_exported:
            raise InputError.at(
                source,
                line,
                "the text has CRLF line ends, and nothing shows whether the offsets count them as one character or "
                'two. If as one, replace \\r\\n with \\n in the file. If as two, rename the list of spans to "spans".',
            )
    return total > 0


def _without_untouched(export: list[Located], source: str, request: ReadRequest) -> list[Located]:
    """doccano exports a text that nobody opened just as one with no entities. But those come in long runs."""
    is_empty = [_is_empty(fields, request.label) for fields, _ in export]
    if all(is_empty):
        return export
    # Only the first record of a run counts here, so that long runs do not make themselves look likely.
    after_spans = [later for earlier, later in pairwise(is_empty) if not earlier]
    empty_share = (sum(after_spans) + 0.5) / (len(after_spans) + 1)
    kept: list[Located] = []
    untouched: list[list[Located]] = []
    for empty, group in groupby(range(len(export)), is_empty.__getitem__):
        run = [export[place] for place in group]
        bound = _CHANCE_OF_A_LAST_RUN if run[-1] is export[-1] else _CHANCE_OF_A_RUN / max(1, len(after_spans) / 100)
        if empty and len(run) >= _SHORTEST_RUN and empty_share ** len(run) < bound:
            untouched.append(run)
            # With Prodigy's mark they stay in the new file, and are not learnt from it either.
            kept += [(fields | {"answer": "ignore"}, line) for fields, line in run if request.keeps_untouched]
        else:
            kept += run
    if untouched:
        lines = first_few([f"{run[0][1]}-{run[-1][1]}" for run in untouched], 5)
        fate = 'are marked "answer": "ignore"' if request.keeps_untouched else "are left out"
        warnings.warn(
            f"{source}: {sum(map(len, untouched)):,} texts in long runs with no span (lines {lines}) look as if nobody "
            f'annotated them, and {fate}. Give "answer": "accept" to any that truly has no span.',
            DataWarning,
            stacklevel=2,
        )
    return kept


def _is_empty(fields: dict[str, Any], label: str | None) -> bool:
    """Whether a record has no spans, and no sign that someone looked at it."""
    name = span_field(fields, label)
    is_checked = "spans" in fields or "answer" in fields or fields.get("annotation_approver") or fields.get("cats")
    return name is not None and not fields[name] and not is_checked
