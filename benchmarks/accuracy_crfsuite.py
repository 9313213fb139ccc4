"""python-crfsuite as a practised user would set it up: rich features, BIOES labels, and both penalties."""

import re
import tempfile
import unicodedata
from functools import cache
from itertools import product
from pathlib import Path

import pycrfsuite
from corpus import Corpus, Result, Sentence
from harness import processor_timed
from seqeval.metrics.sequence_labeling import get_entities

# The settings of sklearn-crfsuite's tutorial on entities.
PARAMETERS = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "feature.possible_transitions": True}
_EDGE = ["<edge>"] * 2


@cache
def shape(word: str) -> str:
    classes = ("X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", "".join(classes))


@cache
def spelling(word: str) -> list[str]:
    lower = word.lower()
    features = ["bias", f"word={word}", f"length={min(len(word), 10)}"]
    features += [f"prefix{size}={lower[:size]}" for size in range(1, min(len(lower), 4) + 1)]
    features += [f"suffix{size}={lower[-size:]}" for size in range(1, min(len(lower), 5) + 1)]
    return features


def add_ngrams(features: list[list[str]], name: str, values: list[str], reach: int, sizes: tuple[int, ...]) -> None:
    """Give each token every run of so many values that lies within `reach` of it."""
    padded = [*_EDGE, *values, *_EDGE]
    for size, first in product(sizes, range(-reach, reach + 1)):
        if first + size - 1 <= reach:
            for token, token_features in enumerate(features, len(_EDGE) + first):
                token_features.append(f"{name}[{first}:{size}]={'|'.join(padded[token : token + size])}")


def word_features(sentence: Sentence) -> list[list[str]]:
    features = [list(spelling(word)) for word in sentence.tokens]
    lower = [word.lower() for word in sentence.tokens]
    add_ngrams(features, "lower", lower, 2, (1,))
    add_ngrams(features, "lower", lower, 1, (2,))
    add_ngrams(features, "shape", list(map(shape, sentence.tokens)), 1, (1, 2, 3))
    for size in (2, 3):
        add_ngrams(features, f"ending{size}", [word[-size:] for word in lower], 1, (1,))
    for number, column in enumerate(sentence.columns):
        add_ngrams(features, f"column{number}", column, 2, (1, 2, 3))
        add_ngrams(features, f"lower+column{number}", list(map("/".join, zip(lower, column, strict=True))), 1, (1,))
    return features


def character_features(sentence: Sentence) -> list[list[str]]:
    features = [["bias"] for _ in sentence.tokens]
    scripts = [unicodedata.name(character, "").partition(" ")[0] for character in sentence.tokens]
    add_ngrams(features, "character", sentence.tokens, 2, (1, 2))
    add_ngrams(features, "category", list(map(unicodedata.category, sentence.tokens)), 2, (1, 2, 3))
    add_ngrams(features, "script", scripts, 2, (1, 2, 3))
    padded = ["", *sentence.tokens, ""]
    for token, token_features in enumerate(features):
        token_features.append(f"around={padded[token]}|{padded[token + 2]}")
    return features


def as_bioes(tags: list[str]) -> list[str]:
    marked = ["O"] * len(tags)
    for label, first, last in get_entities(tags):
        letters = "S" if first == last else "B" + "I" * (last - first - 1) + "E"
        marked[first : last + 1] = [f"{letter}-{label}" for letter in letters]
    return marked


def run(corpus: Corpus) -> Result:
    """Both times include making the features."""
    features = character_features if corpus.unit == "char" else word_features
    training, test = corpus.sentences("train"), corpus.sentences("test")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model"))

        def train() -> None:
            trainer = pycrfsuite.Trainer(params=PARAMETERS, verbose=False)
            for sentence in training:
                trainer.append(features(sentence), as_bioes(sentence.tags) if corpus.has_spans else sentence.tags)
            trainer.train(path)

        training_seconds, _ = processor_timed(train)
        tagger = pycrfsuite.Tagger()
        with tagger.open(path):
            seconds, predicted = processor_timed(lambda: [tagger.tag(features(sentence)) for sentence in test])
    return Result(corpus.score(test, predicted), training_seconds, sum(map(len, predicted)) / seconds)
