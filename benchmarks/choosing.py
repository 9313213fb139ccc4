"""Accuracy against speed, from the default model to a fine-tuned transformer. It draws the plot in the manual.

    python benchmarks/choosing.py [CORPUS/MODEL...] [--keep FOLDER] [--lines N]

Each point that is named is measured on one thread, in processor time, and written to choosing.json with the command
that measured it. The table and the plot are then made from that file. An encoder takes minutes for a point, a student a
quarter of an hour, and fine-tuning half an hour or more.
"""

import argparse
import json
import os
import sys
import tempfile

# The matrix libraries read these when they are first imported.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from dataclasses import dataclass, replace
from importlib import import_module
from itertools import islice
from pathlib import Path

from harness import corpora, heading, processor_timed, row

import chainfield
from chainfield.data.corpus import Origin, read_labelled
from chainfield.data.tokenize import Tokenizer
from chainfield.jobs.teaching.teacher import token_classifier
from chainfield.models.tag_scoring import score_tags
from chainfield.runtime.progress import Progress

RESULTS = Path(__file__).with_suffix(".json")
PLOT = Path(__file__).parent.parent / "docs/images/choosing.png"
TABLE, TEACHER = "FacebookAI/xlm-roberta-base", "dslim/bert-base-NER"
# A fast model tags a test file in a moment, so it is timed several times, each with no words remembered.
FAST_SECONDS, REPEATS = 2, 7
# So many of the test file's tokens time the whole encoder under `transformers`, in batches of like length.
SAMPLE_TOKENS, BATCH_SENTENCES = 4000, 16


@dataclass(frozen=True)
class Task:
    title: str
    extension: str
    encoder: str = TABLE
    raw: str | None = None


TASKS = {
    "ner-ru": Task("Entities in Russian news (F1)", "jsonl", raw="news-ru.txt"),
    "ner-en": Task("Entities in English posts (F1)", "conll", "FacebookAI/roberta-base"),
    "pos-zh": Task("Chinese parts of speech (accuracy)", "conllu"),
    "ner-wiki": Task("Entities in Wikipedia, with no labels (F1)", "conll", TEACHER, "wiki-en.txt"),
}
NAMES = {
    "crfsuite": "CRFsuite",
    "spacy": "spaCy",
    "default": "default",
    "vectors": "--vectors",
    "student": "student",
    "encoder": "--encoder",
    "fine-tuned": "fine-tuned",
    "teacher": "teacher",
    "transformers": "the whole encoder under transformers",
}
PEERS = ("crfsuite", "spacy")


def file_of(corpus: str, part: str) -> Path:
    return corpora() / corpus / f"{part}.{TASKS[corpus].extension}"


def trained(corpus: str, model: str, folder: Path, lines: int | None) -> chainfield.Tagger:
    """A model of ours. One that is in the folder already is not trained again."""
    task, path, training = TASKS[corpus], folder / f"{corpus}-{model}.model", file_of(corpus, "train")
    if model == "teacher":
        return token_classifier(TEACHER, Progress(verbose=True))
    if not path.exists():
        if model == "student":
            raw = folder / task.raw
            with open(corpora() / "raw" / task.raw, "rb") as text:
                raw.write_bytes(b"".join(islice(text, lines)))
            teacher, gold = (
                (trained(corpus, "encoder", folder, None), training) if training.exists() else (TEACHER, None)
            )
            tagger = chainfield.distill(teacher, raw, gold=gold, cache=folder / "labels", threads=1, verbose=True)
        else:
            fine_tuning = {"model": "transformer", "encoder": task.encoder, "epochs": 2}
            options = {"default": {}, "vectors": {"vectors": TABLE}, "encoder": {"encoder": task.encoder}}
            tagger = chainfield.train(training, threads=1, verbose=True, **options.get(model, fine_tuning))
        tagger.save(path)
    return chainfield.load(path)


def measure_ours(corpus: str, model: str, folder: Path, lines: int | None) -> dict:
    tagger, path = trained(corpus, model, folder, lines), folder / f"{corpus}-{model}.model"
    documents, times = list(read_labelled(file_of(corpus, "test"), None, None, tagger.origin)), []
    while len(times) < REPEATS and sum(times) < FAST_SECONDS:
        fresh = replace(tagger, model=replace(tagger.model))
        fresh.tag("a")
        seconds, tagged = processor_timed(lambda fresh=fresh: list(fresh.tag_all(documents, threads=1)))
        times.append(seconds)
    score = score_tags([(documents, [tagged])], tagger.labels).headline[1]
    size = {"megabytes": round(path.stat().st_size / 1e6, 1)} if path.exists() else {}
    return {"score": round(100 * score, 2), "rate": round(sum(map(len, tagged)) / min(times)), **size}


