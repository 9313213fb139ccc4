"""The records of a JSON file, however they are packed: one a line, in an array, or as spaCy's pairs."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from chainfield.data.lines import read_lines
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, display_name

Located = tuple[Any, int]  # a value, or the InputError that stands for one, and the line where it starts
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
# An array that starts with a string is one of spaCy's pairs, on a line of its own.
_OPENS_WHOLE_FILE = re.compile(r'\s*(\[(?!\s*").*|\{\s*)')


def read_values(path: PathLike, encoding: str | None) -> Iterator[Located]:
    """Each record of a file. A pair of a text and its annotations comes as one object."""
    for value, line in _values(path, encoding):
        if isinstance(value, dict) and "classes" in value and _holds_pairs(value):
            # NER Annotator wraps its pairs, and writes null for a text that was skipped.
            yield from ((_unpaired(pair), line) for pair in value["annotations"] if pair is not None)
        else:
            yield value if isinstance(value, dict) else _unpaired(value), line


def items_of(text: str, line: int) -> Iterator[Located]:
    """The items of an array, or values that follow one another over many lines. The text starts on `line`."""
    decoder, is_array, counted = json.JSONDecoder(), text.lstrip().startswith("["), 0
    position, end = (text.index("[") + 1 if is_array else 0), len(text.rstrip())
    while (position := _BETWEEN_ITEMS.match(text, position).end()) < end or is_array:  # type: ignore[union-attr]
        if is_array and position == end - 1 and text[position] == "]":
            return
        line, counted = line + text.count("\n", counted, position), position
        value, position = decoder.raw_decode(text, position)
        yield value, line


def _values(path: PathLike, encoding: str | None) -> Iterator[Located]:
    source = display_name(path)
    lines = ((line, number) for run, first in read_lines(path, encoding) for number, line in enumerate(run, first))
    at_top = True
    for line, number in lines:
        if not line.strip():
            continue
        is_whole_file, at_top = at_top and _OPENS_WHOLE_FILE.fullmatch(line), False
        text = "\n".join(chain([line], (rest for rest, _ in lines))) if is_whole_file else line
        try:
            yield from items_of(text, number) if is_whole_file else [(json.loads(text), number)]
        except json.JSONDecodeError as error:
            problem = f"this is not JSON ({error.msg}, at character {error.colno}). Mend or remove the record."
            yield InputError.at(source, number + error.lineno - 1, problem), number
        except (RecursionError, ValueError) as error:
            yield InputError.at(source, number, f"this JSON cannot be read ({error}). Remove the record."), number


def _holds_pairs(value: dict[str, Any]) -> bool:
    return isinstance(value.get("annotations"), list) and value.keys().isdisjoint(("text", "data", "tokens"))


def _unpaired(value: Any) -> Any:
    match value:
        case [str(text), dict(annotations)]:
            return annotations | {"text": text}
    return value
