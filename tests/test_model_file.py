import json
import os
import pickle
import weakref
from dataclasses import replace

import numpy as np
import pytest

from chainfield import load, train
from chainfield.errors import LimitError, ModelFileError, OutputError
from chainfield.runtime import store
from chainfield.runtime.files import write_atomically

EXTRA_FOR = {"window": "torch", "bilstm": "torch", "transformer": "transformers", "frozen": "transformers"}


@pytest.fixture(scope="module")
def tagger(repository):
    return train(repository / "examples/pos-ru.conll")


@pytest.fixture
def saved(tagger, tmp_path):
    tagger.save(tmp_path / "ru.model")
    return tmp_path / "ru.model"


def test_saving_and_pickling_keep_every_probability(tagger, saved):
    document = tagger.tag("Три новых слова, и ещё одно.")
    for copy in (load(saved), pickle.loads(pickle.dumps(tagger))):
        assert np.array_equal(copy.chain([document]).marginals(), tagger.chain([document]).marginals())


def test_training_again_writes_the_same_bytes(repository, saved, tmp_path):
    train(repository / "examples/pos-ru.conll").save(tmp_path / "again.model")
    assert (tmp_path / "again.model").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("kind", ["words", "characters", "template", "memm", "hmm", "function", *EXTRA_FOR])
def test_models_of_every_release_open_and_tag_as_they_did(repository, kind):
    if kind in EXTRA_FOR:
        pytest.importorskip(EXTRA_FOR[kind])
    path = repository / f"tests/fixtures/format1-{kind}.json"
    function = (lambda words: [{"size": len(word) / 4} for word in words]) if kind == "function" else None
    expected, tagger = json.loads(path.read_text("utf-8")), load(path.with_suffix(".model"), function)
    document = tagger.tag(expected["text"])
    assert document.tags == expected["tags"]
    assert tagger.chain([document]).viterbi()[1].sum() == pytest.approx(expected["score"], rel=1e-4)


@pytest.mark.parametrize("name", ["format1-words", "format1-function", "format2-nested", "format2-wapiti"])
def test_a_dropped_model_frees_its_memory_with_no_garbage_collection(repository, name):
    function = (lambda words: [{"size": len(word)} for word in words]) if "function" in name else None
    tagger = load(repository / f"tests/fixtures/{name}.model", function)
    tagger.tag("Три дня в Oslo")
    model = weakref.ref(tagger.model)
    del tagger
    assert model() is None


@pytest.mark.parametrize("kind", ["rules", "nested", "columns", "vectors", "vectors2", "wapiti", "treebank"])
def test_models_of_format_2_keep_their_answers(repository, kind):
    path = repository / f"tests/fixtures/format2-{kind}.json"
    expected = json.loads(path.read_text("utf-8"))
    document = load(path.with_suffix(".model")).tag(expected["text"], confidence=True)
    assert document.tags == expected["tags"]
    assert [[span.start, span.end, span.label] for span in document.spans] == expected["spans"]
    assert document.confidences == pytest.approx(expected["confidences"], abs=1e-4)


@pytest.mark.parametrize("key", ["scheme", "inner_scheme"])
@pytest.mark.parametrize("empty", [[], "", 0, {}])
def test_an_empty_scheme_is_damage(repository, tmp_path, key, empty):
    with store.opened(repository / "tests/fixtures/format1-characters.model") as contents:
        contents.settings["labels"][key] = empty
    store.save(tmp_path / "changed.model", contents)
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "changed.model")


def test_settings_too_long_for_a_header_are_refused_by_name():
    with pytest.raises(LimitError, match="99 MB"):
        store.to_bytes(store.Contents({"words": "я" * 15_000_000}, {}))


def test_any_damage_is_refused_by_name(saved):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    damaged = [b"", whole[:5], whole[:-1], whole + b"x", pickle.dumps([1])]
    for position in [*rng.integers(0, 1500, 60), *rng.integers(0, len(whole), 60)]:
        damaged.append(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
    for content in damaged:
        saved.write_bytes(content)
        with pytest.raises(ModelFileError, match=r"ru\.model"):
            load(saved)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.arrays["0/pair_labels"].fill(999),
        lambda file: file.arrays["0/pair_counts"].fill(9),
        lambda file: file.arrays["0/pair_weights"].fill(np.nan),
        lambda file: file.arrays["attributes"].fill(1),
        lambda file: file.arrays.update({"0/transitions": np.zeros((2, 2))}),
        lambda file: file.arrays.pop("attributes"),
        lambda file: file.settings["model"]["sources"][0].update(templates=[[["word", "text", 10**9]]]),
        lambda file: file.settings["heads"][0]["labels"].update(names=[]),
        lambda file: file.settings.update(kind="os"),
    ],
)
def test_contents_are_checked_even_under_a_right_checksum(saved, spoil):
    with store.opened(saved) as contents:
        spoil(contents)
    store.save(saved, contents)
    with pytest.raises(ModelFileError, match="damaged"):
        load(saved)


@pytest.mark.parametrize(
    "advance",
    [
        lambda settings: settings["tokenizer"].update(version=99),
        lambda settings: settings["model"]["sources"][0].update(type="templates.v99"),
        lambda settings: settings["scans"].update(tokens="fine.v99"),
    ],
)
def test_a_version_of_features_or_tokens_that_this_release_lacks_is_refused(saved, advance):
    with store.opened(saved) as contents:
        advance(contents.settings)
    store.save(saved, contents)
    with pytest.raises(ModelFileError, match="newer release"):
        load(saved)


def test_a_newer_format_asks_for_an_upgrade(tagger, saved):
    store.save(saved, replace(tagger.contents(), version=store.FORMAT_VERSION + 1))
    with pytest.raises(ModelFileError, match=r"ru\.model: a newer Chainfield.*Upgrade"):
        load(saved)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tagger, saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    saved.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OutputError, match="No space"):
        tagger.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (b"old", [saved])


def test_replacing_keeps_links_and_permissions(saved):
    link = saved.with_name("link")
    link.symlink_to(saved)
    saved.chmod(0o600)
    with write_atomically(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), saved.read_bytes(), saved.stat().st_mode & 0o777) == (True, b"new", 0o600)
