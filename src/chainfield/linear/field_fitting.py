"""Learning fields from their values alone: no one has marked where on the page a value stands."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainfield.document import Document
from chainfield.errors import DataWarning, InputError
from chainfield.features.field_clues import field_clues
from chainfield.features.field_values import Finder
from chainfield.features.layout_clues import features_of
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.field_checkpoint import FieldCheckpoint
from chainfield.linear.field_model import (
    AFTER,
    BEFORE,
    FIRST,
    INNER,
    LAST,
    ONE_SPAN,
    ONLY,
    ROLES,
    FieldModel,
    as_one_sequence,
)
from chainfield.linear.fitting import fit_weights
from chainfield.linear.indexed import chosen_settings
from chainfield.linear.layout_model import with_common
from chainfield.linear.weights import Weights
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings
from chainfield.options import Options
from chainfield.pages import Layout
from chainfield.progress import Progress

_SETTINGS = Settings(c2=4.0, delta=1e-2, period=5)
_MOST_KNOWN_VALUES = 500
_MOST_ERASED = 150
_ERASED_WEIGHT = 0.2
_LEAST_USES = 2
_COMMON_USES = 20
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])\s+(?=[^\W\d])")
# Every set of roles, by its bits.
_ROLE_SETS = (np.arange(2**ROLES)[:, None] >> np.arange(ROLES) & 1).astype(bool)
_ROLE_SETS[0] = True

# Where a document has a field's value: none if it is absent, and None if it was not found.
Places = list[tuple[int, int]] | None


@dataclass(frozen=True, eq=False)
class _Reading:
    """The documents in one reading order, with each field's places in them and how many have typos."""

    by_blocks: bool
    documents: list[Document]
    places: dict[str, list[Places]]
    typos: Counter[str]

    @property
    def found_count(self) -> int:
        return sum(bool(own) for field in self.places.values() for own in field)


def fit(
    given: Sequence[Document], options: Options, progress: Progress, checkpoint: FieldCheckpoint | None
) -> FieldModel:
    names = list(dict.fromkeys(name for document in given for name in document.fields or ()))
    if not names:
        raise given[0].error("no document has a value, so there is nothing to learn. Fill in the fields.")
    if blank := [document for document in given if not document.text.strip()]:
        problem = f"this has no text, and is left out ({len(blank):,} such in all). Check the scan, and --lang."
        warnings.warn(str(blank[0].error(problem)), DataWarning, stacklevel=3)
    reading = max((_read(given, names, by_blocks) for by_blocks in (False, True)), key=lambda own: own.found_count)
    learnable = _report_found(reading.places, reading.typos, progress)

    settings, threads, index = chosen_settings(_SETTINGS, options), thread_count(options.threads), FingerprintIndex()
    copies = _read(list(_run_together(given)), learnable, reading.by_blocks)
    features = features_of(reading.documents + copies.documents, field_clues, index, learn=True)
    uses = np.bincount(features.attributes, minlength=len(index))
    weights = {} if checkpoint is None else checkpoint.finished(learnable, len(index))
    for name in learnable[len(weights) :]:
        examples = _examples(features, len(index), reading.places[name] + copies.places[name])
        pairs, free = _pairs(examples, uses), np.isfinite(ONE_SPAN.transitions)
        result = fit_weights(examples, pairs, free, settings, threads, constraints=ONE_SPAN, checkpoint=checkpoint)
        weights[name], last = result.weights, result.minimum.iterations[-1]
        progress.say(f"{name}: {last.number} iterations, objective {last.objective:,.2f} ({result.minimum.reason})")
    known = {name: _known(reading.documents, name) for name in weights}
    return _compact(FieldModel(index, weights, reading.by_blocks, known))


def _report_found(places: dict[str, list[Places]], typos: Counter[str], progress: Progress) -> list[str]:
    """Say how many values were found. Returns the fields that have any."""
    for name in places:
        found, missed = sum(map(bool, places[name])), places[name].count(None)
        progress.say(
            f"{name}: found {found:,} of {found + missed:,} values"
            + f" ({typos[name]:,} despite typos)" * bool(typos[name])
            + f"; absent from {len(places[name]) - found - missed:,}" * (found + missed < len(places[name]))
        )
    if not (learnable := [name for name in places if any(places[name])]):
        raise InputError("no value was found in its scan. Check that values are spelled as on the page, and --lang.")
    for name in places:
        if 2 * sum(map(bool, places[name])) < sum(own != [] for own in places[name]):
            problem = "under half of its values were found" if name in learnable else "none of its values was found"
            result = "may be learnt badly" if name in learnable else "is left out"
            message = f"the field {name!r} {result}: {problem} in the scans. Spell values as the page does."
            warnings.warn(message, DataWarning, stacklevel=4)
    return learnable


