import json
from pathlib import Path

import pytest

from chainfield import load

FIXTURES = Path(__file__).parent / "fixtures"


def confidences(model, table, write):
    """Of each value, where OCR is sure of all words and where it is half sure."""
    scans = [write(f"{sure}.tsv", table.replace("\t95\t", f"\t{sure}\t")) for sure in (100, 50)]
    sure, unsure = ([finding.confidence for finding in result.findings()] for result in load(model).extract(scans))
    assert sure
    return sure, unsure


def test_a_value_is_no_surer_than_its_ocr(folder, made, write):
    sure, unsure = confidences(folder / "invoices.model", made.as_tsv(made.invoice(100)), write)
    assert unsure == pytest.approx([confidence / 2 for confidence in sure])


def test_a_model_of_format_1_keeps_its_confidences(made, write):
    record = json.loads((FIXTURES / "format1-fields.json").read_text("utf-8"))
    sure, unsure = confidences(FIXTURES / "format1-fields.model", made.as_tsv(record), write)
    assert unsure == sure
