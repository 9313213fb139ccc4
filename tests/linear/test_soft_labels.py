"""A student learns its teacher's probabilities."""

from dataclasses import replace

import numpy as np

from chainfield import Document, distill, train
from chainfield.models.linear import crf


def test_a_student_of_the_same_features_finds_its_teachers_probabilities(monkeypatch):
    # With no margin and hardly any penalty, the cross-entropy is least at the teacher's own distribution.
    settings = replace(crf._DEFAULT_RECIPE.settings, delta=1e-7)
    monkeypatch.setattr(crf, "_DEFAULT_RECIPE", replace(crf._DEFAULT_RECIPE, settings=settings, wrong_cost=0))
    monkeypatch.setattr(crf, "_TAG_TEMPERATURE", 1.0)
    sentences = [["aa", "bb"]] * 4 + [["cc", "dd"]] * 4
    tags = [*["XY"] * 3, "YX", *["YX"] * 3, "XX"]
    teacher = train(Document.from_sentences(sentences, map(list, tags)), c1=0, threads=1)
    raw = Document.from_sentences(sentences * 20)
    gold = Document.from_sentences([["ee", "ff"]], [["Y", "X"]])
    student = distill(teacher, raw, gold=gold, c1=0, c2=1e-3, threads=1)
    expected = teacher.chain([raw]).marginals()
    assert expected.max(axis=1).min() < 0.8  # the best tags alone would teach certainty
    assert np.allclose(student.chain([raw]).marginals(), expected, atol=0.02)
