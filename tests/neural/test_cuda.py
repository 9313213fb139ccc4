"""The neural taggers on a real GPU."""

from dataclasses import replace

import pytest

from chainfield import Document, load, train

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def on_cpu(tagger):
    assert tagger.model.gpu_copy is not None
    return replace(tagger, model=replace(tagger.model, gpu_copy=None))


def scores(tagger, document):
    return tagger.model.scores([document])[0].emissions


@pytest.fixture(scope="module")
def bilstm(travel):
    return train(travel(60), model="bilstm", epochs=20, device="cuda")


@pytest.mark.parametrize("model", ["window", "bilstm", "transformer"])
def test_a_model_from_the_gpu_tags_alike_on_the_cpu(model, travel, encoder, tmp_path):
    options = {"encoder": encoder, "learning_rate": 0.005} if model == "transformer" else {}
    train(travel(64), model=model, epochs=40, batch_size=8, device="cuda", **options).save(tmp_path / "gpu.model")
    tagger, test = load(tmp_path / "gpu.model"), travel(30, seed=1)
    assert tagger.evaluate(test).overall.f1 > (0.75 if model == "transformer" else 0.95)
    assert scores(tagger, test) == pytest.approx(scores(on_cpu(tagger), test), abs=1e-3)


def test_a_sentence_may_be_longer_than_cudnn_takes(bilstm):
    document = Document.from_sentences([["Anna", "flew", "to", "Oslo", "."] * 14_000])
    assert abs(scores(bilstm, document) - scores(on_cpu(bilstm), document)).max() < 1e-3


def test_tagging_outlives_a_gpu_that_is_really_full(bilstm, travel):
    document = travel(3_000)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        with pytest.warns(UserWarning, match="ran out of memory"):
            found = bilstm.tag(document)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert found.tags == on_cpu(bilstm).tag(document).tags
