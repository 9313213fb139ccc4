"""`distill`, from a Chainfield model and from a Hugging Face token classifier."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from click.testing import CliRunner
from thread_ranks import ThreadRanks

from chainfield import ChainfieldError, Document, distill, load, train
from chainfield.cli import app
from chainfield.document import Column
from chainfield.jobs.distill import Distillation
from chainfield.jobs.teaching import teacher as teaching
from chainfield.jobs.teaching.texts import as_ready_tokens, passages, set_aside
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.options import Options

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

from chainfield.models.neural.frozen import FrozenNetwork  # noqa: E402


@pytest.fixture(scope="module")
def teacher(encoder, travel, tmp_path_factory):
    path = tmp_path_factory.mktemp("teacher") / "teacher.model"
    train(travel(60), encoder=encoder, threads=1).save(path)
    return path


@pytest.fixture
def classifier(encoder, tmp_path):
    """Makes a token classifier that gives its second label to the sub-word "Oslo", and its first to all others."""

    def make(*labels):
        tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
        network = transformers.AutoModelForTokenClassification.from_pretrained(
            encoder, id2label=dict(enumerate(labels))
        )
        with torch.no_grad():
            network.get_input_embeddings().weight[:, 0] = -10
            network.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids("Oslo"), 0] = 10
            network.classifier.weight.zero_()[1, 0] = 1
        for part in (network, tokenizer):
            part.save_pretrained(tmp_path / "classifier")
        return tmp_path / "classifier"

    return make


@pytest.fixture
def raw(travel, write):
    return write("raw.txt", travel(200, seed=2).text)


def test_the_command_resumes_labels_nothing_twice_and_reports(teacher, raw, travel, tmp_path, monkeypatch):
    run, counts, output = FrozenNetwork.run, [], tmp_path / "student.model"

    def counted(network, documents, threads):
        if len(counts) == 3 and not has_stopped:
            raise KeyboardInterrupt
        counts.append(sum(map(len, documents)))
        return run(network, documents, threads)

    monkeypatch.setattr(FrozenNetwork, "run", counted)
    monkeypatch.setattr(teaching, "_BATCH_TOKENS", 100)
    command, has_stopped = ["distill", str(teacher), str(raw), "-o", str(output), "--threads", "1"], False
    assert CliRunner().invoke(app, command).exit_code and not output.exists()
    has_stopped = True
    done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert sum(counts) == len(travel(200, seed=2)) and "resuming: " in done.stderr
    assert re.search(r"agrees with its teacher.* 100.00%.*times as fast", done.stdout, re.DOTALL)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["raw.txt", "student.model"]
    student = load(output)
    assert [part.source.stored_as for part in student.model.dense] == ["vectors.v2"]
    assert student.tokenizer == load(teacher).tokenizer and student.evaluate(travel(20, seed=3)).accuracy == 1


def test_a_cache_serves_only_the_teacher_that_filled_it(raw, travel, tmp_path):
    data = travel(60)
    renamed = data.with_labels(Column.of(tag.replace("PER", "AGENT") for tag in data.tags))
    for labelled in (data, renamed):
        assert distill(train(labelled), raw, cache=tmp_path / "cache").evaluate(labelled).accuracy == 1
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_a_token_classifier_teaches_with_no_labels_and_gold_adds_to_it(classifier, raw):
    folder, text = classifier("O", "I-LOC"), "Anna flew to Oslo."
    assert [(span.start, span.label) for span in distill(folder, raw).tag(text).spans] == [(13, "LOC")]
    gold = [Document.from_text("Zed left Oslo.", [(0, 3, "PER"), (9, 13, "LOC")])] * 10
    student = distill(folder, raw, gold=gold, vectors=False)
    assert not student.model.dense and [span.label for span in student.tag("Zed left Oslo.").spans] == ["PER", "LOC"]


def test_a_classifier_of_plain_tags_teaches_plain_tags(classifier, raw):
    assert distill(classifier("WORD", "CITY"), raw).tag("Oslo is far").tags == ["CITY", "WORD", "WORD"]


def test_ranks_share_the_files_and_find_one_student(teacher, travel, write, tmp_path):
    files = [write(f"raw{number}.txt", travel(100, seed=number).text) for number in range(2)]
    group, tagger = (threading.Barrier(2, timeout=60), [None] * 2), load(teacher)

    def on_rank(rank):
        job = TrainingJob(Options(), threads=1, ranks=ThreadRanks(rank, 2, group))
        return Distillation(tagger, [], True, tmp_path / f"cache{rank}").train(files, job)

    with ThreadPoolExecutor(2) as pool:
        student, other = pool.map(on_rank, range(2))
    assert other is None and student.evaluate(travel(20, seed=3)).accuracy == 1
    assert [len(list((tmp_path / f"cache{rank}").iterdir())) for rank in range(2)] == [1, 1]


def test_what_cannot_work_is_refused_before_any_labelling(teacher, encoder, classifier, raw, write, monkeypatch):
    monkeypatch.delattr(FrozenNetwork, "run")
    for arguments, options, message in [
        ((encoder, raw), {}, "no labels for tokens"),
        ((classifier("LABEL_0", "LABEL_1"), raw), {}, "no names for its labels"),
        (("missing.model", raw), {}, "no such file or folder"),
        ((teacher, write("russian.txt", "Три дня лил дождь")), {}, "Cyrillic script"),
        ((teacher, [raw, write("empty.txt", " \n")]), {}, "empty.txt: there is no text"),
        ((teacher, raw), {"gold": write("gold.conll", "we PRON\n")}, "none of its tags"),
        ((teacher, raw), {"vectors": write("words.vec", "a b c")}, "line 1"),
    ]:
        with pytest.raises(ChainfieldError, match=message):
            distill(*arguments, **options)


@pytest.mark.parametrize("count", [1, 2, 7, 900])
def test_every_sentence_is_in_one_passage_and_some_are_kept_aside(travel, count):
    document = replace(travel(count), is_one_text=True)
    cut = list(passages([document]))
    assert "\n".join(passage.text for passage in cut) == document.text
    [kept], aside = set_aside([cut])
    assert kept and len(kept) + len(aside) == len(cut) and bool(aside) == (count > 1)


def test_text_that_is_already_tokens_keeps_them():
    [tokens] = as_ready_tokens([Document.from_text("Ann 's co-star , too .\n" * 20)])
    assert tokens.tokens[:3] == ["Ann", "'s", "co-star"] and len(tokens.sentences) == 20
    assert as_ready_tokens([Document.from_text("Ann's co-star, too.\n" * 20)])[0].is_raw
