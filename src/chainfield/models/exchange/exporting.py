"""A model in the formats of Wapiti and CRFsuite.

Neither knows tag schemes, so a large negative weight stands for each constraint. Neither has weights for the start
or the end of a sequence, so those go to a feature that only the first token, or only the last, can have.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from chainfield.crfsuite import crfsuite_file
from chainfield.crfsuite.model import NamedModel, Vocabulary
from chainfield.errors import ChainfieldError, DataWarning
from chainfield.features.names import PADDING_MARK, FeatureNames
from chainfield.features.patterns.filling import WAPITI_PADDING, encoded
from chainfield.features.patterns.packing import packed, unpacked
from chainfield.features.patterns.syntax import Macro, Pattern
from chainfield.labels import LabelSet
from chainfield.linear.examples import Pairs
from chainfield.linear.weights import Weights
from chainfield.models.exchange import wapiti_file
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings

_FORBIDDEN = -1e6
_BEFORE, _AFTER = -1, 1
_WAPITI_REACH = len(WAPITI_PADDING) // 2


def to_wapiti(names: FeatureNames, weights: Weights, labels: LabelSet) -> Iterator[bytes]:
    """The bytes of a Wapiti model, with its patterns."""
    if not names.patterns:
        raise ChainfieldError("Wapiti needs a template, and this model reads ready attributes. Pass --to crfsuite.")
    states, edges = unpacked(names.states), unpacked(names.edges)
    if names.follows_crfpp:
        _check_reach(names.patterns)
        states, edges = _in_wapiti_spelling(states), _in_wapiti_spelling(edges)
    if (encoding := _encoding_for_wapiti(names)) is not None:
        states, edges = (encoded((name.decode() for name in part), encoding) for part in (states, edges))
    # One bare b holds all the shared transitions.
    patterns = [pattern.with_small_initial() for pattern in names.patterns if pattern.macros or pattern.scores_labels]
    patterns.append(Pattern(("b",)))
    numbers: dict[bytes, int] = {}

    def numbered(features: list[bytes]) -> Array:
        return np.array([numbers.setdefault(name, len(numbers)) for name in features], np.int64)

    # Each part has the features, the places in their blocks, and the values of some weights.
    of_labels = [(numbered(states)[weights.pairs.attributes], weights.pairs.labels, weights.states)]
    for side, scores in _at_ends(labels).items():
        text = f"u:forbidden{side:+}="
        patterns.append(Pattern((text, ""), (Macro("x", side, 0),)))
        of_labels.append((numbered([f"{text}_x{side:+}".encode()]), np.arange(len(labels)), scores))
    of_transitions = [(numbered([b"b"]), np.arange(len(labels) ** 2), _transitions(weights, labels).ravel())]
    if weights.edges is not None:
        pairs = weights.edges.pairs
        of_transitions.append((numbered(edges)[pairs.attributes], pairs.labels, weights.edges.values))

    indexes, values = [], []
    layout = wapiti_file.block_layout(list(numbers), len(labels))
    for starts, parts in zip(layout, (of_labels, of_transitions), strict=True):
        for features, places, part_values in parts:
            indexes.append(starts[features] + places)
            values.append(part_values)
    model = wapiti_file.WapitiModel(patterns, _tags(labels), list(numbers), *_summed(indexes, values), encoding)
    return wapiti_file.encode(model)


def to_crfsuite(names: FeatureNames, weights: Weights, labels: LabelSet) -> Iterator[bytes]:
    """The bytes of a CRFsuite model. A template's features become attributes with the same names."""
    if len(names.edges):
        raise ChainfieldError("CRFsuite cannot hold this model's features of transitions. Pass --to wapiti.")
    states = unpacked(names.states)
    if names.follows_crfpp:
        states = [name.replace(PADDING_MARK, b"_B") for name in states]
    attributes, label_count = Vocabulary(), len(labels)
    numbers = attributes.add(packed(states)).astype(np.int64)
    codes, values = [numbers[weights.pairs.attributes] * label_count + weights.pairs.labels], [weights.states]
    for side, scores in _at_ends(labels).items():
        [number] = attributes.add(PackedStrings.of([_crfsuite_marker(names, side)])).tolist()
        codes.append(number * label_count + np.arange(label_count))
        values.append(scores)
    kept_codes, kept_values = _summed(codes, values)
    pairs = Pairs.from_codes(kept_codes, len(attributes), label_count)
    model = NamedModel(_tags(labels), attributes, Weights(pairs, kept_values, _transitions(weights, labels)))
    return iter([crfsuite_file.encode(model)])


