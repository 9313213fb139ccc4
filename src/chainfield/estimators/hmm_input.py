"""What users give an HMM, checked and numbered: sequences of any hashable symbols, and probabilities."""

from array import array
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, repeat
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainfield.chain.validation import Shape, check_scores
from chainfield.errors import InputError
from chainfield.estimators.hmm_learning import UNKNOWN, HmmTables
from chainfield.native.jit import Array

# Wide enough for rows of float32, and narrow enough to catch 0.33 + 0.33 + 0.33.
_SUM_TOLERANCE = 1e-6


def flatten(sequences: Iterable[Any], name: str = "X") -> tuple[list[Any] | Array, Array]:
    """The items (N,) of all sequences, and their offsets (B + 1,). Arrays of integers stay an array."""
    sequences = _unwrapped(sequences)
    if isinstance(sequences, str | bytes | Mapping) or not np.iterable(sequences):
        raise InputError(f"{name} is {sequences!r:.60}. Give a list of sequences: [sequence] for a single one.")
    if isinstance(sequences, np.ndarray) and sequences.shape[1:] == (1,) and len(sequences) > 1:
        raise InputError(
            f"{name} is one column, which may be one sequence or {len(sequences):,} of one symbol each. "
            f"Give a list of sequences: [{name}] for one, or np.split({name}, np.cumsum(lengths)[:-1])."
        )
    rows = list(sequences)
    kinds = set(map(type, rows))
    if kinds == {np.ndarray} and all(row.ndim == 1 for row in rows) and _all_integers(rows):
        return np.concatenate(rows), offsets_of(rows)
    if not kinds <= {list, tuple, str}:
        rows = [_listed(row, f"{name}[{number}]") for number, row in enumerate(rows)]
    return reduce(iadd, rows, []), offsets_of(rows)


def offsets_of(rows: Sequence[Sequence[Any]]) -> Array:
    """(B + 1,): where each row starts when all are laid end to end, and where the last ends."""
    return np.fromiter(chain([0], map(len, rows)), np.int64, len(rows) + 1).cumsum()


def flatten_states(y: Iterable[Any], offsets: Array) -> list[Any]:
    """A state for each token, or None where it is hidden. None in place of a sequence hides all of its states."""
    rows, lengths = _listed(y, "y"), np.diff(offsets).tolist()
    if len(rows) != len(lengths):
        raise InputError(f"X has {len(lengths)} sequences but y has {len(rows)}. Give states, or None, for each.")
    states: list[Any] = []
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        row_states = [None] * length if row is None else _listed(row, f"y[{number}]")
        if len(row_states) != length:
            raise InputError(
                f"sequence {number} has {length} symbols but {len(row_states)} states. Give one for each symbol."
            )
        states += row_states
    return states


def distinct(items: list[Any] | Array) -> list[Hashable]:
    """Each item once: sorted if they can be, and otherwise in order of first sight."""
    if isinstance(items, np.ndarray):
        return np.unique(items).tolist()
    try:
        names = [name.item() if isinstance(name, np.number | np.str_) else name for name in dict.fromkeys(items)]
    except TypeError as error:
        raise _unhashable(error) from None
    # A tensor has a hash, but that of its place in memory.
    if any(hasattr(kind, "__array__") and not issubclass(kind, np.generic) for kind in set(map(type, names))):
        raise _unhashable(TypeError("one is an array or a tensor"))
    if any(name != name for name in names):
        raise InputError("NaN equals nothing, so it cannot be a symbol or a state. Replace it; a hidden state is None.")
    with suppress(TypeError):
        return sorted(names)
    return names


def numbered(items: list[Any] | Array, names: Sequence[Hashable]) -> Array:
    """(N,) int64: each item's position in `names`, or UNKNOWN."""
    numbers = {name: number for number, name in enumerate(names)}
    if isinstance(items, list):
        # Integers are numbered much faster as an array, and this conversion takes nothing else.
        with suppress(TypeError, OverflowError):
            items = np.frombuffer(array("q", items), np.int64)
    if isinstance(items, np.ndarray):
        if len(items) and items.min() >= 0 and items.max() < len(items):
            table = np.array([numbers.get(item, UNKNOWN) for item in range(int(items.max()) + 1)], np.int64)
            return table.take(items.astype(np.intp, copy=False))
        items = items.tolist()
    try:
        return np.fromiter(map(numbers.get, items, repeat(UNKNOWN)), np.int64, len(items))
    except TypeError as error:
        raise _unhashable(error) from None


def check_probabilities(start: ArrayLike, transitions: ArrayLike, emissions: ArrayLike) -> HmmTables:
    """A user's tables as arrays whose shapes agree and whose rows sum to 1, or else an error."""
    start = _distributions("start", start, ("labels",))
    states = len(start)
    return HmmTables(
        start,
        _distributions("transitions", transitions, (states, states)),
        _distributions("emissions", emissions, (states, "labels")),
    )


def check_names(kind: str, names: Iterable[Hashable] | None, count: int) -> list[Hashable]:
    """`count` different names for the states or symbols; by default, numbers from 0."""
    names = list(range(count)) if names is None else _listed(names, kind)
    if not len(distinct(names)) == len(names) == count:
        raise InputError(f"the probabilities are for {count} {kind}. Give `{kind}` that many different names.")
    return names


def _distributions(name: str, values: ArrayLike, shape: Shape) -> Array:
    try:
        table = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be real numbers, in rows of equal length.") from None
    wrong = np.argwhere(~((table >= 0) & (table <= 1 + _SUM_TOLERANCE)))
    if len(wrong):
        raise InputError(f"{name}{wrong[0].tolist()} is {table[tuple(wrong[0])]}. Give a probability, from 0 to 1.")
    sums = np.atleast_1d(check_scores(name, table, shape).sum(axis=-1))
    worst = np.abs(sums - 1).argmax()
    if abs(sums[worst] - 1) > _SUM_TOLERANCE:
        which = f"row {worst} of {name}" if table.ndim == 2 else name
        raise InputError(f"{which} sums to {sums[worst]:.9g}, but must sum to 1. Divide it by its sum.")
    return table


def _all_integers(rows: list[Array]) -> bool:
    dtypes = {row.dtype for row in rows}
    return all(dtype.kind in "iu" for dtype in dtypes) and np.result_type(*dtypes).kind in "iu"


def _unwrapped(values: Any) -> Any:
    """A tensor or a data frame as an array: a loop over one gives more tensors, or the names of columns."""
    return np.asarray(values) if hasattr(values, "__array__") and not isinstance(values, list | str) else values


def _listed(row: Any, name: str) -> list[Any]:
    row = _unwrapped(row)
    if not np.iterable(row):
        raise InputError(f"{name} is {row!r:.60}, but must be a sequence. A single sequence goes in a list of its own.")
    if isinstance(row, np.ndarray):
        return (row[:, 0] if row.shape[1:] == (1,) and name != "y" else row).tolist()
    return list(row)


def _unhashable(error: TypeError) -> InputError:
    return InputError(f"symbols and states must be hashable ({error}). Give strings, numbers or tuples.")
