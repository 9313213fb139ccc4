"""Tokens, sentences, units, and character spans as tags."""

import warnings
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainfield import ChainfieldError, Document, train
from chainfield.data.alignment import as_tagged_tokens
from chainfield.data.summary import TextSummary
from chainfield.data.tokenize import Tokenizer
from chainfield.errors import DataWarning
from chainfield.labels import TokenSpans

TREEBANK = Tokenizer(whole_words=True, abbreviations=("U.S",), clitics=("n't", "'s", "l'"), vocabulary=("参加", "面试"))


def cut(tokenizer, text):
    document = tokenizer(Document.from_text(text))
    return " | ".join(" ".join(document.tokens[rows]) for rows in document.sentences)


@pytest.mark.parametrize(
    ("tokenizer", "text", "expected"),
    [
        (Tokenizer(), "Bo's e-mail: 3.14...", "Bo ' s e - mail : 3.14 ..."),
        (Tokenizer(), "Mr. J. Li left. «Why?» He ran.\r\nand so", "Mr . J . Li left . | « Why ? » | He ran . | and so"),
        (Tokenizer(), "в г. Москве, т.е. тут! Да", "в г . Москве , т . е . тут ! | Да"),
        (Tokenizer(), "नमस्ते दुनिया। फिर 👩‍👩‍👧🇯🇵", "नमस्ते दुनिया । | फिर 👩‍👩‍👧 🇯🇵"),
        (Tokenizer(), "去Oslo。好", "去 Oslo 。 | 好"),
        (TREEBANK, "Bo's l'eau don't O'Neil U.S. Army", "Bo 's l' eau do n't O'Neil U.S. Army"),
        (
            TREEBANK,
            "See http://a.example/b?c=1, me@a.example. @bo #it",
            "See http://a.example/b?c=1 , me@a.example . @bo #it",
        ),
        (TREEBANK, "我参加面试\n我们 参加", "我 参加 面试 | 我们 参加"),
        (Tokenizer("char"), "a 。b\nc", "a   。 b | c"),
        (Tokenizer("char", "skipped"), "a b", "a b"),
        (Tokenizer("char", "boundary"), "ab c", "a b | c"),
    ],
)
def test_tokens_and_sentences(tokenizer, text, expected):
    assert cut(tokenizer, text) == expected


@given(
    st.text(st.sampled_from("aZ1.'-\n\r 我参加。n’t@") | st.characters(codec="utf-8"), max_size=30),
    st.sampled_from([Tokenizer(), TREEBANK, Tokenizer("char"), Tokenizer("char", "boundary")]),
)
def test_offsets_point_at_the_tokens_and_no_letter_is_lost(text, tokenizer):
    document = tokenizer(Document.from_text(text))
    assert [text[start:end] for start, end in document.offsets] == document.tokens
    assert list(filter(str.isalnum, "".join(document.tokens))) == list(filter(str.isalnum, text))
    assert np.all(np.diff(document.sentence_bounds) > 0) and len(document) == len(document.tokens)


def test_raw_text_is_cut_as_the_training_tokens_were():
    tokens = ["I", "do", "n't", "know", "Dr.", "Li", "-", "Wu"] * 2
    assert cut(Tokenizer.imitating(Counter(tokens)), "Dr. X-ray isn't") == "Dr. X - ray is n't"
    assert cut(Tokenizer.imitating(Counter(["кто-то"])), "из-за") == "из-за"


@pytest.mark.parametrize(
    ("text", "spans", "given_unit", "unit"),
    [
        ("Oslo is far", [(0, 4, "X")], None, "word"),
        ("Oslo is far", [(0, 4, "X")], "char", "char"),
        ("東京へ行く", [(0, 2, "X")], None, "char"),
        ("unhappiness redoing", [(0, 2, "X"), (7, 11, "X"), (12, 14, "X")], None, "char"),
    ],
)
def test_the_unit_comes_from_the_data(text, spans, given_unit, unit):
    document = Document.from_text(text, spans)
    assert TextSummary.of([document]).tokenizer(given_unit, document).unit == unit


