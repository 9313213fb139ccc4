"""How often a span is right, by the confidence that it was given, on ner-ru."""

import numpy as np
from harness import corpora, heading, row

from chainfield import train
from chainfield.data import formats

EDGES = [0, 0.5, 0.7, 0.9, 0.99, 1.0]

if __name__ == "__main__":
    tagger = train(corpora() / "ner-ru/train.jsonl")
    gold = list(formats.read(corpora() / "ner-ru/test.jsonl", None, formats.ReadRequest()))
    spans = [
        (span.confidence, (span.start, span.end, span.label) in {(s.start, s.end, s.label) for s in truth.spans})
        for truth, tagged in zip(gold, tagger.tag_all(gold, confidence=True), strict=True)
        for span in tagged.spans
    ]
    confidence, right = np.transpose(spans)
    heading("Confidence", "Spans", "Mean confidence", "Share right")
    bins = np.digitize(confidence, EDGES[1:-1])
    for number in np.unique(bins):
        own = bins == number
        row(
            f"{EDGES[number]} to {EDGES[number + 1]}",
            own.sum(),
            f"{confidence[own].mean():.3f}",
            f"{right[own].mean():.3f}",
        )
    tenths = np.minimum(10 * confidence, 9).astype(int)
    error = np.abs(np.bincount(tenths, confidence - right)).sum() / len(spans)
    print(f"\nexpected calibration error, over ten equal bins: {error:.3f}")