def _tags(labels: LabelSet) -> list[str]:
    """Each label as the user spells it."""
    return list(labels.decode(np.arange(len(labels)), np.arange(len(labels) + 1)))


def _transitions(weights: Weights, labels: LabelSet) -> Array:
    if labels.constraints is None:
        return weights.transitions
    return np.maximum(weights.transitions + labels.constraints.transitions, _FORBIDDEN)


def _at_ends(labels: LabelSet) -> dict[int, Array]:
    """For each side of a sequence where some label is forbidden, the scores (K,) of the token there."""
    if labels.constraints is None:
        return {}
    sides = {_BEFORE: labels.constraints.start, _AFTER: labels.constraints.end}
    return {side: np.maximum(scores, _FORBIDDEN) for side, scores in sides.items() if scores.any()}


def _summed(indexes: list[Array], values: list[Array]) -> tuple[Array, Array]:
    """Rising indexes, each with the sum of its values, and without the zeros."""
    distinct, places = np.unique(np.concatenate(indexes), return_inverse=True)
    sums = np.bincount(places, np.concatenate(values), len(distinct)).astype(np.float64)
    return distinct[sums != 0], sums[sums != 0]


def _encoding_for_wapiti(names: FeatureNames) -> str | None:
    """Wapiti compares bytes, so it needs the names in the encoding of its input. That is likely the training files'."""
    if names.file_encoding is None or all(macro.command == "x" for one in names.patterns for macro in one.macros):
        return names.file_encoding
    problem = f"the training files were in {names.file_encoding}, but the template's macros worked on bytes of UTF-8."
    warnings.warn(f"{problem} Convert the text to UTF-8 before Wapiti tags it.", DataWarning, stacklevel=2)
    return None


def _check_reach(patterns: tuple[Pattern, ...]) -> None:
    for pattern in patterns:
        if any(abs(macro.row) > _WAPITI_REACH for macro in pattern.macros):
            raise ChainfieldError(
                f"{pattern} reads over {_WAPITI_REACH} tokens away, where Wapiti pads a sentence unlike CRF++. "
                "Start that line with a small letter, so that the template is read as Wapiti's, and train again."
            )


def _in_wapiti_spelling(names: list[bytes]) -> list[bytes]:
    def respelled(name: bytes) -> bytes:
        if PADDING_MARK in name:
            for sign in (b"-", b"+"):
                name = name.replace(PADDING_MARK + sign + b"%d" % _WAPITI_REACH, b"_x" + sign + b"#")
        return name[:1].lower() + name[1:].replace(PADDING_MARK, b"_x")

    return list(map(respelled, names))


def _crfsuite_marker(names: FeatureNames, side: int) -> str:
    """An attribute that only the token at that side of a sequence has."""
    if (marker := names.first_marker if side == _BEFORE else names.last_marker) is not None:
        return marker
    for pattern in names.patterns:
        if pattern.scores_labels and len(pattern.macros) == 1:
            [macro] = pattern.macros
            if macro.command == "x" and not macro.is_absolute and 0 < side * macro.row < _WAPITI_REACH:
                return pattern.filled([f"_{'B' if names.follows_crfpp else 'x'}{macro.row:+}"])
    token = "first" if side == _BEFORE else "last"
    if names.patterns:
        remedy = f"Add the line U{token}:%x[{side},0] to the template"
    else:
        remedy = f"Give each {token} token an attribute such as {'__BOS__' if side == _BEFORE else '__EOS__'}"
    raise ChainfieldError(
        f"this model forbids some tags at the {token} token, and CRFsuite can do so only through a feature that marks "
        f"that token. {remedy}, and train again."
    )
