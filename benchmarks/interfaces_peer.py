"""python-crfsuite's seconds for the rows of interfaces.py, with the features of accuracy_crfsuite.py.

A full run would take many minutes, so it does a sample of the tokens or of the iterations, and the time is scaled.
It pays nothing for starting, reading or writing. It has one thread, so its processor time stands for its wall time.
"""

import json
from collections.abc import Callable, Iterable

import pycrfsuite
from accuracy_crfsuite import PARAMETERS, as_bioes, word_features
from corpus import CORPORA, Sentence
from harness import processor_timed
from interfaces_inputs import MODELS, TOKEN, Inputs, labelled, sentences, three_words, tokens_of

_SAMPLE_TOKENS = 10_000
_SAMPLE_ITERATIONS = 1
_ESTIMATOR_ITERATIONS = 20  # as in interfaces_calls.py


class Peer:
    """Each public method takes a row's model, input and tokens."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._training_seconds: dict[str, float] = {}

    def train(self, model: str, *_: object) -> float:
        """For 100 iterations."""
        if model not in self._training_seconds:
            corpus, has_spans = labelled(model), CORPORA[MODELS[model].corpus].has_spans
            chosen = corpus[: self.inputs.scaled(len(corpus))]
            pairs = ((word_features(one), as_bioes(one.tags) if has_spans else one.tags) for one in chosen)
            seconds, trainer = processor_timed(lambda: self._fit(pairs, model, _SAMPLE_ITERATIONS))
            # The first iteration tries at least two points, and most later ones only one.
            first = trainer.logparser.iterations[0]
            per_point = first["time"] / (1 + first["linesearch_trials"])
            self._training_seconds[model] = seconds + per_point * (PARAMETERS["max_iterations"] - 1)
        return self._training_seconds[model]

    def tokens(self, model: str, _: str, count: int) -> float:
        tagger, sample = self._tagger(model), list(map(tokens_of, sentences(model, _SAMPLE_TOKENS)))
        return self._scaled(lambda tokens: tagger.tag(word_features(Sentence(tokens, []))), sample, count)

    def texts(self, model: str, name: str, count: int) -> float:
        tagger, sample = self._tagger(model), (three_words if "three" in name else sentences)(model, _SAMPLE_TOKENS)
        return self._scaled(lambda text: tagger.tag(word_features(Sentence(TOKEN.findall(text), []))), sample, count)

    def marginals(self, model: str, _: str, count: int) -> float:
        def with_marginals(tokens: list[str]) -> list[float]:
            tags = tagger.tag(word_features(Sentence(tokens, [])))
            return [tagger.marginal(tag, place) for place, tag in enumerate(tags)]

        tagger = self._tagger(model)
        return self._scaled(with_marginals, list(map(tokens_of, sentences(model, _SAMPLE_TOKENS))), count)

    def fit(self, model: str, name: str, count: int) -> float:
        pairs = self._pairs(model, name, count)
        return processor_timed(lambda: self._fit(pairs, "estimator", _ESTIMATOR_ITERATIONS))[0]

    def predict(self, model: str, name: str, count: int) -> float:
        pairs, tagger = self._pairs(model, name, count), pycrfsuite.Tagger()
        self._fit(pairs, "estimator", _ESTIMATOR_ITERATIONS)
        tagger.open(self._path("estimator"))
        return processor_timed(lambda: [tagger.tag(features) for features, _ in pairs])[0]

    def _pairs(self, model: str, name: str, count: int) -> list:
        return list(map(json.loads, self.inputs.file(name, model, count).read_bytes().splitlines()))

    def _fit(self, pairs: Iterable, name: str, iterations: int) -> pycrfsuite.Trainer:
        trainer = pycrfsuite.Trainer(params=PARAMETERS | {"max_iterations": iterations}, verbose=False)
        for features, tags in pairs:
            trainer.append(features, tags)
        trainer.train(self._path(name))
        return trainer

    def _tagger(self, model: str) -> pycrfsuite.Tagger:
        self.train(model)
        tagger = pycrfsuite.Tagger()
        tagger.open(self._path(model))
        return tagger

    def _path(self, name: str) -> str:
        return str(self.inputs.folder / f"{name}.crfsuite")

    def _scaled(self, work: Callable, sample: list, count: int) -> float:
        return processor_timed(lambda: list(map(work, sample)))[0] * self.inputs.scaled(count) / _SAMPLE_TOKENS
