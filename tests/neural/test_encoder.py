"""`--encoder` with a linear model: a frozen encoder's states as features."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, load, train

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

from chainfield.features.vectors.reading import read_vectors  # noqa: E402
from chainfield.models.neural import pretrained  # noqa: E402
from chainfield.models.neural.frozen import FrozenNetwork  # noqa: E402
from chainfield.models.neural.subwords import split_words  # noqa: E402
from chainfield.torch import int8  # noqa: E402


@pytest.fixture(scope="module")
def deep(make_encoder):
    return make_encoder("bert", num_hidden_layers=3)


@pytest.fixture(scope="module")
def tagger(deep, travel):
    return train(travel(40), encoder=deep, vectors=deep, threads=1)


def emissions(tagger, document):
    return tagger.model.scores([document])[0].emissions


def test_a_tokens_vector_is_the_mean_of_its_states_at_two_thirds_of_the_depth(tagger, deep):
    source, words = tagger.model.dense[-1].source, ["Boris", "flew", "to", "Lima"]
    pieces = split_words(source.network.tokenizer, words, source.network.layout)
    ids = torch.tensor([[0, *(piece for word in pieces for piece in word), 2]])
    states = transformers.AutoModel.from_pretrained(deep)(ids, output_hidden_states=True).hidden_states[2][0, 1:-1]
    means = [part.mean(0).numpy(force=True) for part in states.split(list(map(len, pieces)))]
    vectors = source.vectors([Document.from_sentences([words])])
    assert np.allclose(vectors / source.scale + source.mean, means, atol=5e-3)


def test_the_file_gives_the_same_scores_and_explain_accounts_for_them(tagger, travel, tmp_path):
    document = travel(6, seed=1)
    tagger.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))):
        assert np.array_equal(emissions(copy, document), emissions(tagger, document))
    named = list(tagger.model.contributions(document, range(len(document))))
    assert named[0][0][-1] == f"encoder[0]={document.tokens[0]}" and named[0][1][-1].any()
    assert np.allclose([table.sum(axis=0) for _, table in named], emissions(tagger, document), atol=1e-4)


def test_training_runs_the_encoder_once_over_the_data_and_once_over_dev(encoder, travel, monkeypatch):
    run, counts = FrozenNetwork.run, []
    monkeypatch.setattr(FrozenNetwork, "run", lambda *given: counts.append(sum(map(len, given[1]))) or run(*given))
    data, dev = travel(40), travel(5, seed=1)
    train(data, dev=dev, encoder=encoder, verbose=True, threads=1)
    assert counts == [len(data), len(dev)]


def test_only_the_sentences_of_one_text_see_each_other(encoder):
    network, _, tokenizer, layout = pretrained.fetch(encoder, True, False)
    frozen, both = FrozenNetwork(network, tokenizer, layout, context=20), Document.from_sentences([["we"], [], ["met"]])
    alone = frozen.run([Document.from_sentences([["met"]])], 1)[0]
    assert np.allclose(frozen.run([both], 1)[0][1], alone[0], atol=1e-6)
    together = frozen.run([Document.from_sentences([["we", "met"]])], 1)[0]
    assert np.array_equal(frozen.run([replace(both, is_one_text=True)], 1)[0], together)


@pytest.mark.parametrize("family", ["roberta", "xlm-roberta", "distilbert", "t5"])
def test_each_family_works_in_int8_on_text_longer_than_a_window(make_encoder, travel, family, monkeypatch):
    folder, words = make_encoder(family), Document.from_sentences([travel(30).tokens])

    def states():
        network, _, tokenizer, layout = pretrained.fetch(folder, True, False, layers=1)
        return FrozenNetwork(network, tokenizer, layout).run([words], 1)

    exact, bounds = states()
    assert len(bounds) == len(words) + 1 and bounds[-1] == len(exact)
    monkeypatch.setattr(int8, "_LEAST_WEIGHTS", 0)
    assert np.abs(states()[0] - exact).mean() < 0.02 * exact.std()
    pieces, rows = read_vectors(folder)
    assert b"a" in pieces and rows.shape[1] == exact.shape[1]


def test_int8_is_close_despite_an_outlier_and_ignores_the_rest_of_the_batch():
    with torch.random.fork_rng(), torch.inference_mode():
        torch.manual_seed(0)
        network, inputs = torch.nn.Sequential(torch.nn.Linear(256, 256)), torch.randn(3, 5, 256)
        inputs[..., 7], inputs[1, 1], network[0].weight[:, 7] = 50, 0, 0
        exact = network(inputs)
        int8.use_int8(network)
        if not isinstance(network[0], int8.Int8Linear):
            pytest.skip("this processor multiplies in float32")
        assert (network(inputs) - exact).std() < 0.08 * exact.std()
        assert torch.allclose(network(inputs[:1, :2]), network(inputs)[:1, :2], atol=1e-5)


def test_a_table_in_bfloat16_is_read(encoder, tmp_path):
    network = transformers.AutoModel.from_pretrained(encoder).to(torch.bfloat16)
    network.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path)
    assert np.array_equal(read_vectors(tmp_path)[1], network.get_input_embeddings().weight.float().numpy(force=True))


def test_what_cannot_work_is_refused_before_the_encoder_runs(deep, travel, monkeypatch):
    monkeypatch.delattr(FrozenNetwork, "run")
    russian = Document.from_sentences([["Три", "дня"]], [["NUM", "NOUN"]])
    for data, options, message in [
        (travel(4), {"encoder": deep, "layers": 4}, "from 1 to 3"),
        (travel(4), {"layers": 2}, "Name one with --encoder"),
        (travel(4), {"encoder": deep, "model": "hmm"}, "--encoder does not apply"),
        (travel(4), {"encoder": f"{deep}/missing"}, "no such file or folder"),
        (russian, {"encoder": deep}, "Cyrillic script"),
    ]:
        with pytest.raises(ChainfieldError, match=message):
            train(data, **options)


def test_a_hub_that_is_out_of_reach_is_named(travel, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for option in ("encoder", "vectors"):
        with pytest.raises(ChainfieldError, match="hub cannot be reached"):
            train(travel(4), **{option: "nobody/nothing"})
