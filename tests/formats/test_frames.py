"""Parquet, `Dataset`s and data frames as their own libraries make them, and tags that are numbers."""

import datetime
import json
import sys

import pytest

from chainfield import ChainfieldError, convert, load, tag_files, train
from chainfield.data.formats.tag_numbers import listed_tag_names

datasets = pytest.importorskip("datasets")
pandas = pytest.importorskip("pandas")
parquet = pytest.importorskip("pyarrow.parquet")

NAMES = ["O", "B-PER", "I-PER"]
COLUMNS = {
    "tokens": [["Ann", "Lee", "left"], ["Then", "Bo", "ran"]] * 3,
    "pos_tags": [[0, 0, 1], [2, 0, 1]] * 3,
    "ner_tags": [[1, 2, 0], [0, 1, 0]] * 3,
}
TAGS = [[NAMES[number] for number in row] for row in COLUMNS["ner_tags"]]


def dataset_of(columns):
    features = {
        "tokens": datasets.Sequence(datasets.Value("string")),
        "pos_tags": datasets.Sequence(datasets.ClassLabel(names=["NOUN", "VERB", "ADV"])),
        "ner_tags": datasets.Sequence(datasets.ClassLabel(names=NAMES)),
    }
    return datasets.Dataset.from_dict(columns, features=datasets.Features(features))


@pytest.fixture(scope="module")
def tagger():
    return train(dataset_of(COLUMNS), threads=1)


def test_every_kind_of_table_gives_the_same_model(tagger, tmp_path):
    dataset, path = dataset_of(COLUMNS), tmp_path / "a.parquet"
    dataset.to_parquet(path)
    tables = [dataset, dataset.with_format("numpy"), dataset.to_iterable_dataset(), parquet.read_table(path)]
    for table in tables:
        assert train(table, threads=1).contents().checksum() == tagger.contents().checksum()
    for table in [path, *tables]:
        assert tagger.evaluate(table).as_dict()["f1"] == 1
    for table in [*tables, dataset.to_pandas()]:
        assert [document.tags for document in tagger.tag_all(table)] == TAGS
    for table, names in [(path, None), (dataset.to_pandas(), NAMES)]:
        assert [one.tags for one in train(table, tag_names=names, threads=1).tag_all(COLUMNS["tokens"])] == TAGS


def test_a_selection_of_rows_and_another_column_are_honoured(tagger):
    dataset = dataset_of(COLUMNS)
    assert [document.tags for document in tagger.tag_all(dataset.select([3, 0]))] == [TAGS[3], TAGS[0]]
    other = train(dataset, dev=dataset, label="pos_tags", threads=1)
    assert other.tag(COLUMNS["tokens"][1]).tags == ["ADV", "NOUN", "VERB"]
    assert other.evaluate(dataset).as_dict()["accuracy"] == 1


def test_a_frame_of_texts_and_spans():
    frame = pandas.DataFrame({"body": ["Ann left", "Then Bo ran"] * 3, "spans": [[(0, 3, "P")], [(5, 7, "P")]] * 3})
    tagged = train(frame, text="body", threads=1).tag_all(frame[["body"]])
    assert [span.text for document in tagged for span in document.spans] == ["Ann", "Bo"] * 3


@pytest.mark.parametrize(
    ("column", "value"),
    [("tokens", None), ("tokens", ["a", None, "c"]), ("ner_tags", None), ("ner_tags", [0, None, 0])],
)
def test_a_missing_value_names_its_row(column, value, tmp_path):
    columns = COLUMNS | {column: [*COLUMNS[column][:4], value, COLUMNS[column][5]]}
    dataset_of(columns).to_parquet(path := tmp_path / "a.parquet")
    for table in (path, dataset_of(columns), pandas.DataFrame(columns), pandas.read_parquet(path)):
        with pytest.raises(ChainfieldError, match=f'row 4 .*"{column}" .*missing'):
            train(table, tag_names=NAMES)


def test_refusals(tagger, write, monkeypatch):
    with pytest.raises(ChainfieldError, match=r'row 1 .*"text" is missing'):
        list(tagger.tag_all(pandas.DataFrame({"text": ["Ann left", None]})))
    with pytest.raises(ChainfieldError, match="has the splits train"):
        train(datasets.DatasetDict(train=dataset_of(COLUMNS)))
    with pytest.raises(ChainfieldError, match="--tag-names"):
        train(pandas.DataFrame(COLUMNS))
    with pytest.raises(ChainfieldError, match="If a row is one token"):
        train(pandas.DataFrame({"word": ["Ann"], "tag": ["B-PER"]}))
    with pytest.raises(ChainfieldError, match=r"a\.parquet: cannot read it as Parquet"):
        train(write("a.parquet", "version https://git-lfs"))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match=r'pip install ".\[parquet\]"'):
        train("a.parquet")


def test_tagging_keeps_the_other_columns(tagger, tmp_path):
    day, path = datetime.date(2020, 5, 1), tmp_path / "a.parquet"
    dataset_of(COLUMNS).add_column("day", [day] * 6).to_parquet(path)
    tag_files(tagger, path, tmp_path / "out.parquet")
    tag_files(tagger, path, tmp_path / "out.jsonl")
    expected = {
        "tokens": COLUMNS["tokens"][0],
        "pos_tags": ["NOUN", "NOUN", "VERB"],
        "ner_tags": TAGS[0],
        "tags": TAGS[0],
    }
    assert parquet.read_table(tmp_path / "out.parquet").to_pylist()[0] == expected | {"day": day}
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0]) == expected | {"day": "2020-05-01"}


