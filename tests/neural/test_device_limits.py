"""Limits of GPUs and of odd encoders, as far as a CPU can show them."""

from dataclasses import replace

import pytest

from chainfield import train

torch = pytest.importorskip("torch")

from chainfield.models.neural import bilstm  # noqa: E402


@pytest.fixture(scope="module")
def tagger(travel):
    return train(travel(8), model="bilstm", epochs=1, threads=1, device="cpu")


def scores(tagger, document):
    return tagger.model.scores([document])[0].emissions


def test_an_lstm_in_pieces_gives_the_same_scores(tagger, travel, monkeypatch):
    whole = scores(tagger, travel(4))
    monkeypatch.setattr(bilstm, "_MOST_STEPS", 2)
    assert scores(tagger, travel(4)) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("full"), RuntimeError("MPS backend out of memory")])
def test_the_cpu_takes_over_from_a_full_gpu(tagger, travel, error):
    def full(batch):
        raise error

    with pytest.warns(UserWarning, match="ran out of memory"):
        found = scores(replace(tagger, model=replace(tagger.model, gpu_copy=full)), travel(4))
    assert (found == scores(tagger, travel(4))).all()


@pytest.mark.parametrize(("family", "ignores_padding"), [("bert", True), ("fnet", False), ("convbert", False)])
def test_scores_do_not_depend_on_the_batch(make_encoder, travel, family, ignores_padding):
    folder = make_encoder(family, **({"embedding_size": 32, "initializer_range": 0.3} if family == "convbert" else {}))
    tagger = train(travel(8), model="transformer", encoder=folder, epochs=1, threads=1)
    assert tagger.model.scorer.ignores_padding == ignores_padding
    documents = [travel(1, seed) for seed in range(6)]
    alone = [row for document in documents for row in scores(tagger, document).tolist()]
    assert tagger.model.scores(documents)[0].emissions == pytest.approx(torch.tensor(alone).numpy(), abs=1e-4)
