"""The scores of a chain that do not depend on its emissions."""

import numpy as np
from numpy.typing import ArrayLike

from chainfield.chain.lattice import Lattice
from chainfield.chain.validation import check_scores


class Transitions:
    """Transition, start and end scores, checked and copied. A model can keep them for all its batches."""

    def __init__(
        self,
        token_count: int,
        label_count: int,
        matrices: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
    ) -> None:
        """`matrices` is (K, K), or (N, K, K) where [t] leads into token t. `start` and `end` are (K,)."""
        square = label_count, label_count
        matrices = check_scores("transitions", matrices, square, (token_count, *square))
        self.lattice = Lattice(matrices.copy() if matrices.size else np.zeros(square))
        self.start = np.zeros(label_count) if start is None else check_scores("start", start, (label_count,)).copy()
        self.end = np.zeros(label_count) if end is None else check_scores("end", end, (label_count,)).copy()
        self.scores_ends = bool(self.start.any() or self.end.any())
