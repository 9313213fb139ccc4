"""CRFsuite's data files: reading, writing, and the model that is trained on them."""

import json
from itertools import pairwise

import pytest
from feature_dicts import corpus

from chainfield import CRF, ChainfieldError, Document, load, train
from chainfield.crfsuite import ItemSequence
from chainfield.data.formats import ReadRequest, WriteRequest, crfsuite

SAMPLE = "@weight:2.5\nB-NP\tw=12\\:30\tlen:-5e-1\t\tw=New York\n:\tback\\\\:2\tc\\d:\n\nO\n@\té\n"


def parsed(path):
    tags, tokens, lengths, weights = [], [], [], []
    for document in crfsuite.read(path, ReadRequest()):
        own = document.attributes
        entries = list(zip(own.names.tolist(), own.values.tolist(), strict=True))
        tags += document.tags
        tokens += [entries[first:stop] for first, stop in pairwise(own.starts)]
        lengths += [rows.stop - rows.start for rows in document.sentences]
        weights += own.sequence_weights.tolist()
    return tags, tokens, lengths, weights


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        SAMPLE.replace("\n", "\r\n"),
        "\ufeff\n\n" + SAMPLE.replace("\n\n", "\n\t\n \n"),
        SAMPLE.replace("\n", "\t\n"),
        SAMPLE.replace("2.5\n", "2.5\t"),
    ],
)
def test_escapes_values_and_weights(write, text):
    assert parsed(write("data", text)) == (
        ["B-NP", ":", "O", "@"],
        [[("w=12:30", 1), ("len", -0.5), ("w=New York", 1)], [("back\\", 2), ("c\\d", 1)], [], [("é", 1)]],
        [2, 2],
        [2.5, 1],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A\tx\nB\turl=http://a\n", r"line 2: in 'url=http://a', what follows the colon"),
        ("A\tx:nan\n", "line 1: in 'x:nan'"),
        ("A\tx:0,5\n", "line 1: in 'x:0,5'"),
        ("A\tx\n\ty\n", "line 2: there is no label"),
        ("@weight:-1\nA\tx\n", "line 1: '@weight:-1' is no weight"),
        ("A\tx\n\n@weight:2\n\nA\tx\n", "line 3: this weight has no sequence"),
        ("A,x\nB,y\n", "line 1: 'A,x' has no tab"),
        ("A\tx\nB y\n", "line 2: 'B y' has no tab"),
        ("\n\n", "no tokens"),
    ],
)
def test_bad_lines_are_named(write, text, message):
    with pytest.raises(ChainfieldError, match=message):
        train(write("data", text), format="crfsuite")


def test_other_documents_are_written_with_their_columns_as_attributes(write):
    content = crfsuite.write(Document.from_sentences([["12:30", "a\\"]], [["A:", "B"]]), WriteRequest())
    attributes = [[("word=12:30", 1), ("__BOS__", 1)], [("word=a\\", 1), ("__EOS__", 1)]]
    assert parsed(write("data", content))[:2] == (["A:", "B"], attributes)


def test_the_commands_train_the_model_of_the_estimator(chainfield, write):
    def spelled(X, y):
        lines = []
        for number, (tokens, labels) in enumerate(zip(X, y, strict=True)):
            lines.append(f"@weight:{1 + number % 4}")
            for item, label in zip(ItemSequence(tokens).items(), labels, strict=True):
                fields = ("{}:{!r}".format(name.replace(":", "\\:"), value) for name, value in item.items())
                lines.append("\t".join([label, *fields]))
            lines.append("")
        return "\n".join(lines) + "\n"

    X, y = corpus(120)
    crf = CRF(c2=9, all_possible_transitions=True).fit(X[:20], y[:20], sample_weight=[1, 2, 3, 4] * 5)
    write("train", spelled(X[:20], y[:20]))
    write("test", spelled(X[20:], y[20:]))
    write("unlabelled", spelled(X[20:], [[""] * len(row) for row in y[20:]]))
    chainfield("train", "train", "--format", "crfsuite", "--c2", 9, "--dev", "test", "-o", "model")
    tagged = chainfield("tag", "model", "test", "unlabelled", "--format", "crfsuite").stdout
    assert tagged == 2 * spelled(X[20:], crf.predict(X[20:]))
    scores = json.loads(chainfield("eval", "model", "test", "--format", "crfsuite", "--json").stdout)
    assert scores["accuracy"] == pytest.approx(crf.score(X[20:], y[20:]))
    assert "CRFsuite data file" in chainfield("tag", "model", stdin="raw text", fails=True).stderr


def test_a_model_of_the_first_release_tags_as_it_did(repository, write):
    tagger = load(repository / "tests/fixtures/format1-attributes.model")
    [document] = crfsuite.read(write("data", "\tword=Три\n\tword=дня\n"), ReadRequest(labelled=False))
    assert tagger.tag(document).tags == ["VERB", "NOUN"]
    assert tagger.chain([document]).viterbi()[1].sum() == pytest.approx(7.86753, rel=1e-4)


def test_options_that_make_features_are_refused(write):
    with pytest.raises(ChainfieldError, match="template"):
        train(write("data", "A\tx\n"), format="crfsuite", template=write("template", "U:%x[0,0]\n"))


def test_a_file_without_attributes_cannot_join_them(write):
    with pytest.raises(ChainfieldError, match=r"other\.conll, line 1: .*format"):
        train([write("data.crfsuite", "A\tx\n"), write("other.conll", "x A\n")])
