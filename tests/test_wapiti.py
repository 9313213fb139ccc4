"""Wapiti's templates and models, and export. The oracles are Python's `re`, CRFsuite, and Wapiti's own output."""

import itertools
import pickle
import random
import re
from dataclasses import replace

import numpy as np
import pytest
from thread_ranks import on_ranks

from chainfield import ChainfieldError, Document, convert, evaluate_predictions, export, load, tag_files, train
from chainfield.document import Column
from chainfield.features.crfpp import read_template
from chainfield.features.patterns.expressions import Expression
from chainfield.features.patterns.packing import unpacked
from chainfield.features.patterns.syntax import Pattern
from chainfield.features.sources.patterns import PatternSource
from chainfield.labels import TokenSpans
from chainfield.models.linear.naming import with_template_names
from chainfield.models.run import Run
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_strings

# Its weights are u:a for I-X; b for I-X to O; and *:b for O, and for the step from O to B-X.
SMALL_MODEL = (
    b"#mdl#2#4\n#rdr#3/0/0\n9:u:%x[0,0],\n1:b,\n9:*:%X[0,0],\n#qrk#3\n3:B-X,\n3:I-X,\n1:O,\n"
    b"#qrk#3\n3:u:a,\n1:b,\n3:*:b,\n1=0x1p+1\n8=0x1p-1\n14=0x1p+0\n21=0x1.8p+1\n"
)
CRFPP = "U0:%x[0,0]\nU1:%x[-1,0]/%x[1,0]\nU2:%x[-5,0]\nU3:%x[2,0]\nB\n"
WAPITI = '*\nU:%X[0,0] # word\n*:%m[0,0,".$"]\nb:%t[-1,0,"^\\u"]\nu:%x[@-1,0]/%x[7,0]\n'
WORDS = ["a", "B", "é", "Éa", "x_B-1", "10", "%"]
SPELLINGS = {
    "IOB2": [["O"], ["B-X"], ["B-X", "I-X"], ["B-Y", "I-Y", "I-Y"]],
    "BIOES": [["O"], ["S-X"], ["B-X", "E-X"], ["B-Y", "I-Y", "E-Y"]],
    "GROBID": [["I-<other>"], ["I-<x>"], ["I-<x>", "<x>"], ["I-<y>", "<y>", "<y>"]],
    "plain": [["N"], ["V", "N"]],
}


def corpus(spelling):
    rng = random.Random(0)
    sentences = (itertools.chain(*rng.choices(SPELLINGS[spelling], k=3)) for _ in range(25))
    return "\n".join("".join(f"{rng.choice(WORDS)} {tag}\n" for tag in tags) for tags in sentences)


def new_sentences():
    rng = random.Random(1)
    return [rng.choices([*WORDS, "new"], k=rng.randint(1, 9)) for _ in range(150)]


def tags_of(tagger, sentences):
    return [list(document.labels) for document in tagger.tag_all(sentences, threads=1)]


def test_expressions_match_as_pythons_do():
    atoms = {"a": "a", ".": ".", r"\d": "[0-9]", r"\U": "[^A-Z]", r"\.": r"\.", r"\p": r"[.$]", r"\$": r"\$"}
    repeats, rng = {"": "", "*": "*?", "?": "?"}, random.Random(0)
    values = ["".join(rng.choices("aA1.$é", k=rng.randrange(6))).encode() for _ in range(60)]
    for _ in range(300):
        steps = [(rng.choice(list(atoms)), rng.choice(list(repeats))) for _ in range(rng.randrange(5))]
        start, end = rng.choice(["", "^"]), rng.choice(["", "$"])
        ours = Expression.parse(start + "".join(map("".join, steps)) + end)
        theirs = re.compile((start + "".join(atoms[atom] + repeats[repeat] for atom, repeat in steps) + end).encode())
        assert ours.first_matches(values) == [found and found[0] for found in map(theirs.search, values)]


