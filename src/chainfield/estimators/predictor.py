"""All that a fitted estimator answers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, tee
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.crfsuite import crfsuite_file
from chainfield.crfsuite.choices import checked_weight, choice_of, in_step, label_mask, listed, members_of
from chainfield.crfsuite.decoder import Decoder
from chainfield.crfsuite.tagger import Tagger
from chainfield.errors import InputError
from chainfield.native.jit import Array

_ARRAY_MEMBERS = {"T", "astype", "dtype", "flatten", "ndim", "ravel", "reshape", "shape", "size", "squeeze"}


class Predictions(list):
    """A list with a list for each sequence. sklearn-crfsuite has returned both that and an object array."""

    def tolist(self) -> list[Any]:
        """A plain list."""
        return list(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.tolist(), object if dtype is None else dtype)

    def __getattr__(self, name: str) -> Any:
        if name not in _ARRAY_MEMBERS:
            raise AttributeError(f"a list of predictions has no attribute {name!r}. For an array, use np.array.")
        return getattr(self.__array__(), name)

    def __getitem__(self, key: Any) -> Any:
        return self.__array__()[key] if isinstance(key, tuple | list | np.ndarray) else super().__getitem__(key)


class Predictor:
    """X is any iterable of sequences, read once. Probabilities are conditional on `allowed` and `forbidden`.

    Those two have the shape of y, with a label, a set of labels or None for each token. A set or None may
    also stand for a whole sequence, or for all of them.
    """

    n_jobs: int | None
    _tagger: Tagger | None = None

    @property
    def _decoder(self) -> Decoder:
        raise NotImplementedError

    def predict(self, X: Iterable[Any], *, allowed: Any = None, forbidden: Any = None) -> list[list[str]]:
        """The best labels of each sequence."""
        return Predictions(self._paths(X, allowed, forbidden))

    def predict_single(self, xseq: Any, *, allowed: Any = None, forbidden: Any = None) -> list[str]:
        """The best labels of one sequence."""
        if allowed is None and forbidden is None:
            decoder = self._decoder
            return decoder.answer(decoder.best_labels, xseq)
        return self.predict([xseq], allowed=[allowed], forbidden=[forbidden])[0]

    def predict_marginals(
        self, X: Iterable[Any], *, allowed: Any = None, forbidden: Any = None
    ) -> list[list[dict[str, float]]]:
        """For each token of each sequence, the probability of every label."""
        chains = self._chains(X, allowed, forbidden)
        return Predictions(self._by_label(table) for chain in chains for table in chain.split(chain.marginals()))

    def predict_marginals_single(
        self, xseq: Any, *, allowed: Any = None, forbidden: Any = None
    ) -> list[dict[str, float]]:
        """For each token of one sequence, the probability of every label."""
        if allowed is None and forbidden is None:
            return self._by_label(self._decoder.answer(self._decoder.marginals, xseq))
        return self.predict_marginals([xseq], allowed=[allowed], forbidden=[forbidden])[0]

    def predict_nbest(
        self, X: Iterable[Any], n: int, *, allowed: Any = None, forbidden: Any = None
    ) -> list[list[tuple[list[str], float]]]:
        """For each sequence up to `n` pairs (labels, probability), best first."""
        name = self.classes_.__getitem__
        return [
            [(list(map(name, path.tolist())), float(np.exp(min(score - log_z, 0.0)))) for path, score in ranked]
            for chain in self._chains(X, allowed, forbidden)
            for ranked, log_z in zip(chain.nbest(n), chain.log_partition().tolist(), strict=True)
        ]

    def predict_entropy(self, X: Iterable[Any], *, allowed: Any = None, forbidden: Any = None) -> Array:
        """(B,): the entropy of each sequence's labels, in nats."""
        return np.concatenate([np.empty(0), *(chain.entropy() for chain in self._chains(X, allowed, forbidden))])

    def predict_span_probabilities(
        self, X: Iterable[Any], spans: Iterable[Any], *, allowed: Any = None, forbidden: Any = None
    ) -> list[list[float]]:
        """`spans` has a list of (start, labels) for each sequence. Each gets the probability that the tokens
        from `start` on have those labels. An item of `labels` may be a set, or None for any label.
        """
        sequences, asked = _apart(in_step(X=X, spans=spans))
        results: list[list[float]] = []
        for chain in self._chains(sequences, allowed, forbidden):
            starts, masks, ends = [], [], [0]
            for number, (first, stop) in enumerate(pairwise(chain.offsets.tolist()), len(results)):
                for start, labels in _checked_spans(next(asked)[1], stop - first, number):
                    starts.append(first + start)
                    masks.append(label_mask(labels, self._decoder.numbers, number, start, True))
                ends.append(len(starts))
            found = np.empty(0)
            if masks:
                found = chain.window_probabilities(starts, list(map(len, masks)), np.concatenate(masks))
            results += [found[first:stop].tolist() for first, stop in pairwise(ends)]
        return results

    def score(self, X: Iterable[Any], y: Iterable[Any], sample_weight: Iterable[float] | None = None) -> float:
        """The share of tokens that are right. One labelled None does not count; any of a set is right."""
        sequences, rows = _apart(in_step(X=X, y=y, sample_weight=sample_weight))
        right = known = 0.0
        for number, (path, (_, labels, weight)) in enumerate(zip(self._paths(sequences), rows, strict=True)):
            hits = [
                label == guess if type(label) is str else guess in members_of(choice_of(label, number, token))
                for token, (label, guess) in enumerate(zip(listed(labels, len(path), number), path, strict=True))
                if label is not None
            ]
            weight = 1.0 if sample_weight is None else checked_weight(weight, number)
            right, known = right + weight * sum(hits), known + weight * len(hits)
        if not known:
            raise InputError("there is no labelled token to score. Give at least one.")
        return right / known

    @property
    def classes_(self) -> list[str]:
        """The labels, in the order that training met them."""
        return list(self._decoder.model.labels)

    @property
    def attributes_(self) -> list[str]:
        """The attributes that have a weight."""
        return self._decoder.model.attributes.names.tolist()

    @property
    def num_attributes_(self) -> int:
        """How many attributes have a weight."""
        return len(self._decoder.model.attributes)

    @property
    def size_(self) -> int:
        """The bytes that its state and transition weights take as a CRFsuite file."""
        return int(crfsuite_file.header_of(self._decoder.model)["size"])

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """{(attribute, label): weight}, for the weights that are not 0."""
        return self._decoder.model.state_features

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """{(from, to): weight}, for the weights that are not 0."""
        return self._decoder.model.transition_features

    @property
    def edge_features_(self) -> dict[tuple[str, str, str], float]:
        """{(attribute, from, to): weight}, for the weights that are not 0."""
        return self._decoder.model.edge_features

    @property
    def tagger_(self) -> Tagger:
        """The model as an open `chainfield.crfsuite.Tagger`."""
        if self._tagger is None:
            self._tagger = Tagger.of(self._decoder)
        return self._tagger

    def _by_label(self, table: Array) -> list[dict[str, float]]:
        labels = self._decoder.model.labels
        return [dict(zip(labels, row, strict=True)) for row in table.tolist()]

    def _chains(self, X: Iterable[Any], allowed: Any = None, forbidden: Any = None) -> Iterator[ChainBatch]:
        return self._decoder.chains(X, allowed, forbidden, self.n_jobs)

    def _paths(self, X: Iterable[Any], allowed: Any = None, forbidden: Any = None) -> Iterator[list[str]]:
        name = self.classes_.__getitem__
        for chain in self._chains(X, allowed, forbidden):
            labels = list(map(name, chain.viterbi()[0].tolist()))
            yield from (labels[first:stop] for first, stop in pairwise(chain.offsets.tolist()))


def _apart(rows: Iterable[tuple[Any, ...]]) -> tuple[Iterator[Any], Iterator[tuple[Any, ...]]]:
    """Each row's sequence, and the rows again. The second may lag by a batch."""
    ahead, behind = tee(rows)
    return map(itemgetter(0), ahead), behind


def _checked_spans(spans: Any, length: int, number: int) -> Iterator[tuple[int, Sequence[Any]]]:
    for span in spans if np.iterable(spans) else [spans]:
        match span:
            case (Integral() as start, [_, *_] as labels) if 0 <= int(start) <= length - len(labels):
                yield int(start), labels
            case _:
                raise InputError(
                    f"sequence {number}: {span!r:.60} is no span of its {length} tokens. "
                    "Give (start, [label, ...]), with a label for each token of the span."
                )
