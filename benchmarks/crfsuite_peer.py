"""What a CRFsuite user writes for a CRF++ template. As a program: `TEMPLATE MODEL FILE` prints the tagged file."""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pycrfsuite

Sentence = list[list[str]]


def read_sentences(path: Path) -> Iterator[Sentence]:
    for block in path.read_text(encoding="utf-8").split("\n\n"):
        if block.strip():
            yield [line.split() for line in block.strip().split("\n")]


def feature_function(template: Path) -> Callable[[Sentence], list[dict[str, str]]]:
    lines = [line for line in template.read_text(encoding="utf-8").splitlines() if line.startswith("U")]
    names = [line.split(":")[0] for line in lines]
    cells = [[(int(row), int(column)) for row, column in re.findall(r"%x\[(-?\d+),(\d+)\]", line)] for line in lines]
    reach = max(abs(row) for own in cells for row, _ in own)
    before, after = [f"_B{n}" for n in range(-reach, 0)], [f"_B+{n + 1}" for n in range(reach)]

    # A column at a time, so that slow feature code does not flatter the ratio.
    def features(sentence: Sentence) -> list[dict[str, str]]:
        columns, count = [[*before, *column, *after] for column in zip(*sentence, strict=True)], len(sentence)
        shifted = ([columns[column][reach + row : reach + row + count] for row, column in own] for own in cells)
        values = [map("/".join, zip(*parts, strict=True)) for parts in shifted]
        return [dict(zip(names, token, strict=True)) for token in zip(*values, strict=True)]

    return features


if __name__ == "__main__":
    template, model, file = map(Path, sys.argv[1:])
    featurize, tagger = feature_function(template), pycrfsuite.Tagger()
    tagger.open(str(model))
    for sentence in read_sentences(file):
        tags = tagger.tag(featurize(sentence))
        sys.stdout.write("".join(f"{' '.join(row)} {tag}\n" for row, tag in zip(sentence, tags, strict=True)) + "\n")
