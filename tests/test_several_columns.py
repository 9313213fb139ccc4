"""One model for several columns, and labels whose parts share weights."""

import json
import random
import re
from itertools import product

import numpy as np
import pytest
from thread_ranks import on_ranks

from chainfield import Document, distill, load, tag_files, train
from chainfield.errors import DataWarning, InputError, ModelFileError
from chainfield.jobs.train import train_shard
from chainfield.jobs.training_job import TrainingJob
from chainfield.labels import LabelSet
from chainfield.linear.parts.spelling import find_parts
from chainfield.models.options import Options
from chainfield.report import explain_html
from chainfield.runtime import store

CASES = {"a": "Nom", "u": "Acc", "e": "Dat"}


def sentences():
    """An adjective, a noun, a verb and a name. The ending gives the case, and an s the plural."""
    choose = random.Random(0).choice
    for _ in range(120):
        ending, plural = choose(list(CASES)), choose(["", "s"])
        feats = f"Case={CASES[ending]}|Number={'Plur' if plural else 'Sing'}"
        adjective, noun = choose(["nov", "star", "mal"]), choose(["dom", "grad", "les"])
        name = [
            (word, "PROPN", "_", tag) for word, tag in choose([[("Jo", "B-PER")], [("Al", "B-PER"), ("Li", "I-PER")]])
        ]
        yield [
            (f"{adjective}{ending}{plural}", "ADJ", feats, "O"),
            (f"{noun}{ending}{plural}", "NOUN", feats, "O"),
            ("vidi", "VERB", "Tense=Pres", "O"),
            *name,
        ]


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    path, lines = tmp_path_factory.mktemp("columns") / "train.conllu", []
    for sentence in sentences():
        lines.append(f"# text = {' '.join(row[0] for row in sentence)}")
        lines += [f"{n}\t{w}\t_\t{u}\t_\t{f}\t_\t_\t_\tNE={ne}" for n, (w, u, f, ne) in enumerate(sentence, 1)] + [""]
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="module")
def tagger(treebank):
    return train(treebank, label=["upos", "feats", "NE"])


def test_raw_text_becomes_conllu_with_every_column(tagger, write, tmp_path):
    tagger.save(tmp_path / "m")
    tag_files(load(tmp_path / "m"), write("in.txt", "malus mostus vidi Al Li\n"), tmp_path / "out", to="conllu")
    rows = [line.split("\t") for line in (tmp_path / "out").read_text().splitlines() if "\t" in line]
    assert [row[3] for row in rows] == ["ADJ", "NOUN", "VERB", "PROPN", "PROPN"]
    assert rows[1][5] == "Case=Acc|Number=Plur"
    assert [row[9] for row in rows[2:]] == ["NE=O", "NE=B-PER", "NE=I-PER"]


def test_json_has_a_list_for_each_column(tagger, write, tmp_path):
    tag_files(tagger, write("in.jsonl", '{"tokens": ["vidi", "Jo"]}'), tmp_path / "out", confidence=True, nbest=2)
    record = json.loads((tmp_path / "out").read_text())
    assert (record["upos"], record["feats"], record["NE"]) == (["VERB", "PROPN"], ["Tense=Pres", "_"], ["O", "B-PER"])
    assert record["nbest"][0]["tags"] == ["VERB|Tense=Pres|O", "PROPN|_|B-PER"]


def test_a_column_of_span_tags_is_well_formed(tagger):
    for ranking in tagger.tag(["Li", "vidi", "Li"], nbest=50).alternatives:
        for one in ranking:
            spelled = "".join(tag.split("\t")[2][0] for tag in one.tags)
            assert not spelled.startswith("I") and "OI" not in spelled


def test_a_column_of_span_tags_gives_spans_with_their_probabilities(tagger, write, tmp_path):
    tagged = tagger.tag(["Al", "Li", "Xo"], confidence=True, nbest=10_000)
    [ranking] = tagged.alternatives
    assert sum(one.probability for one in ranking) == pytest.approx(1)
    assert tagged.spans[0].text.startswith("Al Li")
    length = len(tagged.spans[0].text.split())
    spelled = [("".join(tag.split("\t")[2][0] for tag in one.tags), one.probability) for one in ranking]
    agreeing = [chance for letters, chance in spelled if re.match(f"BI{{{length - 1}}}(?!I)", letters)]
    assert tagged.spans[0].confidence == pytest.approx(sum(agreeing))

    tag_files(tagger, write("in.txt", "mala doma vidi Al  Li\n"), tmp_path / "out", to="redacted")
    assert (tmp_path / "out").read_text() == "mala doma vidi [PER]\n"


