"""Tags that are stored as numbers, and their names: from the user, or from a Hugging Face `ClassLabel`."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, read_text

TagNames = PathLike | Sequence[str] | Mapping[Any, Any]  # as a user gives them
# The names of a column's numbers; for a column of objects, those of each of their fields.
ClassNames = list[str] | dict[str, "ClassNames"]
_NO_LABEL = -1  # as Hugging Face marks the rows of a test set whose answers are secret


def listed_tag_names(given: TagNames | None) -> tuple[str, ...]:
    """The names of the tags 0, 1, 2 and so on, from whatever `--tag-names` takes."""
    if given is None:
        return ()
    names: Any = getattr(given, "names", given)  # a ClassLabel has them
    if isinstance(given, str) and "," in given and not os.path.isfile(given):
        names = given.split(",")
    elif isinstance(given, str | os.PathLike):
        names = _read_names(given)
    if isinstance(names, Mapping):
        names = _in_order_of_numbers(names.get("id2label", names))
    names = [name.strip() if isinstance(name, str) else None for name in names]
    if not names or not all(names):
        raise InputError("--tag-names needs a name for each number from 0. List them in order, as in O,B-PER,I-PER.")
    return tuple(names)


def named_tags(tags: Any, names: Sequence[str], field: str) -> Any:
    """A record's list of tags, with names in place of numbers. Anything else is given back as it is."""
    # pandas turns the numbers of a whole column into floats if one of them is missing.
    if not (isinstance(tags, list) and tags and type(tags[0]) in (int, float)):
        return tags
    if not names:
        raise InputError(f'"{field}" holds numbers. Give names, not numbers, or list them: --tag-names O,B-X,I-X.')
    for tag in tags:
        if type(tag) not in (int, float) or tag not in range(len(names)):
            problem = f'"{field}" holds {"a missing value" if tag is None else repr(tag)[:40]}'
            raise InputError(f"{problem}, and --tag-names covers 0 to {len(names) - 1}. Mend the one that is wrong.")
    return [names[int(tag)] for tag in tags]


def with_named_tags(document: Document, names: Sequence[str]) -> Document:
    """The document with names in place of tags that are all numbers written as text, as in a file of columns."""
    tags = document.labels
    if tags is None or not all(tag.isdecimal() and tag not in names for tag in tags.values):
        return document
    by_number = {str(number): name for number, name in enumerate(names)}
    for code, tag in enumerate(tags.values):
        if tag not in by_number:
            problem = (
                f"the tag is {tag[:40]}, and --tag-names covers 0 to {len(names) - 1}. Mend the one that is wrong."
            )
            raise document.error(problem, int((tags.codes == code).argmax()))
    return document.replace(labels=tags.mapped(by_number.__getitem__))


def class_names(feature: Any) -> ClassNames:
    """The names of each `ClassLabel` in a feature, as `datasets` describes one in JSON. Empty if it has none."""
    match feature:
        case {"_type": "ClassLabel", "names": list(names)}:
            return list(map(str, names))
        case {"_type": str(), "feature": item} | [item]:  # a list, under any of its spellings
            return class_names(item)
        case {"_type": str()}:
            return {}
        case dict():
            return {field: found for field, inner in feature.items() if (found := class_names(inner))}
    return {}


def with_class_names(value: Any, names: ClassNames) -> Any:
    """A row, or any part of one, with names in place of the numbers of its `ClassLabel` features."""
    if isinstance(value, list):
        return [with_class_names(item, names) for item in value]
    if isinstance(names, dict) and isinstance(value, dict):
        return value | {field: with_class_names(value[field], names[field]) for field in names if field in value}
    if isinstance(names, dict) or type(value) is not int:
        return value
    if value == _NO_LABEL:
        return None
    if not 0 <= value < len(names):
        raise InputError(f"it has the label {value}, but its ClassLabel names only 0 to {len(names) - 1}. Mend it.")
    return names[value]


def _read_names(path: PathLike) -> Any:
    text = read_text(path).strip()
    if not text.startswith(("{", '["', "[\n", "[\r", "[ ")):
        return text.splitlines()
    try:
        return json.loads(text)
    except (RecursionError, ValueError) as error:
        raise InputError.at(os.fspath(path), None, f"this is not JSON ({error}). Give a name on each line.") from None


def _in_order_of_numbers(mapping: Any) -> list[Any]:
    """The names in a mapping from names to numbers, or the reverse. A number with no name gives None."""
    if not isinstance(mapping, Mapping):
        return []
    by_number = {str(number): name for number, name in mapping.items()}
    if all(type(number) is int for number in mapping.values()):
        by_number = {str(number): name for name, number in mapping.items()}
    return [by_number.get(str(number)) for number in range(len(mapping))]
