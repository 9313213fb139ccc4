"""A student learns its teacher's probabilities."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from chainfield import Document, distill, train
from chainfield.document import Column
from chainfield.jobs.teaching.probabilities import _by_span_role
from chainfield.labels import LabelSet, Scheme
from chainfield.models.interface import Scores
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


@pytest.mark.parametrize("tags", ["O B-X I-X B-Y I-Y", "I-X O I-Y", "B-X I-X O I-Y"])
def test_a_path_gets_the_probability_of_all_the_classifiers_tags_that_spell_its_spans(tags):
    teachers, bounds = LabelSet(tuple(tags.split()), Scheme("IOB2")), np.array([0, 4])
    names = ("O", *(f"{letter}-{span_type}" for letter in "BIES" for span_type in "XY"))
    students = LabelSet(names, Scheme("IOB2"), Scheme("BIOES"))
    emissions = np.random.default_rng(0).normal(size=(4, len(teachers)))
    expected = np.zeros((4, len(students)))
    for path in product(range(len(teachers)), repeat=4):
        labels = students.encode(Column(list(teachers.names), np.array(path, np.int32)), bounds)
        expected[range(4), labels] += np.exp(emissions[range(4), path].sum())
    scores = _by_span_role(Scores(emissions, np.zeros((len(teachers),) * 2)), teachers, students)
    assert np.allclose(scores.chain(bounds, students.constraints).marginals(), expected / expected[0].sum())
