"""Random training data for the linear models, and CRFsuite's weights for it."""

import numpy as np
import pycrfsuite

from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Examples


def random_features(rng, offsets, attributes, real, dense=0):
    starts = np.cumsum([0, *rng.integers(0, 6, offsets[-1])])
    ids = (np.minimum(rng.zipf(1.4, starts[-1]), attributes + 1) % (attributes + 1) - 1).astype(np.int32)
    values = rng.normal(size=len(ids)).round(1) if real else None
    vectors = rng.normal(size=(offsets[-1], dense)).astype(np.float32) if dense else None
    return FeatureMatrix(offsets, starts, np.where(ids < dense, -1, ids), values, vectors)


def random_examples(rng, lengths, labels, attributes, real=False, partial=False, weighted=False, dense=0, edges=False):
    offsets = np.cumsum([0, *lengths])
    features = random_features(rng, offsets, attributes, real, dense)
    candidates = np.array([np.ones(labels, bool), np.arange(labels) < 2]) if partial else None
    gold = rng.integers(0, labels + 2 * partial, offsets[-1]).astype(np.int32)
    weights = rng.random(len(lengths)) * 3 if weighted else None
    edge_features = random_features(rng, offsets, attributes, real) if edges else None
    return Examples(features, attributes, labels, gold, candidates, weights, edge_features, attributes * edges)


def table(weights, attribute_count):
    states = np.zeros((attribute_count, len(weights.transitions)))
    states[weights.pairs.attributes, weights.pairs.labels] = weights.states
    return np.concatenate([states, weights.transitions])


def train_peer(examples, path, algorithm, parameters):
    """CRFsuite's trainer, and its weights as `table` lays them out."""
    trainer, features = pycrfsuite.Trainer(algorithm, parameters, verbose=False), examples.features
    values = np.broadcast_to(features.values_or_one, features.attributes.shape)
    tokens = [{} for _ in examples.labels]
    owners = np.repeat(np.arange(len(tokens)), np.diff(features.starts))
    for token, attribute, value in zip(owners, features.attributes, values, strict=True):
        if attribute >= 0:
            tokens[token][str(attribute)] = tokens[token].get(str(attribute), 0.0) + float(value)
    for own in np.split(np.arange(len(tokens)), features.offsets[1:-1]):
        trainer.append([tokens[token] for token in own], list(map(str, examples.labels[own])))
    trainer.train(str(path))
    tagger, weights = (
        pycrfsuite.Tagger(),
        np.zeros((examples.attribute_count + examples.label_count, examples.label_count)),
    )
    with tagger.open(str(path)):
        info = tagger.info()
    for first_row, found in ((0, info.state_features), (examples.attribute_count, info.transitions)):
        for (source, label), weight in found.items():
            weights[first_row + int(source), int(label)] = weight
    return trainer, weights
