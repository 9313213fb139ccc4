"""Text as people have it: wrapped, spelled in other ways, without case, and not yet cut as a treebank is."""

import json
import random
import textwrap
import unicodedata
from dataclasses import replace

import pytest

from chainfield import ChainfieldError, Document, load, train
from chainfield.data import formats
from chainfield.data.multiwords import word_places
from chainfield.data.tokenize import Tokenizer
from chainfield.data.wrapping import wrapped_lines
from chainfield.jobs.tag import tag_files

PEOPLE = ["Zoë O'Neil", "Max Reed", "Ida Stone", "Tomáš Vale"]
PLACES = ["Oslo", "São Paulo", "New York", "Rome"]
FRAMES = ["Last year {} moved to {}.", "We hear that {} doesn't like {} at all.", "It was {} who showed us {} in May."]


def story(seed, length):
    choose, text, spans = random.Random(seed).choice, "", []
    for _ in range(length):
        before, between, after = choose(FRAMES).split("{}")
        for context, name, label in [(before, choose(PEOPLE), "PER"), (between, choose(PLACES), "LOC")]:
            text += context + name
            spans.append((len(text) - len(name), len(text), label))
        text += after + " "
    return Document.from_text(text.strip(), spans)


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "model"
    train([story(seed, 3) for seed in range(30)], threads=1).save(path)
    return load(path)


def tagged_records(tagger, text, tmp_path):
    (tmp_path / "in.txt").write_text(text, "utf-8")
    tag_files(tagger, tmp_path / "in.txt", tmp_path / "out.jsonl")
    return list(map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines()))


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("ee", "e\u00ade").replace("sl", "s\u200bl").replace("'", "’"),
        lambda text: text.replace(" ", "\u00a0").replace("R", "Ｒ").replace(".", "．"),
    ],
)
def test_another_spelling_gets_the_same_answers_at_its_own_offsets(names, respell):
    text = story(100, 8).text
    plain, other = names.tag(text, confidence=True), names.tag(respell(text), confidence=True)
    assert other.confidences.tolist() == plain.confidences.tolist()
    quoted = [other.text[span.start : span.end] for span in other.spans]
    assert quoted == [respell(text[span.start : span.end]) for span in plain.spans] != []
    ready = [names.tag(tokens, confidence=True) for tokens in (plain.tokens, list(map(respell, plain.tokens)))]
    assert ready[0].confidences.tolist() == ready[1].confidences.tolist()


def test_a_word_list_may_be_spelled_otherwise(tmp_path, recwarn):
    (tmp_path / "list.txt").write_text("Zoe\u0308 O’Ne\u00adil\n", "utf-8")
    train([story(seed, 3) for seed in range(3)], lexicon=tmp_path / "list.txt", threads=1)
    assert [str(warning.message) for warning in recwarn] == []  # one would say that nothing in the list matches


@pytest.mark.parametrize("recase", [str.lower, str.upper])
def test_text_with_no_case_is_tagged_beside_ordinary_text(names, recase):
    gold = story(101, 6)
    ordinary, caseless = names.tag_all([gold.text, recase(gold.text)], confidence=True)
    assert ordinary.confidences.tolist() == names.tag(gold.text, confidence=True).confidences.tolist()
    assert names.tag(recase(gold.text)).spans == gold.spans
    assert min(span.confidence for span in caseless.spans) > 0.7


@pytest.mark.parametrize("width", [40, 72])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\n  "])
def test_wrapped_prose_reads_as_unwrapped(names, width, line_end):
    text = story(102, 12).text
    plain, wrapped = (names.tag(one, confidence=True) for one in (text, line_end.join(textwrap.wrap(text, width))))
    assert wrapped.confidences.tolist() == plain.confidences.tolist()


@pytest.mark.parametrize(
    "lines",
    [
        [story(seed, 1).text for seed in range(20)],
        [story(seed, 1).text.lower()[:-1] for seed in range(20)],
        [f"{number} Long Elm Street, Apartment 4, Oslo" for number in range(20)],
        ["Ida Stone", "Max Reed", "Oslo."],
    ],
)
def test_a_list_is_not_taken_for_wrapped_prose(lines):
    assert not any(wrapped_lines(lines))


