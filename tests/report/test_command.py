import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from chainfield import train
from chainfield.cli.explain import command
from chainfield.document import Document
from chainfield.errors import ChainfieldError, LimitError
from chainfield.report import explain_html


@pytest.fixture
def explain(russian, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    russian.save("ru.model")
    return lambda *arguments, **options: CliRunner().invoke(command, arguments, catch_exceptions=False, **options)


def words_of(page):
    return re.findall(r"<h3><bdi>(.*?)</bdi>", page)


def test_text_comes_from_the_argument_standard_input_or_nowhere(explain, tmp_path):
    assert explain("ru.model", "Три паркет", "-o", "page.html").output == ""
    page = (tmp_path / "page.html").read_text("utf-8")
    assert words_of(page) == ["Три", "паркет"]
    assert explain("ru.model", "-", input="Три паркет").stdout == page
    alone = explain("ru.model", input="never read").stdout
    assert words_of(alone) == [] and "Transitions" in alone


def test_a_model_with_extra_columns_explains_a_file(explain, write):
    train(write("t.conll", "a x P\nb y Q\n\nc y Q\nd x P\n\ne x P\n"), threads=1).save("columns.model")
    page = explain("columns.model", "--file", "t.conll", "--sentences", "2-9").stdout
    assert words_of(page) == ["c", "d", "e"] and "Sentence 3:" in page
    assert "Transitions" in explain("columns.model").stdout
    with pytest.raises(ChainfieldError, match="needs column 1"):
        explain("columns.model", "a b")


def test_a_character_model_explains_the_files_that_it_was_trained_on(chainfield, write):
    write("faces.txt", "ありがとう<>(^_^)<>\nまた明日<>(>_o)<>ね\n晴れ(予報)\n" * 3)
    chainfield("train", "faces.txt", "--format", "inline", "--unit", "char", "-o", "faces.model")
    page = chainfield("explain", "faces.model", "--file", "faces.txt", "--format", "inline", "--sentences", "4").stdout
    assert words_of(page) == list("ありがとう(^_^)") and page.count("<mark") == 1


@pytest.mark.parametrize("is_one_text", [False, True])
def test_chosen_sentences_are_explained_as_within_the_whole(russian, is_one_text):
    def articles(**options):
        page = explain_html(russian, documents, **options)
        return re.findall(r"<article [^>]*>(.*?)</article>", page, re.DOTALL)

    sentences = [["Иван", "мыл", "окна"], [], ["Три", "окна", "Иван"], ["Три", "паркет"]]
    documents = [replace(Document.from_sentences(sentences), is_one_text=is_one_text)] * 2
    whole = articles()
    assert len(whole) == 16
    assert articles(sentences=(2, 2)) == whole[3:6]
    assert articles(sentences=(3, 4)) == whole[6:11]


def test_too_long_a_text_is_refused_without_reading_on(russian):
    endless = iter(lambda: Document.from_sentences([["да"] * 700] * 3), None)
    with pytest.raises(LimitError, match=r"at most 5,000 tokens.*--sentences 2-8\."):
        explain_html(russian, endless, sentences=(2, 10**9))
    with pytest.raises(LimitError, match="Sentence 1 alone"):
        explain_html(russian, ["да"] * 5001)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "no tokens"),
        (["--file", "empty.conll"], "empty.conll: there are no tokens"),
        (["--file", "missing.conll"], "cannot read"),
        (["Три паркет", "--sentences", "2"], "ends at sentence 1"),
        (["--file", "page.html", "--format", "text"], "also an input"),
    ],
)
def test_bad_input_leaves_an_old_page_whole(explain, write, arguments, message):
    old, _ = write("page.html", "old"), write("empty.conll", "")
    with pytest.raises(ChainfieldError, match=message):
        explain("ru.model", *arguments, "-o", "page.html")
    assert old.read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "--file", "b"], "not both"),
        (["a", "--format", "columns"], "--file"),
        (["--sentences", "1"], "Give TEXT"),
        (["a", "--sentences", "3-2"], "such as 7"),
    ],
)
def test_no_option_is_ignored(explain, arguments, message):
    done = explain("ru.model", *arguments)
    assert done.exit_code == 2 and message in done.stderr


def test_a_file_name_given_as_text_is_pointed_out(explain, write):
    write("notes", "Три паркет")
    with pytest.warns(UserWarning, match="--file"):
        assert words_of(explain("ru.model", "notes").stdout) == ["notes"]
