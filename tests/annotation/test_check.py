import json
import random
import string

import pytest
from click.testing import CliRunner

from chainfield import ChainfieldError, Document, check
from chainfield.annotation.duplicates import DuplicateGroups
from chainfield.annotation.result import CheckResult, CurvePoint, FoldedScore
from chainfield.cli import app
from chainfield.cli import check as check_command
from chainfield.cli import train as train_command
from chainfield.errors import DataWarning
from chainfield.metrics import SpanScore


def noise(seed, length=14):
    """Words and tags that no model can guess, so that any score well above chance is a leak."""
    rng = random.Random(seed)
    return [("".join(rng.choices(string.ascii_lowercase, k=7)), rng.choice("VWXYZ") * 2) for _ in range(length)]


def test_each_kind_of_wrong_span_comes_first_with_its_place(texts, write):
    records = list(map(texts.record, range(120)))
    relabelled, missing = records[10]["spans"][0], records[20]["spans"].pop()
    relabelled["label"] = "LOC"
    shortened = records[30]["spans"][0]
    shortened["end"] = records[30]["text"].index(" ", shortened["start"])
    records[40]["spans"].insert(0, {"start": 0, "end": records[40]["text"].index(" "), "label": "PER"})
    path = write("data.jsonl", "\n" + texts.as_jsonl(records))

    result = check(path)
    found = {one.problem: one for one in result.suspects[:4]}
    assert {problem: (one.file, one.line, one.start) for problem, one in found.items()} == {
        "label": (str(path), 12, relabelled["start"]),
        "missing": (str(path), 22, missing["start"]),
        "bounds": (str(path), 32, shortened["start"]),
        "extra": (str(path), 42, 0),
    }
    assert found["label"].text == records[10]["text"][relabelled["start"] : relabelled["end"]]
    assert (found["label"].label, [one.label for one in found["label"].reading]) == ("LOC", ["PER"])
    assert (found["missing"].label, found["extra"].reading) == (None, [])
    assert found["bounds"].reading[0].end > shortened["end"]
    # The models make no other mistake, so each changed span costs what it must.
    assert result.overall.total == SpanScore(correct=237, predicted=240, gold=240)
    assert {name: one.total.gold for name, one in result.labels.items()} == {"LOC": 120, "PER": 120}
    assert result.as_dict() == check(path, threads=1).as_dict()


@pytest.mark.parametrize("model", ["crf", "hmm"])
def test_a_wrong_tag_is_found_on_its_line(texts, write, model):
    sentences = list(map(texts.sentence, range(60)))
    word = sentences[7][2][0]
    sentences[7][2] = (word, "VERB")
    result = check(write("data.conll", texts.as_columns(sentences)), model=model)
    first = result.suspects[0]
    assert (first.line, first.text, first.label, first.reading[0].label) == (7 * 8 + 3, word, "VERB", "NOUN")
    assert " ".join(word for word, _ in sentences[7])[first.start : first.end] == word
    assert result.as_dict()["accuracy"] == pytest.approx(1 - 1 / 420) and "f1" not in result.as_dict()


def test_ready_attributes_are_cut_into_folds(texts, write):
    sentences = list(map(texts.sentence, range(40)))
    sentences[3][0] = (sentences[3][0][0], "NOUN")
    lines = ("".join(f"{tag}\tbias\tw={word}\n" for word, tag in one) + "\n" for one in sentences)
    result = check(write("data.crfsuite", "".join(lines)))
    assert result.suspects[0].line == 3 * 8 + 1 and result.score > 0.99


def test_copies_do_not_leak_into_the_score(texts, write):
    originals = list(map(noise, range(40)))
    shouted = [[(word.upper(), tag) for word, tag in one] for one in originals]
    edited = [[*one[:-1], ("other", "XX")] for one in originals]
    result = check(write("data.conll", texts.as_columns([*originals, *shouted, *edited, *originals])))
    assert (result.texts, result.duplicates) == (160, 120)
    assert result.score < 0.35


@pytest.mark.parametrize("format", ["conll", "conllu"])
def test_a_marked_document_stays_in_one_fold(texts, write, format):
    def written(seed):
        sentences = [random.Random(number).sample(noise(seed), 10) for number in range(6)]
        if format == "conll":
            return "-DOCSTART- O\n\n" + texts.as_columns(sentences)
        rows = ([f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 for n, (word, tag) in enumerate(one, 1)] for one in sentences)
        return "# newdoc id = x\n" + "".join("\n".join(one) + "\n\n" for one in rows)

    result = check(write(f"data.{format}", "".join(map(written, range(15)))))
    assert result.texts == 15 and result.score < 0.35


