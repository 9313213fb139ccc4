import pytest

from chainfield.errors import ChainfieldError
from chainfield.scans.ocr.engines import OcrChoice, choose_ocr


@pytest.mark.parametrize(
    ("texts", "engine", "language"),
    [
        (["Green Bridge Ltd", "9.90"], "rapidocr", "eng"),
        (["Müller Straße 5"], "rapidocr", "eng"),
        (["ООО Ромашка", "INV-2041", "100 USD", "post@example.org"], "tesseract", "rus"),
        (["120 руб."], "tesseract", "rus"),
        (["Общество Ромашка", "Siemens"], "tesseract", "rus+eng"),
        (["Київ, вулиця Січова"], "tesseract", "ukr"),
        (["北京市海淀区"], "rapidocr", "chi_sim"),
        (["株式会社さくら"], "rapidocr", "jpn"),
        (["서울특별시"], "tesseract", "kor"),
        (["شركة النور"], "tesseract", "ara"),
        (["Công ty Việt Nam"], "tesseract", "vie"),
        (["Resistor of 5 Ω and 3 μ", *["Green Bridge"] * 30, "да"], "rapidocr", "eng"),
    ],
)
def test_the_script_decides(texts, engine, language):
    assert choose_ocr(texts) == OcrChoice(engine, language)


@pytest.mark.parametrize("texts", [[], ["9.90", "01.02.2025"], ["RM9.90", "INV-17", "12 EUR", "№ 5"], ["ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ"]])
@pytest.mark.parametrize("engine", [None, "tesseract"])
def test_no_script_is_no_guess(texts, engine):
    with pytest.raises(ChainfieldError, match="--lang"):
        choose_ocr(texts, engine)


def test_names_override():
    assert choose_ocr(["Green Bridge"], "Tesseract") == OcrChoice("tesseract", "eng")
    assert choose_ocr(["Green Bridge"], language="RU, en") == OcrChoice("tesseract", "rus+eng")
    assert choose_ocr(["Ромашка"], language="deu") == OcrChoice("rapidocr", "deu")


@pytest.mark.parametrize(
    ("engine", "language", "message"),
    [
        ("rapidocr", None, "cannot read rus"),
        ("other", None, "--ocr rapidocr"),
        (None, "../rus", "not known"),
        (None, "-v", "not known"),
        (None, "", "not known"),
    ],
)
def test_refused_names(engine, language, message):
    with pytest.raises(ChainfieldError, match=message):
        choose_ocr(["Ромашка"], engine, language)
