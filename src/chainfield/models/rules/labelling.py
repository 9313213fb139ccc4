"""What a rule's label means among a model's labels, and the labels that a model must gain for its rules.

A model of several columns has a label for each combination of their cells. A rule fills some or all of the columns,
and the model chooses among the combinations that agree with it.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from chainfield.labels import BETWEEN_COLUMNS, OUTSIDE, LabelSet, Scheme, parse_tag
from chainfield.runtime.limits import check_label_count

NO_SPAN = "O"  # the label of a rule that keeps spans off its tokens
_EMPTY_CELL = "_"


def values_of(column: LabelSet) -> set[str]:
    """The labels that rules would need to give the tags of one column: its span types and O, or its plain tags."""
    if column.scheme is None:
        return set(column.names)
    return {NO_SPAN, *(span_type for role, span_type in map(parse_tag, column.names) if role != OUTSIDE)}


def values_by_column(rule_label: str, learnt: LabelSet) -> dict[int, str]:
    """The columns that a rule fills, by their numbers, each with its value.

    A rule with a value for every column gives them in order. In any other, a value goes to the column that had it in
    training. A new value goes to the first column of spans, or else to the first column.
    """
    columns, values = [column for column, _ in learnt.by_column], rule_label.split(BETWEEN_COLUMNS)
    if len(values) >= len(columns):
        return dict(enumerate(values[: len(columns)]))
    known = list(map(values_of, columns))
    filled: dict[int, str] = {}
    for value in sorted(values, key=lambda value: not any(value in of_column for of_column in known)):
        ranks = [(value not in known[place], column.scheme is None, place) for place, column in enumerate(columns)]
        filled[min(rank for rank in ranks if rank[-1] not in filled)[-1]] = value
    return filled


def with_rule_labels(learnt: LabelSet, rule_labels: Iterable[str]) -> LabelSet:
    """A model's labels, and after them those that it lacks for the rules."""
    rows = [name.split(BETWEEN_COLUMNS) for name in learnt.names] if learnt.column_schemes else []
    columns, needed = [column for column, _ in learnt.by_column], set[str]()
    for rule_label in rule_labels:
        filled = values_by_column(rule_label, learnt)
        # A well-formed path must exist wherever the match stands, so any other column of spans must be free to say O.
        fixed = {
            place: tags_of_label(filled.get(place, NO_SPAN), column.inner_scheme)
            for place, column in enumerate(columns)
            if place in filled or column.scheme is not None
        }
        for cells in product(*fixed.values()):
            wanted = dict(zip(fixed, cells, strict=True))
            if not any(all(row[place] == cell for place, cell in wanted.items()) for row in rows):
                choices = ([wanted[place]] if place in wanted else _fillers(one) for place, one in enumerate(columns))
                needed.update(map(BETWEEN_COLUMNS.join, product(*choices)))
    labels = replace(learnt, names=(*learnt.names, *sorted(needed.difference(learnt.names))))
    check_label_count(len(labels))
    return labels


def tags_of_label(value: str, scheme: Scheme | None) -> set[str]:
    """All the tags that a match with this label can have in one column."""
    if scheme is None:
        return {value}
    if value == NO_SPAN:
        return {scheme.tag(OUTSIDE)}
    return {tag for length in (1, 3) for tag in scheme.tags_of_span(value, length, touches_previous=True)}


def _fillers(column: LabelSet) -> tuple[str, ...]:
    """What a column may say beside a value that it never stood with. Every further label slows all tagging."""
    return (_EMPTY_CELL,) if _EMPTY_CELL in column.names else column.names