def _read(given: Sequence[Document], names: list[str], by_blocks: bool) -> _Reading:
    documents = [document for document in (as_one_sequence(scan, by_blocks) for scan in given) if len(document)]
    places: dict[str, list[Places]] = {name: [] for name in names}
    typos: Counter[str] = Counter()
    for document in documents:
        finder, values = Finder(document), document.fields or {}
        for name in names:
            found, has_typos = finder.find(values[name]) if name in values else ([], False)
            places[name].append(found or (None if name in values else []))
            typos[name] += bool(found) and has_typos
    return _Reading(by_blocks, documents, places, typos)


def _examples(features: FeatureMatrix, attribute_count: int, places: list[Places]) -> Examples:
    """The documents whose value is known, and some again with the value erased, which teach what absence is like."""
    parts, labels, weights = [], [], []
    stride = 1 + len(places) // _MOST_ERASED
    for number, own in enumerate(places):
        if own is None:
            continue
        part = features.sequences(number, number + 1)
        roles = _allowed_roles(part.token_count, own)
        parts.append(part)
        labels.append(ROLES + roles)
        weights.append(1.0)
        kept = roles & (1 << FIRST | 1 << INNER | 1 << LAST | 1 << ONLY) == 0
        if own and number % stride == 0 and kept.any():
            sizes = np.diff(part.starts)
            starts, attributes = np.append(0, np.cumsum(sizes[kept])), part.attributes[np.repeat(kept, sizes)]
            parts.append(FeatureMatrix(np.array([0, kept.sum()]), starts, attributes))
            labels.append(np.full(kept.sum(), BEFORE))
            weights.append(_ERASED_WEIGHT)
    joined = np.concatenate(labels).astype(np.int32)
    return Examples(FeatureMatrix.concatenate(parts), attribute_count, ROLES, joined, _ROLE_SETS, np.array(weights))


def _allowed_roles(token_count: int, places: list[tuple[int, int]]) -> Array:
    """(n,): bits that allow just the paths through one of `places`; or, with none, the path that marks nothing."""
    roles = np.full(token_count, 1 << BEFORE | bool(places) << AFTER)
    for first, stop in places:
        own = [ONLY] if stop == first + 1 else [FIRST, *[INNER] * (stop - first - 2), LAST]
        roles[first:stop] |= 1 << np.array(own)
    if places:
        roles[-1] &= ~(1 << BEFORE)
    return roles


def _pairs(examples: Examples, uses: Array) -> Pairs:
    """Only the roles inside a span have weights: what lies before or after one is a poor guide to it."""
    seen = Pairs.seen(examples)
    seen = seen.where((seen.labels != BEFORE) & (seen.labels != AFTER) & (uses >= _LEAST_USES)[seen.attributes])
    return with_common(seen, examples.features, np.bincount(seen.labels, minlength=ROLES) > 0, _COMMON_USES)


def _run_together(documents: Sequence[Document]) -> Iterator[Document]:
    """Copies of scans in which every other line has lost the spaces between its words, as lines do in OCR."""
    for number, document in enumerate(documents):
        pages = [
            replace(
                page, texts=[_BETWEEN_LETTERS.sub("", t) if (n + number) % 2 else t for n, t in enumerate(page.texts)]
            )
            for page in document.layout.pages
        ]
        if [page.texts for page in pages] != [page.texts for page in document.layout.pages]:
            yield replace(document, layout=Layout.of(pages))


def _known(documents: Sequence[Document], name: str) -> list[str]:
    counts = Counter(" ".join((document.fields or {}).get(name, "").split()) for document in documents)
    wordy = (
        value for value, count in counts.most_common() if count > 1 and sum(map(str.isalpha, value)) > len(value) / 2
    )
    return list(wordy)[:_MOST_KNOWN_VALUES]


def _compact(model: FieldModel) -> FieldModel:
    """The same model with only the attributes that some field uses."""
    states = {name: own.pairs.where(own.states != 0) for name, own in model.weights.items()}
    kept = np.flatnonzero(sum(pairs.sizes for pairs in states.values()))
    weights = {
        name: Weights(
            Pairs(np.append(states[name].starts[kept], len(states[name])), states[name].labels),
            own.states[own.states != 0],
            own.transitions,
        )
        for name, own in model.weights.items()
    }
    return replace(model, clues=FingerprintIndex(model.clues.fingerprints[kept]), weights=weights)
