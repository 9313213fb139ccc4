"""A model that gives one value for each field of a scan.

Each field has a chain of its own, whose paths are the ways to mark one span or none. So the probabilities of all
spans and of absence sum to 1, and "the value is one of these occurrences" is a set of allowed labels.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import NoReturn

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import WORD, Column, Document, Span
from chainfield.errors import ChainfieldError
from chainfield.features.field_clues import field_clues
from chainfield.features.layout_clues import features_of, folded
from chainfield.features.layout_tokens import FINE, cut_by, read_pages, require_boxes
from chainfield.labels import Constraints, LabelSet
from chainfield.linear.indexed import restored_index
from chainfield.linear.weights import Weights
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array
from chainfield.store import Contents, require

BEFORE, FIRST, INNER, LAST, ONLY, AFTER = range(ROLES := 6)
_NEXT = [[BEFORE, FIRST, ONLY], [INNER, LAST], [INNER, LAST], [AFTER], [AFTER], [AFTER]]
_SPANS_WEIGHED = 16
_NEAR_MATCH_LIKENESS = 0.85


def _only(roles: list[int]) -> Array:
    return np.where(np.isin(range(ROLES), roles), 0.0, -np.inf)


ONE_SPAN = Constraints(_only(_NEXT[BEFORE]), np.array(list(map(_only, _NEXT))), _only([BEFORE, LAST, ONLY, AFTER]))


@dataclass(frozen=True)
class Choice:
    """A field's likeliest value: the tokens first:stop, which are none if it is absent."""

    first: int
    stop: int
    confidence: float


@dataclass(frozen=True, eq=False)
class FieldModel:
    clues: FingerprintIndex
    weights: dict[str, Weights]
    by_blocks: bool  # read columns of text whole, not row by row
    known: dict[str, list[str]]  # wordy values that training saw more than once

    @property
    def columns(self) -> list[str]:
        return [WORD]

    def scores(self, documents: Sequence[Document]) -> NoReturn:
        raise ChainfieldError("a model of fields has no single chain. See its work with `chainfield extract --report`.")

    def contents(self) -> Contents:
        arrays = {"attributes": self.clues.fingerprints, **arrays_of(self.weights)}
        return Contents({"fields": list(self.weights), "by_blocks": self.by_blocks, "known": self.known}, arrays)

    def tokenized(self, document: Document) -> Document:
        require_boxes([document])
        return as_one_sequence(document, self.by_blocks)

    def chains(self, documents: Sequence[Document]) -> Iterator[tuple[str, ChainBatch]]:
        """Each field's scores on tokenised documents, none of them empty."""
        features = features_of(documents, field_clues, self.clues)
        page_tops = np.concatenate([np.diff(document.layout.page_of, prepend=-1) != 0 for document in documents])
        for name, weights in self.weights.items():
            emissions, transitions = weights.emissions(features), weights.transitions + ONE_SPAN.transitions
            emissions[page_tops, INNER : LAST + 1] = -np.inf
            yield name, ChainBatch(emissions, features.offsets, transitions, ONE_SPAN.start, ONE_SPAN.end, threads=1)

    def choose(self, documents: Sequence[Document]) -> list[dict[str, Choice]]:
        """For each tokenised document, each field's choice."""
        choices = [dict.fromkeys(self.weights, Choice(0, 0, 1.0)) for _ in documents]
        filled = [number for number, document in enumerate(documents) if len(document)]
        for name, chain in self.chains([documents[number] for number in filled]) if filled else ():
            for number, paths, log_z in zip(filled, chain.nbest(_SPANS_WEIGHED), chain.log_partition(), strict=True):
                choices[number][name] = _likeliest(documents[number], paths, log_z)
        return choices

    def tag(self, documents: Sequence[Document]) -> list[Document]:
        """Documents with their `fields`, and a span with a confidence for each."""
        documents = list(map(self.tokenized, documents))
        return list(map(with_fields, documents, self.choose(documents)))

    def near_match(self, name: str, value: str) -> str | None:
        """A value from training that is nearly this one."""
        known, key = self._known_by_key.get(name, {}), folded(value)
        close = [] if key in known else get_close_matches(key, known, 1, _NEAR_MATCH_LIKENESS)
        return known[close[0]] if close else None

    @cached_property
    def _known_by_key(self) -> dict[str, dict[str, str]]:
        return {name: {folded(value): value for value in values} for name, values in self.known.items()}


def as_one_sequence(document: Document, by_blocks: bool) -> Document:
    """A scan in fine tokens. Its pages are one sequence, since a field has one value in them all."""
    tokens = read_pages(document, cut_by(FINE), by_blocks)
    return replace(tokens, sentence_bounds=np.array([0, len(tokens)]))


def arrays_of(weights: dict[str, Weights]) -> dict[str, Array]:
    """Each field's arrays, named by its number."""
    return {f"{n}/{name}": array for n, own in enumerate(weights.values()) for name, array in own.arrays().items()}


def restored_weights(contents: Contents, names: list[str], attribute_count: int) -> dict[str, Weights]:
    """The reverse of `arrays_of`."""
    weights = {}
    for number, name in enumerate(names):
        prefix = f"{number}/"
        own = {key.removeprefix(prefix): array for key, array in contents.arrays.items() if key.startswith(prefix)}
        weights[name] = Weights.restore(Contents({}, own), attribute_count, ROLES)
    return weights


def restore(contents: Contents, labels: LabelSet) -> FieldModel:
    settings, index = contents.settings, restored_index(contents)
    weights = restored_weights(contents, settings["fields"], len(index))
    texts = [*weights, *(value for values in settings["known"].values() for value in values)]
    require(weights and all(isinstance(text, str) for text in texts), "a field is not text")
    return FieldModel(index, weights, bool(settings["by_blocks"]), settings["known"])


def _likeliest(document: Document, paths: list[tuple[Array, float]], log_z: float) -> Choice:
    """Spans that spell the same string add their probabilities. The likeliest of them gives the place."""
    totals: Counter[str] = Counter()
    places: dict[str, tuple[int, int]] = {}
    for path, score in paths:
        inside = np.flatnonzero((path != BEFORE) & (path != AFTER)).tolist()
        first, stop = (inside[0], inside[-1] + 1) if inside else (0, 0)
        key = folded("".join(document.tokens[first:stop]))
        totals[key] += np.exp(score - log_z)
        places.setdefault(key, (first, stop))
    if totals[""] <= 0.5 and len(totals) > 1:
        del totals[""]  # some value is likelier than none, even if no single one is
    key, total = totals.most_common(1)[0]
    return Choice(*places[key], min(float(total), 1.0))


def with_fields(document: Document, choices: dict[str, Choice]) -> Document:
    offsets, tags, spans = document.offsets.tolist(), ["O"] * len(document), []
    for name, choice in choices.items():
        if choice.stop:
            spans.append(Span(offsets[choice.first][0], offsets[choice.stop - 1][1], name, choice.confidence))
            tags[choice.first : choice.stop] = [f"B-{name}", *[f"I-{name}"] * (choice.stop - choice.first - 1)]
    fields = {span.label: " ".join(document.text[span.start : span.end].split()) for span in spans}
    spans.sort(key=lambda span: span.start)
    return replace(document.with_labels(Column.of(tags)), spans=spans, fields=fields)
