"""A teacher's probabilities, over the labels of its student."""

from collections.abc import Sequence

import numpy as np

from chainfield.document import Document, joined_bounds, joined_labels
from chainfield.labels import BEGIN, END, INSIDE, SINGLE, LabelSet, parse_tags
from chainfield.linear.soft_labels import SoftLabels
from chainfield.models.interface import Scores
from chainfield.native.jit import Array
from chainfield.tagger import Tagger

# The probabilities of a batch's transitions take memory by the square of this.
_MOST_LABELS = 100


def soft_labels(
    teacher: Tagger, batches: Sequence[list[Document]], tagged: list[Document], gold_tokens: int, labels: LabelSet
) -> SoftLabels | None:
    """For a student whose data is so many gold tokens and then `tagged`, which is what the teacher made of `batches`.

    None where the two do not have one chain of like labels. The student then learns from the best tags alone.
    """
    is_one_chain = len(teacher.heads) == 1 and not teacher.fields and not labels.column_schemes
    if not is_one_chain or len(labels) > _MOST_LABELS or any(one.layout for one in tagged):
        return None
    if teacher.labels.inner_scheme == labels.inner_scheme and set(labels.names) & set(teacher.labels.names):
        for_student = _by_name
    elif teacher.labels.scheme and teacher.labels.inner_scheme is None and labels.inner_scheme:
        for_student = _by_span_role
    else:
        return None
    expected = [np.zeros((gold_tokens, len(labels)), np.float32)]
    transitions = np.zeros((len(labels), len(labels)))
    for batch in batches:
        [scores] = teacher.model.scores(list(map(teacher.tokenizer.for_model, batch)))
        chain = for_student(scores, teacher.labels, labels).chain(joined_bounds(batch), labels.constraints)
        expected.append(chain.marginals().astype(np.float32))
        transitions += chain.edge_marginals().sum(axis=0)
    shifts = np.concatenate(expected)
    if tagged:
        bounds = joined_bounds(tagged)
        path = labels.encode(joined_labels(tagged), bounds)
        shifts[gold_tokens + np.arange(len(path)), path] -= 1
        following = np.setdiff1d(np.arange(len(path)), bounds)
        np.subtract.at(transitions, (path[following - 1], path[following]), 1)
    return SoftLabels(shifts, transitions)


def _by_name(scores: Scores, teachers: LabelSet, students: LabelSet) -> Scores:
    """The scores of the student's labels. Those that only the gold data has are forbidden."""
    numbers = {name: number for number, name in enumerate(teachers.names)}
    columns = np.array([numbers.get(name, -1) for name in students.names])
    emissions = np.where(columns >= 0, scores.emissions[:, columns], -np.inf)
    start, end = (None if ends is None else ends[columns] for ends in (scores.start, scores.end))
    return Scores(emissions, scores.transitions[..., columns[:, None], columns], start, end)


def _by_span_role(scores: Scores, teachers: LabelSet, students: LabelSet) -> Scores:
    """The scores of BIOES labels, from a classifier that gives each token a span tag without regard to the others.

    Each path gets the summed probability of all the teacher's tag sequences that spell its spans.
    """
    tags, labels = parse_tags(teachers.names), parse_tags(students.names)

    def summed(roles: list[int], span_type: str) -> Array:
        columns = [number for number, (role, name) in enumerate(tags) if role in roles and name == span_type]
        return np.logaddexp.reduce(scores.emissions[:, columns], axis=1, initial=-np.inf)

    emissions = np.stack([summed([role], span_type) for role, span_type in labels], axis=1)
    if any(role in (END, SINGLE) for role, _ in tags):
        return Scores(emissions, np.zeros((len(labels), len(labels))))
    transitions = np.zeros((len(emissions), len(labels), len(labels)))
    for label, (role, span_type) in enumerate(labels):
        if role == END:
            emissions[:, label] = summed([INSIDE], span_type)
        elif role in (BEGIN, SINGLE):
            # An I tag opens a span too, except right after a span of its type, where it would go on with that one.
            emissions[:, label] = summed([BEGIN, INSIDE], span_type)
            only_b = summed([BEGIN], span_type) - np.nan_to_num(emissions[:, label], neginf=0)
            closing = [
                number for number, other in enumerate(labels) if other in [(END, span_type), (SINGLE, span_type)]
            ]
            transitions[:, closing, label] = only_b[:, None]
    return Scores(emissions, transitions)