def test_an_expression_that_would_backtrack_for_ever_is_answered():
    assert Expression.parse("a*" * 40 + "a?" * 40 + "b").first_matches([b"a" * 5000]) == [None]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("u%X[0,0]/%x[-1,0]", ["uab/_x-1", "uÉ/Ab"]),
        ("u%x[-5,0]%x[5,0]", ["u_x-#_x+4", "u_x-4_x+#"]),
        ("u%x[@1,0]%x[@-1,0]%x[@0,0]%x[@3,0]", ["uAbÉ_x-1_x+1"] * 2),
        (r'u%t[0,0,"^\u"]%M[0,0,"\a"]', ["utruea", "ufalse"]),
        ('u%m[1,0,"..$"]', ["uÉ", "u+1"]),
    ],
)
def test_macros_give_wapitis_names(line, names):
    source, document = PatternSource([Pattern.parse(line)]), Document.from_sentences([["Ab", "É"]])
    assert list(source.named_features(document, range(2))) == [[(name, 1.0)] for name in names]
    index = FingerprintIndex()
    attributes = source.features([document], index.add).attributes
    assert index.fingerprints[attributes].tolist() == fingerprint_strings(names)[:, 0].tolist()


@pytest.mark.parametrize("line", ["u%t[0,0]", 'u%x[0,0,"a"]', 'u%m[0,0,"a**"]', 'u%t[0,0,"a]', "*%x[0,1]"])
def test_a_bad_pattern_is_named(write, line):
    with pytest.raises(ChainfieldError, match=r"bad\.template.*line 2"):
        read_template(write("bad.template", f"*\n{line}"), 1)


def test_an_opened_model_has_no_constraints_and_can_be_saved(write, tmp_path):
    tagger = load(write("small.wapiti", SMALL_MODEL))
    tagger.save(tmp_path / "saved")
    for copy in (tagger, load(tmp_path / "saved"), pickle.loads(pickle.dumps(tagger))):
        assert tags_of(copy, [["a"], ["a", "B"], ["b", "b"]]) == [["I-X"], ["I-X", "O"], ["O", "B-X"]]
    [span] = tagger.tag(["a"], confidence=True).spans
    assert span.confidence == pytest.approx((np.exp(2) + 1) / (np.exp(2) + 2))


def test_a_model_that_is_cut_short_or_wrong_is_refused(write):
    changes = [(b"21=", b"24="), (b"0x1p+1", b"nan"), (b"3:u:a", b"4:u:a"), (b"#2#", b"#1#"), (b"3:I-X", b"3:B-X")]
    cut = [SMALL_MODEL[:size] for size in range(len(SMALL_MODEL))]
    for content in [*cut, *(SMALL_MODEL.replace(*change) for change in changes)]:
        with pytest.raises(ChainfieldError, match=r"bad\.wapiti"):
            load(write("bad.wapiti", content))


@pytest.mark.parametrize(
    ("name", "data"), [("grobid-date", "wapiti/grobid-date.data"), ("extensions", "crfpp/chunking/test.data")]
)
def test_the_labels_are_wapitis(corpora, tmp_path, name, data):
    folder = corpora / "formats"
    export(folder / f"wapiti/{name}.wapiti", tmp_path / "again", to="wapiti")
    for model in (folder / f"wapiti/{name}.wapiti", tmp_path / "again"):
        tag_files(load(model), folder / data, tmp_path / "out", threads=1)
        tags = [line.split()[-1] for line in (tmp_path / "out").read_text("utf-8").split("\n") if line.strip()]
        assert tags == (folder / f"wapiti/{name}.expected").read_text("utf-8").split()


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("template", [CRFPP + "B1:%x[-1,0]\n", WAPITI], ids=["crfpp", "wapiti"])
def test_a_model_exported_to_wapiti_has_the_same_probabilities(write, tmp_path, spelling, template):
    tagger = train(write("a.conll", corpus(spelling)), template=write("template", template), threads=1)
    tagger.save(tmp_path / "model")
    export(tmp_path / "model", tmp_path / "exported", to="wapiti")
    opened, documents = load(tmp_path / "exported"), [Document.from_sentences(new_sentences())]
    assert opened.labels.constraints is None
    assert np.allclose(opened.chain(documents).marginals(), tagger.chain(documents).marginals())
    assert tags_of(opened, new_sentences()) == tags_of(tagger, new_sentences())


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_crfsuite_gives_the_tags_of_a_template(write, tmp_path, spelling):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    template = write("template", "U0:%x[0,0]\nU1:%x[-1,0]\nU2:%x[1,0]\nB\n")
    tagger = train(write("a.conll", corpus(spelling)), template=template, threads=1)
    export(tagger, tmp_path / "exported", to="crfsuite")
    peer = pycrfsuite.Tagger()
    peer.open(str(tmp_path / "exported"))
    for words, tags in zip(new_sentences(), tags_of(tagger, new_sentences()), strict=True):
        windows = zip(words, ["_B-1", *words], [*words[1:], "_B+1"], strict=False)
        assert peer.tag([[f"U{number}:{word}" for number, word in enumerate(window)] for window in windows]) == tags


