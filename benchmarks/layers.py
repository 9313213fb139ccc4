"""Nested spans, several columns and labels with parts, with no options: test scores and processor time.

    python benchmarks/layers.py [nested-ru] [pos-ru] [pos-cs] [--keep FOLDER]

All three take about five minutes on one thread. With --keep, models are saved in that folder and used again.
"""

import argparse
import os

# NumPy's matrix library reads these when it is first imported.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import warnings
from dataclasses import replace
from pathlib import Path

from harness import corpora, heading, processor_timed, row

import chainfield
from chainfield.data.corpus import read_labelled

REPEATS = 5


def trained(name: str, extension: str, keep: Path | None, label: str | None = None) -> chainfield.Tagger:
    if keep is not None and (keep / f"{name}.model").exists():
        return chainfield.load(keep / f"{name}.model")
    data = corpora() / name / f"train.{extension}"
    chainfield.train(data, label=label, max_iterations=1, threads=1)  # loads the kernels
    seconds, tagger = processor_timed(lambda: chainfield.train(data, label=label, threads=1))
    row(name, "training", f"{seconds:.1f} s")
    if keep is not None:
        tagger.save(keep / f"{name}.model")
    return tagger


def unlabelled(tagger: chainfield.Tagger, path: Path) -> list[chainfield.Document]:
    return [document.without_annotation() for document in read_labelled(path, None, None, tagger.origin)]


def tagging_seconds(tagger: chainfield.Tagger, documents: list[chainfield.Document]) -> float:
    return min(processor_timed(lambda: list(tagger.tag_all(documents, threads=1)))[0] for _ in range(REPEATS))


def outermost_only(tagger: chainfield.Tagger) -> chainfield.Tagger:
    """What training on the outermost spans alone gives: the same first chain, with no second."""
    return replace(tagger, heads=tagger.heads[:1], model=replace(tagger.model, weights=tagger.model.weights[:1]))


def nested(keep: Path | None) -> None:
    tagger, test = trained("nested-ru", "jsonl", keep), corpora() / "nested-ru/test.jsonl"
    flat, texts = outermost_only(tagger), unlabelled(tagger, test)
    for measure, one in (("F1 over all spans", tagger), ("the same, from the outermost alone", flat)):
        row("nested-ru", measure, f"{100 * one.evaluate(test, trade_off=False, threads=1).headline[1]:.1f}")
    ratio = tagging_seconds(tagger, texts) / tagging_seconds(flat, texts)
    row("nested-ru", "time to tag all layers, over that for the outermost", f"{ratio:.2f}")


def columns(keep: Path | None) -> None:
    tagger, test = trained("pos-ru", "conllu", keep, "upos,feats"), corpora() / "pos-ru/test.conllu"
    scores = tagger.evaluate(test, threads=1)
    for name, evaluation in {**scores.columns, "both": scores}.items():
        row("pos-ru", f"accuracy, {name}", f"{100 * evaluation.accuracy:.2f}")
    seen = sum(count for (_, predicted), count in scores.tag_pairs.items() if predicted in tagger.origin.tags)
    row("pos-ru", "predicted pairs that occur in training", f"{seen / scores.tokens:.1%}")
    row("pos-ru", "tokens tagged a second", f"{scores.tokens / tagging_seconds(tagger, unlabelled(tagger, test)):,.0f}")


def parts(keep: Path | None) -> None:
    tagger, test = trained("pos-cs", "conllu", keep, "xpos"), corpora() / "pos-cs/test.conllu"
    scores = tagger.evaluate(test, threads=1)
    row("pos-cs", "accuracy, xpos", f"{100 * scores.accuracy:.2f}")
    row("pos-cs", "tokens tagged a second", f"{scores.tokens / tagging_seconds(tagger, unlabelled(tagger, test)):,.0f}")


if __name__ == "__main__":
    benchmarks = {"nested-ru": nested, "pos-ru": columns, "pos-cs": parts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=list(benchmarks))
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", chainfield.errors.DataWarning)
    heading("Corpus", "Measure", "Result")
    for corpus in arguments.corpora:
        benchmarks[corpus](arguments.keep)
