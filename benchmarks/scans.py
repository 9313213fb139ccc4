"""Accuracy on scanned forms and receipts, and the time that extraction takes beside OCR.

Run all parts, or some of: forms receipts images. The images need the `scans` extra.
"""

import os
import sys
from collections.abc import Callable
from functools import cache

from harness import corpora, heading, row, timed

from chainfield import Tagger, train
from chainfield.data import formats
from chainfield.data.formats.records import Record
from chainfield.metrics.field_scores import FieldEvaluation
from chainfield.scans.documents import ocr_of, read_document


def forms() -> None:
    heading("Forms", "Span F1", "Training")
    for name, reading_order in (("in the given order", False), ("with --reading-order", True)):
        seconds, tagger = timed(lambda own=reading_order: train(corpora() / "forms/train.jsonl", reading_order=own))
        row(name, f"{100 * tagger.evaluate(corpora() / 'forms/test.jsonl').overall.f1:.1f}", f"{seconds:.1f} s")


@cache
def receipt_tagger() -> tuple[float, Tagger]:
    return timed(lambda: train(corpora() / "receipts/train.jsonl"))


def receipts() -> None:
    seconds, tagger = receipt_tagger()
    print(f"\nReceipts, trained in {seconds:.1f} s: {tagger.evaluate(corpora() / 'receipts/test.jsonl').table()}")


def images() -> None:
    tagger, folder = receipt_tagger()[1], corpora() / "receipts"
    records = formats.read(folder / "test.jsonl", None, formats.ReadRequest())
    values = {doc.original.fields["id"]: doc.fields for doc in records if isinstance(doc.original, Record)}
    paths = sorted((folder / "images").iterdir())
    heading("Receipt images", "Field F1, ignoring case", "OCR, a page", "Extraction, a page", "Share")
    for engine in (None, "tesseract"):
        choice, evaluation = ocr_of(tagger.scan_reader, engine, None, None), FieldEvaluation(ignore_case=True)
        reading, documents = timed(lambda choice=choice: [read_document(str(path), choice) for path in paths])
        extracting, results = timed(lambda documents=documents: list(tagger.extract(documents)), repeats=3)
        for path, result in zip(paths, results, strict=True):
            found = result.fields.values()
            evaluation.add(values[path.stem], {f.label: f.value for f in found}, {f.label: f.confidence for f in found})
        times = f"{reading / len(paths):.2f} s", f"{1000 * extracting / len(paths):.1f} ms"
        row(choice.engine, f"{100 * evaluation.overall.f1:.1f}", *times, f"1/{reading / extracting:.0f}")


PARTS: dict[str, Callable[[], None]] = {"forms": forms, "receipts": receipts, "images": images}

if __name__ == "__main__":
    os.environ.setdefault("CHAINFIELD_OCR_CACHE", "off")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
