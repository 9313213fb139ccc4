"""Rules always get their label, and the chain decodes round them."""

import pickle

import numpy as np
import pytest
from click.testing import CliRunner

from chainfield import ChainfieldError, Document, load, tag_files, train
from chainfield.cli.train import command
from chainfield.errors import LimitError
from chainfield.features.derived import patterns
from chainfield.report.explain import explain_html

SENTENCES = [["Ann", "Berg", "left", "Oslo"], ["Bo", "saw", "New", "York", "today"], ["we", "met", "Ann"]] * 5
TAGS = [["B-PER", "I-PER", "O", "B-LOC"], ["B-PER", "O", "B-LOC", "I-LOC", "O"], ["O", "O", "B-PER"]] * 5
DATA = Document.from_sentences(SENTENCES, TAGS)


@pytest.fixture
def listing(tmp_path):
    def write(text, name="rules.tsv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def found(tagger, text, **wanted):
    return [(text[span.start : span.end], span.label) for span in tagger.tag(text, **wanted).spans]


@pytest.mark.parametrize("model", ["crf", "memm", "hmm"])
def test_rules_bind_a_saved_model_and_bring_new_labels(model, listing, tmp_path):
    rules = listing("oslo\tPER\n/INV-\\d+/\tINVOICE\nBo\tO\n")
    train(DATA, model=model, rules=rules, threads=1).save(tmp_path / "m")
    rules.unlink()
    tagger, text = pickle.loads(pickle.dumps(load(tmp_path / "m"))), "Ann Berg left Oslo\nBo saw INV-12 today"
    expected = [("Ann Berg", "PER"), ("Oslo", "PER"), ("INV-12", "INVOICE")]
    assert found(tagger, text) == found(tagger, text, min_confidence=0.5) == expected
    tagged = tagger.tag(text, confidence=True, nbest=5)
    assert [span.confidence for span in tagged.spans[1:]] == pytest.approx([1, 1])
    assert {one.tags[-1] for one in tagged.alternatives[0]} == {"B-PER"}
    page = explain_html(tagger, text)
    assert "INVOICE" in page and "nan" not in page.split("<body")[1]


def test_the_other_tokens_get_the_best_path_that_agrees_with_the_rule(listing):
    words = ["Bo", "saw", "New", "York"]
    free = train(DATA, threads=1).tag(words, nbest=10_000).alternatives[0]
    agreeing = [one for one in free if one.tags[-1] == "B-PER"]
    ruled = train(DATA, rules=listing("York\tPER\n"), threads=1).tag(words, nbest=1).alternatives[0][0]
    assert ruled.tags == agreeing[0].tags
    assert ruled.probability == pytest.approx(agreeing[0].probability / sum(one.probability for one in agreeing))


@pytest.mark.parametrize("first", ["B", "I"])
def test_a_match_does_not_grow_in_iob2_or_iob1(first, listing):
    data = Document.from_sentences([["a", "b", "c", "."]] * 9, [[f"{first}-X", "I-X", "I-X", "O"]] * 9)
    tagger = train(data, template=listing("U0:%x[0,0]\nB\n", "t"), rules=listing("b\tX\n"), threads=1)
    assert ("b", "X") in found(tagger, "a b c .")


def test_without_a_match_the_answers_are_the_models(listing):
    plain, ruled = (train(DATA, rules=rules, threads=1) for rules in (None, listing("zzz\tNEW\n")))
    first, second = (tagger.tag("Bo left New Oslo", confidence=True) for tagger in (plain, ruled))
    assert first.tags == second.tags and np.allclose(first.confidences, second.confidences)


def test_plain_tags(listing):
    data = Document.from_sentences([["the", "cat"]] * 3, [["DET", "NOUN"]] * 3)
    assert train(data, rules=listing("/\\d+/\tNUM\n")).tag(["the", "12", "cat"]).tags == ["DET", "NUM", "NOUN"]


@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        ("new york\tA\nNew York Times\tB", "NEW  YORK, the New York Times", ["NEW  YORK/A", "New York Times/B"]),
        ("York\tA", "Yorkshire", []),
        ("Yahoo! Japan\tA\n/Corp\\. Ltd/\tB", "Yahoo! Japan. Corp. Ltd", ["Yahoo! Japan/A", "Corp. Ltd/B"]),
        ("/\\d{3}/\tA", "1234 567 x890", ["567/A"]),
        ("/Ann|Anna/\tA", "Anna ann", ["Anna/A"]),
        ("/ann/i\tA", "Ann", ["Ann/A"]),
        ("/\\s*x*/\tA", " y xx  ", ["xx/A"]),
        ("/\\d[\\d\\s]*/\tA", "1 2\n3", ["1 2/A", "3/A"]),
        ("/\\d+/\tA\n/1./\tB\n13\tC", "12 13", ["12/A", "13/C"]),
        ("/(?<=No\\. )\\d+/\tA", "No. 5 of 6", ["5/A"]),
        ("北京\tA", "我在北京住", ["北京/A"]),
        ("\ufeff# ours\r\nphrase\tlabel\r\n\r\nO'Neil \t\t A \r\n", "O’Neil", ["O’Neil/A"]),
        ("Our rules\nLabel\tPattern\nA\t/\\d/", "1 x", ["1/A"]),
        ("Sony\tLABEL", "Sony", ["Sony/LABEL"]),
        ("a\tA", "", []),
    ],
)
def test_rules_alone(rules, text, expected, listing):
    assert list(map("/".join, found(train(rules=listing(rules)), text))) == expected


