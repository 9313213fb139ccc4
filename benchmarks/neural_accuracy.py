"""Test scores of the neural taggers. The parts `transformer` and `transformer-no-crf` are slow without a GPU."""

import argparse
import time
from pathlib import Path

from harness import corpora, heading, row

from chainfield import train

KAOMOJI = ("kaomoji", "train.txt", None, "test.txt")
POS_RU = ("pos-ru", "train.conllu", "dev.conllu", "test.conllu")
NER_EN = ("ner-en", "train.conll", "dev.conll", "test.conll")
WINDOW = {"model": "window", "format": "inline"}
TRANSFORMER = {"model": "transformer", "encoder": "FacebookAI/roberta-base", "epochs": 2}
# Each part's corpus, its options, and the score that it must reach.
PARTS = {
    "window-3": (KAOMOJI, {**WINDOW, "window": 3}, None),
    "window-5": (KAOMOJI, WINDOW, 90),
    "bilstm": (POS_RU, {"model": "bilstm"}, 92),
    "transformer": (NER_EN, TRANSFORMER, 42),
    "transformer-no-crf": (NER_EN, {**TRANSFORMER, "crf": False}, None),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["window-3", "window-5", "bilstm"], help=", ".join(PARTS))
    parser.add_argument("--device")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save the models there")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    heading("Model", "Corpus", "Test score", "Must reach", "Training", "Processor time")
    for part in arguments.parts:
        (corpus, *names), options, target = PARTS[part]
        training, dev, test = (name and corpora() / corpus / name for name in names)
        started, used = time.perf_counter(), time.process_time()
        tagger = train(training, dev=dev, device=arguments.device, threads=arguments.threads, verbose=True, **options)
        times = f"{time.perf_counter() - started:.0f} s", f"{time.process_time() - used:.0f} s"
        if arguments.keep:
            tagger.save(arguments.keep / f"{part}.model")
        measure, value = tagger.evaluate(test, format=options.get("format"), threads=arguments.threads).headline
        row(part, corpus, f"{measure} {100 * value:.2f}", target or "", *times)


if __name__ == "__main__":
    main()
