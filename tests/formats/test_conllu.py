import conllu
import pytest

from chainfield import ChainfieldError
from chainfield.data import formats
from chainfield.data.tokenize import Tokenizer
from chainfield.document import Column, Document

TEXT = """# text = don't 10 000 _
1-2	don't	_	_	_	_	_	_	_	_
1	do	do	AUX	VB	Mood=Imp	0	root	_	_
2	n't	not	PART	RB	_	1	advmod	_	_
2.1	go	go	VERB	VB	_	_	_	1:conj	_
3	10 000	10 000	NUM	CD	_	1	obj	_	_

1	_	_	SYM	NFP	_	0	root	_	SpaceAfter=No

"""


@pytest.mark.parametrize(
    ("label", "tags"), [(None, "AUX PART NUM SYM"), ("XPOS", "VB RB CD NFP"), ("feats", "Mood=Imp _ _ _")]
)
@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("\n\n", "\n")])
def test_words_and_one_label_are_read(write, text, label, tags):
    [document] = formats.read(write("a.conllu", text), None, formats.ReadRequest(label=label))
    assert (document.tokens, document.tags) == (["do", "n't", "10 000", "_"], tags.split())
    assert (document.sentence_bounds.tolist(), list(document.columns)) == ([0, 3, 4], ["word"])


def test_writing_fills_one_column(write):
    request = formats.ReadRequest(labelled=False, label="xpos")
    [document] = formats.read(write("a.conllu", TEXT), None, request)
    tagged = document.with_labels(Column.of(["1", "2", "3", "четыре"]))
    written = b"".join(formats.write([tagged], "conllu", formats.WriteRequest(labelled=False, label="xpos")))
    expected = TEXT.replace("AUX\tVB", "AUX\t1").replace("\tRB", "\t2").replace("CD", "3").replace("NFP", "четыре")
    assert written.decode() == expected


def test_raw_text_is_written_as_valid_conllu():
    document = Tokenizer()(Document.from_text("One two\nThree")).with_labels(Column.of("ABC"))
    parsed = conllu.parse(b"".join(formats.write([document], "conllu", formats.WriteRequest())).decode())
    assert [[(word["form"], word["upos"]) for word in words] for words in parsed] == [
        [("One", "A"), ("two", "B")],
        [("Three", "C")],
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("\tRB", "", "line 4: CoNLL-U has 10 fields"), ("3\t", "x\t", "line 6: the ID"), ("SYM", "", "line 8: .* empty")],
)
def test_a_bad_line_is_named(write, old, new, message):
    with pytest.raises(ChainfieldError, match=f"a.conllu, {message}"):
        list(formats.read(write("a.conllu", TEXT.replace(old, new)), None, formats.ReadRequest()))


def test_a_treebank_reads_as_the_conllu_package_reads_it(corpora):
    path = corpora / "pos-en/dev.conllu"
    documents = formats.read(path, None, formats.ReadRequest())
    ours = [list(zip(d.tokens[rows], d.tags[rows], strict=True)) for d in documents for rows in d.sentences]
    parsed = conllu.parse(path.read_text("utf-8"))
    assert ours == [[(word["form"], word["upos"]) for word in words if isinstance(word["id"], int)] for words in parsed]