def measure_transformers(corpus: str) -> dict:
    import torch
    import transformers

    name, sentences = TASKS[corpus].encoder, []
    for document in read_labelled(file_of(corpus, "test"), None, None, Origin()):
        document = Tokenizer()(document) if document.is_raw else document
        sentences += [document.tokens[rows] for rows in document.sentences]
    sample = sorted(sentences[:: 1 + sum(map(len, sentences)) // SAMPLE_TOKENS], key=lambda words: len("".join(words)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    encoder = transformers.AutoModel.from_pretrained(name).eval()

    @torch.inference_mode()
    def encode(sentences: list[list[str]]) -> None:
        for first in range(0, len(sentences), BATCH_SENTENCES):
            batch = sentences[first : first + BATCH_SENTENCES]
            encoder(**tokenizer(batch, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"))

    encode(sample[:1])
    return {"rate": round(sum(map(len, sample)) / processor_timed(lambda: encode(sample))[0])}


def measure(corpus: str, model: str, folder: Path, lines: int | None) -> dict:
    if model in PEERS:
        result = import_module(f"accuracy_{model}").run(import_module("corpus").CORPORA[corpus])
        return {"score": round(100 * result.score, 2), "rate": round(result.tokens_per_second)}
    return measure_transformers(corpus) if model == "transformers" else measure_ours(corpus, model, folder, lines)


def draw(results: dict[str, dict]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((12, 4), layout="constrained")
    compared = {corpus: task for corpus, task in TASKS.items() if f"{corpus}/default" in results}
    for axes, (corpus, task) in zip(figure.subplots(1, len(compared), sharex=True), compared.items(), strict=True):
        for model, name in NAMES.items():
            if "score" in (point := results.get(f"{corpus}/{model}", {})):
                colour, place = "#767676" if model in PEERS else "#1f5fbf", (point["rate"], point["score"])
                axes.plot(*place, "s" if model in PEERS else "o", color=colour)
                # The slow models have room on their right, and the others on their left.
                side = {"xytext": (7, 0), "ha": "left"} if point["rate"] < 5000 else {"xytext": (-7, 0), "ha": "right"}
                axes.annotate(name, place, textcoords="offset points", va="center", color=colour, **side)
        axes.set(title=task.title, xscale="log", ymargin=0.12)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid(color="#e8e8e8")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Tokens a second on one core. Up and to the right is better.", fontsize="medium")
    figure.savefig(PLOT, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("points", nargs="*", metavar="CORPUS/MODEL", help=f"{', '.join(TASKS)} / {', '.join(NAMES)}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep models and labels there, and use them again")
    parser.add_argument("--lines", type=int, metavar="N", help="give a student only the first lines of its raw text")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for point in arguments.points:
            corpus, _, model = point.partition("/")
            if corpus not in TASKS or model not in NAMES:
                parser.error(f"there is no point {point}")
            folder, earlier = arguments.keep or Path(scratch), json.loads(RESULTS.read_text())
            lines = f" --lines {arguments.lines}" if arguments.lines and model == "student" else ""
            command = f"python benchmarks/choosing.py {point}{lines}"
            if point in earlier and (folder / f"{corpus}-{model}.model").exists():
                command = earlier[point]["command"]  # the one that trained it
            measured = {point: measure(corpus, model, folder, arguments.lines) | {"command": command}}
            print(measured, file=sys.stderr)
            RESULTS.write_text(json.dumps(json.loads(RESULTS.read_text()) | measured, indent=1) + "\n")
    results = json.loads(RESULTS.read_text())
    heading("Corpus", "Model", "Score", "Tokens a second", "File")
    for corpus in TASKS:
        for model, name in NAMES.items():
            if point := results.get(f"{corpus}/{model}"):
                size = f"{point['megabytes']:g} MB" if "megabytes" in point else ""
                row(corpus, name, point.get("score", ""), f"{point['rate']:,}", size)
    draw(results)


if __name__ == "__main__":
    main()
