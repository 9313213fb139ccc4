import csv
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from chainfield import load
from chainfield.errors import DataWarning, ModelFileError
from chainfield.jobs.extract import extract_files
from chainfield.runtime import store


def test_from_a_folder_and_a_table_to_values(chainfield, made, write, tmp_path):
    (tmp_path / "scans").mkdir()
    table = ["Файл;seller;date;total"]
    for record in map(made.invoice, range(20)):
        write(f"scans/{record['id']}.tsv", made.as_tsv(record))
        table.append(";".join([record["id"], *(record["fields"][name] for name in ("seller", "date", "total"))]))
    write("scans/values.csv", "\r\n".join(table))
    assert "--fields" in chainfield("train", "scans", "-o", "m", fails=True).stderr
    assert "total: found 20 of 20" in chainfield("train", "scans", "--fields", "scans/values.csv", "-o", "m").stderr
    assert (load(tmp_path / "m").scan_reader.ocr, load(tmp_path / "m").scan_reader.lang.split("+")[0]) == (
        "tesseract",
        "rus",
    )
    assert json.loads(chainfield("eval", "m", "scans", "--fields", "scans/values.csv", "--json").stdout)["f1"] == 1

    new = made.invoice(102)
    write("new.tsv", made.as_tsv(new))
    done = chainfield("extract", "m", "lost.tsv", "new.tsv", fails=True)
    result = json.loads(done.stdout)
    assert "lost.tsv" in done.stderr and "1 of the files" in done.stderr
    assert (result["file"], result["fields"]) == ("new.tsv", new["fields"])
    assert result["details"]["date"].keys() == {"confidence", "page", "bbox"}
    assert (result["details"]["date"]["page"], result["details"]["date"]["bbox"]) == (1, [150, 60, 250, 76])


def test_tag_sets_the_fields_and_keeps_the_rest(chainfield, folder):
    tagged = chainfield("tag", folder / "invoices.model", folder / "new-invoices.jsonl").stdout.splitlines()
    given = (folder / "new-invoices.jsonl").read_text("utf-8").splitlines()
    for record, before in zip(map(json.loads, tagged), map(json.loads, given), strict=True):
        assert record.pop("values").keys() == record["fields"].keys()
        assert record == before


def test_eval_shows_fields_and_coverage(chainfield, folder):
    table = chainfield("eval", folder / "invoices.model", folder / "new-invoices.jsonl").stdout
    assert "all fields 100.00% 100.00% 100.00% 44" in " ".join(table.split()) and "0.99 or more" in table


def test_csv_keeps_text_as_text(chainfield, folder, made, write, tmp_path):
    write("=new.jsonl", made.as_jsonl([record := made.invoice(102)]))
    chainfield("extract", folder / "invoices.model", "=new.jsonl", "-o", "out.CSV")
    (row,) = csv.DictReader((tmp_path / "out.CSV").read_text("utf-8-sig").splitlines())
    assert (row["file"], row["total"], row["order"], row["total page"]) == (
        "'=new.jsonl:1",
        record["fields"]["total"],
        "",
        "1",
    )


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.arrays["0/pair_labels"].fill(6),
        lambda file: file.arrays.pop("1/transitions"),
        lambda file: file.settings["heads"][0]["spelling"].update(known=[1]),
        lambda file: file.settings["heads"][0]["spelling"].update(type="time"),
    ],
)
def test_a_model_of_fields_is_checked(folder, tmp_path, spoil):
    with store.opened(folder / "invoices.model") as contents:
        spoil(contents)
    store.save(tmp_path / "bad.model", contents)
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "bad.model")


def test_earlier_results_are_kept_when_nothing_can_be_read(chainfield, folder, write):
    earlier = write("out.jsonl", "earlier")
    assert "lost.tsv" in chainfield("extract", folder / "invoices.model", "lost.tsv", "-o", earlier, fails=True).stderr
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize("kind", ["format1-fields", "format1-layout", "format2-fields", "format2-fields3"])
def test_models_of_every_release_extract_as_they_did(repository, kind):
    record = repository / f"tests/fields/fixtures/{kind}.json"
    (result,) = load(record.with_suffix(".model")).extract(record)
    expected = json.loads(record.read_text("utf-8"))["expected"]
    found = [[one.label, one.value, one.confidence] for one in [*result.fields.values(), *result.entities]]
    assert found == [[label, value, pytest.approx(confidence, rel=1e-4)] for label, value, confidence in expected]


