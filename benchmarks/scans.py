"""Accuracy on scanned forms, receipts and contracts, and the time that extraction takes beside OCR.

Run all parts, or some of: forms receipts line-items contracts curves images. The last needs the `scans` extra, as do
the contracts.
"""

import json
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from harness import CHAINFIELD, corpora, heading, processor_timed, row, run_process, timed

from chainfield import Document, Tagger, load, train
from chainfield.data import formats
from chainfield.data.formats.record_reader import Record
from chainfield.data.formats.scan_records import field_objects
from chainfield.metrics import SpanScore
from chainfield.pages import FieldValue
from chainfield.scans.documents import ocr_of, read_document
from chainfield.scans.values.text import letters_and_digits

SIZES, DRAWS = (10, 30, 100), 3


@cache
def records(name: str) -> list[Document]:
    return list(formats.read(corpora() / name, None, formats.ReadRequest()))


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def exact_score(tagger: Tagger, documents: Sequence[Document]) -> SpanScore:
    """Of the page's text against the typed text, forgiving only whitespace. A row is right only as a whole."""

    def entries(fields: dict[str, FieldValue]) -> Counter[tuple[str, str]]:
        items = (
            (name, item) for name, value in fields.items() for item in (value if isinstance(value, list) else [value])
        )
        texts = (
            (name, item if isinstance(item, str) else "|".join(map("=".join, sorted(item.items()))))
            for name, item in items
        )
        return Counter((name, "".join(text.split())) for name, text in texts)

    right = given = true = 0
    for document, result in zip(documents, tagger.extract(documents), strict=True):
        found, gold = entries(field_objects(result.fields)["fields"]), entries(document.fields or {})
        right, given, true = right + (found & gold).total(), given + found.total(), true + gold.total()
    return SpanScore(right, given, true)


def forms() -> None:
    heading("Forms", "Span F1", "Training")
    for name, reading_order in (("in the given order", False), ("with --reading-order", True)):
        seconds, tagger = timed(lambda own=reading_order: train(corpora() / "forms/train.jsonl", reading_order=own))
        row(name, f"{100 * tagger.evaluate(corpora() / 'forms/test.jsonl').overall.f1:.1f}", f"{seconds:.1f} s")


@cache
def trained_on(corpus: str) -> tuple[float, Tagger]:
    return processor_timed(lambda: train(corpora() / corpus / "train.jsonl"))


def report(corpus: str) -> None:
    (seconds, tagger), test = trained_on(corpus), records(f"{corpus}/test.jsonl")
    print(f"\n{corpus}, trained in {seconds:.1f} s of processor time. By value: {tagger.evaluate(test).table()}")
    print(f"\nF1 of the text, exact but for whitespace: {percent(exact_score(tagger, test).f1)}")


def contracts() -> None:
    folder = corpora() / "contracts"
    with tempfile.TemporaryDirectory() as scratch:
        model, before = f"{scratch}/contracts.model", sum(os.times()[2:4])
        run = run_process(*CHAINFIELD, "train", folder / "train", "--fields", folder / "train.xlsx", "-o", model)
        seconds, tagger = sum(os.times()[2:4]) - before, load(model)
    evaluation = tagger.evaluate(folder / "test", fields=folder / "test.xlsx")
    print(
        f"\nContracts, trained in {run.seconds:.0f} s ({seconds:.0f} s of processor time) and {run.megabytes:.0f} MB."
    )
    print(f"By value: {evaluation.table()}")
    scores, term = evaluation.fields, evaluation.fields["term"]
    parts = [scores[name] for name in ("effective_date", "jurisdiction", "party")]
    together = SpanScore(*(sum(getattr(part, count) for part in parts) for count in ("correct", "predicted", "gold")))
    print(f"\nF1 of date, jurisdiction and parties: {percent(together.f1)}")
    lines = (folder / "test.jsonl").read_text("utf-8").splitlines()
    without_term = [folder / "test" / one["file"] for one in map(json.loads, lines) if "term" not in one["fields"]]
    silent = sum("term" not in result.fields for result in tagger.extract(without_term))
    print(f"No term is given for {silent} of the {len(without_term)} that have none; its F1 is {percent(term.f1)}.")


def curves() -> None:
    """Means over some random samples of the training file. A vendor is seen if the sample has a receipt of it."""

    def vendor(document: Document) -> str:
        return letters_and_digits(str((document.fields or {}).get("company")))

    heading("Training documents", "Receipts: values right, seen vendors", "unseen vendors", "Line items: F1 of rows")
    for size in SIZES:
        right, true, row_scores = Counter[bool](), Counter[bool](), []
        for seed in range(DRAWS):
            sample = random.Random(seed).sample(records("receipts/train.jsonl"), size)
            tagger, seen = train(sample), set(map(vendor, sample))
            for is_seen in (True, False):
                score = exact_score(
                    tagger, [one for one in records("receipts/test.jsonl") if (vendor(one) in seen) == is_seen]
                )
                right[is_seen] += score.correct
                true[is_seen] += score.gold
            tagger = train(random.Random(seed).sample(records("line-items/train.jsonl"), size))
            row_scores.append(exact_score(tagger, records("line-items/test.jsonl")).f1)
        row(
            str(size),
            *(percent(right[is_seen] / true[is_seen]) for is_seen in (True, False)),
            percent(sum(row_scores) / DRAWS),
        )


def images() -> None:
    tagger, paths = trained_on("receipts")[1], sorted((corpora() / "receipts/images").iterdir())
    values = {one.original_as(Record).fields["id"]: one.fields for one in records("receipts/test.jsonl")}
    heading("Receipt images", "Field F1, by value", "OCR, a page", "Extraction, a page", "Share")
    for engine in (None, "tesseract"):
        choice = ocr_of(tagger.scan_reader, engine, None, None)
        reading, documents = timed(lambda choice=choice: [read_document(str(path), choice) for path in paths])
        extracting, _ = timed(lambda documents=documents: list(tagger.extract(documents)), repeats=3)
        labelled = [replace(one, fields=values[path.stem]) for path, one in zip(paths, documents, strict=True)]
        times = f"{reading / len(paths):.2f} s", f"{1000 * extracting / len(paths):.1f} ms"
        row(choice.engine, percent(tagger.evaluate(labelled).overall.f1), *times, f"1/{reading / extracting:.0f}")


PARTS: dict[str, Callable[[], None]] = {
    "forms": forms,
    "receipts": partial(report, "receipts"),
    "line-items": partial(report, "line-items"),
    "contracts": contracts,
    "curves": curves,
    "images": images,
}


if __name__ == "__main__":
    os.environ.setdefault("CHAINFIELD_OCR_CACHE", "off")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
