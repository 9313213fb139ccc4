import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, load, train
from chainfield.errors import ModelFileError
from chainfield.runtime import store

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

from chainfield.models.neural.subwords import EncoderInput, lay_out, split_words  # noqa: E402

QUICK = {"model": "transformer", "epochs": 1, "threads": 1}


@pytest.fixture(scope="module")
def tagger(encoder, travel):
    return train(travel(8), encoder=encoder, **QUICK)


def edit_config(folder, **changes):
    path = Path(folder) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def reloaded(tagger, path, change):
    tagger.save(path)
    with store.opened(path) as contents:
        change(contents.settings["model"], contents.arrays)
    store.save(path, contents)
    return load(path)


@pytest.mark.parametrize("family", ["roberta", "xlm-roberta", "distilbert", "deberta-v2", "modernbert", "t5", "gpt2"])
def test_each_family_takes_long_text_and_loads_without_its_folder(family, make_encoder, travel, tmp_path):
    folder = make_encoder(family)
    tagger = train(travel(8), encoder=folder, **QUICK)
    tagger.save(tmp_path / "own.model")
    shutil.rmtree(folder)
    documents = [Document.from_sentences([["Boris", "", "sang"] * 100, ["Oslo"]])]
    expected = tagger.model.scores(documents)[0].emissions
    assert load(tmp_path / "own.model").model.scores(documents)[0].emissions == pytest.approx(expected, abs=1e-5)


def test_a_word_gets_the_mean_of_the_vectors_that_the_library_aligns_with_it(tagger, encoder):
    words, scorer = ["Boris", "flew", "to", "Obispo,Lima"], tagger.model.scorer
    encoded = transformers.AutoTokenizer.from_pretrained(encoder)(words, is_split_into_words=True, return_tensors="pt")
    with torch.no_grad():
        vectors = scorer.encoder(input_ids=encoded.input_ids).last_hidden_state[0]
        means = [vectors[slice(*encoded.word_to_tokens(number))].mean(0) for number in range(len(words))]
        expected = scorer.output(torch.stack(means)).numpy()
    assert tagger.model.scores([Document.from_sentences([words])])[0].emissions == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("room", [1, 2, 6, 13])
def test_windows_use_every_sub_word_once_with_context(room):
    bounds = np.cumsum([0, *range(1, 45)])
    pieces = np.arange(bounds[-1]) + 10
    ids, filled, used = lay_out(pieces, bounds, EncoderInput(room + 2, [0], [2], 1, 3, True))
    assert ids[used].tolist() == pieces.tolist()
    assert ids.shape[1] == room + 2
    assert np.array_equal(filled, ids != 1)
    for window, own in zip(ids, used, strict=True):
        sentence = np.searchsorted(bounds, window[own][0] - 10, side="right") - 1
        whole = pieces[bounds[sentence] : bounds[sentence + 1]]
        near = whole[(whole >= window[own][0] - room // 6) & (whole <= window[own][-1] + room // 6)]
        assert set(near) <= set(window[window >= 10]) <= set(whole)


def test_a_sentencepiece_vocabulary_finds_no_special_token_in_text(make_encoder, travel, tmp_path):
    train(travel(4), encoder=make_encoder("xlm-roberta"), **QUICK).save(tmp_path / "own.model")
    scorer = load(tmp_path / "own.model").model.scorer
    words = ["<pad>", "a<s>b</s>", "Oslo"]
    spelt = [
        list(map(scorer.tokenizer.id_to_token, ids)) for ids in split_words(scorer.tokenizer, words, scorer.layout)
    ]
    assert spelt == [list("▁<pad>"), list("▁a<s>b</s>"), ["▁Oslo"]]


def test_special_tokens_in_text_are_text_and_no_word_is_dropped(tagger):
    scorer = tagger.model.scorer
    marker, blank, long = split_words(scorer.tokenizer, ["<pad>", "\u200b", "abcdefgh"], scorer.layout)
    assert scorer.layout.padding not in marker
    assert blank == [scorer.layout.unknown]
    assert len(long) == 8


def test_freezing_leaves_the_encoder_as_it_was(tagger, encoder, travel):
    original = transformers.AutoModel.from_pretrained(encoder).state_dict()

    def is_unchanged(tagger):
        return all(
            torch.equal(weight, original[name]) for name, weight in tagger.model.scorer.encoder.named_parameters()
        )

    assert not is_unchanged(tagger)
    with pytest.warns(UserWarning, match="no effect: epochs"):
        frozen = train(travel(64), encoder=encoder, freeze=True, **QUICK)
    assert frozen.kind == "crf" and frozen.evaluate(travel(20, seed=1)).accuracy > 0.9
    [dense] = frozen.model.dense
    for name, weight in dense.source.weights.items():
        assert np.array_equal(weight, original[name.removeprefix("encoder.")].half())


def test_an_encoder_that_brings_code_never_runs_it(encoder, travel, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(folder, auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    assert "auto_map" not in train(travel(4), encoder=folder, **QUICK).model.contents().settings["config"]
    edit_config(folder, model_type="own")
    with pytest.raises(ChainfieldError, match="other code is never run"):
        train(travel(4), encoder=folder, **QUICK)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "no such file or folder"),
        (lambda folder: (folder / "config.json").unlink(), "config.json"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"no"), "cannot use the encoder"),
        (lambda folder: [path.unlink() for path in folder.glob("*token*")], "token"),
        (lambda folder: edit_config(folder, num_hidden_layers=2), "lacks weights"),
    ],
)
def test_an_unusable_encoder_is_named(encoder, travel, tmp_path, spoil, message):
    spoil(shutil.copytree(encoder, tmp_path / "encoder"))
    with pytest.raises(ChainfieldError, match=message):
        train(travel(4), encoder=str(tmp_path / "encoder"), **QUICK)


