"""Tag schemes and span scores. seqeval's default mode follows conlleval."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities, precision_recall_fscore_support

from chainfield import Chain, ChainfieldError, Document
from chainfield.data.tag_summary import TagSummary, scheme_of
from chainfield.document import Column
from chainfield.labels import Scheme, TokenSpans, constraints_for
from chainfield.metrics import Evaluation

SPELLINGS = {
    "IOB2": "B-a-b I-a-b I-a-b B-a-b O B-c",
    "IOB1": "I-a-b I-a-b I-a-b B-a-b O I-c",
    "BIOES": "B-a-b I-a-b E-a-b S-a-b O S-c",
    "BILOU": "B-a-b I-a-b L-a-b U-a-b O U-c",
    "BMES": "B-a-b M-a-b E-a-b S-a-b O S-c",
}


def tagged(*sentences):
    tags = [sentence.split() for sentence in sentences]
    return Document.from_sentences(tags, tags)


@pytest.mark.parametrize(("source", "target"), list(product(SPELLINGS, repeat=2)))
def test_schemes_are_recognised_and_converted(source, target):
    document = tagged(SPELLINGS[source])
    assert scheme_of([document]) == Scheme(source)
    assert list(Scheme(target).respell(document.labels, document.sentence_bounds)) == SPELLINGS[target].split()


@pytest.mark.parametrize("tags", [*SPELLINGS.values(), "b_x i_x o", "B I B", "B M E S", "NOUN VERB", "S M L", "I O"])
def test_tags_come_back_as_the_user_spells_them(tags):
    document = tagged(tags)
    labels = TagSummary.of([document]).label_set(mark_ends=True)
    assert (labels.scheme is None) == (tags in ("NOUN VERB", "S M L", "I O"))
    path = labels.encode(document.labels, document.sentence_bounds)
    assert list(labels.decode(path, document.sentence_bounds)) == tags.split()


@pytest.mark.parametrize("name", SPELLINGS)
def test_constraints_allow_exactly_the_well_formed_paths(name):
    scheme = Scheme(name)
    names = sorted({scheme.tag(role, kind if role else "") for role in range(5) for kind in "xy"})
    rules = constraints_for(names, name)
    chain = Chain(np.zeros((3, len(names))), rules.transitions, rules.start, rules.end)
    for path in product(range(len(names)), repeat=3):
        tags = Column(names, np.array(path, np.int32))
        assert (chain.score(path) == 0) == (list(scheme.respell(tags, np.array([0, 3]))) == list(tags))


def test_any_length_has_a_well_formed_path():
    labels = TagSummary.of([tagged("B I B I")]).label_set(mark_ends=True)
    rules = labels.constraints
    assert Chain(np.zeros((3, len(labels))), rules.transitions, rules.start, rules.end).viterbi()[1] == 0


def test_types_that_differ_only_in_case_are_reported():
    with pytest.warns(UserWarning, match="'LOC' and 'loc'"):
        TagSummary.of([tagged("B-LOC B-loc")]).label_set()


def test_a_mistyped_tag_is_reported():
    with pytest.raises(ChainfieldError, match="the tag '0' is no span tag"):
        TagSummary.of([tagged("B-x I-x O"), tagged("O 0")]).label_set()


tag = st.sampled_from(["O", *(f"{letter}-{kind}" for letter in "BIES" for kind in ("x", "y-z"))])


@given(st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=6), min_size=1, max_size=4))
def test_span_scores_equal_conllevals_on_any_tags(sentences):
    gold, predicted = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    documents = [Document.from_sentences(tags, tags) for tags in (gold, predicted)]
    spans = TokenSpans.from_tags(documents[0].labels[: len(gold[0])], np.array([0, len(gold[0])]))
    assert list(zip(spans.types, spans.starts, spans.ends - 1, strict=True)) == get_entities(gold[0])

    evaluation = Evaluation(has_spans=True)
    evaluation.add(documents[0].labels, documents[1].labels, documents[0].sentence_bounds)
    ours = [(score.precision, score.recall, score.f1, score.gold) for score in evaluation.types.values()]
    theirs = precision_recall_fscore_support(gold, predicted, zero_division=0)
    assert np.allclose(np.reshape(ours, (-1, 4)), np.transpose(theirs))
    assert evaluation.accuracy == np.mean([one == other for sentence in sentences for one, other in sentence])