def test_spans_that_do_not_fit_follow_the_rule_and_are_counted():
    text = "Bank of Oslo. Rome and Paris  "
    spans = [(8, 12, "NESTED"), (0, 12, "ORG"), (13, 17, "PART"), (23, 28, "A"), (23, 28, "B"), (29, 30, "SPACE")]
    with pytest.warns(DataWarning) as caught:
        [document] = as_tagged_tokens([Document.from_text(text, spans)], Tokenizer())
    assert document.tags == ["B-ORG", "I-ORG", "I-ORG", "O", "B-PART", "O", "B-A"]
    assert [str(warning.message)[:20] for warning in caught] == [
        "1 of 6 spans did not",
        "2 of 6 spans overlap",
        "1 of 6 spans cover n",
    ]


PIECES = ["Ann", "oslo", "28", "Mr", "北京", ". ", "? ", "! ", "。", "…", " ", "\n", "\n\n", "\r\n", '"', "\u00ad", "é"]


@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=12), st.integers(0, 200), st.sampled_from(["word", "char"])
)
def test_whatever_span_training_accepts_lies_in_one_chain(pieces, plain_texts, unit):
    span = f"Ab{''.join(pieces)}Cd"
    documents = [Document.from_text(f"See. {span} End. More", [(5, 5 + len(span), "X")])]
    documents += [Document.from_text("To Oslo. Now", [(3, 7, "X")])] * plain_texts
    tokenizer = TextSummary.of(documents).tokenizer(unit, documents[0])
    with warnings.catch_warnings(action="error"):
        [tagged] = as_tagged_tokens(documents[:1], tokenizer)
    assert np.array_equal(tagged.sentence_bounds, tokenizer(documents[0]).sentence_bounds)
    assert TokenSpans.from_tags(tagged.labels, tagged.sentence_bounds).in_text(tagged) == documents[0].spans


@pytest.mark.parametrize("span", ["28. August 2021", "Why do cats purr? A review", "Elm Street 4\nOslo", "Ann\n\nBerg"])
def test_a_span_with_a_stop_or_a_break_is_found_again(span):
    document = Document.from_text(f"See {span} now. Bye.", [(4, 4 + len(span), "X")])
    assert train([document] * 5).tag(document.text).spans == document.spans


def test_a_stop_inside_ready_tokens_of_a_span_ends_no_sentence():
    document = Document.from_sentences([["am", "28.", "August"]] * 3, [["O", "B-DATE", "I-DATE"]] * 3)
    assert len(train(document).tag("am 28. August").sentences) == 1


@pytest.mark.parametrize(("sentences", "count"), [("auto", 3), ("lines", 2), ("none", 1)])
def test_the_user_may_choose_the_chains(sentences, count):
    document = Document.from_text("To Oslo. Now\nBye", [(3, 7, "X")])
    assert len(train(document, sentences=sentences).tag(document.text).sentences) == count


def test_a_span_that_the_chosen_chains_cut_is_counted():
    with pytest.warns(DataWarning, match="1 of 1 spans run over the end of a line"):
        train(Document.from_text("Elm Street\nOslo", [(0, 15, "X")]), sentences="lines")


def test_a_character_with_a_longer_plain_spelling_is_still_one():
    document = Document.from_sentences([["好", "…"]], [["S", "S"]])
    assert TextSummary.of([document]).tokenizer(None, document).unit == "char"


def test_one_space_does_not_stop_the_cutting_of_a_line():
    assert cut(TREEBANK, "我参加面试 我参加") == "我 参加 面试 我 参加"


def test_scoring_takes_character_spans_as_they_are_given():
    tagger = train([Document.from_text("to Oslo now", [(3, 7, "X")])] * 3)
    evaluation = tagger.evaluate(Document.from_text("to Oslo now", [(3, 7, "X"), (3, 6, "X")]))
    assert (evaluation.overall.precision, evaluation.overall.recall) == (1, 0.5)


def test_a_long_document_keeps_its_offsets():
    tagger = train([Document.from_text("We go to Oslo now.", [(9, 13, "X")])] * 3)
    document = tagger.tag("We go to Oslo now. " * 20_000)
    assert [span.start for span in document.spans] == list(range(9, 19 * 20_000, 19))


def test_ready_words_cannot_become_characters():
    with pytest.raises(ChainfieldError, match="--unit char cannot apply"):
        train(Document.from_sentences([["ab"]], [["X"]]), unit="char")
