"""Features from templates: the default ones, those of word lists, and those of a CRF++ file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from chainfield.document import WORD, Column, Document, joined_bounds, joined_columns
from chainfield.features.derived.columns import DerivedColumns
from chainfield.features.derived.folds import Folds
from chainfield.features.derived.phrases import Phrases
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureSource, NamedValues
from chainfield.features.templates import Cell, Template, Templates
from chainfield.features.views import VIEWS
from chainfield.features.word_templates import WordTemplates
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require


@dataclass(frozen=True, eq=False)
class TemplateSource(FeatureSource):
    """The templates themselves are stored, so the default ones may change without a new version of this source.

    The version covers what the views and the derived columns that they name give.
    """

    stored_as = "templates.v1"
    templates: Templates
    derived: DerivedColumns = field(default_factory=DerivedColumns)

    @classmethod
    def learn(
        cls,
        templates: Sequence[Template],
        documents: Sequence[Document],
        gold: Column,
        word_lists: dict[str, Phrases],
        folds: Folds,
    ) -> tuple[Self, dict[str, Column]]:
        """The source, and the columns that it must read for these training documents in place of the usual ones.

        They differ where a column is learnt from the `gold` labels: see `DerivedColumns.learn`.
        """
        compiled, columns = Templates(templates), joined_columns(documents, list(documents[0].columns))
        wanted = [name for name in compiled.columns if name not in columns]
        derived, derived_columns = DerivedColumns.learn(wanted, columns[WORD], gold, documents, word_lists, folds)
        return cls(compiled, derived), columns | derived_columns

    @cached_property
    def columns(self) -> list[str]:
        return [name for name in dict.fromkeys([WORD, *self.templates.columns]) if name not in self.derived.names]

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        return self.templates.features(self._read_columns(documents), joined_bounds(documents), number)

    @cached_property
    def by_word(self) -> WordTemplates:
        return WordTemplates(self.templates.templates, self.derived)

    def named_features(self, document: Document, tokens: range) -> Iterator[NamedValues]:
        """The model holds only fingerprints, so the templates are filled in again, this time with text."""
        columns = self._read_columns([document])
        bounds, templates = document.sentence_bounds, self.templates.templates
        cells = {piece for template in templates for piece in template if isinstance(piece, Cell)}
        views = {(column, view): VIEWS[view](columns[column].values) for column, view in {cell[:2] for cell in cells}}

        def read(cell: Cell, token: int, first: int, last: int) -> str | None:
            wanted = token + cell.offset
            nearest = min(max(wanted, first), last)
            if nearest != wanted:
                return f"_B{wanted - nearest:+}"
            return views[cell.column, cell.view][columns[cell.column].codes[wanted]]

        for token, after in zip(tokens, np.searchsorted(bounds, tokens, "right"), strict=True):
            first, last = int(bounds[after - 1]), int(bounds[after]) - 1
            values: Mapping[str | Cell, Any] = {cell: read(cell, token, first, last) for cell in cells}
            filled = ([values.get(piece, piece) for piece in template] for template in templates)
            yield [("".join(pieces), 1.0) for pieces in filled if None not in pieces]

    def template_names(self) -> list[str]:
        """Each template with dots for its cells."""
        templates = self.templates.templates
        return ["".join("…" if isinstance(piece, Cell) else piece for piece in template) for template in templates]

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        settings: dict[str, Any] = {"templates": self.templates.templates}
        if self.derived.names:
            settings["derived"] = self.derived.stored(arrays)
        return settings

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        derived = DerivedColumns.restore(settings["derived"], contents) if "derived" in settings else DerivedColumns()
        templates = Templates.from_settings(settings["templates"])
        views = {view for column, view in templates.view_names if column in derived.names}
        require(views <= {"text"}, "a feature template is invalid")
        return cls(templates, derived)

    def _read_columns(self, documents: Sequence[Document]) -> dict[str, Column]:
        """The input's columns that the templates read and the derived ones, for the documents laid end to end."""
        columns = joined_columns(documents, self.columns)
        return columns | self.derived.columns(columns[WORD], documents)
