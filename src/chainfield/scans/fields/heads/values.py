"""The heads of fields that have one value, and of those that have several."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import WORD, Document
from chainfield.labels import LabelSet, constraints_for
from chainfield.native.jit import Array
from chainfield.pages import FieldSpec
from chainfield.runtime import store
from chainfield.scans.fields.heads.base import (
    FIRST,
    INNER,
    LAST,
    ONLY,
    Answer,
    FieldHead,
    Pick,
    absences,
    run_probabilities,
)
from chainfield.scans.fields.heads.captions import Captions
from chainfield.scans.fields.heads.one_span import OneSpanHead
from chainfield.scans.fields.heads.spelling import Run, Spelling

_SPANS_WEIGHED = 32
# Below this a value is a guess among many, and the field is left out.
_LEAST_CONFIDENCE = 0.1
# A value on another page is a rival if it is so many times as likely as that the field is absent.
_RIVAL_ODDS = 4
_LEAST_SPAN_PROBABILITY = 0.05
_LEAST_LISTED_CONFIDENCE = 0.35
_LEAST_VARIANT_CONFIDENCE = 0.8
_LONGEST_LISTED_TOKENS = 60


@dataclass(frozen=True, eq=False)
class TypedHead(FieldHead):
    """A field whose values are all of one type. A date or a number is one token, perhaps with an affix."""

    name: str
    spelling: Spelling
    is_list: bool  # its values are given as a list, even if there is only one
    affixes: tuple[str, ...]  # tokens, such as currencies, that typed values had beside the date or number
    captions: Captions

    @property
    def fields(self) -> list[FieldSpec]:
        return [FieldSpec(self.name, self.spelling.type, self.is_list)]

    def spelling_of(self, label: str) -> Spelling:
        return self.spelling

    def after(self, earlier: Self) -> Self:
        return replace(
            earlier,
            spelling=self.spelling.after(earlier.spelling),
            affixes=tuple(sorted({*earlier.affixes, *self.affixes})),
            captions=self.captions.after(earlier.captions),
        )

    def penalties(self, document: Document) -> Array:
        penalties = super().penalties(document)
        penalties[:, [FIRST, ONLY]] += np.reshape(self.captions.log_odds(document), (-1, 1))
        if self.spelling.type != "text":
            is_value = self.spelling.readable(document)
            is_affix = document.columns[WORD].numbered_by(self.affixes) >= 0
            opens_pair = np.append(is_affix[:-1] & is_value[1:] | is_value[:-1] & is_affix[1:], False)
            for role, is_allowed in ((ONLY, is_value), (FIRST, opens_pair), (LAST, np.roll(opens_pair, 1))):
                penalties[~is_allowed, role] = -np.inf
            penalties[:, INNER] = -np.inf
        return penalties

    def settings(self) -> dict[str, Any]:
        parts = {"spelling": self.spelling.settings(), "captions": asdict(self.captions)}
        return {"name": self.name, "is_list": self.is_list, "affixes": self.affixes, **parts}

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        name, affixes, captions = (
            settings["name"],
            tuple(settings["affixes"]),
            store.record(Captions, settings["captions"]),
        )
        store.require(all(isinstance(text, str) for text in (name, *affixes)), "a field is not text")
        store.require(captions.documents >= len(captions.texts), "a field's captions are invalid")
        return cls(name, Spelling.restore(settings["spelling"]), bool(settings["is_list"]), affixes, captions)

    def by_value(self, document: Document, runs: list[tuple[Run, float]]) -> dict[str, list[tuple[Run, float]]]:
        """Runs with their probabilities, grouped by what they mean, each group's likeliest first."""
        groups = defaultdict(list)
        for run, probability in sorted(runs, key=lambda pair: -pair[1]):
            if run[1] and (key := self.spelling.key(document, *run)):
                groups[key].append((run, probability))
        return groups


class ValueHead(TypedHead, OneSpanHead):
    """One value or none. Spans that mean the same add their probabilities, and the likeliest gives the place."""

    stored_as = "value"

    def answers(self, documents: Sequence[Document], chain: ChainBatch) -> Iterator[Answer]:
        for document, runs, absence in zip(
            documents, self.likeliest_runs(chain, _SPANS_WEIGHED), absences(chain), strict=True
        ):
            picks = [
                Pick(self.name, [group[0][0]], min(sum(probability for _, probability in group), 1.0))
                for group in self.by_value(document, runs).values()
            ]
            picks.sort(key=lambda pick: -pick.confidence)
            if not picks or picks[0].confidence < max(_LEAST_CONFIDENCE, absence):
                yield Answer([], absence)
                continue
            best, page_of = picks[0], document.require_layout().page_of
            pages = [int(page_of[pick.runs[0][0]]) + 1 for pick in picks if pick.confidence > _RIVAL_ODDS * absence]
            rival_page = next((page for page in pages if page != pages[0]), None)
            yield Answer([best] if self.is_list else best, absence, rival_page)


class ValuesHead(TypedHead):
    """Any number of values. The chain marks every mention, and a value is as likely as its likeliest one."""

    stored_as = "values"
    labels = LabelSet(("O", "B-value", "I-value", "E-value", "S-value"))
    constraints = constraints_for(labels.names, "BIOES")

    def answers(self, documents: Sequence[Document], chain: ChainBatch) -> Iterator[Answer]:
        parts = zip(documents, chain.split(chain.marginals()), chain.offsets.tolist(), absences(chain), strict=False)
        for document, marginals, offset, absence in parts:
            runs = list(_possible_runs(marginals))
            in_chain = [(offset + first, offset + stop) for first, stop in runs]
            probabilities = run_probabilities(chain, in_chain, [0] * len(runs)).tolist()
            groups = self.by_value(document, list(zip(runs, probabilities, strict=True)))
            yield Answer(self._distinct(groups), absence)

    def _distinct(self, groups: dict[str, list[tuple[Run, float]]]) -> list[Pick]:
        """The likely values in reading order, without doubtful shorter or longer forms of a likelier one."""
        kept: dict[str, Pick] = {}
        for key, ((run, probability), *_) in groups.items():
            is_part = key.isalpha() and any(key in other or other in key for other in kept)
            is_variant = is_part and probability < _LEAST_VARIANT_CONFIDENCE
            overlaps = any(run[0] < pick.runs[0][1] and pick.runs[0][0] < run[1] for pick in kept.values())
            if probability >= _LEAST_LISTED_CONFIDENCE and not (is_variant or overlaps):
                kept[key] = Pick(self.name, [run], probability)
        return sorted(kept.values(), key=lambda pick: pick.runs)


def _possible_runs(marginals: Array) -> Iterator[Run]:
    """The spans whose every token is likely enough in its role, given the marginals (n, K) of a document."""
    is_likely = marginals >= _LEAST_SPAN_PROBABILITY
    yield from ((token, token + 1) for token in np.flatnonzero(is_likely[:, ONLY]).tolist())
    for first in np.flatnonzero(is_likely[:, FIRST]).tolist():
        for last in range(first + 1, min(first + _LONGEST_LISTED_TOKENS, len(marginals))):
            if is_likely[last, LAST]:
                yield first, last + 1
            if not is_likely[last, INNER]:
                break
