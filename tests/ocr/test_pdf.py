from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from chainfield.errors import InputError, LimitError
from chainfield.scans.ocr.engines import OcrChoice
from chainfield.scans.ocr.images import MAX_PAGES
from chainfield.scans.ocr.reading import NeedsOcrError, pictures_of, read_scan

TEXT = "BT /F 20 Tf 60 140 Td (Total 9.90) Tj ET"
SCAN = "q 300 0 0 200 0 0 cm /I Do Q "
FOOTER = f"BT /F 4 Tf 5 5 Td ({'fine ' * 35}) Tj ET"


def outline(left):
    """A filled shape with as many corners as a letter has."""
    corners = (f"{left + 6 * np.cos(angle):.1f} {100 + 6 * np.sin(angle):.1f}" for angle in np.arange(13) / 2)
    return f"{next(corners)} m {' l '.join(corners)} l f "


def needs_ocr(path):
    try:
        read_scan(path, None)
    except NeedsOcrError:
        return True
    return False


def stream(content, keys=""):
    return f"<< {keys} /Length {len(content)} >>\nstream\n{content}\nendstream"


def pdf(*contents, page="", catalog="", trailer="", image=(60, 40), ink="00"):
    """Pages of 300 by 200 points, with the font /F and an image /I, which has a row of marks like letters."""
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(contents)))
    pixels = f"/Subtype /Image /Width {image[0]} /Height {image[1]} /ColorSpace /DeviceGray /BitsPerComponent 8"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(contents)} /MediaBox [0 0 300 200] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        stream(
            f"{'FF' * 660}{('FF' * 12 + (ink + 'FF') * 10 + 'FF' * 28) * 2}{'FF' * 1620}>",
            f"{pixels} /Filter /ASCIIHexDecode",
        ),
    ]
    for content in contents:
        resources = "/Resources << /Font << /F 3 0 R >> /XObject << /I 4 0 R >> >>"
        objects += [f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R {page} >>"]
        objects += [stream(content)]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, part in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{part}\nendobj\n"
    return f"{body}{table}trailer\n<< /Root 1 0 R /Size {len(objects) + 1} {trailer} >>\nstartxref\n{len(body)}\n%%EOF"


def test_a_text_layer_needs_no_ocr(write):
    row = "BT /F 10 Tf 10 50 Td (Tax) Tj 200 0 Td (1.) Tj (50) Tj 900 0 Td (outside) Tj ET"
    path = write("a.PDF", pdf(TEXT, "", row))
    assert not needs_ocr(path)
    assert [page.texts for page in read_scan(path, None)] == [["Total", "9.90"], [], ["Tax", "1.50"]]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "more", ["", "/CropBox [40 30 280 190]", "/CropBox [40 30 280 190] /Annots [<< /Rect [0 0 1 1] >>]"]
)
@pytest.mark.parametrize(("matrix", "turns"), [("1 0 0 1 60 140", 0), ("0 1 -1 0 90 50", 1), ("-1 0 0 -1 200 90", 2)])
def test_boxes_lie_on_the_ink(write, rotation, more, matrix, turns):
    path = write("a.pdf", pdf(TEXT.replace("60 140 Td", f"{matrix} Tm"), page=f"/Rotate {rotation} {more}"))
    (page,), ((_, picture),) = read_scan(path, None), pictures_of(str(path), [1], 200_000)
    down, across = np.nonzero(np.asarray(picture.image.convert("L")) < 128)
    inked = np.array([across.min(), down.min(), across.max(), down.max()]) * picture.width / picture.image.width
    assert [page.width, page.height][:: -1 if turns % 2 else 1] == ([240, 160] if more else [300, 200])
    assert (page.texts, page.turns) == (["Total", "9.90"], (turns - rotation // 90) % 4)
    assert page.boxes[0, 2] < page.boxes[1, 0]
    around = (*page.boxes[:, :2].min(axis=0), *page.boxes[:, 2:].max(axis=0))
    np.testing.assert_allclose(page.as_scanned(around), inked, atol=6)
    np.testing.assert_allclose(page.upright(page.as_scanned(around)), around, atol=0.06)


def test_a_note_in_the_margin_turns_no_page(write):
    (page,) = read_scan(write("a.pdf", pdf(f"{TEXT} BT /F 9 Tf 0 1 -1 0 20 20 Tm (Form 7) Tj ET")), None)
    assert (sorted(page.texts), page.turns) == (["7", "9.90", "Form", "Total"], 0)


def test_a_soft_hyphen_that_is_drawn_is_a_hyphen(write):
    content = "BT /F 20 Tf 60 140 Td /Span << /ActualText <FEFF004100AD0037> >> BDC (A-7) Tj EMC ET"
    assert read_scan(write("a.pdf", pdf(content)), None)[0].texts == ["A-7"]


@pytest.mark.parametrize(("scale", "expected"), [(10, True), (1, False)])
def test_a_stamped_scan_inside_a_form_needs_ocr(tmp_path, scale, expected):
    """Programs that stamp or merge pages wrap the old content in a form, with a scale of its own."""
    import pypdfium2

    stamped, scan = (pypdfium2.PdfDocument(pdf(content).encode()) for content in (FOOTER, "30 0 0 20 0 0 cm /I Do"))
    page, form = stamped[0], scan.page_as_xobject(0, stamped).as_pageobject()
    form.transform(pypdfium2.PdfMatrix().scale(scale, scale))
    page.insert_obj(form)
    page.gen_content()
    stamped.save(tmp_path / "a.pdf")
    assert needs_ocr(tmp_path / "a.pdf") is expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (SCAN, True),
        (SCAN + FOOTER, True),
        (SCAN + "3 Tr " + FOOTER, True),
        (SCAN.replace("300 0 0 200", "150 0 0 100") + FOOTER, True),
        (SCAN + "3 Tr " + TEXT.replace("60 140", "60 132"), False),
        (SCAN.replace("300 0 0 200", "30 0 0 20") + TEXT, False),
        ("".join(outline(20 + 20 * number) for number in range(12)) + FOOTER, True),
    ],
    ids=["scan", "footer", "hidden footer", "part of the page", "searchable scan", "logo", "outlines"],
)
def test_which_pages_need_ocr(write, content, expected):
    assert needs_ocr(write("a.pdf", pdf(TEXT, content))) is expected


