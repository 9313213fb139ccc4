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


@pytest.mark.parametrize(
    ("heading", "numbers"), [("Token", "12312"), ("ID", "01201"), ("id", "44455"), ("token_id", "12312")]
)
def test_a_column_of_numbers_is_no_feature_and_parts_the_sentences(write, heading, numbers):
    rows = "".join(f"{number},{word},N\n" for number, word in zip(numbers, "abcde", strict=True))
    expected = [[(word, "N") for word in sentence] for sentence in ("abc", "de")]
    assert sentences(write("a.csv", f"{heading},Word,Tag\n{rows}")) == expected


def test_row_numbers_part_no_sentences(write):
    assert len(sentences(write("a.csv", "index,Word,Tag\n0,a,N\n1,b,N\n3,c,N\n4,d,N\n"))) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Word,Tag\na,1\nb,0\n"),
        ("a.conll", "a 1\nb 0\n"),
        ("a.jsonl", '{"tokens":["a","b"],"tags":["1","0"]}'),
    ],
)
def test_tag_names_apply_to_numbers_that_are_written_as_text(write, name, text):
    assert sentences(write(name, text), tag_names=("O", "B-x")) == [[("a", "B-x"), ("b", "O")]]
    with pytest.raises(ChainfieldError, match=r"line \d: the tag is 1, and --tag-names covers 0 to 0"):
        sentences(write(name, text), tag_names=("O",))