def test_letters_from_one_template_are_no_copies():
    letter = " ".join(word for word, _ in noise(0, 60))
    groups = DuplicateGroups()
    assert [groups.add(f"Dear {name}, {letter}", name) for name in ("Ada", "Alan", "ADA")] == [0, 1, 0]
    assert groups.add(f"Hello Alan, {letter}", "Alan") == 1
    chinese = "北京大学的学生们今天下午在图书馆里安静地读书准备期末考试"
    assert [groups.add(text) for text in (chinese, chinese + "了", chinese[::-1], ":-)", ":-(")] == [2, 2, 3, 4, 5]


def test_the_forecast_follows_a_power_law():
    curve = [CurvePoint(share, 1 - 0.1 * share**-0.5) for share in (0.25, 0.5, 1.0)]
    result = CheckResult([], 0, 0, "F1", FoldedScore.of([SpanScore(9, 10, 10)]), {}, curve, [])
    assert result.gain_if_doubled == pytest.approx(0.1 - 0.1 / 2**0.5)


def test_documents_are_named_by_their_number_and_warnings_come_once(texts):
    records = list(map(texts.record, range(60)))
    records[4]["spans"][0]["label"] = "PERSON"
    for one in records[10:14]:
        one["spans"][0]["start"] += 1
    documents = [Document.from_text(one["text"], [tuple(span.values()) for span in one["spans"]]) for one in records]
    with pytest.warns(DataWarning, match="token bounds") as caught:
        result = check(documents, unit="word", folds=3)
    assert len(caught) == 1
    assert (result.suspects[0].line, result.suspects[0].label) == (5, "PERSON")
    assert [point.share for point in result.curve] == pytest.approx([1 / 8, 1 / 4, 1 / 2, 2 / 3])


def test_bad_input_is_named(texts, write):
    few = texts.as_jsonl([*map(texts.record, [1, 2, 3, 3]), {"text": "nothing here", "spans": []}])
    with pytest.raises(ChainfieldError, match=r"few.jsonl: this is too small for 5 folds.*1 duplicate.*--folds 3"):
        check(write("few.jsonl", few))
    assert len(check(write("few.jsonl", few), folds=3).overall.folds) == 3
    with pytest.raises(ChainfieldError, match=r"broken.jsonl, line 6: this is not JSON"):
        check(write("broken.jsonl", few + '{"text": \n'))
    with pytest.raises(ChainfieldError, match="--folds is 1"):
        check("unread.jsonl", folds=1)
    with pytest.raises(TypeError, match="lexicons"):
        check("unread.jsonl", lexicons=[])
    data = write("data.jsonl", texts.as_jsonl(map(texts.record, range(10))))
    with pytest.raises(ChainfieldError, match="also an input"):
        check(data, report=data)


def test_the_command_takes_the_options_of_train(texts, write, capfd):
    theirs, ours = ({one.name for one in module.command.params} for module in (train_command, check_command))
    assert theirs - ours == {"output", "dev", "checkpoint_every"}
    records = list(map(texts.record, range(40)))
    records[0]["spans"][0]["label"], records[0]["text"] = "LOC", records[0]["text"] + " \x1b[2J"
    path = str(write("data.jsonl", texts.as_jsonl(records)))
    runner = CliRunner()
    printed = runner.invoke(app, ["check", path, "-q"]).stdout
    assert f"{path}:1: wrong label?" in printed and "\x1b" not in printed
    weak = json.loads(runner.invoke(app, ["check", path, "--json", "--c1", "1000", "--top", "2", "-q"]).stdout)
    assert weak["f1"] < 0.5 and len(weak["suspects"]) == 2


def test_inner_spans_are_checked_too(texts, write):
    records = list(map(texts.record, range(60)))
    for one in records:
        person = one["spans"][0]
        one["spans"].append(
            {"start": one["text"].index(" ", person["start"]) + 1, "end": person["end"], "label": "LAST"}
        )
    missing = records[5]["spans"].pop()
    person = records[9]["spans"][0]
    records[9]["spans"].append({**person, "end": records[9]["text"].index(" ", person["start"]), "label": "LAST"})
    result = check(write("data.jsonl", texts.as_jsonl(records)))
    suspects = {(one.problem, one.line, one.start): one.probability for one in result.suspects}
    assert suspects.keys() == {("missing", 6, missing["start"]), ("extra", 10, person["start"])}
    assert suspects["extra", 10, person["start"]] < 0.05
    assert result.labels["LAST"].total.gold == 60


def test_several_columns_are_checked_together(texts, write):
    sentences = [[(word, f"{tag} {len(word)}") for word, tag in texts.sentence(seed)] for seed in range(40)]
    sentences[2][3] = ("sees", "VERB 3")
    result = check(write("data.conll", texts.as_columns(sentences)), label="1,2")
    assert result.suspects[0].line == 2 * 8 + 4
    assert result.as_dict()["support"] == 280 and 0.98 < result.as_dict()["accuracy"] < 1