def test_the_command_needs_no_data_and_the_model_can_be_scored(listing, tmp_path):
    done = CliRunner().invoke(command, ["--rules", str(listing("Oslo\tLOC\n")), "-o", str(tmp_path / "m")])
    assert done.exit_code == 0, done.output
    gold = Document.from_text("Oslo and Rome", [(0, 4, "LOC"), (9, 13, "LOC")])
    assert load(tmp_path / "m").evaluate(gold).headline[1] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("/(a/\tX", "missing \\)"),
        ("/\\d+\tX", "not closed"),
        ("/(?r)a/\tX", "backwards"),
        ("X\t/a+/", "where its label should"),
        ("Oslo LOC", "stands alone"),
        ("ROME\tPER", "LOC on line 1"),
        ("/((a{999}){999}){999}/\tX", "repeats"),
    ],
)
def test_a_bad_rule_is_named_with_its_line(line, problem, listing):
    with pytest.raises(ChainfieldError, match=f"rules.tsv, line 2: .*{problem}"):
        train(DATA, rules=listing(f"Rome\tLOC\n{line}\n"))


def test_no_pattern_hangs(listing, monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.05)
    with pytest.raises(LimitError, match="on line 2 of its list"):
        train(rules=listing("a\tA\n/(a|aa)+$/\tX\n")).tag("a" * 80 + "!")


