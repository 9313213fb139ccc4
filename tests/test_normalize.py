"""The plain spelling of text, and the way back to the user's offsets."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainfield import Document
from chainfield.data.normalize import fold_case, normalize, normalize_with_offsets, normalize_words
from chainfield.data.tokenize import Tokenizer
from chainfield.document import Column


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("Dvor\u030ca\u0301k", "Dvořák"),
        ("Мос\u00adква\u200b\ufeff", "Москва"),
        ("“don’t”\u00a0re\u2011do…", '"don\'t" re-do...'),
        ("Ｏｓｌｏ，１２ ｶﾞｽ ﬁne", "Oslo,12 ガス fine"),
        (unicodedata.normalize("NFD", "서울 Việt"), "서울 Việt"),
        ("Nike™ m² ￣ № ½ น้ำ 👩‍👩‍👧", "Nike™ m² ￣ № ½ น้ำ 👩‍👩‍👧"),
    ],
)
def test_plain_spellings(typed, plain):
    assert normalize(typed) == normalize_with_offsets(typed).text == plain


@given(st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "Zs"], max_codepoint=0xD7FF), max_size=12))
def test_composed_and_decomposed_text_are_one(text):
    assert normalize(unicodedata.normalize("NFD", text)) == normalize(unicodedata.normalize("NFC", text))


def test_offsets_lead_back_without_the_invisible_ends():
    text = "\ufeffﬁ\u00adn\u200b cafe\u0301 \u200bx"
    edited = normalize_with_offsets(text)
    assert edited.text == "fin café x"
    offsets = edited.original_offsets(np.array([[0, 3], [4, 8], [9, 10]]))
    assert [text[start:end] for start, end in offsets] == ["ﬁ\u00adn", "cafe\u0301", "x"]


def test_words_that_differ_only_in_spelling_become_one():
    words = normalize_words(Column.of(["it’s", "it's", "\u0301", "e-\r\nmail"]))
    assert list(words) == ["it's", "it's", "\u0301", "e-mail"] and len(words.values) == 3
    assert list(normalize_words(Column.of(["e-\nmail", "\0"]))) == ["e-mail", "\0"]


def test_half_width_forms_can_be_kept():
    assert normalize("（ﾟｪﾟ）ｶﾞ", keep_half_width=True) == "(ﾟｪﾟ)ｶﾞ"


def test_case_folds_alike_from_capitals():
    assert fold_case("Straße İzmir ılık") == fold_case("STRASSE İZMİR ILIK")


@pytest.mark.parametrize(("keeps", "words"), [(True, ["ｸ", "ﾞ", "ｽ"]), (False, ["グ", "ス"])])
def test_the_tokeniser_keeps_half_width_forms_on_request(keeps, words):
    tokenizer = Tokenizer("char", normalizes=True, keeps_half_width=keeps)
    assert tokenizer.for_model(tokenizer(Document.from_text("ｸﾞｽ"))).tokens == words
