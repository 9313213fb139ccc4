import re

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, load, train
from chainfield.data.corpus import Origin
from chainfield.data.summary import CorpusSummary
from chainfield.data.tag_summary import TagSummary
from chainfield.data.tokenize import Tokenizer
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.models.tag_head import TagHead
from chainfield.runtime.progress import Progress
from chainfield.tagger import Tagger

torch = pytest.importorskip("torch")

from chainfield.models.neural import data, tokens, window  # noqa: E402
from chainfield.models.neural.bilstm import BiLSTMScorer  # noqa: E402
from chainfield.models.neural.embedding import learn_features  # noqa: E402
from chainfield.models.neural.network import Network  # noqa: E402
from chainfield.models.neural.runtime import choose_device  # noqa: E402

WINDOW = {"model": "window", "threads": 1}


def test_the_loss_is_what_the_tagger_gives_the_gold_path(travel):
    corpus = travel(12)
    labels = TagSummary.of([corpus]).label_set(mark_ends=True)
    gold = labels.encode(corpus.labels, corpus.sentence_bounds)
    network = Network(BiLSTMScorer(len(labels), learn_features(corpus), "aeo"), labels, has_crf=True)
    chain = Tagger("bilstm", network.model(), (TagHead(labels),), Tokenizer(), Origin()).chain([corpus])
    loss = network(network.scorer.encode(corpus), gold)
    assert loss.item() == pytest.approx(-chain.log_prob(gold).sum(), rel=1e-4)
    loss.backward()
    assert all(weight.grad.any() for weight in network.parameters())


def test_it_stops_early_and_keeps_the_best_epoch(travel):
    corpus, values, seen = travel(20), iter([0.2, 0.9, 0.5, 0.9, *[0.7] * 8]), []

    def dev_score(model):
        seen.append(model.contents().checksum())
        return "F1", next(values)

    options = Options.from_keywords({"epochs": 12, "batch_size": 1})
    training = TrainingSet([corpus], TagSummary.of([corpus]).label_set(), CorpusSummary.of([corpus]))
    model = window.fit(training, options, Run(threads=1, progress=Progress(False, dev_score)))
    assert len(set(seen)) == 8  # half of the epochs after the last gain
    assert model.contents().checksum() == seen[3]  # a tie goes to the later epoch


def test_enough_data_gives_up_a_part_to_stop_on(travel, capsys):
    train(travel(1000), epochs=2, batch_size=64, verbose=True, **WINDOW)
    assert re.search(r"(49|50) sentences are held out.*kept epoch 2: dev F1 100", capsys.readouterr().err, re.DOTALL)
    train(travel(30), epochs=1, verbose=True, **WINDOW)
    assert "dev" not in capsys.readouterr().err


def test_holding_out_loses_no_sentence_and_no_tag():
    tags = [[f"tag{number % 500}"] * 2 for number in range(1000)]
    corpus = Document.from_sentences([[str(number)] * 2 for number in range(1000)], tags)
    kept, held = data.hold_out(corpus, np.random.default_rng(0))
    assert sorted(zip(kept.tokens + held.tokens, kept.tags + held.tags, strict=True)) == sorted(
        zip(corpus.tokens, corpus.tags, strict=True)
    )
    assert set(kept.tags) == set(corpus.tags)


def test_a_very_long_sentence_trains_in_runs_that_cut_no_span():
    corpus = Document.from_sentences([["San", "Luis", "Obispo"] * 3000], [["B-LOC", "I-LOC", "I-LOC"] * 3000])
    labels = TagSummary.of([corpus]).label_set(mark_ends=True)
    gold = labels.encode(corpus.labels, corpus.sentence_bounds)
    bounds = data.run_bounds(corpus.sentence_bounds, np.ones(9000, int), gold, labels)
    assert (bounds[0], bounds[-1]) == (0, 9000)
    assert np.diff(bounds).max() <= tokens.PASS_SIZE
    assert not (bounds % 3).any()
    assert train(corpus, epochs=5, **WINDOW).evaluate(corpus).overall.f1 == 1


