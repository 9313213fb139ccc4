import csv

from chainfield import check, load, pick


def test_slips_in_a_table_of_values_are_found_on_their_rows(made, write, tmp_path):
    (tmp_path / "scans").mkdir()
    rows = []
    for record in map(made.invoice, range(30)):
        write(f"scans/{record['id']}.tsv", made.as_tsv(record))
        rows.append(
            {"file": f"{record['id']}.tsv", "date": record["fields"]["date"], "total": record["fields"]["total"]}
        )
    true_total, rows[4]["total"], rows[9]["date"] = rows[4]["total"], "77777.77", ""
    with open(tmp_path / "values.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)

    result = check(tmp_path / "scans", fields=tmp_path / "values.csv", folds=3, report=tmp_path / "check.html")
    found = {one.problem: one for one in result.suspects[:2]}
    assert {problem: (one.file, one.line) for problem, one in found.items()} == {
        "value": (str(tmp_path / "values.csv"), 6),
        "missing": (str(tmp_path / "values.csv"), 11),
    }
    wrong = found["value"]
    assert (wrong.scan, wrong.text, wrong.reading[0].text) == (str(tmp_path / "scans/4.tsv"), "77777.77", true_total)
    assert result.labels.keys() == {"date", "total"} and result.score > 0.9


def test_the_scan_of_an_unknown_layout_is_picked(made, folder, write):
    lines = ["Квитанция 12.03.2024 и 14.03.2024", "123.45", "678.90"]
    odd = {"id": "odd", "lines": [made.line(text, 200, 30 * row) for row, text in enumerate(lines)]}
    pool = write("pool.jsonl", made.as_jsonl([*map(made.invoice, range(100, 106)), odd]))
    [chosen] = pick(load(folder / "invoices.model"), pool, count=1)
    assert "Квитанция" in chosen.text and chosen.fields is not None


def test_tagged_forms_are_checked_in_reading_order(folder):
    assert check(folder / "forms.jsonl", reading_order=True, folds=2).score > 0.8
