"""One short sequence, where calls cost more than sums: one kernel runs the others in turn."""

import numpy as np

from chainfield.chain import viterbi
from chainfield.chain.lattice import Lattice
from chainfield.crfsuite.model import NamedModel
from chainfield.features.dicts import FeatureDictReader
from chainfield.linear.weights import score_entries
from chainfield.native.cpython import address_of
from chainfield.native.fingerprints import FINDING, fingerprint_at, probe
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import Registers, aligned_zeros

# Past these the batch path is as quick.
_MOST_TOKENS, _MOST_ENTRIES = 128, 8192


class Workspace:
    """A reader, and every array that decoding its one sequence needs. It serves one thread at a time."""

    def __init__(self, model: NamedModel, lattice: Lattice) -> None:
        self.reader, self._name = FeatureDictReader(dict(model.widths)), model.labels.__getitem__
        index, weights = model.attributes.index, model.weights.state_weights
        self._lattice, self._path = lattice, np.empty(_MOST_TOKENS, np.int64)
        self._rows, self._no_edges = aligned_zeros((2, _MOST_TOKENS, lattice.width), np.float64), lattice.zero_edges(0)
        self._arguments = (
            lattice.registers,
            len(model.labels),
            lattice.padded_transitions,
            lattice.reaches,
            *index.table(),
            *(*weights.lookup, weights.pairs.labels, weights.values),
            *(np.empty(_MOST_ENTRIES, dtype) for dtype in (np.uint64, np.int32, np.float64)),
            np.empty(_MOST_TOKENS + 1, np.int64),
            self._rows,
            self._path,
        )

    def best_labels(self) -> list[str] | None:
        """None if the sequence is too large. It reads neither vectors nor edge features."""
        reader = self.reader
        count = reader.offsets[-1]
        if _decode(count, reader.starts, reader.data, reader.bounds, reader.values, *self._arguments):
            return list(map(self._name, self._path[:count].tolist()))
        return None

    def posteriors(self) -> tuple[Array, float, Array] | None:
        """The scores (n, W), log Z and marginals (n, K); None where `best_labels` is."""
        if self.best_labels() is None:
            return None
        scores = self._rows[0, : self.reader.offsets[-1]].copy()
        marginals, lattice = np.empty_like(scores), self._lattice
        log_z = lattice.posteriors(scores, np.array([0, len(scores)], np.int64), marginals, self._no_edges)
        return scores, log_z.item(), np.minimum(marginals[:, : lattice.label_count], 1.0)


@kernel
def _decode(
    count: int,
    starts: Array,
    data: Array,
    bounds: Array,
    values: Array,
    registers: Registers,
    label_count: int,
    transitions: Array,
    reaches: Array | None,
    slots: Array,
    shift: int,
    known: Array,
    places: Array,
    table: Array,
    labels: Array,
    weights: Array,
    fingerprints: Array,
    attributes: Array,
    kept_values: Array,
    kept_starts: Array,
    rows: Array,
    path: Array,
) -> bool:
    if count > len(path) or starts[count] > len(attributes):
        return False
    kept = kept_starts[0] = 0
    for token in range(count):
        for entry in range(starts[token], starts[token + 1]):
            # False flags are often half of the entries.
            if values[entry] != 0.0:
                fingerprints[kept] = fingerprint_at(address_of(data, bounds[entry]), bounds[entry + 1] - bounds[entry])
                kept_values[kept] = values[entry]
                kept += 1
        kept_starts[token + 1] = kept
    probe(slots, shift, known, len(known), fingerprints[:kept], FINDING, attributes)
    scores = rows[0][:count]
    score_entries(registers, (kept_starts, attributes[:kept], kept_values), places, table, labels, weights, scores)
    for token in range(count):
        for label in range(label_count, scores.shape[1]):
            scores[token, label] = -np.inf
    viterbi.best_path(registers, label_count, scores, transitions, reaches, 0, rows[1][:count], path)
    return True
