"""Workbooks, lists and line items in a table of values; and `extract`'s own tables, read back."""

from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest

from chainfield import load, train
from chainfield.data import workbooks
from chainfield.errors import DataWarning, InputError, LimitError, OutputError
from chainfield.jobs.extract import extract_files
from chainfield.pages import FieldSpec, Finding
from chainfield.scans.fields.table import read_values
from chainfield.scans.results import Extraction
from chainfield.scans.writing import csv_rows, workbook_bytes

pytestmark = pytest.mark.filterwarnings("error::chainfield.errors.DataWarning")
SCANS = ["a.pdf", "b.pdf"]
TEA, JAM = {"name": "Tea", "price": "4.50"}, {"name": "Jam", "price": "2.10"}
WITH_ITEMS = {"a.pdf": {"no": "A1", "items": [TEA, JAM]}, "b.pdf": {"no": "B2", "items": [JAM, JAM, TEA]}}


@pytest.fixture
def workbook(tmp_path):
    """Each sheet is lines of cells between commas, or a list of rows. A pair is a value with its format."""

    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            rows = [line.split(",") for line in rows.split("\n")] if isinstance(rows, str) else rows
            for number, row in enumerate(rows, 1):
                for column, cell in enumerate(row, 1):
                    value, shown = cell if isinstance(cell, tuple) else (cell, None)
                    written = sheet.cell(number, column, value)
                    written.number_format = shown or written.number_format
        book.save(tmp_path / "values.xlsx")
        return tmp_path / "values.xlsx"

    return save


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (date(2024, 3, 5), "2024-03-05"),
        ((datetime(2024, 3, 5, 14, 30), "dd/mm/yy"), "2024-03-05"),
        (0.1 + 0.2, "0.3"),
        ((-1234.5, '#,##0.00 "€";[Red]-#,##0.00'), "-1234.50"),
        ((1.239, "0.0"), "1.239"),
        ((71, "00000"), "00071"),
        ((0.19, "0%"), "19%"),
        (1e-7, "0.0000001"),
        (400638133393001, "400638133393001"),
        ("007", "007"),
    ],
)
def test_a_cell_keeps_its_value(workbook, cell, text):
    table = workbook(May=[["Ledger"], [], ["file", "x"], ["a.pdf", cell]])
    assert read_values(table, SCANS[:1], None).rows == {"a.pdf": {"x": text}}


def test_ids_in_scientific_notation_are_named(workbook, write):
    for table in (
        workbook(May=[["file", "iban"], ["a.pdf", 1.23457e17]]),
        write("a.csv", "file;iban\na.pdf;1,23457E+17"),
    ):
        with pytest.warns(DataWarning, match=r"scientific notation.*E\+17 under 'iban' on line 2"):
            read_values(table, SCANS[:1], None)


def test_workbooks_that_cannot_be_read(workbook, write, monkeypatch):
    for table, message in (
        (write("old.xls", b"\xd0\xcf"), "Save it as .xlsx"),
        (write("text.xlsx", "file,x"), "not a workbook"),
        ("lost.xlsx", "Check the path"),
        (workbook(May=[["file", "x"], ["a.pdf", "=1+1"]]), "formula in B2 of sheet 'May' has no saved result"),
    ):
        with pytest.raises(InputError, match=message):
            read_values(table, SCANS, None)
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(LimitError):
        read_values(table, SCANS, None)


@pytest.mark.parametrize(
    "table",
    [
        "file,party,party\na.pdf,Ash,Elm\nb.pdf,,Oak",
        "file,party,party.1\na.pdf,Ash,Elm\nb.pdf,Oak,",
        'file;party\na.pdf;["Ash", "Elm"]\nb.pdf;Oak',
    ],
)
def test_several_values(write, table):
    rows = read_values(write("a.csv", table), SCANS, None).rows
    assert rows == {"a.pdf": {"party": ["Ash", "Elm"]}, "b.pdf": {"party": ["Oak"]}}