def test_a_picture_with_no_letters_needs_no_ocr(write):
    assert not needs_ocr(write("a.pdf", pdf(SCAN + TEXT, ink="FF")))


@pytest.mark.parametrize("turns", [0, 1])
def test_a_scan_is_read_together_with_its_footer(tesseract, tmp_path, printed, turns):
    import pypdfium2

    printed("Harbour Supplies 17.50", (600, 400)).save(tmp_path / "scan.pdf", resolution=144)
    both, scan = pypdfium2.PdfDocument(pdf(FOOTER).encode()), pypdfium2.PdfDocument(tmp_path / "scan.pdf")
    page = both[0]
    page.insert_obj(scan.page_as_xobject(0, both).as_pageobject())
    page.gen_content()
    page.set_rotation(90 * turns)
    both.save(tmp_path / "both.pdf")
    (read,) = read_scan(tmp_path / "both.pdf", OcrChoice("tesseract", "eng"))
    assert read.texts == ["fine"] * 35 + ["Harbour", "Supplies", "17.50"]
    assert read.confidences[0] == 1 > read.confidences[-1] > 0.5
    np.testing.assert_allclose(read.boxes[35, :2], [31, 53], atol=3)


def test_an_arabic_word_runs_from_the_right(write):
    letters = (f"/Span << /ActualText <FEFF{ord(letter):04X}> >> BDC (o) Tj EMC" for letter in reversed("شركة"))
    path = write("a.pdf", pdf(f"BT /F 20 Tf 60 140 Td {' '.join(letters)} ET"))
    assert read_scan(path, None)[0].texts == ["شركة"]


def test_what_was_typed_into_a_form_is_read(write):
    field = "<< /Subtype /Widget /FT /Tx /T (name) /V (Harbour) /Rect [60 40 200 60] /F 4 /DA (/F 12 Tf 0 g) >>"
    form = "/AcroForm << /Fields [] /NeedAppearances true /DR << /Font << /F 3 0 R >> >> >>"
    (page,) = read_scan(write("a.pdf", pdf(TEXT, page=f"/Annots [{field}]", catalog=form)), None)
    assert (page.texts, page.width, page.height) == (["Total", "9.90", "Harbour"], 300, 200)
    np.testing.assert_allclose(page.boxes[2, :2], [60, 143], atol=5)


def test_text_and_scanned_pages_in_one_file(tesseract, tmp_path, printed):
    import pypdfium2

    printed("Paid 17.50").save(tmp_path / "scan.pdf", resolution=144)
    both = pypdfium2.PdfDocument(pdf(TEXT).encode())
    both.import_pages(pypdfium2.PdfDocument(tmp_path / "scan.pdf"))
    both.save(tmp_path / "both.pdf")
    first, second = read_scan(tmp_path / "both.pdf", OcrChoice("tesseract", "eng"))
    assert (first.texts, second.texts, second.width) == (["Total", "9.90"], ["Paid", "17.50"], 240)
    np.testing.assert_allclose(second.boxes[0, :2], [31, 53], atol=3)


def test_refusals(write):
    lock = f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >>"
    for content, error, message in (
        (pdf(TEXT, trailer=lock), InputError, "locked with a password"),
        (pdf(TEXT, catalog="/NeedsRendering true /AcroForm << /Fields [] /XFA [] >>"), InputError, "XFA form"),
        (pdf(TEXT)[:60], InputError, "damaged"),
        (pdf(TEXT, page="/CropBox [500 500 600 600]"), InputError, "damaged"),
        (pdf(*[""] * (MAX_PAGES + 1)), LimitError, "1,000 pages"),
        (pdf(SCAN, image=(40_000, 40_000)), LimitError, "150,000,000 pixels"),
    ):
        with pytest.raises(error, match=rf"a\.pdf: .*{message}"):
            read_scan(write("a.pdf", content), None)


def test_a_huge_page_is_drawn_small(write):
    ((_, picture),) = pictures_of(str(write("a.pdf", pdf(TEXT, page="/MediaBox [0 0 90000 90000]"))), [1], 10_000)
    assert picture.width == 90_000
    assert picture.image.width <= 101


def test_threads_may_read_at_once(write):
    path = str(write("a.pdf", pdf(TEXT, TEXT, TEXT)))

    def read(_):
        return [page.texts for page in read_scan(path, None)], len(list(pictures_of(path, {1}, 10_000)))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(100))) == [([["Total", "9.90"]] * 3, 1)] * 100