def test_two_columns_of_span_tags_give_spans_within_spans(write, tmp_path):
    path = write("a.conll", "Bank B-ORG O\nof I-ORG O\nPeru I-ORG B-LOC\nshut O O\n\n" * 5)
    tagger, text = train(path, label="1,2"), write("in.txt", "Bank of Peru shut\n")
    assert [span.text for span in tagger.tag("Bank of Peru shut").spans] == ["Bank of Peru", "Peru"]
    with pytest.warns(DataWarning, match="lie inside another"):
        tag_files(tagger, text, tmp_path / "out", to="inline")
    assert (tmp_path / "out").read_text() == "<ORG>Bank of Peru</ORG> shut\n"
    assert distill(tagger, [text] * 3, vectors=False).span_columns == ["1", "2"]


def test_eval_scores_each_column_and_all(tagger):
    tags = ["NOUN\tTense=Pres\tO", "PROPN\tX=Y\tB-PER", "VERB\tTense=Pres\tO", "PROPN\tX=Y\tO"]
    scores = tagger.evaluate(Document.from_sentences([["vidi", "Jo"]] * 2, [tags[:2], tags[2:]]))
    shown = scores.as_dict()
    assert shown["accuracy"] == 0.25
    assert [column["accuracy"] for column in shown["columns"].values()] == [0.75, 0.5, 0.75]
    assert (shown["columns"]["NE"]["precision"], shown["columns"]["NE"]["recall"]) == (0.5, 1.0)
    assert ["all", "columns", "accuracy", "25.00%"] in map(str.split, scores.table().splitlines())


def test_the_features_of_a_token_add_up_to_its_scores(tagger):
    document = tagger.tag(["mala", "doma"])
    sums = [table.sum(axis=0) for _, table in tagger.model.contributions(document, range(2))]
    np.testing.assert_allclose(sums, tagger.model.scores([document])[0].emissions, atol=1e-9)
    assert "Case=Nom" in explain_html(tagger, "mala doma")


@pytest.mark.parametrize("model", ["hmm", "memm"])
def test_other_kinds_learn_the_combinations_whole(treebank, model):
    scores = train(treebank, label="upos,NE", model=model).evaluate(treebank)
    assert [column.headline for column in scores.columns.values()] == [("accuracy", 1.0), ("F1", 1.0)]


def test_a_blank_column_is_refused(treebank):
    with pytest.raises(InputError, match="xpos has only _"):
        train(treebank, label="upos,xpos")


def test_a_student_fills_every_column(tagger, treebank):
    student = distill(tagger, treebank)
    assert student.origin.label_columns == ("upos", "feats", "NE")
    assert student.evaluate(treebank).accuracy == 1.0


def test_ranks_find_the_same_model(treebank):
    rows = list(sentences())
    documents = [
        Document.from_sentences(
            [[row[0] for row in one] for one in half], [[f"{row[1]}\t{row[2]}" for row in one] for one in half]
        )
        for half in (rows[:50], rows[50:])
    ]
    options = Options.from_keywords({"label": "upos,feats"})
    shared = on_ranks(2, lambda ranks: train_shard(documents, TrainingJob(options, threads=1, ranks=ranks)))[0]
    alone = train(documents, label="upos,feats", threads=2)
    assert store.to_bytes(shared.contents()) == store.to_bytes(alone.contents())


@pytest.mark.parametrize(
    ("spell", "part_count"),
    [("Case={}|Gender={}|Number={}", 15), ("N{}{}{}-----A----", 17), ("subst:c{}:g{}:n{}", 16), ("N{}{}{}", 16)],
)
def test_parts_are_read_from_the_spelling(spell, part_count):
    values = ["1", "22", "333", "4444", "5"] if ":" in spell else "12345"
    names = tuple(spell.format(*chosen) for chosen in product(values, repeat=3))
    assert find_parts(LabelSet(names)).shape == (125, part_count)
    assert find_parts(LabelSet(names[:40])) is None


def test_labels_with_nothing_in_common_are_learnt_whole():
    assert find_parts(LabelSet(tuple(chr(0x4E00 + number) for number in range(100)))) is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.arrays["parts/classes"].fill(-1),
        lambda file: file.arrays.update({"parts/members": file.arrays["parts/members"][:, 1:].copy()}),
        lambda file: file.settings["heads"][0]["labels"].update(column_schemes=[0, 0, 0]),
    ],
)
def test_damaged_parts_are_refused(tagger, tmp_path, spoil):
    tagger.save(tmp_path / "m")
    with store.opened(tmp_path / "m") as saved:
        contents = store.Contents(saved.settings, {name: array.copy() for name, array in saved.arrays.items()})
    spoil(contents)
    store.save(tmp_path / "spoilt", contents)
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "spoilt")
