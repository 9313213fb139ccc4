"""CRFsuite's model file: a header, the weights, two tables of names, and two indexes into the weights."""

import os
import struct
from pathlib import Path

import numpy as np

from chainfield.crfsuite import cqdb
from chainfield.crfsuite.model import NamedModel, Vocabulary
from chainfield.errors import ChainfieldError, LimitError, ModelFileError
from chainfield.linear.examples import Pairs
from chainfield.linear.weights import Weights
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings
from chainfield.runtime.files import PathLike, write_atomically
from chainfield.runtime.limits import check_label_count
from chainfield.runtime.store import require

_HEADER = struct.Struct("<4sI4s9I")
_HEADER_FIELDS = ("magic", "size", "type", "version", "num_features", "num_labels", "num_attrs")
_SECTIONS = ("off_features", "off_labels", "off_attrs", "off_labelrefs", "off_attrrefs")
_SECTION = struct.Struct("<4s2I")
_FEATURE = np.dtype([("kind", "<u4"), ("source", "<u4"), ("label", "<u4"), ("weight", "<f8")])
_STATE, _TRANSITION = 0, 1
# Weights times values must stay finite, summed over any sequence.
_LARGEST_WEIGHT = 1e100


def load(path: PathLike) -> NamedModel:
    """Read a CRFsuite model file."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelFileError(f"{os.fspath(path)}: cannot read it ({error.strerror}). Check the path.") from None
    return decode(content, os.fspath(path))


def save(model: NamedModel, path: PathLike) -> None:
    """Write a CRFsuite model file, atomically."""
    content = encode(model)
    with write_atomically(path) as stream:
        stream.write(content)


def decode(content: bytes, source: str) -> NamedModel:
    """The model in a file's bytes, with every number checked, because kernels trust them."""
    try:
        return _decode(content)
    except LimitError:
        raise
    except UnicodeError:
        problem = "a label or attribute in it is not UTF-8. Convert the training data to UTF-8 and train again."
    except (ValueError, struct.error) as error:
        problem = f"this is not a CRFsuite model, or it is damaged ({error}). Copy or train it again."
    raise ModelFileError(f"{source}: {problem}")


def encode(model: NamedModel) -> bytes:
    """The bytes of the model's file. A model that the format cannot hold is refused."""
    _check_fits(model)
    pairs, transitions = model.weights.pairs, model.weights.transitions
    earlier, later = np.nonzero(transitions)
    features = np.empty(len(pairs) + len(earlier), _FEATURE)
    features["kind"] = np.repeat([_STATE, _TRANSITION], [len(pairs), len(earlier)])
    features["source"], features["label"] = np.append(pairs.attributes, earlier), np.append(pairs.labels, later)
    features["weight"] = np.append(model.weights.states, transitions[earlier, later])

    layout = _layout(model)
    content = b"".join(
        [
            _HEADER.pack(*layout.values()),
            _SECTION.pack(b"FEAT", _SECTION.size + features.nbytes, len(features)),
            features.tobytes(),
            cqdb.encode(PackedStrings.of(model.labels)),
            cqdb.encode(model.attributes.names),
        ]
    )
    by_label = _index(b"LFRF", layout["off_labelrefs"], np.count_nonzero(transitions, axis=1), len(pairs), spare=2)
    by_attribute = _index(b"AFRF", layout["off_attrrefs"], pairs.sizes, 0, spare=0)
    return content.ljust(layout["off_labelrefs"], b"\0") + by_label + by_attribute


def header_of(model: NamedModel) -> dict[str, str]:
    """The header that its file has, as `crfsuite dump` shows it."""
    return {
        name: f"0x{value:X}" if name in _SECTIONS else value.decode() if isinstance(value, bytes) else str(value)
        for name, value in _layout(model).items()
    }


