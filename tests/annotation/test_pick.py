import json
import tracemalloc

import pytest
from click.testing import CliRunner

from chainfield import ChainfieldError, Document, pick
from chainfield.annotation import selection
from chainfield.cli import app
from chainfield.errors import DataWarning

ODD = "we saw Zed Quux near Xanadu today"


def texts_of(documents):
    return [document.text for document in documents]


def conllu(*rows):
    return "".join(row.replace(" ", "\t") + "\t_" * 6 + "\n" for row in rows) + "\n"


def test_the_uncertain_record_is_written_tagged_with_its_fields(taggers, texts, write, tmp_path):
    known = [{"id": n, "text": texts.record(n)["text"]} for n in range(100, 130)]
    path = write("pool.jsonl", texts.as_jsonl([*known[:9], {"id": "odd", "text": ODD}, *known[9:]]))
    chosen = pick(taggers.names, path, tmp_path / "out.jsonl", count=3)
    records = list(map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines()))
    assert [one["text"] for one in records] == texts_of(chosen) and records[0]["id"] == "odd"
    assert [one["spans"] for one in records[1:]] == [texts.record(one["id"])["spans"] for one in records[1:]]
    with pytest.raises(ChainfieldError, match="also an input"):
        pick(taggers.names, path, path, count=1)


def test_no_copy_is_picked_nor_one_of_an_annotated_text(taggers, texts, write):
    long = texts.record(200)["text"] + " " + ODD
    lines = [ODD, ODD.upper(), "", f"  {ODD}!", long, long + " too", "Some Other thing", "it went on"]
    done = write("done.jsonl", texts.as_jsonl([{"text": "some other thing.", "spans": []}]))
    with pytest.warns(DataWarning, match="only 3 texts"):
        chosen = pick(taggers.names, write("pool.txt", "\n".join(lines)), count=10, exclude=done)
    assert sorted(texts_of(chosen)) == sorted([ODD, long, "it went on"])


def test_one_unknown_name_does_not_fill_the_batch(taggers):
    frames = ["the {} said", "after {} and", "how {} went", "much {} on"]
    pool = [frame.format("Zed Quux") for frame in frames] + ["we all saw that Xanadu went on"]
    alone = {text: selection.rate(taggers.names, [Document.from_text(text)])[0] for text in pool}
    least = min(pool, key=lambda text: alone[text].uncertainties.sum() / (len(alone[text].words) + 6))
    assert "Xanadu" in least
    assert least in texts_of(pick(taggers.names, map(Document.from_text, pool), count=3))


@pytest.mark.parametrize(
    ("name", "top", "plain", "odd", "expected"),
    [
        ("pool.conll", "", "the x\ncat x\n\n", "# id = 7\nblorp y\nzing z\n\n", "# id = 7\nblorp y {}\nzing z {}\n\n"),
        (
            "pool.conllu",
            "",
            conllu("1 the _ _"),
            "# id = 7\n" + conllu("1-2 bz _ _", "1 blorp b _", "2 zing z _", "2.1 is _ _"),
            "# id = 7\n" + conllu("1-2 bz _ _", "1 blorp b {}", "2 zing z {}", "2.1 is _ _"),
        ),
        ("pool.csv", "Word,Note\n", "the,x\n\n", "blorp,y\nzing,z\n\n", "Word,Note,Tag\nblorp,y,{}\nzing,z,{}\n\n"),
    ],
)
def test_a_sentence_keeps_its_lines(taggers, write, tmp_path, name, top, plain, odd, expected):
    [chosen] = pick(taggers.tags, write(name, top + plain + odd + plain), tmp_path / "out", count=1)
    assert (tmp_path / "out").read_text("utf-8-sig") == expected.format(*chosen.tags)


def test_memory_does_not_grow_with_the_input(taggers, texts, write, monkeypatch):
    monkeypatch.setattr(selection, "_LEAST_SHORTLIST", 1)

    def peak(count):
        path = write("pool.jsonl", texts.as_jsonl({**texts.record(n), "padding": "x" * 4000} for n in range(count)))
        tracemalloc.start()
        try:
            pick(taggers.names, path, count=2, threads=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2400) < 1.5 * peak(800)


def test_the_command_writes_tasks_and_names_a_bad_record(taggers, texts, write, tmp_path):
    taggers.names.save(model := str(tmp_path / "names.model"))
    pool = texts.as_jsonl(map(texts.record, range(100, 105)))
    done = CliRunner().invoke(app, ["pick", model, str(write("pool.jsonl", pool)), "-n", "2", "--to", "labelstudio"])
    assert [len(task["predictions"][0]["result"]) for task in json.loads(done.stdout)] == [2, 2]
    with pytest.raises(ChainfieldError, match=r"bad.jsonl, line 6: this is not JSON"):
        pick(taggers.names, write("bad.jsonl", pool + "{\n"), count=1)
    with pytest.raises(ChainfieldError, match="-n is 0"):
        pick(taggers.names, "unread.jsonl", count=0)


def test_every_line_of_raw_text_says_where_it_stood(taggers, write, tmp_path):
    lines = ["It went on.", "We saw Zed Quux."]
    pick(taggers.names, write("pool.txt", "\n".join(lines) + "\n"), tmp_path / "out.jsonl", count=2)
    records = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    assert {record["line"]: record["text"] for record in records} == {1: lines[0], 2: lines[1]}
