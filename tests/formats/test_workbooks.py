"""Tables of texts and of tokens in a workbook."""

import csv
import datetime
import json

import openpyxl
import pytest

from chainfield import ChainfieldError, convert, tag_files, train
from chainfield.errors import DataWarning

HEADER = ["id", "day", "comment"]
ROWS = [[7, datetime.datetime(2024, 3, 5), "Ann Berg lives in Lima."], [8.5, None, "- We met Ann Berg there."]]


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    path = tmp_path_factory.mktemp("people") / "a.conll"
    path.write_text("Ann B-PER\nBerg I-PER\nlives O\nin O\nLima B-LOC\n. O\n\nWe O\nmet O\nthere O\n\n" * 5)
    return train(path, threads=1)


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return save


def test_a_tagged_workbook_keeps_its_cells_and_trains_a_model(people, workbook, tmp_path):
    tag_files(people, workbook(Sheet=[["Survey"], [], HEADER, *ROWS]), tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert header == (*HEADER, "spans")
    assert [list(row[:3]) for row in rows] == ROWS
    assert [span["text"] for span in json.loads(rows[0][3])] == ["Ann Berg", "Lima"]
    assert people.evaluate(tmp_path / "out.xlsx").overall.f1 == 1


def test_a_workbooks_text_does_not_become_a_formula_in_csv(people, workbook, tmp_path):
    tag_files(people, workbook(Sheet=[HEADER, *ROWS]), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        rows = [row[:3] for row in csv.reader(file)]
    assert rows == [HEADER, ["7", "2024-03-05", ROWS[0][2]], ["8.5", "", f"'{ROWS[1][2]}"]]


def test_sheets_that_start_alike_are_one_table_and_others_are_named(people, workbook, tmp_path):
    path = workbook(Notes=[["Checked"]], May=[HEADER, ROWS[0]], June=[HEADER, ROWS[1]])
    with pytest.warns(DataWarning, match="unlike 'May': 'Notes'"):
        tag_files(people, path, tmp_path / "out", to="jsonl")
    assert [json.loads(line)["id"] for line in (tmp_path / "out").read_text().splitlines()] == ["7", "8.5"]


def test_tokens_go_through_a_workbook_unchanged(write, tmp_path):
    columns = "=A1\tB-X\n007\tO\n\n'\tO\n\n"
    convert(write("a.conll", columns), tmp_path / "a.xlsx", to="xlsx")
    convert(tmp_path / "a.xlsx", tmp_path / "b.conll", to="columns")
    assert (tmp_path / "b.conll").read_text() == columns


def test_a_blank_row_ends_a_sentence(workbook, tmp_path):
    convert(workbook(Sheet=[["Word", "Tag"], ["a", "N"], [], [], [12, "V"]]), tmp_path / "out", to="columns")
    assert (tmp_path / "out").read_text() == "a\tN\n\n12\tV\n\n"


def test_a_stray_cell_far_to_the_right_is_refused_before_it_fills_memory(people, workbook, tmp_path):
    path = workbook(Sheet=[["text", *[None] * 16_000, "x"], *[["Hi"]] * 3200])
    with pytest.raises(ChainfieldError, match="16,002 columns wide"):
        tag_files(people, path, tmp_path / "out")


def test_a_text_that_no_cell_could_hold_is_refused(people, write, tmp_path):
    with pytest.raises(ChainfieldError, match="at most 32,767 characters"):
        tag_files(people, write("a.csv", "text\n" + "We met there. " * 2400), tmp_path / "out.xlsx")