def test_spans_survive_parquet(repository, tmp_path):
    convert(repository / "examples/entities.jsonl", tmp_path / "direct.jsonl", to="jsonl")
    convert(repository / "examples/entities.jsonl", tmp_path / "a.parquet", to="parquet")
    convert(tmp_path / "a.parquet", tmp_path / "back.jsonl", to="jsonl")
    assert (tmp_path / "back.jsonl").read_bytes() == (tmp_path / "direct.jsonl").read_bytes()


def test_the_model_remembers_the_names_of_numbers_in_json(write, tmp_path):
    path = write("a.jsonl", pandas.DataFrame(COLUMNS).to_json(orient="records", lines=True))
    train(path, tag_names="O,B-PER,I-PER", threads=1).save(tmp_path / "a.model")
    assert load(tmp_path / "a.model").evaluate(path).as_dict()["f1"] == 1
    assert load(tmp_path / "a.model").evaluate(path, tag_names=["B-PER", "O", "O"]).as_dict()["f1"] == 0
    with pytest.raises(ChainfieldError, match=r"line 1: .* holds 2, and --tag-names covers 0 to 1"):
        train(path, tag_names=NAMES[:2])


@pytest.mark.parametrize(
    "content",
    [
        "O\r\nB-PER\r\nI-PER\r\n",
        json.dumps(NAMES),
        '{"I-PER": 2, "O": 0, "B-PER": 1}',
        '{"id2label": {"0": "O", "2": "I-PER", "1": "B-PER"}}',
    ],
)
def test_files_of_names(write, content):
    assert listed_tag_names(write("names", content)) == tuple(NAMES)


@pytest.mark.parametrize("gap", [None, float("nan"), pandas.NA, ["Bo", None]])
def test_a_missing_value_in_a_column_names_its_row(gap):
    tagger = train(pandas.DataFrame(COLUMNS), tag_names=NAMES, threads=1)
    with pytest.raises(ChainfieldError, match=r"^row 2 is"):
        list(tagger.tag_all(pandas.Series(["Ann left.", "Bo ran.", gap], dtype=object)))


def test_spans_may_be_a_list_for_each_of_their_fields(tmp_path):
    whole, label = datasets.Value("int32"), datasets.ClassLabel(names=["LOC", "PER"])
    spans = datasets.Sequence({"start": whole, "end": whole, "label": label})
    rows = [{"start": [0, 7], "end": [3, 11], "label": [1, 0]}, {"start": [], "end": [], "label": []}]
    features = datasets.Features({"text": datasets.Value("string"), "entities": spans})
    dataset = datasets.Dataset.from_dict({"text": ["Ann of Oslo", "None"], "entities": rows}, features)
    dataset.to_parquet(tmp_path / "part-0.parquet")
    convert(tmp_path / "part-0.parquet", tmp_path / "out", to="inline")
    assert (tmp_path / "out").read_text() == "<PER>Ann</PER> of <LOC>Oslo</LOC>\nNone\n"
    with pytest.raises(ChainfieldError, match="a folder of Parquet files"):
        train(tmp_path)


@pytest.mark.parametrize("name", ["tagged.parquet", "tagged.jsonl"])
def test_a_tagged_file_is_scored_on_its_gold_field(tagger, tmp_path, name):
    dataset_of(COLUMNS | {"ner_tags": [[0, 0, 1]] * 6}).to_parquet(tmp_path / "gold.parquet")
    tagger.save(tmp_path / "model")
    tag_files(tagger, tmp_path / "gold.parquet", tmp_path / name)
    assert load(tmp_path / "model").evaluate(tmp_path / name).as_dict()["f1"] == 0
    assert tagger.evaluate(pandas.DataFrame({"tokens": COLUMNS["tokens"], "tags": TAGS})).as_dict()["f1"] == 1
    with pytest.warns(UserWarning, match="pass --label ner_tags"):
        train(tmp_path / name, model="hmm")


def test_a_row_or_a_slice_of_a_dataset_is_not_read_as_its_keys(tagger):
    dataset = dataset_of(COLUMNS)
    calls = tagger.tag, lambda rows: list(tagger.tag_all(rows)), lambda row: list(tagger.tag_all([row])), train
    for call in (*calls, tagger.evaluate):
        with pytest.raises(ChainfieldError, match="a dict, with the keys tokens, pos_tags"):
            call(dataset[:2])


@pytest.mark.parametrize("make", [dataset_of, pandas.DataFrame])
def test_lists_of_numbers_survive_csv(tagger, tmp_path, make):
    make(COLUMNS).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ChainfieldError, match="--tag-names"):
        train(tmp_path / "a.csv")
    trained = train(tmp_path / "a.csv", tag_names=datasets.ClassLabel(names=NAMES))
    assert [trained.tag(tokens).tags for tokens in COLUMNS["tokens"]] == TAGS


def test_a_saved_dataset_is_not_taken_for_brat(tmp_path):
    dataset_of(COLUMNS).save_to_disk(tmp_path / "saved")
    with pytest.raises(ChainfieldError, match="load_from_disk"):
        train(tmp_path / "saved")


def test_an_extension_that_promises_another_format(tagger, write, tmp_path):
    given = write("a.conll", "Ann B-PER\nLee I-PER\nleft O\n")
    with pytest.warns(UserWarning, match="is written as columns.*--to jsonl"):
        tag_files(tagger, given, tmp_path / "out.jsonl")
    with pytest.raises(ChainfieldError, match="cannot be written as spacy"):
        tag_files(tagger, given, tmp_path / "out.spacy")


def test_scoring_tagged_columns_gets_a_warning(tagger, write, tmp_path):
    tag_files(tagger, write("a.conll", "Ann O\nLee O\nleft B-PER\n"), tmp_path / "out.conll")
    with pytest.warns(UserWarning, match="the last two columns"):
        tagger.evaluate(tmp_path / "out.conll")