def test_records_of_a_text_file_carry_their_line(names, tmp_path):
    paragraph = textwrap.fill(story(103, 12).text, 60)
    size = paragraph.count("\n") + 2
    records = tagged_records(names, f"\n{paragraph}\n\nA heading\n\n" * 300, tmp_path)
    assert [record["text"] for record in records] == [paragraph, "A heading"] * 300
    assert [record["line"] for record in records[:3]] == [2, 2 + size, 5 + size]
    assert records[-1]["line"] == 300 * (size + 3) - 1


def test_a_model_of_addresses_reads_a_text_file_by_paragraphs(tmp_path):
    tagger = train([Document.from_text("Ann\nElm Street 4\nOslo", [(4, 21, "ADDRESS")])] * 5)
    records = tagged_records(tagger, "Ann\nElm Street 4\nOslo\n\n" * 2, tmp_path)
    address = [{"start": 4, "end": 21, "label": "ADDRESS"}]
    assert [(record["line"], record["spans"]) for record in records] == [(1, address), (5, address)]


def test_the_trade_off_is_what_each_threshold_scores(names):
    text = "Last year Bo Lund moved to Lima. Dear Sir, Max left New Delhi. It was Oslo who showed us Ida in May."
    gold = Document.from_text(text, [(10, 17, "PER"), (27, 31, "LOC"), (43, 46, "PER"), (52, 61, "LOC")])
    evaluation = names.evaluate(gold)
    assert evaluation.trade_off[0.1].predicted > evaluation.trade_off[0.9].predicted
    for least, score in evaluation.trade_off.items():
        assert names.evaluate(gold, min_confidence=least).overall == score


def test_errors_are_shown_in_their_text(names):
    gold = Document.from_text("Last year Max Reed moved to Oslo.", [(0, 4, "PER"), (10, 18, "LOC")])
    assert {error["kind"]: error["examples"] for error in names.evaluate(gold).as_dict()["errors"]} == {
        "missed PER": ["[Last] year Max Reed moved to Oslo."],
        "LOC taken for PER": ["Last year [Max Reed] moved to Oslo."],
        "false LOC": ["Last year Max Reed moved to [Oslo]."],
    }


def test_a_threshold_is_refused_for_plain_tags():
    with pytest.raises(ChainfieldError, match="tags every token"):
        train(Document.from_sentences([["go", "on"]], [["V", "P"]])).tag("go", min_confidence=0.5)


def treebank_sentence(choose):
    verb, noun = choose(["do", "ca", "did", "could"]), choose(["port", "e-mail", "x-ray", "lac"])
    rows = [("1", choose(["We", "They"]), "PRON", "_"), ("2-3", f"{verb}n't", "_", "_"), ("2", verb, "AUX", "_")]
    rows += [("3", "n't", "PART", "_"), ("4-5", "du", "_", "_"), ("4", "de", "ADP", "_"), ("5", "le", "DET", "_")]
    rows += [
        ("6", "Dr.", "X", "_"),
        ("7", "Li", "X", "_"),
        ("8", noun, "NOUN", "SpaceAfter=No"),
        ("9", ";", "END", "_"),
    ]
    return "".join(f"{number}\t{form}\t_\t{tag}\t_\t_\t_\t_\t_\t{misc}\n" for number, form, tag, misc in rows) + "\n"


