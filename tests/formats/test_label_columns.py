"""Several columns of labels, in each format that has columns."""

import csv
import json

import pytest

from chainfield import convert
from chainfield.data import formats
from chainfield.errors import InputError

ROWS = [("Cats", "NOUN", "Number=Plur"), ("purr", "VERB", "Mood=Ind|Tense=Pres"), (".", "PUNCT", "_")]
WORDS, UPOS, FEATS = map(list, zip(*ROWS, strict=True))
FILES = {
    "conllu": ("UPOS,feats", "".join(f"{n}\t{w}\t_\t{u}\t_\t{f}\t_\t_\t_\t_\n" for n, (w, u, f) in enumerate(ROWS, 1))),
    "conll": ("1,2", "".join(" ".join(row) + "\n" for row in ROWS)),
    "csv": ("upos, feats", "Sentence,Word,UPOS,Feats\n" + "".join(f"1,{','.join(row)}\n" for row in ROWS)),
    "jsonl": ("upos,feats", json.dumps({"tokens": WORDS, "upos": UPOS, "feats": FEATS}) + "\n"),
}


def saved(folder, extension):
    label, text = FILES[extension]
    path = folder / f"in.{extension}"
    path.write_text(text)
    return path, label


def read(path, label):
    [document] = formats.read(path, None, formats.ReadRequest(label=label))
    return document


@pytest.mark.parametrize("source", FILES)
@pytest.mark.parametrize("target", FILES)
def test_columns_survive_conversion(tmp_path, source, target):
    path, label = saved(tmp_path, source)
    output = tmp_path / f"out.{target}"
    convert(path, output, to="columns" if target == "conll" else target, label=label)
    if target == "conll":
        label = "1,2"
    elif (source, target) == ("conll", "conllu"):
        assert "Column1=NOUN|Column2=Number=Plur" in output.read_text()
        return
    elif source == "conllu":
        label = "UPOS,feats"
    document = read(output, label)
    assert (len(document.columns), document.tokens) == (1, WORDS)
    assert document.tags == ["NOUN\tNumber=Plur", "VERB\tMood=Ind|Tense=Pres", "PUNCT\t_"]


@pytest.mark.parametrize("extension", FILES)
def test_a_wrong_list_is_refused(tmp_path, extension):
    path, label = saved(tmp_path, extension)
    first = label.split(",")[0]
    with pytest.raises(InputError, match="absent"):
        read(path, f"{first},absent")
    with pytest.raises(InputError, match="repeated"):
        read(path, f"{first},{first}")


def test_a_heading_may_have_a_comma(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text('Sentence,Word,"Tag, gold"\n1,Cats,NOUN\n')
    assert read(path, "Tag, gold").tags == ["NOUN"]


def test_a_table_with_a_sentence_in_each_row(tmp_path):
    path = tmp_path / "in.csv"
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([["id", "tokens", "upos", "feats"], [1, WORDS, UPOS, FEATS]])
    assert read(path, "upos,feats").tags[0] == "NOUN\tNumber=Plur"