@pytest.mark.parametrize(
    "table",
    [
        "file,no,name,price\na,A1,Tea,4.50\na,a1,Jam,2.10\nb,B2,Jam,2.10\nb,B2.,Jam,2.10\nb,B2,Tea,4.50",
        "file,no,name,price\na,A1,Tea,4.50\n,,Jam,2.10\nb,B2,Jam,2.10\n,,Jam,2.10\n,,Tea,4.50",
        "file,name,price,no\na,Tea,4.50,\na,Jam,2.10,A1\nb,Jam,2.10,\nb,Jam,2.10,\nb,Tea,4.50,B2",
        "file,no,items.name,items.price\nb,B2,Jam,2.10\na,A1,Tea,4.50\nb,,Jam,2.10\na,,Jam,2.10\nb,,Tea,4.50",
    ],
    ids=["repeated", "merged cells", "own values last", "named and shuffled"],
)
def test_line_items_as_further_rows(write, table):
    assert read_values(write("a.csv", table), SCANS, None).rows == WITH_ITEMS


def test_line_items_on_a_sheet_of_their_own(workbook):
    own = "file,no\na.pdf,A1\nb.pdf,B2"
    by_file = "file,no,name,price\na,A1,Tea,4.50\na,A1,Jam,2.10\nb,B2,Jam,2.10\nb,B2,Jam,2.10\nb,B2,Tea,4.50"
    corrections = "file,no,items row,items.name,items.price\nb,B2,1,Jam,2.10\nb,B2,2,Jam,2.10\nb,B2,3,Tea,4.50"
    by_number = "\n".join(line.partition(",")[2] for line in by_file.split("\n"))
    for sheets in (
        {"May": own, "items": by_file},
        {"items": by_file, "May": own},
        {"May": own, "Tabelle2": by_number},
        {"May": "file,no\na,A1", "items": by_file[: by_file.index("\nb")], "Corrections": corrections},
        {"May": "file,no\na.pdf,A1", "June": "no,file\nB2,b.pdf", "items": by_file},
    ):
        assert read_values(workbook(**sheets), SCANS, None).rows == WITH_ITEMS
    with pytest.warns(DataWarning, match="sheets name no scan .* 'Notes'"):
        assert read_values(workbook(May=own, Notes="Ask about tax"), SCANS, None).fields == ["no"]


def test_quantities_do_not_name_numbered_scans(workbook):
    items = "no,line,name,count\nA1,1,Tea,2\nA1,2,Jam,2\nB2,1,Tea,1"
    first = [{"line": "1", "name": "Tea", "count": "2"}, {"line": "2", "name": "Jam", "count": "2"}]
    second = [{"line": "1", "name": "Tea", "count": "1"}]
    for sheets in (
        {"May": "Plik,no\n1,A1\n2,B2", "items": items},
        {"items": items, "May": "Plik,no\n01.pdf,A1\n02.pdf,B2"},
    ):
        rows = read_values(workbook(**sheets), ["01.pdf", "02.pdf"], None).rows
        assert rows == {"01.pdf": {"no": "A1", "items": first}, "02.pdf": {"no": "B2", "items": second}}


def test_a_sum_or_a_document_with_no_scan_is_no_line_item(write):
    for more in (",,13.00", ",C3,1.00\n,D4,2.00"):
        with pytest.warns(DataWarning, match="rows name no scan"):
            rows = read_values(write("a.csv", f"file,no,total\na,A1,6.00\nb,B2,7.00\n{more}"), SCANS, None).rows
        assert rows["b.pdf"] == {"no": "B2", "total": "7.00"}


def test_a_scan_typed_twice_is_no_list(write):
    with pytest.raises(InputError, match=r"line 4: .*already has a row, on line 2, with another 'total'"):
        read_values(write("a.csv", "file,total\na,6.00\nb,7.00\na,6.50"), SCANS, None)


def test_a_slip_in_one_row_makes_no_column_of_line_items(write):
    rows = [f"{scan}.png,{scan}.50,{name},{price}" for scan in range(12) for price, name in enumerate(["Tea", "Jam"])]
    table = write("a.csv", "\n".join(["file,total,name,price", *rows, "3.png,3.60,Fig,1"]))
    with pytest.raises(InputError, match=r"line 26: .*another 'total'"):
        read_values(table, [f"{scan}.png" for scan in range(12)], None)


