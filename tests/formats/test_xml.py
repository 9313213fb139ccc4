"""XML records, in the shapes of AnyStyle and usaddress."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainfield import ChainfieldError, Document, convert, tag_files, train
from chainfield.data import formats
from chainfield.errors import DataWarning

ANYSTYLE = """<?xml version="1.0" encoding="UTF-8"?>
<dataset>
  <!-- a comment -->
  <sequence id="7">
    <author>Romero, C., &amp;
      Dweck, C.</author>
    <date> (2011). </date>
    <note/>
    <title><![CDATA[Être <là>]]></title>
  </sequence>
</dataset>
"""
REFERENCE = (
    "Romero, C., & Dweck, C. (2011). Être <là>",
    [("Romero, C., & Dweck, C.", "author"), ("(2011).", "date"), ("Être <là>", "title")],
)


def read(path, **options):
    documents = formats.read(path, None, formats.ReadRequest(**options))
    return [(one.text, [(one.text[span.start : span.end], span.label) for span in one.spans]) for one in documents]


@pytest.mark.parametrize(
    "content",
    [
        ANYSTYLE,
        "\ufeff" + ANYSTYLE.replace("\n", "\r\n").replace("  ", "\t"),
        ANYSTYLE.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        ANYSTYLE.replace("UTF-8", "UTF-16").encode("utf-16"),
        ANYSTYLE.replace(">\n    <", "><").replace(">\n  <", "><").replace(" (2011). ", "(2011)."),
        ANYSTYLE.replace("<dataset>", '<!DOCTYPE dataset SYSTEM "absent.dtd"><dataset>'),
    ],
)
def test_layout_and_encoding_do_not_change_a_record(write, content):
    assert read(write("a.xml", content)) == [REFERENCE]


def test_text_between_elements_and_nested_elements_are_kept(write):
    records = "<s><No>12</No> <St>Elm <Type>Rd</Type></St>, <Z>1</Z><U>a</U></s><s>none</s><s><A>北京</A><B>路</B></s>"
    assert read(write("a.xml", f"<all>{records}</all>")) == [
        ("12 Elm Rd, 1a", [("12", "No"), ("Elm Rd", "St"), ("Rd", "Type"), ("1", "Z"), ("a", "U")]),
        ("none", []),
        ("北京路", [("北京", "A"), ("路", "B")]),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY x "y">]><a><s>&x;</s></a>', "line 1: it has the entity x"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "secret.txt">]><a><s>&x;</s></a>', "never expanded"),
        ('<!DOCTYPE a SYSTEM "a.dtd">\n<a><s>&x;</s></a>', "line 2: it has the entity x"),
        ("<a>\n<s>A & B</s></a>", "line 2: this is not well-formed"),
        ("<s><P>A</P></s><s/>", "one root element"),
        ("<a><s>A&nbsp;B</s></a>", "&#160;"),
        ("<a><s>cut short", "not well-formed"),
        ("<a>\nAnn <P>Lee</P></a>", "line 2: 'Ann' stands in the root"),
        ("<a>" * 65, "nested more than 64"),
        ("<alto><Layout/></alto>", "this is a scan"),
        ('<?xml version="1.0" encoding="EUC-JP"?><a/>', "--encoding"),
    ],
)
def test_refusals(write, content, message):
    write("secret.txt", "secret")
    write("a.dtd", '<!ENTITY x "secret">')
    with pytest.raises(ChainfieldError, match=message):
        read(write("a.xml", content))


@given(st.lists(st.tuples(st.text(' \n\r\t<&>"a語', max_size=3), st.text("<&b語", min_size=1, max_size=3)), max_size=4))
def test_what_is_written_reads_back(tmp_path_factory, parts):
    text, spans = "", []
    for before, inside in parts:
        text += before + inside
        spans.append((len(text) - len(inside), len(text), "X"))
    path = tmp_path_factory.getbasetemp() / "written.xml"
    path.write_bytes(b"".join(formats.write([Document.from_text(text, spans)], "xml", formats.WriteRequest())))
    assert read(path) == ([(text, [(inside, "X") for _, inside in parts])] if text else [])


def test_conversion_keeps_nested_spans_and_counts_crossing_ones(write, tmp_path):
    spans = [[0, 3, "A"], [0, 1, "B"], [2, 5, "C"]]
    with pytest.warns(DataWarning, match="1 span that"):
        convert(write("a.jsonl", json.dumps({"text": "a b c", "spans": spans})), tmp_path / "a.xml", to="xml")
    assert read(tmp_path / "a.xml") == [("a b c", [("a b", "A"), ("a", "B")])]


def test_a_tagged_file_keeps_its_root_and_records(write, tmp_path):
    record = '<Address id="{0}"><Number>{0}</Number> <Street>Elm Road</Street></Address>'
    path = write("a.xml", f"<Addresses>{''.join(map(record.format, range(10, 20)))}</Addresses>")
    tagger = train(path, threads=1)
    assert tagger.evaluate(path).as_dict()["f1"] == 1
    bare = write("b.xml", '<Addresses><Address id="42">42 Elm Road</Address></Addresses>')
    tag_files(tagger, bare, tmp_path / "out.xml")
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert (root.tag, ElementTree.tostring(root[0], "unicode").strip()) == ("Addresses", record.format(42))


def test_a_label_in_an_attribute_is_not_lost_in_silence(write):
    with pytest.warns(UserWarning, match=r"the label E, since attributes \(T\)"):
        read(write("a.xml", '<a><s><E T="PER">Ann</E> in <E T="LOC">Oslo</E></s></a>'))