def test_batches_and_passes_hold_each_sentence_once():
    rng = np.random.default_rng(0)
    sizes = rng.geometric(0.01, 500) ** 2 // 20 + 1
    groups = [group for batch in tokens.shuffled_batches(sizes, 64, 9000, rng) for group in tokens.passes(batch, sizes)]
    assert sorted(np.concatenate(groups)) == list(range(500))
    assert all(len(group) == 1 or len(group) * sizes[group].max() <= tokens.PASS_SIZE for group in groups)


@pytest.mark.parametrize("width", [1, 3, 5])
def test_a_window_sees_just_its_width_and_the_borders(travel, width):
    model = train(travel(16), window=width, epochs=1, **WINDOW).model
    plain, changed = (
        model.scores([Document.from_sentences([["is"] * 4 + [middle] + ["is"] * 4])])[0].emissions
        for middle in ("is", ".")
    )
    reach = width // 2
    assert np.flatnonzero(np.abs(plain - changed).max(axis=1) > 1e-5).tolist() == list(range(4 - reach, 5 + reach))
    assert np.count_nonzero(np.abs(plain - plain[4]).max(axis=1) > 1e-5) == 2 * reach


def test_the_lstm_reads_both_ways():
    # Each word's tag names the word at the other end of the sentence.
    sentences = [[first, *["and"] * gap, last] for first in "ab" for last in "cd" for gap in (1, 2, 3)]
    corpus = Document.from_sentences(
        sentences, [[f"to {words[-1]}", *words[1:-1], f"from {words[0]}"] for words in sentences]
    )
    assert train(corpus, model="bilstm", epochs=60, threads=1).evaluate(corpus).accuracy == 1


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"window": 4}, "odd number"),
        ({"window": 10**9 + 1}, "odd number"),
        ({"epochs": 0}, "--epochs is 0"),
        ({"batch_size": 2.5}, "--batch-size is 2.5"),
        ({"learning_rate": float("nan")}, "--learning-rate is nan"),
        ({"seed": -1}, "--seed is -1"),
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"device": "cuda:99"}, "cannot use the device"),
        ({"device": "meta"}, "cannot use the device"),
    ],
)
def test_a_bad_option_is_named(travel, choice, message):
    with pytest.raises(ChainfieldError, match=message):
        train(travel(4), **WINDOW | choice)


def test_a_gpu_that_cannot_run_the_network_is_passed_over_unless_named(monkeypatch):
    for name, answer in {"is_available": True, "current_accelerator": torch.device("meta"), "device_count": 1}.items():
        monkeypatch.setattr(torch.accelerator, name, lambda answer=answer: answer)
    with pytest.warns(UserWarning, match="cannot use the device 'meta:0'.*runs on the CPU"):
        assert choose_device(None) == torch.device("cpu")
    with pytest.raises(ChainfieldError, match="cannot use the device"):
        choose_device("meta")


def test_lone_surrogates_survive_saving(tmp_path):
    corpus = Document.from_sentences([["\ud83d", "\ude00"]] * 2, [["high", "low"]] * 2)
    tagger = train(corpus, model="bilstm", epochs=20, threads=1)
    tagger.save(tmp_path / "own.model")
    assert load(tmp_path / "own.model").tag(corpus).tags == corpus.tags


def test_divergence_is_an_error_not_a_model(travel, monkeypatch):
    monkeypatch.setattr(torch.nn.ReLU, "forward", lambda _, values: values * torch.inf)
    with pytest.raises(ChainfieldError, match=r"diverged.*--learning-rate"):
        train(travel(4), **WINDOW)


def test_a_window_finds_unseen_faces(corpora):
    tagger = train(corpora / "kaomoji/train.txt", format="inline", epochs=3, **WINDOW)
    assert tagger.evaluate(corpora / "kaomoji/test.txt", format="inline").overall.f1 > 0.9
