"""Probabilities of tags, spans and alternatives, against enumeration."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from enumeration import Enumeration

from chainfield import Document, Tagger
from chainfield.data.corpus import Origin
from chainfield.data.formats import WriteRequest
from chainfield.data.formats.jsonl import parts_of
from chainfield.data.tokenize import Tokenizer
from chainfield.labels import LabelSet, Scheme
from chainfield.models.confidence import _candidate_spans
from chainfield.models.interface import Scores
from chainfield.models.tag_head import TagHead


@dataclass
class FixedScores:
    emissions: np.ndarray
    transitions: np.ndarray
    columns = ("word",)

    def scores(self, documents):
        return [Scores(self.emissions, self.transitions)]


def random_tagger(seed, name, inner_name, tokens):
    rng, inner = np.random.default_rng(seed), Scheme(inner_name)
    names = sorted({inner.tag(role, kind if role else "") for role in range(5) for kind in "xy"})
    model = FixedScores(rng.normal(size=(tokens, len(names))), rng.normal(size=(len(names),) * 2))
    return Tagger("crf", model, (TagHead(LabelSet(tuple(names), Scheme(name), inner)),), Tokenizer(), Origin())


@pytest.mark.parametrize("name", ["IOB1", "IOB2", "BIOES", "BILOU", "BMES"])
@pytest.mark.parametrize("marks_ends", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_probabilities_sum_the_taggings_that_agree(name, marks_ends, seed):
    tagger = random_tagger(seed, name, "BIOES" if marks_ends else name, 4)
    labels, rules, model = tagger.labels, tagger.labels.constraints, tagger.model
    document = tagger.tag("a b c d", confidence=True, nbest=3)
    oracle = Enumeration(model.emissions, model.transitions + rules.transitions, rules.start, rules.end)
    tags, spans, taggings = Counter(), Counter(), Counter()
    for path, chance in zip(oracle.paths, oracle.probabilities, strict=True):
        if chance:
            other = document.with_labels(labels.decode(path, document.sentence_bounds))
            taggings[tuple(other.tags)] += chance
            tags.update(dict.fromkeys(enumerate(other.tags), chance))
            spans.update({(span.start, span.end, span.label): chance for span in labels.spans(other)})

    assert document.confidences == pytest.approx([tags[pair] for pair in enumerate(document.tags)], abs=1e-9)
    assert document.spans
    for span in document.spans:
        assert span.confidence == pytest.approx(spans[span.start, span.end, span.label], abs=1e-9)
    for least in (0.02, 0.1, 0.4):
        expected = []
        for (start, end, label), chance in spans.most_common():
            if chance >= least and all(end < first or last < start for first, last, _ in expected):
                expected.append((start, end, label))
        likely = tagger.tag("a b c d", min_confidence=least).spans
        assert [(span.start, span.end, span.label) for span in likely] == sorted(expected)
    [ranked] = document.alternatives
    assert {tuple(one.tags): one.probability for one in ranked} == pytest.approx(dict(taggings.most_common(3)))


def test_a_records_alternatives_range_over_all_its_sentences():
    document = random_tagger(0, "IOB2", "BIOES", 4).tag("a\nb c\nd", nbest=9)
    first, second, third = ([one.probability for one in ranked] for ranked in document.alternatives)
    [part] = parts_of(document, WriteRequest(labelled=False))
    ranked = part.ranked(9)
    assert [one.probability for one in ranked] == pytest.approx(
        sorted((a * b * c for a in first for b in second for c in third), reverse=True)[:9]
    )
    assert (ranked[0].tags, ranked[0].spans) == (document.tags, document.spans)


def test_an_empty_text_has_nothing_to_doubt():
    tagger = random_tagger(0, "IOB2", "BIOES", 1)
    empty, word = tagger.tag_all([Document.from_sentences([[]]), "a"], confidence=True, nbest=2)
    assert (len(empty.confidences), empty.alternatives, len(word.alternatives[0])) == (0, [], 2)


@pytest.mark.parametrize("name", ["IOB1", "IOB2", "BIOES"])
@pytest.mark.parametrize("inside_score", [0, 9])
def test_few_spans_are_weighed_where_any_token_may_open_or_go_on_with_one(name, inside_score):
    tagger, least = random_tagger(0, name, name, 300), 0.03
    tagger.model.transitions[:] = 0
    tagger.model.emissions[:] = [inside_score * (label == "I-x") for label in tagger.labels.names]
    spans = _candidate_spans(tagger.chain([Document.from_sentences([["a"] * 300])]), tagger.labels, least)
    assert 0 < (spans.ends - spans.starts).sum() <= 2 * 300 / least