def test_ranks_share_the_files_and_write_one_table(chainfield, folder, made, write, tmp_path):
    pytest.importorskip("torch")
    names = [write(f"{seed}.jsonl", made.as_jsonl([made.invoice(seed)])).name for seed in range(100, 103)]
    arguments = ["extract", folder / "invoices.model", *names, "--to", "csv"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(server.getsockname()[1])}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda rank: chainfield(*arguments, "-o", "shared.csv", RANK=rank, **group), "01"))
    assert (tmp_path / "shared.csv").read_text("utf-8") == chainfield(*arguments).stdout


def test_no_scan_in_a_folder_is_passed_over_in_silence(folder, made, write, tmp_path):
    for name in ("new", "more", "new/.hidden"):
        (tmp_path / name).mkdir()
    for name in ("new/a.tsv", "more/b.tsv", "new/.hidden/c.tsv"):
        write(name, made.as_tsv(made.invoice(102)))
    for name, content in {"a.heic": "x", "photo.HEIC": "x", "empty.tsv": "", "notes.xml": "<a/>"}.items():
        write(f"new/{name}", content)
    for name, target in {"linked": "more", "loop": "new", "gone.pdf": "nowhere"}.items():
        (tmp_path / "new" / name).symlink_to(tmp_path / target)
    results = load(folder / "invoices.model").extract(tmp_path / "new")
    read = {result.file.removeprefix(f"{tmp_path}/new/"): result.error is None for result in results}
    assert read == {"a.tsv": True, "linked/b.tsv": True, "photo.HEIC": False, "empty.tsv": False, "gone.pdf": False}


def test_a_scan_is_never_written_over(chainfield, folder, made, write):
    first, second = (write(name, made.as_tsv(made.invoice(102))) for name in ("a.tsv", "b.tsv"))
    assert "is a scan" in chainfield("extract", folder / "invoices.model", "--report", first, second, fails=True).stderr
    assert first.read_bytes() == second.read_bytes()
    done = chainfield("extract", folder / "invoices.model", first, "-o", "out", "--report", "./out", fails=True)
    assert "file of its own" in done.stderr


def test_an_earlier_review_page_is_replaced(folder, made, write, tmp_path):
    write("a.tsv", made.as_tsv(made.invoice(102)))
    report = write("review.html", "<p>Yesterday</p>")
    extract_files(load(folder / "invoices.model"), tmp_path, tmp_path / "out.jsonl", report=report)
    assert "a.tsv" in report.read_text("utf-8")


def test_a_bad_record_does_not_end_its_file(folder, made, write):
    first, last = (made.as_jsonl([made.invoice(seed)]) for seed in (101, 102))
    path = write("new.jsonl", first + '{"lines": [\n{"lines": [{"text": "a"}]}\n{"text": "no boxes"}\n' + last)
    results = list(load(folder / "invoices.model").extract(path))
    assert [result.id for result in results] == ["101", None, None, None, "102"]
    assert all(f"new.jsonl, line {line}: " in results[line - 1].error for line in (2, 3, 4))


@pytest.mark.parametrize("name", ["invoices", "forms"])
def test_a_scan_gives_the_same_answer_in_a_batch_as_alone(folder, write, name):
    tagger, path = load(folder / f"{name}.model"), folder / f"new-{name}.jsonl"
    alone = [next(tagger.extract(write("one.jsonl", line))) for line in path.read_text("utf-8").splitlines()]
    together = list(tagger.extract(path))
    assert [(one.fields, one.entities) for one in together] == [(one.fields, one.entities) for one in alone]
    assert len(together) == 12 and all(one.fields or one.entities for one in together)


def test_a_field_with_no_column_is_not_scored_but_an_empty_column_is(folder, made, write):
    record = made.invoice(102)
    scan, table = (
        write("a.tsv", made.as_tsv(record)),
        write("a.csv", f"file,total,date\na,{record['fields']['total']},"),
    )
    with pytest.warns(DataWarning, match="no column for 'seller', 'order'"):
        scores = load(folder / "invoices.model").evaluate(scan, fields=table)
    assert {name: (own.predicted, own.gold) for name, own in scores.fields.items()} == {"total": (1, 1), "date": (1, 0)}


def test_reading_order_is_refused_for_a_model_of_fields(chainfield, made, write):
    data = write("train.jsonl", made.as_jsonl(map(made.invoice, range(4))))
    chainfield("train", data, "-o", "m", "--max-iterations", 2)
    for command in (["train", data, "-o", "other"], *([name, "m", data] for name in ("tag", "eval", "extract"))):
        assert "--reading-order does not apply" in chainfield(*command, "--reading-order", fails=True).stderr
