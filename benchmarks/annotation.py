"""How well `check` and `pick` help with annotating.

    python benchmarks/annotation.py suspects estimate thirds speed pick [--seeds N]

suspects  spoils 100 annotations of a training file, and counts how many are among the first 100 suspects.
estimate  sets the cross-validated score beside the score on the test file.
thirds    scores the models of the folds on each third of the training file, and on the test file.
speed     times the whole process of `check` and of `train`, in processor time on one thread.
pick      annotates in rounds, until the model scores on the test file what a random half of the data gives.
"""

import argparse
import random
import resource
import statistics
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from corpus import CORPORA, Corpus
from harness import CHAINFIELD, heading, row

import chainfield
from chainfield import Document, Span
from chainfield.annotation.folds import Deck
from chainfield.annotation.result import FoldedScore
from chainfield.data.corpus import Data, Origin, read_labelled
from chainfield.document import Column

BRANDS, REFERENCES = (Corpus(name, "jsonl", has_spans=True) for name in ("brands", "references"))
SPOILT, FOLDS = 100, 5
FIRST_SHARE, ROUND_SHARE = 0.04, 0.08  # of the texts: a random start, and then each round's pick
train, check = partial(chainfield.train, threads=1), partial(chainfield.check, threads=1)


def score(tagger: chainfield.Tagger, test: Data) -> float:
    return tagger.evaluate(test, threads=1, trade_off=False).headline[1]


def labelled(corpus: Corpus, part: str) -> list[Document]:
    return list(read_labelled(corpus.file(part), corpus.format, None, Origin(label=corpus.label)))


def relabelled(document: Document, span: Span, labels: Sequence[str], rng: random.Random) -> Span:
    return replace(span, label=rng.choice([label for label in labels if label != span.label]))


def removed(document: Document, span: Span, labels: Sequence[str], rng: random.Random) -> None:
    return None


def spoil_spans(corpus: Corpus, spoil) -> tuple[list[Document], set[tuple[int, int]]]:
    """The training documents with some spans changed, and the line and start of each of those."""
    documents, rng = labelled(corpus, "train"), random.Random(0)
    labels = sorted({span.label for document in documents for span in document.spans})
    places = [(int(document.lines[0]), span.start) for document in documents for span in document.spans]
    chosen, spoilt = set(rng.sample(places, SPOILT)), []
    for document in documents:
        line = int(document.lines[0])
        spans = [
            spoil(document, span, labels, rng) if (line, span.start) in chosen else span for span in document.spans
        ]
        spoilt.append(replace(document, spans=[span for span in spans if span is not None]))
    return spoilt, chosen


def spoil_tags(corpus: Corpus) -> tuple[list[Document], set[int]]:
    """The training documents with some tags changed, and the lines of those."""
    documents, rng = labelled(corpus, "train"), random.Random(0)
    tags = sorted({tag for document in documents for tag in document.tags})
    chosen = set(rng.sample([line for document in documents for line in document.lines.tolist()], SPOILT))
    for number, document in enumerate(documents):
        pairs = zip(document.lines.tolist(), document.tags, strict=True)
        changed = [rng.choice([one for one in tags if one != tag]) if line in chosen else tag for line, tag in pairs]
        documents[number] = document.with_labels(Column.of(changed))
    return documents, chosen


def suspects(_: int) -> None:
    heading("Corpus", "What was done to 100 annotations", "Among the first 100 suspects", "The first 200")
    for corpus, spoil in ((REFERENCES, relabelled), (BRANDS, removed), (CORPORA["pos-zh"], None)):
        documents, places = spoil_tags(corpus) if spoil is None else spoil_spans(corpus, spoil)
        found = [one.line if spoil is None else (one.line, one.start) for one in check(documents).suspects]
        counts = (len(places.intersection(found[:count])) for count in (SPOILT, 2 * SPOILT))
        row(corpus.name, "retagged" if spoil is None else spoil.__name__, *counts)


