"""Columns that the input does not have, but that templates read like any other.

lower.tag, lower.tags    the tags that the word had in training; any other view may stand for `lower`
span.place, .starts, …   where the training data's spans come again
lexicon1.place, …        the same for the user's first word list
elsewhere.case, …        the word's other mentions in its text
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from chainfield.document import Column, Document, joined_bounds
from chainfield.features.derived.context import Context
from chainfield.features.derived.folds import Folds
from chainfield.features.derived.letters import Letters
from chainfield.features.derived.lookup import Lookup
from chainfield.features.derived.mentions import Mentions
from chainfield.features.derived.phrase_columns import PhraseColumns
from chainfield.features.derived.phrases import Phrases
from chainfield.features.derived.training_spans import learn_phrases
from chainfield.features.derived.usual_tags import learn_usual_tags
from chainfield.features.view_sets import view_fingerprints
from chainfield.features.views import VIEWS
from chainfield.labels import OUTSIDE, TokenSpans, parse_tag
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require

SPAN, ELSEWHERE = "span", "elsewhere"


@dataclass(frozen=True, eq=False)
class DerivedColumns:
    """The tables and lists from which a model's derived columns are looked up."""

    usual_tags: dict[str, Lookup] = field(default_factory=dict)  # by the view that is its key
    phrases: dict[str, Phrases] = field(default_factory=dict)
    has_mentions: bool = False

    @cached_property
    def contexts(self) -> dict[str, Context]:
        """The groups of columns that no single word decides."""
        contexts: dict[str, Context] = {name: PhraseColumns(phrases) for name, phrases in self.phrases.items()}
        return contexts | {ELSEWHERE: Mentions()} if self.has_mentions else contexts

    @cached_property
    def names(self) -> set[str]:
        """The names of the columns that it gives."""
        groups: dict[str, Iterable[str]] = {view: table.fields for view, table in self.usual_tags.items()}
        groups |= {name: context.fields for name, context in self.contexts.items()}
        return {f"{group}.{name}" for group, names in groups.items() for name in names}

    def columns(self, words: Column, documents: Sequence[Document]) -> dict[str, Column]:
        """For documents laid end to end, whose tokens are `words`."""
        groups, keys = {}, view_fingerprints(words.values, list(self.usual_tags))[:, :, 0]
        for (view, table), view_keys in zip(self.usual_tags.items(), keys, strict=True):
            groups[view] = table.find(view_keys, words.codes)
        return _flattened(groups | {name: context.columns(words, documents) for name, context in self.contexts.items()})

    @classmethod
    def learn(
        cls,
        wanted: Iterable[str],
        words: Column,
        tags: Column,
        documents: Sequence[Document],
        lists: dict[str, Phrases],
        folds: Folds,
    ) -> tuple["DerivedColumns", dict[str, Column]]:
        """What the `wanted` columns need; and those columns for the training documents.

        There a token finds only what the other nine tenths of the data say. If it saw its own tag, the model
        would learn to trust that and nothing else.
        """
        groups = dict.fromkeys(name.rpartition(".")[0] for name in wanted)
        bounds, usual_tags, phrases, unseen = joined_bounds(documents), {}, dict(lists), {}
        views = [group for group in groups if group in VIEWS]
        is_outside = np.array([parse_tag(tag)[0] == OUTSIDE for tag in tags.values], bool)
        if is_outside.any() and (views or SPAN in groups):
            is_context = is_outside[tags.codes] & np.array(list(map(str.isalpha, words.values)), bool)[words.codes]
            fingerprints = view_fingerprints(words.values, ["lower"])[0, words.codes, 0]
            folds = folds.keeping_contexts_together(fingerprints, is_context, bounds)
        for view, keys in zip(views, view_fingerprints(words.values, views)[:, :, 0], strict=True):
            usual_tags[view], unseen[view] = learn_usual_tags(keys[words.codes], tags, folds)
        if SPAN in groups:
            spans = TokenSpans.from_tags(tags, bounds)
            phrases[SPAN], unseen[SPAN] = learn_phrases(Letters.of(words, bounds), spans, folds)
        unlearned = cls({}, lists, ELSEWHERE in groups).columns(words, documents)
        return cls(usual_tags, phrases, ELSEWHERE in groups), unlearned | _flattened(unseen)

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        """Add its arrays, and return its settings."""
        return {
            "usual_tags": {view: table.stored(view, arrays) for view, table in self.usual_tags.items()},
            "phrases": {name: phrases.stored(name, arrays) for name, phrases in self.phrases.items()},
            "mentions": self.has_mentions,
        }

    @classmethod
    def restore(cls, settings: Any, contents: Contents) -> "DerivedColumns":
        """The reverse of `stored`."""
        require(settings["usual_tags"].keys() <= VIEWS.keys(), "a table has an unknown view")
        return cls(
            {view: Lookup.restore(view, stored, contents) for view, stored in settings["usual_tags"].items()},
            {name: Phrases.restore(name, stored, contents) for name, stored in settings["phrases"].items()},
            bool(settings["mentions"]),
        )


def _flattened(groups: dict[str, dict[str, Column]]) -> dict[str, Column]:
    return {f"{group}.{name}": column for group, columns in groups.items() for name, column in columns.items()}
