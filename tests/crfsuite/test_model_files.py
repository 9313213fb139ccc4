"""CRFsuite's model files, in both directions."""

import struct
from contextlib import suppress

import numpy as np
import pycrfsuite
import pytest
import sklearn_crfsuite
import usaddress
from feature_dicts import corpus

from chainfield import CRF, ChainfieldError, crfsuite
from chainfield.crfsuite import crfsuite_file
from chainfield.errors import ModelFileError

ADDRESSES = [
    "123 Main St. Suite 100 Chicago, IL 60601",
    "PO Box 4410, Santa Fe NM 87502-4410",
    "Corner of 5th Ave & W 42nd Street, New York",
    "Acme Corp., 9 ½ N. Old Mill Rd #3B, Añasco PR",
    "RR 2 Box 152",
    "Denver",
]


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("peer") / "model"
    sklearn_crfsuite.CRF(model_filename=str(path)).fit(*corpus(10))
    return path.read_bytes()


@pytest.mark.parametrize("address", ADDRESSES)
def test_the_usaddress_model_tags_as_in_crfsuite(address):
    crf, peer = CRF.from_crfsuite(usaddress.MODEL_PATH), usaddress.TAGGER
    tokens = usaddress.tokens2features(usaddress.tokenize(address))
    assert crf.predict_single(tokens) == crf.predict([tokens])[0] == peer.tag(tokens)
    for position, row in enumerate(crf.predict_marginals_single(tokens)):
        assert row == pytest.approx({label: peer.marginal(label, position) for label in peer.labels()}, abs=1e-9)


def test_a_file_of_crfsuite_is_written_again_with_the_same_tables(content):
    again = crfsuite_file.encode(crfsuite_file.decode(content, "peer"))
    labels, label_index = struct.unpack_from("<I4xI", content, 32)
    # Only the order of the weights is free.
    assert (again[:60], again[labels:label_index]) == (content[:60], content[labels:label_index])


def test_crfsuite_tags_alike_with_a_model_from_here(tmp_path):
    X, y = corpus(300)
    for number, tokens in enumerate(X):
        tokens[0]["long"] = "é" * (number % 20) + "x" * (number % 7)  # every length that the hash treats apart
    crf, peer = CRF(c2=0.01).fit(X, y), pycrfsuite.Tagger()
    crf.to_crfsuite(tmp_path / "model")
    peer.open(str(tmp_path / "model"))
    for tokens, [(path, probability)] in zip(X, crf.predict_nbest(X, 1), strict=True):
        assert (peer.tag(tokens), peer.probability(path)) == (path, pytest.approx(probability, abs=1e-9))
    assert CRF.from_crfsuite(tmp_path / "model").state_features_ == crf.state_features_
    assert (tmp_path / "model").stat().st_size == crf.size_


def test_odd_names_and_models_without_weights_survive(tmp_path):
    odd, peer = ["a:b", "line\nbreak", " ", "", "汉字", "a --> b"], pycrfsuite.Tagger()
    X, y = [[[name]] for name in odd], [[name] for name in odd]
    for c1, expected in ((0, y), (99, [y[0]] * len(y))):
        crf = CRF(c1=c1).fit(X, y)
        crf.to_crfsuite(tmp_path / "model")
        peer.open(str(tmp_path / "model"))
        again = CRF.from_crfsuite(tmp_path / "model")
        assert list(map(peer.tag, X)) == again.predict(X) == expected
        assert again.tagger_.info().state_features == crf.state_features_


@pytest.mark.parametrize(
    ("name", "label", "edge_features", "message"),
    [("a\0", "A", None, "NUL"), ("a", "A\0", None, "NUL"), ("a", "A", "a", "edge features")],
)
def test_what_the_format_cannot_hold_is_refused(write, name, label, edge_features, message):
    crf = CRF(edge_features=edge_features).fit([[["b"], [name]]], [["B", label]])
    path = write("model", "an earlier model")
    with pytest.raises(ChainfieldError, match=message):
        crf.to_crfsuite(path)
    assert path.read_text() == "an earlier model"


def test_foreign_missing_and_cut_files_are_refused(content, write, tmp_path):
    for size in (0, 3, 47, 48, 100, len(content) - 1):
        with pytest.raises(ModelFileError, match="not a CRFsuite model, or it is damaged"):
            CRF.from_crfsuite(write("model", content[:size]))
    with pytest.raises(ModelFileError, match="cannot read it"):
        CRF.from_crfsuite(tmp_path / "absent")
    with pytest.raises(ModelFileError, match="not UTF-8"):
        CRF.from_crfsuite(write("model", content.replace(b"flag", b"fl\xe9g")))


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (60, struct.pack("<I", 2), "unknown kind"),
        (64, struct.pack("<I", 10**6), "no attribute or no label"),
        (68, struct.pack("<I", 4), "no attribute or no label"),
        (72, struct.pack("<d", np.nan), "not finite"),
        (20, struct.pack("<I", 2**32 - 1), "wrong header"),
        (56, struct.pack("<I", 2**31), "wrong header"),
    ],
)
def test_numbers_that_kernels_would_trust_are_checked(content, offset, value, message):
    with pytest.raises(ModelFileError, match=message):
        crfsuite_file.decode(content[:offset] + value + content[offset + len(value) :], "model")


def test_any_damage_is_refused_or_harmless(content):
    rng, tokens, opened = np.random.default_rng(0), corpus(1)[0][0], 0
    for position in [*range(80), *rng.integers(len(content), size=700)]:
        damaged, tagger = bytearray(content), crfsuite.Tagger()
        damaged[position] ^= int(rng.integers(1, 256))
        with suppress(ModelFileError):
            tagger.open_inmemory(damaged)
            assert 0 <= tagger.probability(tagger.tag(tokens)) <= 1
            opened += 1
    assert 0 < opened < 700
