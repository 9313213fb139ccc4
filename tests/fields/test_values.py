import pytest

from chainfield.errors import DataWarning, InputError
from chainfield.scans.fields.table import read_values

SCANS = ["scans/007.png", "scans/Счёт б.PDF"]
VALUES = {SCANS[0]: {"name": "Ash, Ltd", "total": "9,90"}, SCANS[1]: {"total": "-5"}}


@pytest.mark.parametrize(
    "table",
    [
        'file,name,total\n007.png,"Ash, Ltd","9,90"\nСчёт б.PDF,,-5\n',
        "\ufeffфайл;name;total;;\r\n007.png;Ash, Ltd;9,90;;\r\n;;;;\r\nсчёт б.pdf;;-5;;\r\n",
        "Typed in May\n\nname\ttotal\tscan\n Ash, Ltd \t9,90\t7\n\t-5\tСчёт б\n",
        "sep=;\nfile;name;total\nC:\\old\\scans\\007.png;Ash, Ltd;9,90\nfile;name;total\n./scans/Счёт б.PDF;;-5",
        'Title,,\n,name,total\n007,"Ash, Ltd","9,90"\nСчёт б,,-5\nСчёт б,,-5\n',
    ],
)
def test_tables_as_people_save_them(write, table, recwarn):
    assert read_values(write("values.csv", table), SCANS, None).rows == VALUES
    assert not recwarn.list


def test_a_field_that_looks_like_a_file_name_stays_a_field(write):
    table = write("values.csv", "number,file\n1,1.png\n2,2.png\n")
    assert read_values(table, ["1.png", "2.png"], None).rows == {"1.png": {"number": "1"}, "2.png": {"number": "2"}}


def test_rows_and_scans_without_a_partner_are_named(write):
    with pytest.warns(DataWarning) as caught:
        assert read_values(write("values.csv", "file,x\nlost.png,1\n007.png,2\n"), SCANS, None).rows == {
            SCANS[0]: {"x": "2"}
        }
    assert "'lost.png' on line 2" in str(caught[0].message) and SCANS[1] in str(caught[1].message)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,x\nother.png,1\n", "no cell names a scan"),
        ("007.png,1\n", "line 1: no header"),
        ("file,x\n007.png,1\n007.png,2\n", "line 3: .*already has a row"),
        ("file,x\n007.png,9,90\n", "line 2: the row has 3 cells"),
        ("file,x\n007,1\n", "may be scans/007.png or more/007.jpg"),
    ],
)
def test_an_unclear_table_is_refused(write, table, message):
    with pytest.raises(InputError, match=message):
        read_values(write("values.csv", table), [*SCANS, "more/007.jpg"], None)


@pytest.mark.parametrize(
    "table",
    [
        "id,file,x\n1,2.png,b\n2,1.png,a\n",
        "id,file,x\n1,2,b\n2,1,a\n",
        ",файл,x\n1,2.png,b\n2,1.png,a\n",
        "id,файл,x\n2,1,a\n3,2,b\n",
        "Invoices, May\nfile,x\n1.png,a\n2.png,b\n",
        ",x\nlost.png,c\n1.png,a\n2.png,b\n",
        "file,x,y\nlost.png,9,90,c\n1.png,a,-\n2.png,b,—\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*rows name no scan")
def test_each_scan_gets_its_own_row_under_the_real_header(write, table):
    values = read_values(write("values.csv", table), ["1.png", "2.png"], None).rows
    assert [values["1.png"]["x"], values["2.png"]["x"]] == ["a", "b"]
    assert values["1.png"].keys() <= {"id", "x"}


def test_no_column_is_guessed_or_dropped_in_silence(write):
    scans = ["1.png", "2.png"]
    with pytest.raises(InputError, match="both column 1 and column 2"):
        read_values(write("values.csv", "№,скан,x\n1,2,b\n2,1,a\n"), scans, None)
    with pytest.raises(InputError, match="line 2: the row has 3 cells and the header 2"):
        read_values(write("values.csv", "file,x,\n1.png,1,234.50\n"), scans, None)
    with pytest.warns(DataWarning, match="no heading .* column 2"):
        read_values(write("values.csv", "file,,x\n1.png,a,b\n2.png,a,b\n"), scans, None)


def test_cells_of_several_lines_do_not_mislead_the_choice_of_separator(write):
    table = write("values.csv", '"file";"address, full"\n"a.pdf";"1, Main\nTown"\n')
    assert read_values(table, ["a.pdf"], None).rows == {"a.pdf": {"address, full": "1, Main\nTown"}}
