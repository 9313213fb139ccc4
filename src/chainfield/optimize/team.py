"""Minimising a sum of losses, one on each rank. The leader searches, and the others only evaluate."""

from collections.abc import Callable
from dataclasses import astuple

import numpy as np

from chainfield.native.jit import Array
from chainfield.optimize.lbfgs import Iteration, LossFunction, Minimum
from chainfield.runtime.distributed import Ranks

_DONE, _EVALUATE = 0.0, 1.0


def minimize_together(
    ranks: Ranks, loss: LossFunction, size: int, search: Callable[[LossFunction], Minimum]
) -> Minimum:
    """The result, on every rank, of the leader's `search` on the sum of their losses of `size` parameters."""
    if ranks.size == 1:
        return search(loss)
    # The point and then what to do with it; the gradient and then the loss.
    request, reply = np.zeros((2, size + 1))

    def answer() -> None:
        reply[-1] = loss(request[:-1], reply[:-1])
        ranks.sum_at_leader(reply)

    def summed_loss(point: Array, gradient: Array) -> float:
        request[:-1], request[-1] = point, _EVALUATE
        ranks.broadcast(request)
        answer()
        gradient[:] = reply[:-1]
        return float(reply[-1])

    outcome = None
    if ranks.leads:
        found = search(summed_loss)
        request[:-1], request[-1] = found.point, _DONE
        outcome = list(map(astuple, found.iterations)), found.reason
    while ranks.broadcast(request)[-1] == _EVALUATE:
        answer()
    iterations, reason = ranks.gather(outcome)[0]
    return Minimum(request[:-1].copy(), [Iteration(*row) for row in iterations], reason)
