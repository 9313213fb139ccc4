"""The fields of a model that goes on from an earlier one: the earlier fields in their order, and then the new ones."""

from collections.abc import Sequence
from dataclasses import replace

from chainfield.errors import InputError
from chainfield.scans.fields.heads.base import FieldHead
from chainfield.scans.fields.lessons import Lesson


def lessons_after(earlier: Sequence[FieldHead], lessons: Sequence[Lesson], file_name: str) -> list[Lesson]:
    """The lessons, each with a head that also knows what the earlier head of its name did."""
    by_name, joined = {head.name: head for head in earlier}, []
    for lesson in lessons:
        before = by_name.get(lesson.head.name)
        joined.append(lesson if before is None else replace(lesson, head=_joined(before, lesson.head, file_name)))
    return joined


def _joined(earlier: FieldHead, head: FieldHead, file_name: str) -> FieldHead:
    """The earlier weights fit only a chain with the same labels, over values of the same types."""
    shapes = [(one.stored_as, one.labels, one.fields[0].type, one.fields[0].columns) for one in (earlier, head)]
    if shapes[0] != shapes[1]:
        problem = f"its field {head.name!r} has another type or shape than the new values have."
        raise InputError.at(file_name, None, f"{problem} Give values like its own, or train without --from.")
    return head.after(earlier)
