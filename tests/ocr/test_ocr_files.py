import subprocess
import sys

import pytest
from ocr_samples import ALTO, HOCR, TSV

from chainfield.errors import InputError
from chainfield.scans.ocr.reading import is_scan, read_scan

FILES = {"a.tsv": TSV, "a.HOCR": HOCR, "a.html": HOCR, "a.alto": ALTO, "a.xml": ALTO}
EXPECTED = [(200, 100, ['"Щи&'], [[10, 20, 40, 30]]), (200, 100, ["9.90"], [[50, 60, 70, 70]])]


def plain(pages):
    return [(page.width, page.height, page.texts, page.boxes.tolist()) for page in pages]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_every_format_gives_the_same_pages(write, name, start, line_end):
    path = write(name, start + FILES[name].replace("\n", line_end))
    assert is_scan(path)
    assert plain(read_scan(path, None)) == EXPECTED


def test_another_encoding(write):
    path = write("a.tsv", TSV.encode("utf-16"))
    with pytest.raises(InputError, match="--encoding"):
        read_scan(path, None)
    assert plain(read_scan(path, None, "utf-16")) == EXPECTED


def test_other_files_are_not_scans(write):
    others = {"values.tsv": "file\ttotal\n", "a.xml": "<invoice/>", "a.html": "<p>ocr_page</p>", "a.csv": TSV}
    assert not any(is_scan(write(name, content)) for name, content in others.items())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", TSV.replace("\t45\t", "\tnan\t"), "line 4: a position"),
        ("a.tsv", TSV.replace("\t", ";"), "between tabs"),
        ("a.tsv", TSV.partition("\n")[0], "which has rows"),
        ("a.tsv", TSV + TSV, "line 7: a second header"),
        ("a.hocr", HOCR.replace("50 60 70 70", "50 60"), "line 5: a position"),
        ("a.hocr", HOCR[:-30], "middle of a page"),
        ("a.hocr", "<p>text</p>", "not hOCR"),
        ("a.alto", ALTO.replace('HPOS="50"', ""), "line 3: a position"),
        ("a.alto", ALTO[:-30], "XML cannot be read"),
        ("a.alto", "", "empty"),
        ("a.docx", "text", "not a scan"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_files_are_named(write, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_scan(write(name, content), None)


@pytest.mark.parametrize("definition", ['"expanded"', 'SYSTEM "{}"'])
def test_entities_are_not_expanded(write, definition):
    doctype = f"<!DOCTYPE x [<!ENTITY own {definition.format(write('other.txt', 'expanded').as_uri())}>]>"
    with pytest.raises(InputError, match="declares an XML entity"):
        read_scan(write("a.alto", doctype + ALTO.replace("9.90", "&own;")), None)
    assert read_scan(write("a.hocr", doctype + HOCR.replace("9.90", "&own;")), None)[1].texts == ["&own;"]


def test_an_outside_doctype_is_not_read(write):
    doctype = f'<!DOCTYPE x SYSTEM "{write("other.dtd", "<!ENTITY own >broken").as_uri()}">'
    assert plain(read_scan(write("a.alto", doctype + ALTO), None)) == EXPECTED


@pytest.mark.parametrize("name", ["417576986_0012", "wetzel_reisebegleiter_1901_0021"])
def test_real_hocr_and_alto_agree(corpora, name):
    hocr, alto = (
        read_scan(corpora / f"formats/ocr/{p}", None) for p in (f"hocr/1.1/{name}.hocr", f"alto/2.0/{name}.alto")
    )
    assert len(hocr[0].texts) > 100
    assert plain(hocr) == plain(alto)


def test_the_core_package_is_enough(write):
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["PIL", "pypdfium2", "rapidocr", "onnxruntime"]))
        from chainfield.report.review import review_parts
        from chainfield.scans.ocr.reading import read_scan
        from chainfield.scans.results import Extraction
        for path in sys.argv[1:]:
            try:
                print("9.90" in "".join(review_parts([Extraction(path, pages=read_scan(path, None))])))
            except ImportError as error:
                print(str(error).rpartition("run: ")[2])
    """
    paths = [write(name, content) for name, content in {**FILES, "a.png": "x", "a.pdf": "x"}.items()]
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["True"] * len(FILES) + ['pip install ".[scans]"'] * 2


def test_hocr_gives_the_chosen_reading_and_every_kind_of_line(write):
    other = "<del class=alt><span class=ocrx_word title='bbox 1 1 2 2'>8.90</span><br><del class=alt>8</del></del>"
    for old, new, text in (
        (">9.90<", f"><span class=alternatives> <ins class=alt>9.90</ins> {other} </span><", "9.90"),
        ("'ocr_line' title='bbox 50", "'ocr_footer' title='bbox 50", "9.90"),
        ("9.90", "9&shy;", "9-"),
    ):
        assert read_scan(write("a.hocr", HOCR.replace(old, new)), None)[1].texts == [text]


def test_alto_may_place_only_its_lines(write):
    words = '<String CONTENT="Total"/><SP/><String CONTENT="pay"/><HYP CONTENT="-"/>'
    lines = "".join(f'<TextLine HPOS="5" VPOS="{y}" WIDTH="90" HEIGHT="10">{words}</TextLine>' for y in (20, 40))
    (page,) = read_scan(write("a.alto", f"<alto><Page>{lines}</Page></alto>"), None)
    assert (page.texts, page.boxes.tolist()) == (["Total pay-"] * 2, [[5, 20, 95, 30], [5, 40, 95, 50]])


def test_confidences_are_kept(write):
    files = {"a.tsv": TSV, "a.hocr": HOCR, "a.alto": ALTO.replace('CONTENT="9.90"', 'CONTENT="9.90" WC="0.4"')}
    read = [[page.confidences[0] for page in read_scan(write(*file), None)] for file in files.items()]
    assert read == [[0.965, 0.91], [0.09, 1], [1, 0.4]]
