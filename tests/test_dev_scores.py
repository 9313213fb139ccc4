"""The default model stays within half a point of its scores on dev data. Raise a figure when a change gains."""

import pytest

from chainfield import train
from chainfield.data.corpus import Origin, read_labelled

pytestmark = pytest.mark.filterwarnings("ignore::chainfield.errors.DataWarning")


@pytest.mark.parametrize(
    ("name", "extension", "options", "score"),
    [
        ("pos-en", "conllu", {}, 95.59),
        ("pos-ru", "conllu", {}, 89.78),
        ("pos-cs", "conllu", {"label": "xpos"}, 87.58),
        ("ner-en", "conll", {}, 34.78),
        ("segment-zh", "txt", {"format": "segmented"}, 94.31),
    ],
)
def test_corpora_with_a_dev_file(corpora, name, extension, options, score):
    tagger = train(corpora / name / f"train.{extension}", **options)
    evaluation = tagger.evaluate(corpora / name / f"dev.{extension}", format=options.get("format"))
    assert 100 * evaluation.headline[1] >= score - 0.5


@pytest.mark.parametrize(
    ("file", "format", "score"),
    [
        ("ner-ru/train.jsonl", None, 72.44),
        ("pii/train.jsonl", None, 83.28),
        ("brands/train.jsonl", None, 73.47),
        # Processors round differently, which moves this by a span or two, and each span is 0.3.
        ("kaomoji/train.txt", "inline", 98.56),
        ("forms/train.jsonl", None, 74.01),
        ("receipts/train.jsonl", None, 90.73),
    ],
)
def test_the_last_fifth_of_other_training_files(corpora, file, format, score):
    documents = list(read_labelled(corpora / file, format, None, Origin()))
    cut = len(documents) * 4 // 5
    assert 100 * train(documents[:cut]).evaluate(documents[cut:]).headline[1] >= score - 0.5
