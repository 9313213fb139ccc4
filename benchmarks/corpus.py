"""The corpora of the accuracy benchmark as plain Python lists, and the scoring of a peer's tags on them."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import CHAINFIELD, corpora
from seqeval.metrics.sequence_labeling import get_entities

from chainfield import Document
from chainfield.document import Column

_TOKENS = {"word": re.compile(r"\d+(?:[.,:]\d+)+|\w+|\S"), "char": re.compile(r".")}
_SENTENCE_BREAK = re.compile(r"\n+|(?<=[^\W\d]{3}[.!?]) +(?=[^\W\d])")


class Result(NamedTuple):
    score: float
    training_seconds: float
    tokens_per_second: float


@dataclass
class Sentence:
    tokens: list[str]
    tags: list[str]  # IOB2, where they are span tags
    columns: list[list[str]] = field(default_factory=list)
    # For raw text only: its number in the file, and where each token starts and ends in it.
    text_number: int = 0
    offsets: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Corpus:
    name: str
    extension: str
    has_spans: bool
    unit: str = "word"
    format: str | None = None
    label: str | None = None

    def file(self, part: str) -> Path:
        return corpora() / self.name / f"{part}.{self.extension}"

    def records(self, part: str) -> list[dict]:
        """Records of tokens and tags, or of text and spans, whatever the file's own format."""
        command = [*CHAINFIELD, "convert", str(self.file(part)), "--to", "jsonl"]
        for option, value in (("--format", self.format), ("--label", self.label)):
            if value:
                command += [option, value]
        return list(map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()))

    def sentences(self, part: str) -> list[Sentence]:
        sentences = []
        for number, record in enumerate(self.records(part)):
            if "tokens" in record:
                # A tag with no type gets one, since the peers expect it.
                tags = [f"{tag}-span" if self.has_spans and tag in "BI" else tag for tag in record["tags"]]
                sentences.append(Sentence(record["tokens"], tags, record.get("columns", [])))
            else:
                sentences += self._cut(record, number)
        return sentences

    def documents(self, part: str) -> list[Document]:
        """The same input for Chainfield, without labels."""
        records = self.records(part)
        if "tokens" not in records[0]:
            return [Document.from_text(record["text"]) for record in records]
        document = Document.from_sentences([record["tokens"] for record in records])
        for position in range(len(records[0].get("columns", []))):
            document.columns[str(position + 1)] = Column.of(
                cell for one in records for cell in one["columns"][position]
            )
        return [document]

    def score(self, sentences: list[Sentence], predicted: list[list[str]]) -> float:
        """Accuracy or span F1 on the test file. In raw text, a span must have exactly the file's characters."""
        if not self.has_spans:
            gold_tags = np.concatenate([sentence.tags for sentence in sentences])
            return float(np.mean(gold_tags == np.concatenate(predicted)))
        if sentences[0].offsets:
            records = enumerate(self.records("test"))
            gold = {(n, s["start"], s["end"], s["label"] or "span") for n, record in records for s in record["spans"]}
            found = {
                (sentence.text_number, sentence.offsets[first][0], sentence.offsets[last][1], label)
                for sentence, tags in zip(sentences, predicted, strict=True)
                for label, first, last in get_entities(tags)
            }
        else:
            gold = {(n, span) for n, sentence in enumerate(sentences) for span in get_entities(sentence.tags)}
            found = {(n, span) for n, tags in enumerate(predicted) for span in get_entities(tags)}
        return 2 * len(gold & found) / (len(gold) + len(found))

    def _cut(self, record: dict, number: int) -> Iterator[Sentence]:
        text = record["text"]
        breaks = [match.end() for match in _SENTENCE_BREAK.finditer(text)] if self.unit == "word" else []
        for start, end in zip([0, *breaks], [*breaks, len(text)], strict=True):
            offsets = [match.span() for match in _TOKENS[self.unit].finditer(text, start, end)]
            tags = ["O"] * len(offsets)
            for span in record["spans"]:
                covered = [n for n, (first, stop) in enumerate(offsets) if first < span["end"] and stop > span["start"]]
                for token in covered:
                    tags[token] = f"{'B' if token == covered[0] else 'I'}-{span['label'] or 'span'}"
            if offsets:
                yield Sentence([text[first:stop] for first, stop in offsets], tags, [], number, offsets)


CORPORA = {
    corpus.name: corpus
    for corpus in (
        Corpus("pos-en", "conllu", has_spans=False),
        Corpus("pos-ru", "conllu", has_spans=False),
        Corpus("pos-zh", "conllu", has_spans=False),
        Corpus("pos-cs", "conllu", has_spans=False, label="xpos"),
        Corpus("chunk-en", "txt", has_spans=True),
        Corpus("ner-en", "conll", has_spans=True),
        Corpus("ner-ru", "jsonl", has_spans=True),
        Corpus("segment-zh", "txt", has_spans=True, unit="char", format="segmented"),
        Corpus("kaomoji", "txt", has_spans=True, unit="char", format="inline"),
    )
}
