"""Chainfield with no options, beside python-crfsuite and spaCy: score, training time and tagging speed.

    python benchmarks/accuracy.py [CORPUS...] [--tools chainfield crfsuite spacy]

Every tool gets one thread, and times are processor time. Chainfield takes about a minute for all corpora, CRFsuite
about twenty, and spaCy over an hour.
"""

import argparse
import os

# NumPy's matrix library reads these when it is first imported.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from collections.abc import Callable
from importlib import import_module

from corpus import CORPORA, Corpus, Result
from harness import heading, processor_timed, row

import chainfield


def run_chainfield(corpus: Corpus) -> Result:
    choices = {"format": corpus.format, "label": corpus.label, "threads": 1}
    chainfield.train(corpus.file("train"), max_iterations=1, **choices)  # loads the kernels
    training_seconds, tagger = processor_timed(lambda: chainfield.train(corpus.file("train"), **choices))
    score = tagger.evaluate(corpus.file("test"), format=corpus.format).headline[1]
    documents = corpus.documents("test")
    tagging_seconds, tagged = processor_timed(lambda: list(tagger.tag_all(documents, threads=1)))
    return Result(score, training_seconds, sum(map(len, tagged)) / tagging_seconds)


def runner(tool: str) -> Callable[[Corpus], Result | None]:
    return run_chainfield if tool == "chainfield" else import_module(f"accuracy_{tool}").run


if __name__ == "__main__":
    tools = ["chainfield", "crfsuite", "spacy"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="*", help=", ".join(CORPORA))
    parser.add_argument("--tools", nargs="+", choices=tools, default=tools)
    arguments = parser.parse_args()
    if unknown := set(arguments.corpora) - set(CORPORA):
        parser.error(f"there is no corpus {unknown.pop()}")
    heading("Corpus", "Measure", "Tool", "Score", "Training", "Tokens a second")
    for corpus in map(CORPORA.__getitem__, arguments.corpora or CORPORA):
        for tool in arguments.tools:
            if result := runner(tool)(corpus):
                timings = f"{result.training_seconds:.1f} s", f"{round(result.tokens_per_second, -2):,.0f}"
                row(corpus.name, "F1" if corpus.has_spans else "accuracy", tool, f"{100 * result.score:.2f}", *timings)