@pytest.mark.parametrize("markers", [("BOS", "EOS"), ()])
@pytest.mark.parametrize("spelling", ["IOB2", "BIOES", "plain"])
def test_crfsuite_gives_the_tags_of_ready_attributes(write, tmp_path, spelling, markers):
    pycrfsuite = pytest.importorskip("pycrfsuite")

    def attributes(words, markers):
        # The values differ, so that no two paths tie.
        tokens = [{f"w={word}": 1, "place": place**0.5} for place, word in enumerate(words)]
        for token, marker in zip((tokens[0], tokens[-1]), markers, strict=False):
            token[marker] = 1
        return tokens

    def line(tag, values):
        return tag + "".join(f"\t{name}:{value}" for name, value in values.items()) + "\n"

    def written(name, sentences):
        rows = (zip(tags, attributes(words, markers), strict=True) for words, tags in sentences)
        return write(name, "\n".join("".join(itertools.starmap(line, one)) for one in rows))

    sentences = [(block.split()[::2], block.split()[1::2]) for block in corpus(spelling).split("\n\n")]
    tagger = train(written("train.crfsuite", sentences), threads=1)
    if not markers and spelling != "plain":
        with pytest.raises(ChainfieldError, match="__BOS__"):
            export(tagger, tmp_path / "exported", to="crfsuite")
        return
    export(tagger, tmp_path / "exported", to="crfsuite")
    peer = pycrfsuite.Tagger()
    peer.open(str(tmp_path / "exported"))
    assert sorted(peer.labels()) == sorted(tagger.origin.tags)
    given = [(words, peer.tag(attributes(words, markers))) for words in new_sentences()]
    tag_pairs = tagger.evaluate(written("test.crfsuite", given)).tag_pairs
    assert all(theirs == ours for theirs, ours in tag_pairs)


def test_ranks_pool_the_names_that_each_has_seen(write):
    shards = [Document.from_sentences([words], [["N", "V"]]) for words in (["a", "B"], ["é", "c"])]
    template = write("template", WAPITI)
    model, file = train(shards, template=template, threads=1).model, read_template(template, 1)

    def named(ranks):
        return with_template_names(replace(model, names=None), file, [shards[ranks.rank]], Run(ranks=ranks), None).names

    for names in on_ranks(2, named):
        assert unpacked(names.states) == unpacked(model.names.states)
        assert unpacked(names.edges) == unpacked(model.names.edges)


def test_what_cannot_be_exported_is_refused(write, tmp_path):
    data, words = write("a.conll", corpus("plain")), write("words.txt", "a\n")
    refusals = [
        ({}, "wapiti", "cannot be exported"),
        ({"template": write("crfpp", CRFPP), "lexicon": words}, "wapiti", "cannot be exported"),
        ({"template": write("crfpp", CRFPP), "model": "memm"}, "crfsuite", "cannot be exported"),
        ({"template": write("far", "U:%x[6,0]")}, "wapiti", "small letter"),
        ({"template": write("edges", WAPITI)}, "crfsuite", "features of transitions"),
    ]
    for options, toolkit, message in refusals:
        with pytest.raises(ChainfieldError, match=message):
            export(train(data, threads=1, **options), tmp_path / "exported", to=toolkit)
    assert not (tmp_path / "exported").exists()


def test_grobids_tags_are_scored_as_fields(write):
    rows = "1 I-<day>\n2 {}\nof I-<month>\nMay <month>\n"
    scores = evaluate_predictions(
        write("found.conll", rows.format("<day>")), write("gold.conll", rows.format("I-<day>"))
    )
    assert (scores.gold_spans, scores.predicted_spans) == ({"<day>": 2, "<month>": 1}, {"<day>": 1, "<month>": 1})
    assert scores.correct_spans == {"<month>": 1}
    # Among other span tags, I-<day> goes on with a span as ever.
    assert len(TokenSpans.from_tags(Column.of(["B-<day>", "I-<day>"]), np.array([0, 2])).starts) == 1


