"""The rows of interfaces.py that are calls from Python.

As a program: `FUNCTION MODEL FILE REPORT` writes the wall and processor seconds of one pass to REPORT. Each function
prepares its work and returns it, with the items to do it on.
"""

import json
import sys
import time
from pathlib import Path

import chainfield

# These are done first and not timed, so that the kernels are loaded.
WARM_UP_ITEMS = 30


def lines_of(file: str) -> list[str]:
    return Path(file).read_text("utf-8").splitlines()


def tag_loop(model: str, file: str):
    tagger = chainfield.load(model)
    return lambda texts: [tagger.tag(text).spans for text in texts], lines_of(file)


def tag_again_loop(model: str, file: str):
    """As in a server that has run for a while, and has met nearly every word."""
    work, texts = tag_loop(model, file)
    work(texts)
    return work, texts


def tag_tokens_loop(model: str, file: str):
    tagger = chainfield.load(model)
    return lambda sentences: [tagger.tag(tokens).tags for tokens in sentences], list(map(str.split, lines_of(file)))


def tag_confidence_loop(model: str, file: str):
    tagger = chainfield.load(model)
    return lambda texts: [tagger.tag(text, confidence=True).spans for text in texts], lines_of(file)


def tag_all(model: str, file: str):
    tagger = chainfield.load(model)
    return lambda texts: [document.spans for document in tagger.tag_all(texts)], lines_of(file)


def tag_frame(model: str, file: str):
    import pandas as pd

    tagger = chainfield.load(model)
    return lambda texts: [one.spans for one in tagger.tag_all(pd.DataFrame({"text": texts}))], lines_of(file)


def spacy_pipe(model: str, file: str):
    import spacy

    pipeline = spacy.blank("xx")
    pipeline.add_pipe("chainfield", config={"path": model})
    return lambda texts: [doc.ents for doc in pipeline.pipe(texts)], lines_of(file)


def extract_all(model: str, file: str):
    tagger = chainfield.load(model)
    return lambda files: list(tagger.extract(files[0])), [file]


def estimator_fit(_: str, file: str):
    def fit(pairs, max_iterations=20):
        return chainfield.CRF(c1=0.1, c2=0.1, max_iterations=max_iterations).fit(*map(list, zip(*pairs, strict=True)))

    return fit, list(map(json.loads, lines_of(file)))


def estimator_predict(_: str, file: str):
    fit, pairs = estimator_fit("", file)
    return fit(pairs).predict, [features for features, _ in pairs]


def estimator_predict_single(_: str, file: str):
    fit, pairs = estimator_fit("", file)
    crf = fit(pairs)
    return lambda sentences: list(map(crf.predict_single, sentences)), [features for features, _ in pairs]


def main(function: str, model: str, file: str) -> list[float]:
    if function == "accuracy":
        return [chainfield.load(model).evaluate(file).accuracy]
    work, items = globals()[function](model, file)
    work(items[:WARM_UP_ITEMS])
    started, processor_started = time.perf_counter(), time.process_time()
    work(items)
    return [time.perf_counter() - started, time.process_time() - processor_started]


if __name__ == "__main__":
    Path(sys.argv[4]).write_text(json.dumps(main(*sys.argv[1:4])))