def test_raw_text_is_cut_as_the_treebank_was(tmp_path):
    choose = random.Random(0).choice
    (tmp_path / "train.conllu").write_text("".join(treebank_sentence(choose) for _ in range(600)))
    train(tmp_path / "train.conllu", threads=1).save(tmp_path / "model")
    (tmp_path / "new.txt").write_text("We wouldn’t du Dr. Li e-mail; They don't Du Dr. Li port;\n", "utf-8")
    tag_files(load(tmp_path / "model"), tmp_path / "new.txt", tmp_path / "new.conllu", to="conllu")
    first, second = (block.splitlines() for block in (tmp_path / "new.conllu").read_text("utf-8").strip().split("\n\n"))
    tagger, texts = load(tmp_path / "model"), [*ODD_TEXTS, "They can't du lac; We don't", "du"]
    for text, in_batch in zip(texts, tagger.tag_all(texts), strict=True):
        alone = tagger.tag(text)
        assert (in_batch.as_dict(), in_batch.sentences) == (alone.as_dict(), alone.sentences)
        assert in_batch.offsets.tolist() == alone.offsets.tolist()
    assert first[:2] == ["# sent_id = new-1", "# text = We wouldn’t du Dr. Li e-mail;"]
    assert " ".join(":".join(line.split("\t")[:2]) for line in first[2:]) == (
        "1:We 2-3:wouldn’t 2:would 3:n’t 4-5:du 4:de 5:le 6:Dr. 7:Li 8:e-mail 9:;"
    )
    assert second[0] == "# sent_id = new-2" and second[7].startswith("4\tDe\t")


def test_words_share_the_characters_of_their_token():
    assert word_places("don't", ["do", "n't"]) == [(0, 2), (2, 5)]
    assert word_places("du", ["de", "le"]) == [(0, 1), (1, 2)]
    assert word_places("à", ["a", "a"]) == [(0, 1), (1, 1)]


ODD_TEXTS = ["", "a", " b", "Ida\nStone. “Ｒome”\u00ad ﬁne", "max reed doesn't like oslo.", " ", "Oslo.. , Rome ,x"]


def test_a_text_gets_the_same_answers_alone_as_in_a_batch(names):
    texts = [*ODD_TEXTS, *(story(seed, 2).text for seed in range(3)), ["", "Oslo"], [], ["Zoe\u0308", "left", "Rome"]]
    random.Random(0).shuffle(texts)
    options = {"confidence": True, "nbest": 2}
    for text, in_batch in zip(texts, names.tag_all(texts, **options), strict=True):
        alone = names.tag(text, **options)
        assert (in_batch.as_dict(), in_batch.alternatives) == (alone.as_dict(), alone.alternatives)
        assert [span.text for span in in_batch.spans] == [alone.text[span.start : span.end] for span in alone.spans]


def test_a_changed_copy_forgets_what_was_computed_for_the_original():
    words = Document.from_sentences([["a", "bc"], [], ["d"]], [["X", "Y"], [], ["Z"]])
    assert (words.text, words.offsets.tolist(), words.tags) == ("a bc\nd", [[0, 1], [2, 4], [5, 6]], ["X", "Y", "Z"])
    letters = words.replace(unit="char", labels=None)
    assert (letters.text, letters.offsets.tolist(), letters.tags) == ("abc\nd", [[0, 1], [1, 3], [4, 5]], [])
    with pytest.raises(TypeError, match="no field 'tags'"):
        words.replace(tags=[])


def test_a_soft_hyphen_joins_its_word_in_text_that_is_not_wrapped(write):
    text = "Ann\nin Mos\u00ad\r\n  cow\nBo\u00ad\n\nOslo"
    tokenizer = Tokenizer(unwraps=True, normalizes=True)
    cut = tokenizer(Document.from_text(text))
    assert tokenizer.for_model(cut).tokens == ["Ann", "in", "Moscow", "Bo", "Oslo"]
    assert len(cut.sentences) == 4
    assert "Mos" in replace(tokenizer, version=2)(Document.from_text(text)).tokens
    documents = formats.read(write("a.txt", text), "text", formats.ReadRequest(False, text_ends="unwrapped line"))
    assert "in Mos\u00ad\n  cow" in [document.text for document in documents]


def test_a_text_of_invisible_characters_is_refused():
    with pytest.raises(ChainfieldError, match="no tokens"):
        train(Document.from_text("\u00ad\n", [(0, 2, "X")]))