def test_grobids_tags_keep_their_spelling_on_the_default_features(write):
    data = write("a.conll", "1 I-<day>\n2 I-<day>\nof I-<month>\nMay <month>\n\n" * 9)
    tagged = train(data, threads=1).tag(["1", "2", "of", "May"], confidence=True)
    assert list(tagged.labels) == ["I-<day>", "I-<day>", "I-<month>", "<month>"]
    assert [(span.text, span.label) for span in tagged.spans] == [("1", "<day>"), ("2", "<day>"), ("of May", "<month>")]
    assert min(tagged.confidences) > 0.5


@pytest.mark.parametrize(("encoding", "word"), [("latin-1", "é"), ("euc-jp", "日"), ("cp1251", "да")])
def test_a_model_in_another_encoding_needs_its_name(write, tmp_path, encoding, word):
    name = f"u:{word}".encode(encoding)
    path = write("m", SMALL_MODEL.replace(b"3:u:a,", b"%d:%b," % (len(name), name)))
    for wrong in None, "utf-8", "utf-16", "nonsense":
        with pytest.raises(ChainfieldError, match=r"not UTF-8.*--encoding"):
            load(path, encoding=wrong)
    load(path, encoding=encoding).save(tmp_path / "saved")
    assert tags_of(load(tmp_path / "saved"), [[word], ["ŋ"]]) == [["I-X"], ["B-X"]]


def test_a_match_that_cuts_a_character_is_no_sign_of_another_encoding(write):
    model = SMALL_MODEL.replace(b"9:u:%x[0,0]", b'14:u:%m[0,0,".$"]').replace(b"3:u:a,", b"3:u:\xa9,")
    assert tags_of(load(write("m", model), encoding="latin-1"), [["é"]]) == [["I-X"]]


def test_a_converted_file_trains_a_model_that_crfsuite_can_hold(write, tmp_path):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    convert(write("a.conll", corpus("BIOES")), tmp_path / "a.crfsuite", to="crfsuite")
    export(train(tmp_path / "a.crfsuite", threads=1), tmp_path / "out", to="crfsuite")
    theirs = pycrfsuite.Tagger()
    theirs.open(str(tmp_path / "out"))
    assert {theirs.tag([[f"word={word}", "__BOS__", "__EOS__"]])[0] for word in WORDS} <= {"O", "S-X"}


def test_a_model_that_reads_each_line_alone_is_refused(write):
    with pytest.raises(ChainfieldError, match="--me"):
        load(write("m", SMALL_MODEL.replace(b"#rdr#3/0/0", b"#rdr#3/0/1")))


def test_a_model_is_exported_in_the_encoding_of_its_training_files(write, tmp_path):
    data, out = write("a.conll", ("я P\nда N\n\nда N\nя P\n\n" * 3).encode("cp1251")), tmp_path / "out"
    train(data, template=write("t", CRFPP), encoding="cp1251").save(tmp_path / "model")
    export(tmp_path / "model", out, to="wapiti")
    assert "u0:да,".encode("cp1251") in out.read_bytes()
    assert tags_of(load(out, encoding="cp1251"), [["я"], ["да"]]) == [["P"], ["N"]]
    with pytest.warns(UserWarning, match="Convert the text to UTF-8"):
        export(train(data, template=write("t", WAPITI), encoding="cp1251"), out, to="wapiti")
    assert tags_of(load(out), [["да", "я"]]) == [["N", "P"]]


def test_going_on_from_a_model_in_another_encoding_keeps_its_features(write, tmp_path):
    earlier = write("m", SMALL_MODEL.replace(b"3:u:a,", b"3:u:\xe9,"))
    later = train(write("a.conll", "z B-X\n\ny O\n"), from_=earlier, encoding="latin-1")
    [chain], [unseen] = (later.chains([Document.from_sentences([["z", word]])]).values() for word in "éq")
    assert chain.marginals()[1, 1] > unseen.marginals()[1, 1] + 0.1
    export(later, tmp_path / "out", to="wapiti")
    assert b"u:\xe9," in (tmp_path / "out").read_bytes()