def estimate(_: int) -> None:
    heading("Corpus", "`check`", "Test file")
    for corpus in (BRANDS, REFERENCES):
        result = check(corpus.file("train"))
        tested = score(train(corpus.file("train")), corpus.file("test"))
        row(corpus.name, f"{100 * result.score:.1f} ± {100 * result.overall.spread:.1f}", f"{100 * tested:.1f}")


def thirds(_: int) -> None:
    documents, test = labelled(REFERENCES, "train"), labelled(REFERENCES, "test")
    deck = Deck.of(documents, [()] * len(documents))
    third_of = np.arange(len(documents)) * 3 // len(documents)
    by_fold = []
    for fold in range(FOLDS):
        held_out = deck.hand(fold, FOLDS)
        tagger = train(deck.documents(~held_out))
        parts = [
            *(deck.documents(held_out & (third_of == third)) for third in range(3)),
            deck.documents(held_out),
            test,
        ]
        by_fold.append([tagger.evaluate(part, threads=1, trade_off=False).overall for part in parts])
    scores = map(FoldedScore.of, zip(*by_fold, strict=True))
    heading("Corpus", "First third", "Second", "Last", "All", "Test file")
    row(REFERENCES.name, *(f"{100 * one.total.f1:.1f} ± {100 * one.spread:.1f}" for one in scores))


def speed(_: int) -> None:
    def seconds(*arguments: object) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*CHAINFIELD, *map(str, arguments), "-q", "--threads", "1"], capture_output=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    heading("Corpus", "`train`", "`check`", "Ratio")
    data = BRANDS.file("train")
    with tempfile.TemporaryDirectory() as folder:
        training = statistics.median(seconds("train", data, "-o", f"{folder}/model") for _ in range(3))
    checking = statistics.median(seconds("check", data) for _ in range(3))
    row("brands", f"{training:.2f} s", f"{checking:.2f} s", f"{checking / training:.1f}")


def word_count(documents: Sequence[Document]) -> int:
    return sum(len(document.text.split()) for document in documents)


def words_to_reach(target: float, shuffled: list[Document], test: list[Document]) -> float:
    """Between the last two rounds, the count is interpolated."""
    annotated, earlier = shuffled[: round(FIRST_SHARE * len(shuffled))], None
    by_line = {int(document.lines[0]): document for document in shuffled}
    while True:
        tagger = train(annotated)
        reached = score(tagger, test), word_count(annotated)
        if reached[0] >= target:
            return reached[1] if earlier is None else float(np.interp(target, *zip(earlier, reached, strict=True)))
        chosen = chainfield.pick(tagger, shuffled, count=round(ROUND_SHARE * len(shuffled)), exclude=annotated)
        if not chosen:
            return reached[1]
        annotated, earlier = annotated + [by_line[int(document.lines[0])] for document in chosen], reached


def pick(seeds: int) -> None:
    heading("Corpus", "Score of a random half", "Its words", "Words with `pick`", "Share", "In each seed")
    for corpus in (BRANDS, REFERENCES):
        documents, test = labelled(corpus, "train"), labelled(corpus, "test")
        orders = [random.Random(seed).sample(documents, len(documents)) for seed in range(seeds)]
        halves = [order[: len(order) // 2] for order in orders]
        target = statistics.mean(score(train(half), test) for half in halves)
        at_random = statistics.mean(map(word_count, halves))
        needed = [words_to_reach(target, order, test) for order in orders]
        mean, shares = statistics.mean(needed), ", ".join(f"{words / at_random:.0%}" for words in needed)
        row(corpus.name, f"{100 * target:.1f}", f"{at_random:,.0f}", f"{mean:,.0f}", f"{mean / at_random:.0%}", shares)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (suspects, estimate, thirds, speed, pick)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.measures:
        measures[name](arguments.seeds)
