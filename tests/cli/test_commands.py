import json
import subprocess
import sys

import pytest

from chainfield import train

CHUNKS = "the DT B-NP\ncat NN I-NP\nsat VB O\n\ndogs NN B-NP\nran VB O\n\n"
WORDS = "the DET\ncat NOUN\nsat VERB\n\n"


@pytest.fixture
def models(write, tmp_path):
    train(write("chunks.txt", CHUNKS * 3)).save(tmp_path / "chunks.model")
    train(write("words.txt", WORDS * 3)).save(tmp_path / "words.model")


def test_train_eval_and_tag_on_a_treebank(chainfield, corpora):
    folder = corpora / "pos-ru"
    trained = chainfield("train", folder / "train.conllu", "-o", "ru.model", "--dev", folder / "dev.conllu")
    assert trained.stdout == ""
    assert "objective" in trained.stderr and "dev accuracy" in trained.stderr
    accuracy = json.loads(chainfield("eval", "ru.model", folder / "dev.conllu", "--json").stdout)["accuracy"]
    assert accuracy > 0.88
    assert f"dev accuracy {accuracy:.2%}" in trained.stderr
    tagged = chainfield("tag", "ru.model", stdin="Три дня лил дождь\n").stdout
    assert tagged == "Три\tNUM\nдня\tNOUN\nлил\tVERB\nдождь\tNOUN\n\n"


def test_eval_scores_each_type(chainfield, write, models):
    write("test.txt", CHUNKS.replace("dogs NN B-NP", "dogs NN B-X"))
    scores = json.loads(chainfield("eval", "chunks.model", "test.txt", "--json").stdout)
    assert (scores["accuracy"], scores["f1"]) == (0.8, 0.5)
    assert scores["types"]["NP"] == {"precision": 0.5, "recall": 1, "f1": 2 / 3, "support": 1}
    assert "NP 50.00% 100.00% 66.67% 1" in " ".join(chainfield("eval", "chunks.model", "test.txt").stdout.split())


@pytest.mark.parametrize(
    ("model", "text", "expected"),
    [
        ("chunks", "the DT\ncat NN\n", "the DT B-NP\ncat NN I-NP\n"),
        ("chunks", "the DT O\ncat NN O\n", "the DT O B-NP\ncat NN O I-NP\n"),
        ("words", "the\ncat\n", "the\tDET\ncat\tNOUN\n"),
        ("words", "the DET\ncat VERB\n", "the DET DET\ncat VERB NOUN\n"),
        ("words", "the cat\n", "the\tDET\ncat\tNOUN\n\n"),
        ("words", "", ""),
    ],
)
def test_a_txt_file_is_columns_only_if_it_has_their_shape(chainfield, write, models, model, text, expected):
    assert chainfield("tag", f"{model}.model", write("input.TXT", text)).stdout == expected


def test_files_do_not_run_into_each_other(chainfield, write, models, tmp_path):
    chainfield("tag", "words.model", write("a.conll", "the\ncat"), "a.conll", "-o", "out")
    assert (tmp_path / "out").read_text() == "the\tDET\ncat\tNOUN\n\nthe\tDET\ncat\tNOUN\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.conll -o no/folder/x", "no/folder/x: cannot write it"),
        ("train words.txt -o .", "it is a folder"),
        ("train words.txt -o words.txt", "also an input"),
        ("train missing.conll -o kept", "missing.conll: cannot read it"),
        ("train empty.conll -o kept", "empty.conll: there are no tokens"),
        ("train kept -o x", "kept: its name does not say its format"),
        ("train words.txt chunks.txt -o kept", "chunks.txt, line 1: there are 2 columns"),
        ("train words.txt --c2 -1 -o kept", "c2 is -1"),
        ("train words.txt --encoding klingon -o kept", "--encoding klingon"),
        ("tag words.txt -o kept", "words.txt: this is not a Chainfield model"),
        ("tag chunks.model -o kept", "the model needs column 1"),
        ("tag chunks.model gold.conll -o kept", "gold.conll, line 1: the model needs column 1"),
        ("tag words.model words.txt broken.conll -o kept", "broken.conll, line 3"),
        ("eval chunks.model gold.conll", "gold.conll, line 1: the model needs column 1"),
        ("eval words.model chunks.txt", "chunks.txt: none of its tags (B-NP, O, I-NP) is among"),
    ],
)
def test_errors_name_the_cause_and_lose_nothing(chainfield, write, models, tmp_path, arguments, message):
    for name, text in {
        "kept": "old",
        "empty.conll": "\n",
        "gold.conll": "cat O\n",
        "broken.conll": "a X\nb X\nc",
    }.items():
        write(name, text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in chainfield(*arguments.split(), stdin="raw text", fails=True).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_loads_no_heavy_library(chainfield):
    for arguments in (["--help"], ["train", "--help"]):
        imported = chainfield(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr
        assert "click" in imported
        assert not any(name in imported for name in ("numba", "sklearn", "numpy"))


def test_only_the_first_run_compiles_and_says_so(chainfield, models, tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPROFILEIMPORTTIME": "1"}
    first, second = (chainfield("tag", "words.model", stdin="the cat", **environment) for _ in range(2))
    assert first.stdout == second.stdout != ""
    assert "compiling" in first.stderr
    assert not any(word in second.stderr for word in ("compiling", "sklearn", "scipy.linalg"))


def test_a_closed_pipe_is_no_error_to_report(write, models, tmp_path):
    command = [sys.executable, "-m", "chainfield", "tag", "words.model", write("long.conll", WORDS * 100_000)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"the DET DET\n"
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
