"""The models and the input files of interfaces.py."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import numpy as np
from accuracy_crfsuite import word_features
from corpus import CORPORA, Sentence
from harness import corpora

TOKEN = re.compile(r"\w+|\S")
_SENTENCE_BREAK = re.compile(r"\n+|(?<=[^\W\d]{3}[.!?]) +")
_SMALL_TRAINING_SHARE = 0.02
_TOKENS_FOR_LISTS = 200_000


@dataclass(frozen=True)
class Model:
    corpus: str
    extension: str
    text_files: tuple[str, ...] = ()  # of the corpora: text in its language, to tag
    options: tuple[str, ...] = ()  # a key of WRITERS stands for that file
    has_plain_tags: bool = False
    is_ready: bool = False  # another toolkit trained it

    def file(self, part: str) -> Path:
        return corpora() / self.corpus / f"{part}.{self.extension}"


_ENGLISH = "pos-en/test.conllu", "pos-en/train.conllu", "raw/wiki-en.txt"
_RUSSIAN = ("raw/news-ru.txt",)
_BRIEFLY = "--max-iterations", "20"  # only their tagging is timed
MODELS = {
    "pos-en": Model("pos-en", "conllu", _ENGLISH, has_plain_tags=True),
    "pos-cs": Model("pos-cs", "conllu", ("pos-cs/test.conllu", "pos-cs/dev.conllu"), ("--label", "xpos"), True),
    "ner-en": Model("ner-en", "conll", _ENGLISH),
    "ner-ru": Model("ner-ru", "jsonl", _RUSSIAN),
    "hmm": Model("pos-en", "conllu", _ENGLISH, ("--model", "hmm"), has_plain_tags=True),
    "receipts": Model("receipts", "jsonl"),
    "line-items": Model("line-items", "jsonl"),
    "rules": Model("ner-ru", "jsonl", _RUSSIAN, ("--rules", "rules.tsv")),
    "vectors": Model("ner-ru", "jsonl", _RUSSIAN, ("--vectors", "words.vec", *_BRIEFLY)),
    "nested": Model("nested-ru", "jsonl", _RUSSIAN, _BRIEFLY),
    "two-columns": Model("pos-ru", "conllu", _RUSSIAN, ("--label", "upos,feats")),
    "wapiti": Model("formats/wapiti", "wapiti", is_ready=True),
}


@cache
def _sentences_in(name: str) -> list[str]:
    text = (corpora() / name).read_text("utf-8")
    if name.endswith(".conllu"):
        return re.findall(r"^# text = (.+)", text, re.MULTILINE)
    return [" ".join(sentence.split()) for sentence in _SENTENCE_BREAK.split(text) if sentence.strip()]


def _first(items: Iterable, tokens: int, size: Callable) -> Iterator:
    """Items until they hold so many tokens. If they run out they start again."""
    for item in cycle(items):
        yield item
        tokens -= size(item)
        if tokens <= 0:
            return


@cache
def tokens_of(text: str) -> list[str]:
    return TOKEN.findall(text)


def sentences(model: str, tokens: int) -> list[str]:
    """Real sentences in the model's language."""
    texts = (text for name in MODELS[model].text_files for text in _sentences_in(name))
    return list(_first(texts, tokens, lambda text: len(tokens_of(text))))


@cache
def labelled(model: str) -> list[Sentence]:
    return CORPORA[MODELS[model].corpus].sentences("train")


def three_words(model: str, tokens: int) -> list[str]:
    words = " ".join(sentences(model, tokens)).split()
    return [" ".join(words[first : first + 3]) for first in range(0, len(words), 3)]


def _records(records: Iterable) -> Iterator[str]:
    return (json.dumps(record, ensure_ascii=False) for record in records)


