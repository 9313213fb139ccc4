"""Trainer, Tagger and ItemSequence against python-crfsuite's."""

import pickle
import subprocess
import sys

import numpy as np
import pycrfsuite
import pytest
from feature_dicts import TIGHT, corpus

from chainfield import CRF, ChainfieldError, crfsuite

X, Y = corpus()


def trained(module, path, holdout=-1):
    trainer = module.Trainer(verbose=False)
    trainer.append([{"forgotten": 1}], ["GONE"])
    trainer.clear()
    for number, (tokens, labels) in enumerate(zip(X, Y, strict=True)):
        trainer.append(module.ItemSequence(tokens) if number % 2 else tokens, labels, number % 3)
    trainer.set_params({"c1": "0.1", "feature.possible_transitions": True, **TIGHT})
    trainer.train(str(path), holdout)
    return trainer


@pytest.mark.parametrize("holdout", [-1, 1])
def test_one_program_gives_the_same_results_with_either_module(tmp_path, holdout):
    results = []
    for module in (crfsuite, pycrfsuite):
        last = trained(module, tmp_path / "model", holdout).logparser.last_iteration
        with module.Tagger().open(str(tmp_path / "model")) as tagger:
            paths = [tagger.tag(module.ItemSequence(tokens)) for tokens in X]
            tagger.set(X[0])
            numbers = [last["loss"], tagger.probability(Y[0]), tagger.marginal("L1", 0)]
            results.append(((paths, tagger.tag(), tagger.labels(), last.get("item_accuracy")), numbers))
    assert results[0][0] == results[1][0]
    assert results[0][1] == pytest.approx(results[1][1], rel=1e-3)


def test_info_and_dump_show_what_the_peer_shows(tmp_path, capsys):
    trained(crfsuite, tmp_path / "model")
    ours, peer, content = crfsuite.Tagger(), pycrfsuite.Tagger(), (tmp_path / "model").read_bytes()
    for name, tagger in (("ours", ours), ("peer", peer)):
        tagger.open_inmemory(content)
        tagger.dump(str(tmp_path / name))
    ours.dump()
    assert capsys.readouterr().out == (tmp_path / "ours").read_text() == (tmp_path / "peer").read_text()
    for name, value in vars(peer.info()).items():
        assert getattr(ours.info(), name) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap", "PA", "arow", "averaged-perceptron"])
def test_parameters_and_their_defaults_are_the_peers(algorithm, tmp_path):
    ours, peer = crfsuite.Trainer(params={"c1": 1}, verbose=False), pycrfsuite.Trainer(algorithm)
    ours.select(algorithm)
    assert (sorted(ours.params()), ours.get_params()) == (sorted(peer.params()), peer.get_params())
    assert all(map(ours.help, ours.params()))
    for tokens, labels in zip(X, Y, strict=True):
        ours.append(tokens, labels)
    ours.train(tmp_path / "unset")
    ours.set_params(peer.get_params())
    ours.train(tmp_path / "set")
    unset, spelled_out = (CRF.from_crfsuite(tmp_path / name).state_features_ for name in ("unset", "set"))
    assert unset == pytest.approx(spelled_out, abs=0.01)
    with pytest.raises(ValueError, match="Parameter not found"):
        ours.set("c3", 1)


def test_names_as_bytes_and_subclasses_with_their_own_init_work_as_in_the_peer(tmp_path):
    path, results = bytes(tmp_path / "model"), []
    for module in (crfsuite, pycrfsuite):
        trainer, tagger = (
            type("Own", (kind,), {"__init__": lambda self: None})() for kind in (module.Trainer, module.Tagger)
        )
        for tokens, labels in zip(X, Y, strict=True):
            trainer.append(tokens, [label.encode() for label in labels])
        trainer.set("c2", 0.5)
        trainer.train(path)
        tagger.open(path)
        results.append([tagger.labels(), tagger.tag(X[0]), tagger.marginal(b"L1", 0)])
    assert results[0] == [*results[1][:2], pytest.approx(results[1][2], abs=1e-3)]
    assert crfsuite.Trainer().get("c2") == 1


def test_hooks_get_the_log(capsys):
    class Watching(crfsuite.Trainer):
        def on_iteration(self, log, info):
            print("seen", info["num"])

    class Listening(crfsuite.Trainer):
        def message(self, message):
            heard.append(message)

    CRF(max_iterations=2, verbose=True, trainer_cls=Watching).fit(X, Y)
    assert "seen 1\nseen 2\n" in capsys.readouterr().out
    heard, trainer = [], Listening()
    trainer.append(X[0], Y[0])
    trainer.train("")
    assert heard == trainer.logparser.log != []
    assert capsys.readouterr().out == ""


def test_a_refused_sequence_leaves_no_trace(tmp_path):
    trainer = crfsuite.Trainer(verbose=False)
    for tokens, labels in zip(X, Y, strict=True):
        for bad in (([{"bad": 1, "v": np.ones(2)}], []), ([{"bad": 1}, {"x": None}], ["A", "B"]), ([{}, {}], ["A", 1])):
            with pytest.raises(ValueError, match="sequence"):
                trainer.append(*bad)
        trainer.append(tokens, labels, weight=2)
    trainer.train(tmp_path / "model")
    expected = CRF().fit(X, Y, sample_weight=[2] * len(X))
    assert CRF.from_crfsuite(tmp_path / "model").state_features_ == pytest.approx(expected.state_features_, abs=1e-3)


def test_misuse_is_an_error(tmp_path):
    trainer, tagger = trained(crfsuite, tmp_path / "model"), crfsuite.Tagger()
    with pytest.raises(OSError):
        tagger.open(tmp_path / "absent")
    with tagger.open(tmp_path / "model"):
        with pytest.raises(ValueError, match="no current sequence"):
            tagger.marginal("L0", 0)
        tagger.set(X[0])
        with pytest.raises(RuntimeError, match="not a label"):
            tagger.marginal("other", 0)
        with pytest.raises(ValueError, match="position is -1"):
            tagger.marginal("L0", -1)
        with pytest.raises(ValueError, match="but 0 labels"):
            tagger.probability([])
    for misuse, message in [
        (tagger.tag, "not opened"),
        (lambda: trainer.train("", 7), "no sequence is in group 7"),
        (lambda: trainer.train(tmp_path / "no" / "model"), "cannot write"),
        (lambda: crfsuite.Trainer(verbose=False).train(""), "no training data"),
    ]:
        with pytest.raises(ChainfieldError, match=message):
            misuse()


def test_item_sequences_of_both_kinds_stand_for_lists():
    tokens = [["a", "a"], {"b": {"c": "d"}, "e": 0.5}]
    sequence = pickle.loads(pickle.dumps(crfsuite.ItemSequence(crfsuite.ItemSequence(tokens))))
    assert (len(sequence), sequence.items()) == (2, [{"a": 2}, {"b:c:d": 1, "e": 0.5}])
    expected = CRF().fit(X * 9, Y * 9).state_features_
    assert CRF().fit(map(crfsuite.ItemSequence, X * 9), Y * 9).state_features_ == expected
    assert CRF().fit(map(pycrfsuite.ItemSequence, X * 9), Y * 9).state_features_ == expected


def test_it_does_not_load_scikit_learn():
    program = "import sys, chainfield.crfsuite; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