def _layout(model: NamedModel) -> dict[str, int]:
    labels, attributes = len(model.labels), len(model.attributes)
    states, transitions = len(model.weights.pairs), int(np.count_nonzero(model.weights.transitions))
    offsets = [_HEADER.size, _HEADER.size + _SECTION.size + _FEATURE.itemsize * (states + transitions)]
    offsets.append(offsets[-1] + cqdb.size_of(PackedStrings.of(model.labels)))
    offsets.append((offsets[-1] + cqdb.size_of(model.attributes.names) + 3) // 4 * 4)
    offsets.append(offsets[-1] + _SECTION.size + 4 * (2 * labels + 2 + transitions))
    size = offsets[-1] + _SECTION.size + 4 * (2 * attributes + states)
    # CRFsuite never fills in the count of features.
    values: list = [b"lCRF", size, b"FOMC", 100, 0, labels, attributes, *offsets]
    return dict(zip(_HEADER_FIELDS + _SECTIONS, values, strict=True))


def _index(magic: bytes, start: int, sizes: Array, first_feature: int, spare: int) -> bytes:
    """An offset for each source, `spare` zeros, and then for each source a count and its features' numbers."""
    firsts = np.cumsum(sizes) - sizes
    lists = np.insert(first_feature + np.arange(sizes.sum()), firsts, sizes)
    offsets = start + _SECTION.size + 4 * (len(sizes) + spare + firsts + np.arange(len(sizes)))
    words = np.concatenate([offsets, np.zeros(spare, np.int64), lists]).astype("<u4")
    return _SECTION.pack(magic, _SECTION.size + words.nbytes, len(sizes) + spare) + words.tobytes()


def _check_fits(model: NamedModel) -> None:
    if model.edge_attributes is not None:
        problem = "edge features, as it has one matrix of transitions"
    elif "\0" in "".join(model.labels) or not model.attributes.names.data.all():
        name = next(name for name in model.labels + model.attributes.names.tolist() if "\0" in name)
        problem = f"the name {name!r}, which has a NUL character"
    elif _layout(model)["size"] >= 2**32:
        problem = "more than 4 GiB"
    else:
        return
    raise ChainfieldError(f"a CRFsuite model file cannot hold {problem}. Save the estimator with pickle.")


def _decode(content: bytes) -> NamedModel:
    require(content[:4] == b"lCRF" and len(content) >= _HEADER.size, "it does not begin with an lCRF header")
    _, size, kind, version, _, label_count, attribute_count, *offsets = _HEADER.unpack_from(content)
    require((kind, version) == (b"FOMC", 100), "its type or version is unknown")
    require(size == len(content), f"it has {len(content):,} bytes where its header says {size:,}")
    require(label_count > 0, "it has no labels")
    labels = cqdb.decode(content, offsets[1], label_count).tolist()
    check_label_count(label_count)
    names = cqdb.decode(content, offsets[2], attribute_count)
    np.insert(names.data, names.bounds, 0).tobytes().decode()  # raises unless each name is UTF-8
    attributes = Vocabulary.of(names)
    require(len(set(labels)) == label_count and len(attributes) == attribute_count, "a name is repeated")

    magic, size, count = _SECTION.unpack_from(content, offsets[0])
    require(magic == b"FEAT" and size == _SECTION.size + count * _FEATURE.itemsize, "its weights have a wrong header")
    features = np.frombuffer(content, _FEATURE, count, offsets[0] + _SECTION.size)
    require(np.all(np.abs(features["weight"]) <= _LARGEST_WEIGHT), "a weight is not finite")
    require(np.all(features["kind"] <= _TRANSITION), "a weight is of an unknown kind")
    pairs, states = _pairs(features[features["kind"] == _STATE], attribute_count, label_count)
    steps, step_weights = _pairs(features[features["kind"] == _TRANSITION], label_count, label_count)
    transitions = np.zeros((label_count, label_count))
    transitions[steps.attributes, steps.labels] = step_weights
    return NamedModel(labels, attributes, Weights(pairs, states, transitions))


def _pairs(features: Array, source_count: int, label_count: int) -> tuple[Pairs, Array]:
    sources, labels = features["source"].astype(np.int64), features["label"].astype(np.int64)
    require(np.all((sources < source_count) & (labels < label_count)), "a weight has no attribute or no label")
    cells, order = np.unique(sources * label_count + labels, return_index=True)
    require(len(cells) == len(features), "a weight is repeated")
    return Pairs.from_codes(cells, source_count, label_count), features["weight"][order].astype(np.float64)
