"""Chainfield with no options on text as people have it: raw, wrapped, caseless, and spelled in other ways.

    python benchmarks/real_text.py [CORPUS...]

It takes about two minutes for all corpora.
"""

import json
import re
import sys
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path

from harness import corpora, heading, row

import chainfield
from chainfield import Document, Span, Tagger

# From a text to what stands for each of its characters.
Change = Callable[[str], list[str]]


def wrapped(text: str) -> list[str]:
    lines = (textwrap.wrap(line, 72, break_on_hyphens=False, break_long_words=False) for line in text.split("\n"))
    characters, position = list(text), 0
    for paragraph in lines:
        for number, line in enumerate(paragraph):
            start = text.index(line, position)
            if number:
                characters[start - 1] = "\n"
            position = start + len(line)
    return characters


def with_soft_hyphens(text: str) -> list[str]:
    places = {match.end() for match in re.finditer(r"[^\W\d]{3}(?=[^\W\d]{2})", text)}
    return [character + "\u00ad" if place in places else character for place, character in enumerate(text, 1)]


CHANGES: dict[str, Change] = {
    "as it is": list,
    "lower case": lambda text: list(map(str.lower, text)),
    "capitals": lambda text: list(map(str.upper, text)),
    "wrapped at 72 columns": wrapped,
    "NFD": lambda text: [unicodedata.normalize("NFD", character) for character in text],
    "soft hyphens": with_soft_hyphens,
    "curly quotes": lambda text: list(text.replace("'", "’").replace('"', "”")),
}
SPELLINGS = ["as it is", "NFD", "soft hyphens", "curly quotes"]
ROWS = {
    "references": ["as it is"],
    "pii": ["as it is"],
    "brands": ["as it is"],
    "ner-ru": list(CHANGES),
    "pos-en": SPELLINGS,
    "pos-ru": SPELLINGS,
    "pos-zh": ["as it is"],
}


def changed(document: Document, change: Change) -> Document:
    pieces = change(document.text)
    places = [0, *accumulate(map(len, pieces))]
    spans = [Span(places[span.start], places[span.end], span.label) for span in document.spans]
    return Document.from_text("".join(pieces), spans)


def gold_texts(path: Path) -> Iterator[Document]:
    """Records with their spans; or each sentence of a treebank as its raw text, with a span for each word."""
    if path.suffix == ".jsonl":
        for record in map(json.loads, path.read_text("utf-8").strip().split("\n")):
            yield Document.from_text(record["text"], [(s["start"], s["end"], s["label"]) for s in record["spans"]])
        return
    for sentence in path.read_text("utf-8").strip().split("\n\n"):
        text, spans = re.findall(r"^# text = (.*)", sentence, re.MULTILINE)[0], [Span(0, 0, "")]
        for form, tag in re.findall(r"^\d+\t([^\t]+)\t[^\t]+\t([^\t]+)", sentence, re.MULTILINE):
            start = text.index(form, spans[-1].end)
            spans.append(Span(start, start + len(form), tag))
        yield Document.from_text(text, spans[1:])


def span_f1(tagger: Tagger, gold: list[Document]) -> float:
    right = total = 0
    for document, tagged in zip(gold, tagger.tag_all(gold), strict=True):
        found = tagged.spans if tagger.has_spans else list(map(Span, *tagged.offsets.T.tolist(), tagged.tags))
        right += len(set(found) & set(document.spans))
        total += len(found) + len(set(document.spans))
    return 2 * right / total


if __name__ == "__main__":
    warnings.simplefilter("ignore", chainfield.errors.DataWarning)
    heading("Corpus", "Test text", "Span F1")
    for name in sys.argv[1:] or ROWS:
        extension = "conllu" if name.startswith("pos-") else "jsonl"
        tagger = chainfield.train(corpora() / name / f"train.{extension}", threads=1)
        texts = list(gold_texts(corpora() / name / f"test.{extension}"))
        for change in ROWS[name]:
            row(name, change, f"{100 * span_f1(tagger, [changed(text, CHANGES[change]) for text in texts]):.2f}")
