"""spaCy's - among span tags is a partial label: neither O, nor a tag of its own."""

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, check, train
from chainfield.data.unknown_tags import partial_labels
from chainfield.labels import LabelSet, Scheme

WORDS = ["Ann", "Berg", "left"]
# Were - read as O, or the span as ending before it, most of the data would speak against the whole name.
TAGS = [["B-PER", "I-PER", "O"]] * 3 + [["-", "-", "O"]] * 20 + [["B-PER", "-", "O"]] * 20


@pytest.mark.parametrize("model", ["crf", "memm"])
def test_unknown_tags_do_not_speak_against_a_span(model):
    tagger = train(Document.from_sentences([WORDS] * len(TAGS), TAGS), model=model, threads=1)
    assert tagger.tag(WORDS).tags == ["B-PER", "I-PER", "O"]
    assert "-" not in tagger.origin.tags


def test_a_model_that_needs_whole_tags_refuses_them():
    with pytest.raises(ChainfieldError, match="the tag '-'"):
        train(Document.from_sentences([WORDS] * len(TAGS), TAGS), model="hmm")


def test_among_plain_tags_it_is_a_tag():
    assert train(Document.from_sentences([["a", "-"]] * 3, [["DET", "-"]] * 3)).tag(["a", "-"]).tags == ["DET", "-"]


def test_a_neighbour_keeps_only_its_type():
    labels = LabelSet(("B-A", "E-A", "O", "S-A", "S-B"), Scheme("IOB2"), Scheme("BIOES"))
    gold, unknown = np.array([2, 3, 2, 4], np.int32), np.array([False, False, True, False])
    partial, candidates = partial_labels(gold, unknown, np.array([0, 3, 4]), labels)
    allowed = np.concatenate([np.eye(5, dtype=bool), candidates])[partial]
    assert [np.flatnonzero(row).tolist() for row in allowed] == [[2], [0, 1, 3], [0, 1, 2, 3, 4], [4]]


def test_a_question_mark_is_unknown_among_span_tags():
    tags = [[tag.replace("-", "?") if tag == "-" else tag for tag in sentence] for sentence in TAGS]
    assert train(Document.from_sentences([WORDS] * len(tags), tags)).tag(WORDS).tags == ["B-PER", "I-PER", "O"]


def test_a_question_mark_is_unknown_among_plain_tags_in_training_and_scoring():
    tags = [["DET", "NOUN", "VERB"]] * 2 + [["DET", "?", "?"]] * 20
    data = Document.from_sentences([["the", "cat", "sat"]] * len(tags), tags)
    tagger = train(data)
    assert tagger.tag(["the", "cat", "sat"]).tags == tags[0] and "?" not in tagger.labels.names
    assert tagger.evaluate(data).headline[1] == 1
    with pytest.raises(ChainfieldError, match="unknown tag"):
        train(data, model="hmm")


@pytest.mark.parametrize(("words", "tags"), [("who came ?", "PRON VERB ?"), ("well who came", ", O ?")])
def test_a_question_mark_that_stands_for_punctuation_is_a_tag(words, tags):
    tagger = train(Document.from_sentences([words.split()] * 3, [tags.split()] * 3))
    assert tagger.tag(words.split()).tags == tags.split()


def test_check_suspects_no_unknown_tag():
    tags = [["B-PER", "I-PER", "O"], ["B-PER", "I-PER", "O"], ["?", "?", "O"]] * 6
    data = [Document.from_sentences([[f"A{n}", f"B{n}", "left"]], [one]) for n, one in enumerate(tags)]
    assert check(data, folds=2, threads=1).suspects == []


def test_a_span_that_is_partly_unknown_is_no_mistake():
    sentences = [["Ann", "Lee", "saw", f"thing{number}"] for number in range(12)]
    tags = [["?", "I-PER", "O", "O"], ["B-PER", "?", "O", "O"], *[["B-PER", "I-PER", "O", "O"]] * 10]
    data = Document.from_sentences(sentences, tags)
    scores = train(data).evaluate(data)
    assert (scores.overall.f1, scores.wholly_right, scores.mistakes.commonest()) == (1.0, 1.0, [])
    assert not check(data, folds=2).suspects