def test_a_pattern_in_a_word_list_is_a_feature(listing, tmp_path):
    numbers = np.random.default_rng(0).integers(10**5, 10**6, 200).tolist()
    # Only the sum of two digits' parities tells a code, which no default feature can see.
    is_code = [(number // 1000 + number // 100) % 2 == 0 for number in numbers]
    data = [
        Document.from_text(f"see K{n} now", [(4, 11, "CODE")] if code else [])
        for n, code in zip(numbers, is_code, strict=True)
    ]
    codes = listing("/K\\d\\d([02468]{2}|[13579]{2})\\d\\d/\tcode\n")
    train(data[:150], lexicon=codes, threads=1).save(tmp_path / "m")
    for case in (str, str.upper):
        tagged = load(tmp_path / "m").tag_all(case(document.text) for document in data[150:])
        assert [bool(document.spans) for document in tagged] == is_code[150:]


BANKS = [
    Document.from_text(f"The Bank of {place} grew", [(4, 16, "ORG"), (12, 16, "LOC")]) for place in ("Oslo", "Peru")
]
BANKS = [*BANKS, Document.from_text("we like Rome", [(8, 12, "LOC")])] * 10


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("grew\tVERB", ["Bank of Oslo/ORG", "Oslo/LOC", "grew/VERB"]),
        ("Oslo\tCITY", ["Bank of Oslo/ORG", "Oslo/CITY"]),
        ("Bank\tWORD", ["Bank of Oslo/ORG", "Bank/WORD", "Oslo/LOC"]),
        ("Bank of Oslo\tBANK", ["Bank of Oslo/BANK", "Oslo/LOC"]),
        ("Bank of Oslo\tORG\nof Oslo\tPART\n/Oslo/\tA\nOslo\tB", ["Bank of Oslo/ORG", "of Oslo/PART", "Oslo/B"]),
        ("The Bank\tA\nBank of Oslo\tORG", ["The Bank/A", "Bank of Oslo/ORG", "Oslo/LOC"]),
        ("Bank of Oslo\tO\nOslo\tCITY", []),
    ],
)
def test_among_nested_spans_every_match_is_a_span(rules, expected, listing, tmp_path):
    train(BANKS, rules=listing(rules), threads=1).save(tmp_path / "m")
    tagger, text = load(tmp_path / "m"), "The Bank of Oslo grew"
    assert list(map("/".join, found(tagger, text))) == expected
    tagged = tagger.tag(text, confidence=True, nbest=3)
    matches = [span for span in tagged.spans if f"{span.text}\t{span.label}" in rules]
    assert all(span.confidence == 1 for span in matches)
    for one in tagged.alternatives[0]:
        assert {(span.start, span.end, span.label) for span in one.spans} >= {
            (span.start, span.end, span.label) for span in matches
        }


def test_redaction_removes_what_rules_give_a_column_of_spans(listing, capfdbinary):
    data = Document.from_sentences([["we", "met", "Ann"]] * 9, [["PRON\tO", "VERB\tO", "PROPN\tB-PER"]] * 9)
    tagger = train(data, label="pos,ne", rules=listing("we\tVERB\nBo Ek\tPER\nEk AB\tPROPN\tORG\n"), threads=1)
    tag_files(tagger, listing("we met Bo Ek AB\n", "raw.txt"), to="redacted")
    assert capfdbinary.readouterr().out == b"we met [PER]\n"


def test_a_match_outlives_the_span_round_it(listing):
    tagger = train(BANKS, rules=listing("Oslo\tCITY"), threads=1)
    assert tagger.tag("The Bank of Oslo grew").tags == ["O", "B-ORG", "I-ORG", "I-ORG", "O"]
    strict = tagger.tag("The Bank of Oslo grew", min_confidence=1, confidence=True)
    assert strict.tags == ["O", "O", "O", "B-CITY", "O"] and strict.confidences[3] == 1
    assert [span.text for span in strict.spans] == ["Oslo"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("big cats\tVERB", ["VERB O", "VERB O"]),
        ("big cats\tPER", ["PROPN B-PER", "PROPN I-PER"]),
        ("big cats\tANIMAL", ["ADJ B-ANIMAL", "NOUN I-ANIMAL"]),
        ("big cats\tSYM\tO", ["SYM O", "SYM O"]),
        ("word\tpos\tne\nbig cats\tNOUN\tPER", ["NOUN B-PER", "NOUN I-PER"]),
    ],
)
def test_a_rule_fills_some_of_several_columns(rule, expected, listing, tmp_path):
    sentences = [["big", "cats", "purr"], ["Ann", "Berg", "purr"]] * 9
    tags = [["ADJ\tO", "NOUN\tO", "VERB\tO"], ["PROPN\tB-PER", "PROPN\tI-PER", "VERB\tO"]] * 9
    data = Document.from_sentences(sentences, tags)
    train(data, label="pos,ne", rules=listing(rule), threads=1).save(tmp_path / "m")
    tagger = load(tmp_path / "m")
    assert [tag.replace("\t", " ") for tag in tagger.tag(sentences[0]).tags] == [*expected, "VERB O"]
    assert tagger.tag(sentences[1]).tags == tags[1]
