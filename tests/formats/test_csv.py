import pytest

from chainfield import ChainfieldError
from chainfield.data import formats
from chainfield.data.tables import as_text, from_text

CLEAN = 'Sentence #,Word,POS,Tag\nSentence: 1,NA,N,B-x\n,",",P,O\nSentence: 2,"""",P,O\n'
TABBED = 'Sentence #\tWord\tPOS\tTag\n1\tNA\tN\tB-x\n1\t,\tP\tO\n2\t"\tP\tO\n'
SENTENCES = [[("NA", "N", "B-x"), (",", "P", "O")], [('"', "P", "O")]]


def sentences(path, **request):
    return [
        list(zip(*(column[rows] for column in [*d.columns.values(), d.labels]), strict=True))
        for d in formats.read(path, None, formats.ReadRequest(**request))
        for rows in d.sentences
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.CSV", CLEAN),
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace(",", ";").replace('";"', ",")),
        ("a.csv", "sep=,\nExport of 3 May,,,\n\n" + CLEAN.replace("\n", "\n,,,\n")),
        ("a.csv", CLEAN.replace("Sentence #,Word,POS,Tag", "sentence_id, TOKEN ,pos,Labels").replace("\n", ",\n")),
        ("a.csv", ',Word,POS,NER\n0,NA,N,B-x\n1,",",P,O\n\n2,"""",P,O\n'),
        ("a.csv", CLEAN.replace("\n", ",later\n")),
        ("a.csv", CLEAN.replace("\n,", "\nNaN,")),
        ("a.csv", CLEAN.replace("\n,", "\n１.0,")),
        ("a.csv", TABBED),
        ("a.tsv", TABBED),
        ("a.tsv", TABBED.replace('"', '""""')),
        ("a.tsv", 'NA\tN\tB-x\n,\tP\tO\n\n"\tP\tO\n'),
    ],
)
def test_tables_as_people_save_them(write, name, text):
    assert sentences(write(name, text)) == SENTENCES


def test_the_label_and_a_models_columns_are_found_by_heading(write):
    path = write("a.csv", "Tag,Word,Lemma,POS\nB-x,NA,na,N\n")
    assert sentences(path, label="lemma") == [[("NA", "B-x", "na")]]
    assert sentences(path, column_names=("Token", "POS")) == [[("NA", "N", "B-x")]]
    with pytest.raises(ChainfieldError, match="line 1: no column is headed 'Shape'"):
        sentences(path, column_names=("Word", "Shape"))


@pytest.mark.parametrize(
    ("row", "message"),
    [("3,a,O", "has 3 cells"), ("3,,,P,O", "has 5 cells"), ("3,a,P,", "Tag cell is empty"), ('3,",P,O', "quotation")],
)
def test_a_bad_row_names_its_line(write, row, message):
    with pytest.raises(ChainfieldError, match=f"a.csv, line 5: .*{message}"):
        sentences(write("a.csv", f"{CLEAN}{row}\n3,b,P,O\n"))


def test_a_first_token_is_no_header(write):
    assert sentences(write("a.tsv", "Text\tNOUN\n")) == [[("Text", "NOUN")]]


def test_a_table_needs_a_header(write):
    with pytest.raises(ChainfieldError, match="Add a header"):
        sentences(write("a.csv", "1,a,O\n"))


def test_formulas_are_written_as_text_and_read_back():
    cells = ["=1+1", "@SUM(A1)", "+cmd", "-x", "'=1", "-5.0", "-", "'s"]
    assert list(map(as_text, cells)) == ["'=1+1", "'@SUM(A1)", "'+cmd", "'-x", "''=1", "-5.0", "-", "'s"]
    assert [from_text(as_text(cell)) for cell in cells] == cells