def test_an_encoder_must_be_given(travel):
    with pytest.raises(ChainfieldError, match="needs --encoder"):
        train(travel(4), **QUICK)


def test_a_stored_config_cannot_choose_code(tagger, tmp_path):
    keys = ["attn_implementation", "_attn_implementation", "_attn_implementation_internal"]
    changes = dict.fromkeys(keys, "no-such-attention") | {"num_labels": 10**9, "quantization_config": {}}
    loaded = reloaded(tagger, tmp_path / "own.model", lambda settings, _: settings["config"].update(changes))
    assert loaded.tag("Anna sang").tags == tagger.tag("Anna sang").tags


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda settings, _: settings["config"].update(num_hidden_layers=10**6), "is over 256"),
        (lambda settings, _: settings["config"].update(hidden_size=2**20), "outgrows its weights"),
        (lambda settings, _: settings["config"].update(hidden_size=8), "damaged"),
        (lambda settings, _: settings["config"].update(model_type="clip"), "no text encoder"),
        (lambda settings, _: settings["config"].update(model_type="newer"), "Upgrade transformers"),
        (lambda settings, _: settings["layout"].update(length=33), "window length"),
        (lambda settings, _: settings["layout"].update(length=2), "window length"),
        (lambda settings, _: settings["layout"].update(unknown=10**6), "does not match"),
        (lambda _, arrays: arrays.update(tokenizer=arrays["tokenizer"][:-9]), "damaged"),
        (lambda _, arrays: arrays["encoder.embeddings.LayerNorm.bias"].fill(np.inf), "not finite"),
    ],
)
def test_a_stored_encoder_is_checked(tagger, tmp_path, change, message):
    with pytest.raises(ModelFileError, match=message):
        reloaded(tagger, tmp_path / "own.model", change)


def test_the_command_tags_offline_with_confidences(tagger, chainfield, tmp_path):
    tagger.save(tmp_path / "own.model")
    done = chainfield("tag", "own.model", "--confidence", stdin="Anna flew to Oslo", HF_HUB_OFFLINE="1")
    rows = [line.split("\t") for line in done.stdout.strip().splitlines()]
    expected = tagger.tag("Anna flew to Oslo", confidence=True)
    assert [row[1] for row in rows] == expected.tags
    assert [float(row[2]) for row in rows] == pytest.approx(expected.confidences, abs=1e-3)
    assert "Loading" not in done.stderr
