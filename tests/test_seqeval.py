"""`chainfield.metrics` gives what seqeval gives."""

import numpy as np
import pytest
import seqeval.metrics as peer
import seqeval.scheme
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from chainfield import ChainfieldError, metrics
from chainfield.errors import DataWarning
from chainfield.metrics.tag_lists import LETTERS, TagLists

pytestmark = pytest.mark.filterwarnings("ignore")


def tags(letters, suffix=False):
    spelling = "{1}-{0}" if suffix else "{0}-{1}"
    return st.sampled_from(["O", *(spelling.format(letter, name) for letter in letters[1:] for name in ("X", "Y-Z"))])


def tagged_twice(letters, suffix=False):
    pairs = st.lists(st.lists(st.tuples(*[tags(letters, suffix)] * 2), max_size=6), min_size=1, max_size=4)
    return pairs.map(lambda rows: [[[pair[side] for pair in row] for row in rows] for side in (0, 1)])


@pytest.mark.parametrize("name", LETTERS)
def test_strict_entities_of_every_short_sentence(name):
    alphabet = ["O", *(f"{letter}-{kind}" for letter in LETTERS[name][1:] for kind in "XY")]
    length = 4 if len(alphabet) == 5 else 3
    sentences = [[alphabet[code] for code in codes] for codes in np.ndindex(*[len(alphabet)] * length)]
    expected = [
        (entity.tag, number * length + entity.start, number * length + entity.end - 1)
        for number, entities in enumerate(seqeval.scheme.Entities(sentences, getattr(seqeval.scheme, name)).entities)
        for entity in entities
    ]
    assert TagLists.of(sentences, False).entities(name) == expected


@settings(max_examples=60)
@given(st.data(), st.sampled_from([None, *LETTERS]), st.booleans(), st.sampled_from(["warn", 0, 1]))
def test_scores_and_reports(data, name, suffix, zero_division):
    both = data.draw(tagged_twice(LETTERS[name or "IOBES"], suffix))
    options = {"suffix": suffix, "zero_division": zero_division}
    if name is not None:
        options |= {"mode": "strict", "scheme": getattr(seqeval.scheme, name)}
    assume(peer.recall_score(*both, average=None, **options).size)
    average = data.draw(st.sampled_from([None, "micro", "macro", "weighted"]))
    for function in ("precision_score", "recall_score", "f1_score"):
        ours, theirs = (getattr(module, function)(*both, average=average, **options) for module in (metrics, peer))
        assert ours == pytest.approx(theirs)
    ours, theirs = (module.classification_report(*both, output_dict=True, **options) for module in (metrics, peer))
    assert ours == {row: pytest.approx(scores) for row, scores in theirs.items()}


@given(tagged_twice("OBIES"))
def test_counts_of_tokens(both):
    assume(any(both[0]))
    assert metrics.accuracy_score(*both) == peer.accuracy_score(*both)
    assert metrics.performance_measure(*both) == peer.performance_measure(*both)
    assert metrics.get_entities(both[0]) == get_entities(both[0])
    assert metrics.get_entities(both[0][0]) == get_entities(both[0][0])


@pytest.mark.parametrize("mode", [None, "strict"])
def test_the_printed_report(mode):
    gold, predicted = [["B-PER", "I-PER", "O"], ["B-LOC"]], [["I-PER", "I-PER", "B-LOC"], ["B-LOC"]]
    for both in ((gold, predicted), (gold, gold)):
        assert metrics.classification_report(*both, 3, mode=mode) == peer.classification_report(*both, 3, mode=mode)


def test_where_seqeval_misreads():
    assert metrics.f1_score([["NOUN", "NOUN", "VERB"]], [["NOUN", "VERB", "VERB"]]) == pytest.approx(2 / 3)
    assert metrics.get_entities(["U-X", "U-X", "B-X", "L-X"]) == [("X", 0, 0), ("X", 1, 1), ("X", 2, 3)]
    assert metrics.f1_score([["O"]], [["O"]]) == metrics.f1_score([], []) == 0


def test_ill_formed_gold_is_reported():
    gold = [["B-X", "O", "I-X", "O", "B-X", "O", "B-Y"]]
    with pytest.warns(DataWarning, match="ill-formed spans: 1"):
        metrics.f1_score(gold, gold)


@pytest.mark.parametrize(
    ("gold", "options", "message"),
    [
        (["O"], {}, "flat list"),
        ([[1]], {}, "not their numbers"),
        ([["O", "O"]], {}, "2 labels"),
        ([["S-X"]], {"mode": "strict", "scheme": "IOB2"}, "no tag of IOB2"),
    ],
)
def test_bad_input(gold, options, message):
    with pytest.raises(ChainfieldError, match=message):
        metrics.f1_score(gold, [["O"]], **options)
