"""What holds for every kind of neural tagger."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from chainfield import Document, load, train
from chainfield.document import Column
from chainfield.errors import ModelFileError
from chainfield.runtime import store

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module", params=["window", "bilstm", "transformer"])
def options(request):
    chosen = {"model": request.param, "epochs": 8, "batch_size": 8, "threads": 1}
    if request.param == "transformer":
        chosen |= {"encoder": request.getfixturevalue("encoder"), "learning_rate": 0.005, "epochs": 40}
        # So small an encoder learns less from some seeds, and a GPU draws other random numbers.
        chosen["device"] = "cpu"
    return chosen


@pytest.fixture(scope="module")
def tagger(options, travel):
    return train(travel(64), **options)


def emissions(tagger, *sentences):
    return tagger.model.scores([Document.from_sentences(sentences)])[0].emissions


def test_it_learns(tagger, travel):
    assert tagger.evaluate(travel(40, seed=1)).overall.f1 > 0.95
    document = tagger.tag("Boris flew to  New York.")
    assert [(document.text[span.start : span.end], span.label) for span in document.spans] == [
        ("Boris", "PER"),
        ("New York", "LOC"),
    ]


def test_it_learns_without_the_crf(options, travel):
    tagger = train(travel(64), crf=False, **options)
    assert tagger.evaluate(travel(40, seed=1)).overall.f1 > 0.9
    assert not tagger.model.transitions.any()


def test_a_sentence_scores_alike_alone_and_in_company(tagger):
    sentences = [["Oslo"], [], ["we", "met", "Anna", "today"] * 15, ["in", "Lima"], [], ["x" * 500, "sang"]]
    alone = np.concatenate([emissions(tagger, sentence) for sentence in sentences])
    assert emissions(tagger, *sentences) == pytest.approx(alone, abs=1e-4)


def test_any_token_gets_a_tag(tagger):
    tokens = ["", " ", "\u200b", "\0", "\ud800", "<pad>", "</s>", "我", "🙂", "a\nb", "y" * 100_000]
    assert len(tagger.tag(tokens).tags) == len(tokens)
    assert tagger.tag("").tags == tagger.tag([]).tags == []


def test_a_very_long_sentence_is_tagged_to_its_end(tagger):
    document = Document.from_sentences([["we", "met", "Anna", "today"] * 5000])
    marginals = tagger.chain([document]).marginals()
    assert marginals.shape == (20_000, len(tagger.labels))
    assert marginals.sum(axis=1) == pytest.approx(1)
    assert tagger.tag(document).tags[-2] == "B-PER"


def test_saving_pickling_and_threads_keep_every_score(tagger, travel, tmp_path):
    tagger.save(tmp_path / "saved.model")
    state, documents = torch.get_rng_state(), [travel(5, seed) for seed in range(8)]
    expected = [tagger.chain([document]).marginals() for document in documents]
    for copy in (load(tmp_path / "saved.model"), pickle.loads(pickle.dumps(tagger))):
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda document, copy=copy: copy.chain([document]).marginals(), documents))
        assert np.concatenate(found) == pytest.approx(np.concatenate(expected), abs=1e-6)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_copy_goes_to_the_device_and_the_scorer_stays(tagger):
    placed = tagger.model.placed(torch.device("meta"))
    assert all(weight.is_meta for weight in placed.gpu_copy.parameters()) and not placed.gpu_copy.training
    assert placed.contents().checksum() == tagger.model.contents().checksum()


def test_the_seed_decides_the_model_and_the_caller_is_undisturbed(options, travel):
    def checksum(seed):
        return train(travel(16), **options | {"epochs": 2, "seed": seed, "device": "cpu"}).model.contents().checksum()

    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = checksum(0)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    with ThreadPoolExecutor(2) as pool:
        again, other = pool.map(checksum, [0, 1])
    assert first == again != other


def test_an_extra_column_is_used_and_then_required(options):
    hints = np.random.default_rng(0).choice(["x", "y"], (48, 4))
    words = Document.from_sentences([["is"] * 4] * 48, np.char.upper(hints).tolist())
    corpus = replace(words, columns={**words.columns, "1": Column.of(hints.ravel().tolist())})
    tagger = train(corpus, **options)
    assert tagger.evaluate(corpus).accuracy == 1
    with pytest.raises(ValueError, match="needs column 1"):
        tagger.tag("is is")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.arrays["output.weight"].fill(np.nan),
        lambda file: file.arrays.pop("output.bias"),
        lambda file: file.arrays.update({"crf.transitions": np.zeros((2, 2))}),
        lambda file: file.settings["model"].update(hidden_size=10**12),
        lambda file: file.settings["model"].update(hidden_size=-1),
        lambda file: file.settings["model"].update(features=[["word", "eval", []]]),
        lambda file: file.settings["model"].update(window=10**9 + 1),
    ],
)
def test_contents_are_checked_even_under_a_right_checksum(tagger, tmp_path, spoil):
    tagger.save(tmp_path / "spoilt.model")
    with store.opened(tmp_path / "spoilt.model") as contents:
        spoil(contents)
    store.save(tmp_path / "spoilt.model", contents)
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "spoilt.model")


@pytest.mark.parametrize(("kind", "extra"), [("bilstm", "torch"), ("transformer", "transformers")])
def test_a_missing_extra_says_how_to_install_it(kind, extra):
    code = f"import sys; sys.modules[{extra!r}] = None; import chainfield; chainfield.train([], model={kind!r})"
    last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "MissingExtraError" in last_line
    assert f'".[{extra}]"' in last_line