def _table(separator: str, model: str, tokens: int) -> list[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    writer.writerow(["Sentence #", "Word"])
    for number, text in enumerate(sentences(model, tokens), 1):
        writer.writerows([number, token] for token in tokens_of(text))
    return [buffer.getvalue().rstrip("\n")]


def _feature_dicts(model: str, tokens: int) -> Iterator[str]:
    chosen = _first(labelled(model), tokens, lambda sentence: len(sentence.tokens))
    return _records([[dict.fromkeys(names, 1.0) for names in word_features(one)], one.tags] for one in chosen)


def _tokens_in_scan(scan: dict) -> int:
    return len(scan.get("tokens") or [token for line in scan["lines"] for token in tokens_of(line["text"])])


def _scans(model: str, tokens: int) -> Iterator[str]:
    records = map(json.loads, MODELS[model].file("test").read_text("utf-8").splitlines())
    return _records(_first(records, tokens, _tokens_in_scan))


def _table_of_texts(model: str, tokens: int) -> list[str]:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([("id", "text"), *enumerate(sentences(model, tokens))])
    return [buffer.getvalue().rstrip("\n")]


def _rules(model: str, tokens: int) -> list[str]:
    """Thousands of names, and two patterns."""
    names = re.findall(r"(?<=\w )[А-Я][а-я]+ [А-Я][а-я]+", " ".join(sentences(model, tokens)))
    return [*(f"{name}\tPER" for name in sorted(set(names))), "/\\d{4} года/\tDATE", "/\\d+ ?%/\tSHARE"]


def _vectors(model: str, tokens: int) -> Iterator[str]:
    """Random numbers, which take as long to use as real vectors."""
    words = sorted({token for text in sentences(model, tokens) for token in tokens_of(text)})
    rows = np.random.default_rng(0).integers(-9, 10, (len(words), 300)).tolist()
    return (" ".join([word, *map(str, row)]) for word, row in zip(words, rows, strict=True))


def _wapiti_data(model: str, tokens: int) -> Iterator[str]:
    sequences = MODELS[model].file("grobid-date").with_suffix(".data").read_text("utf-8").strip().split("\n\n")
    return _first((f"{lines}\n" for lines in sequences), tokens, lambda lines: lines.count("\n"))


# By the file's name: from a model and a count of tokens to its lines.
WRITERS: dict[str, Callable[[str, int], Iterable[str]]] = {
    "columns.conll": lambda *size: ("\n".join(tokens_of(text)) + "\n" for text in sentences(*size)),
    "lines.txt": sentences,
    "three-words.txt": three_words,
    "texts.jsonl": lambda *size: _records({"id": number, "text": text} for number, text in enumerate(sentences(*size))),
    "tokens.jsonl": lambda *size: _records({"tokens": tokens_of(text)} for text in sentences(*size)),
    "one-text.jsonl": lambda *size: _records([{"text": " ".join(sentences(*size))}]),
    "tokens.csv": partial(_table, ","),
    "tokens.tsv": partial(_table, "\t"),
    "features.jsonl": _feature_dicts,
    "scans.jsonl": _scans,
    "texts.csv": _table_of_texts,
    "rules.tsv": _rules,
    "words.vec": _vectors,
    "wapiti.data": _wapiti_data,
}


@dataclass(frozen=True)
class Inputs:
    """Writes each file on first use. `scale` shrinks them all."""

    folder: Path
    scale: float

    def scaled(self, tokens: int) -> int:
        return max(round(tokens * self.scale), 1)

    def file(self, name: str, model: str, tokens: int) -> Path:
        path = self.folder / f"{model}-{tokens}-{name}"
        if not path.exists():
            path.write_text("".join(f"{line}\n" for line in WRITERS[name](model, self.scaled(tokens))), "utf-8")
        return path

    def options(self, model: str) -> list[str | Path]:
        """Those of `train`."""
        return [self.file(one, model, _TOKENS_FOR_LISTS) if one in WRITERS else one for one in MODELS[model].options]

    def training(self, model: str, is_small: bool) -> Path:
        """The start of the model's training file, or all of it."""
        whole, share = MODELS[model].file("train"), _SMALL_TRAINING_SHARE if is_small else self.scale
        if share >= 1:
            return whole
        gap = "\n" if whole.suffix == ".jsonl" else "\n\n"
        parts, path = whole.read_text("utf-8").split(gap), self.folder / f"{model}-{share}{whole.suffix}"
        path.write_text(gap.join(parts[: max(round(share * len(parts)), 5)]) + gap, "utf-8")
        return path
