"""The default features beside python-crfsuite on the very same features, on English parts of speech.

It takes about three minutes; run nothing else. A number as its argument makes CRFsuite run only that many of its
100 iterations, and scales their time.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pycrfsuite
from harness import corpora, heading, row, timed

from chainfield import Document, Tagger, train
from chainfield.data.corpus import read_labelled

TRAIN, TEST = (corpora() / "pos-en" / f"{part}.conllu" for part in ("train", "test"))


def spelled(tagger: Tagger, documents: list[Document]) -> Iterator[tuple[list[list[str]], list[str]]]:
    """Each sentence's features as strings, and its tags."""
    [source] = tagger.model.sources
    for document in documents:
        names = [[name for name, _ in token] for token in source.named_features(document, range(len(document)))]
        yield from ((names[rows], document.tags[rows]) for rows in document.sentences)


def compare(peer_model: str, iterations: int) -> None:
    tagger = train(TRAIN, max_iterations=2)  # loads the kernels
    training, test = (list(read_labelled(path, None, None, tagger.origin)) for path in (TRAIN, TEST))
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.set_params({"c1": 0.1, "c2": 0.1, "max_iterations": iterations, "feature.possible_transitions": True})
    for sentence in spelled(tagger, training):
        trainer.append(*sentence)
    peer_seconds = timed(lambda: trainer.train(peer_model))[0]
    peer_seconds += (100 / iterations - 1) * sum(step["time"] for step in trainer.logparser.iterations)
    for threads in (2, 1):
        seconds, tagger = timed(lambda: train(TRAIN, threads=threads))  # noqa: B023
        row(
            f"training, threads = {threads}",
            f"{peer_seconds:.1f} s",
            f"{seconds:.1f} s",
            f"{peer_seconds / seconds:.1f}x",
        )

    peer, sentences = pycrfsuite.Tagger(), [features for features, _ in spelled(tagger, test)]
    peer.open(peer_model)
    peer_seconds, tokens = timed(lambda: list(map(peer.tag, sentences)), repeats=3)[0], sum(map(len, test))
    for threads in (2, 1):
        seconds = timed(lambda: [doc.tags for doc in tagger.tag_all(test, threads=threads)], repeats=9)[0]  # noqa: B023
        speeds = (f"{tokens / spent:,.0f} tokens/s" for spent in (peer_seconds, seconds))
        row(f"tagging, threads = {threads}", *speeds, f"{peer_seconds / seconds:.1f}x")


if __name__ == "__main__":
    heading("Measure", "CRFsuite, given the features", "Chainfield, making them too", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        compare(str(Path(folder) / "peer"), int(sys.argv[1]) if sys.argv[1:] else 100)
