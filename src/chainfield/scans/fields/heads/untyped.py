"""The head of a field in the models of release 0.2.0, which know no types. Its answers must stay as they are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from chainfield.chain import ChainBatch
from chainfield.document import WORD, Document
from chainfield.pages import FieldSpec
from chainfield.runtime.store import require
from chainfield.scans.fields.heads.base import Answer, Pick
from chainfield.scans.fields.heads.one_span import OneSpanHead
from chainfield.scans.fields.heads.spelling import Run, Spelling
from chainfield.scans.geometry.clues import folded

_SPANS_WEIGHED = 16


@dataclass(frozen=True, eq=False)
class UntypedHead(OneSpanHead):
    """Gives the likeliest string. Spans that spell the same one add their probabilities."""

    stored_as = "field"
    name: str
    spelling: Spelling

    @property
    def fields(self) -> list[FieldSpec]:
        return [FieldSpec(self.name)]

    def spelling_of(self, label: str) -> Spelling:
        return self.spelling

    def answers(self, documents: Sequence[Document], chain: ChainBatch) -> Iterator[Answer]:
        for document, runs in zip(documents, self.likeliest_runs(chain, _SPANS_WEIGHED), strict=True):
            totals: Counter[str] = Counter()
            places: dict[str, Run] = {}
            for run, probability in runs:
                key = folded("".join(document.columns[WORD][slice(*run)]))
                totals[key] += probability  # type: ignore[assignment]
                places.setdefault(key, run)
            absence = min(totals[""], 1.0)
            if absence <= 0.5 and len(totals) > 1:
                del totals[""]  # some value is likelier than none, even if no single one is
            key, total = totals.most_common(1)[0]
            yield Answer(Pick(self.name, [places[key]], min(total, 1.0)) if key else [], absence)

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, "known": self.spelling.known}

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        name, known = settings["name"], tuple(settings["known"])
        require(all(isinstance(text, str) for text in (name, *known)), "a field is not text")
        return cls(name, Spelling(known=known))