def found(value, parsed=None):
    return Finding("x", value, 0.5, 1, (0, 0, 1, 1), parsed=parsed)


SPECS = [
    FieldSpec("no"),
    FieldSpec("day", "date"),
    FieldSpec("party", is_list=True),
    FieldSpec("goods", is_list=True, columns={"name": "text", "price": "number"}),
]
GOODS = [{"name": found("=Tea"), "price": found("(4,50)", Decimal("-4.50"))}, {"name": found("Jam\x07")}]
RESULTS = [
    Extraction("a.pdf", {"no": found("007"), "day": found("5 May 24", date(2024, 5, 5)), "goods": GOODS}),
    Extraction("b.pdf", {"party": [found("Ash, Ltd")]}),
]


def test_a_written_csv_reads_back(write):
    table = read_values(write("a.csv", b"".join(csv_rows(RESULTS, SPECS))), SCANS, None)
    goods = [{"name": "=Tea", "price": "(4,50)"}, {"name": "Jam\x07"}]
    assert table.fields == [spec.name for spec in SPECS]
    assert table.rows == {"a.pdf": {"no": "007", "day": "5 May 24", "goods": goods}, "b.pdf": {"party": ["Ash, Ltd"]}}


def test_a_written_workbook_has_real_types_and_reads_back(write):
    path = write("a.xlsx", b"".join(workbook_bytes(RESULTS, SPECS)))
    book = openpyxl.load_workbook(path)
    assert [cell.value for cell in book["documents"][2][:3]] == ["a.pdf", "007", datetime(2024, 5, 5)]
    assert [(cell.value, cell.data_type) for cell in book["goods"][2][1:3]] == [("=Tea", "s"), (-4.5, "n")]
    goods = [{"name": "=Tea", "price": "-4.50"}, {"name": "Jam\ufffd"}]
    rows = read_values(path, SCANS, None).rows
    assert rows == {"a.pdf": {"no": "007", "day": "2024-05-05", "goods": goods}, "b.pdf": {"party": ["Ash, Ltd"]}}
    path = write("a.xlsx", b"".join(workbook_bytes(RESULTS, SPECS[-1:])))
    assert read_values(path, SCANS, None).rows == {"a.pdf": {"goods": goods}, "b.pdf": {}}


def test_a_number_that_a_workbook_would_round_is_text(write):
    results = [Extraction("a.pdf", {"x": found("1", Decimal("12345678901234567.50"))})]
    path = write("a.xlsx", b"".join(workbook_bytes(results, [FieldSpec("x", "number")])))
    assert openpyxl.load_workbook(path).active["B2"].value == "12345678901234567.50"


@pytest.mark.parametrize("name", ["new.csv", "new.XLSX"])
def test_the_table_of_extract_trains_a_model(folder, tmp_path, name):
    records = folder / "invoices.jsonl"
    first = load(folder / "invoices.model")
    extract_files(first, records, tmp_path / name, threads=1)
    second = train(records, fields=tmp_path / name, threads=1)
    assert second.fields == first.fields
    assert second.evaluate(folder / "new-invoices.jsonl", threads=1).overall.f1 > 0.95
    with pytest.raises(OutputError, match=r"end it with \.xlsx"):
        extract_files(first, records, tmp_path / "new.ods")


def test_training_lists_what_it_did_not_find(made, write, tmp_path):
    invoices = [made.invoice(seed) for seed in range(4)]
    invoices[2]["fields"]["date"] = "31.12.1999"
    invoices[2]["fields"]["order"] = (order := invoices[2]["fields"]["order"]) + "1"
    records = write("a.jsonl", made.as_jsonl(invoices))
    train(records, not_found=tmp_path / "missed.txt", max_iterations=1, threads=1)
    listing, text = (tmp_path / "missed.txt").read_text("utf-8").split("\n\n")
    assert listing.splitlines() == [
        "2 values not found, in 1 scan",
        f"{records}:3: date: '31.12.1999'",
        f"{records}:3: order: '{order}1'; the nearest text is '{order}'",
    ]
    assert "Счёт №2 от" in text
    with pytest.raises(OutputError, match="this is a scan"):
        train(records, not_found=write("a.pdf", "%PDF"))
