"""The next best paths, from the table that Viterbi leaves, as in the tree-trellis search of Soong and Huang (1991).

Every path but the best is a better one, its parent, that turns off at one token, earlier than where the parent turned
off, and then follows the table. Each path found offers its cheapest turn that is not yet taken, and the cheapest
offer is the next path.
"""

import numpy as np

from chainfield.chain import viterbi
from chainfield.chain.scaled import longest_of
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.scratch import release, scratch
from chainfield.native.simd import Registers

# For each path found: its loss to the best path and what its offer adds to that; where it turned off, and its offer.
_LOSS, _EXTRA = range(2)
_TURN, _OFFER = range(2)


@kernel
def rank_paths(
    registers: Registers,
    label_count: int,
    offsets: Array,  # (B + 1,)
    scores: Array,  # these three as in `viterbi.decode`
    transitions: Array,
    reaches: Array | None,
    paths: Array,  # out (R, N); a sequence with fewer than R feasible paths repeats its best
    path_scores: Array,  # out (R, B); -inf for those repeats
) -> None:
    """The R best paths of each sequence."""
    best, tree = scratch((longest_of(offsets), scores.shape[1]), scores.dtype), scratch(2 * len(paths), np.int64)
    losses, turns = scratch((len(paths), 2), np.float64), scratch((len(paths), 2), np.int64)
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        table = best[: stop - first]
        top_score = viterbi.best_path(registers, label_count, scores, transitions, reaches, first, table, paths[0])
        path_scores[0, sequence] = top_score
        # `tree` is a tournament: node i holds the path with the cheaper offer of nodes 2i and 2i + 1, or -1.
        for node in range(len(tree)):
            tree[node] = -1
        losses[0, _LOSS], turns[0, _TURN] = 0.0, stop - first
        parent = 0 if top_score > -np.inf else -1
        for rank in range(1, len(paths)):
            if parent >= 0:
                newest = rank - 1
                losses[newest, _EXTRA], turns[newest, _OFFER] = -np.inf, -1
                path = paths[newest][first:stop]
                _offer_next(label_count, transitions, first, best, path, losses[newest], turns[newest])
                _replay(newest, losses, tree)
                parent = tree[1]
            for token in range(first, stop):
                paths[rank, token] = paths[max(parent, 0), token]
            path_scores[rank, sequence] = -np.inf
            if parent >= 0:
                turn, label = divmod(turns[parent, _OFFER], label_count)
                paths[rank, first + turn] = label
                viterbi.trace_back(label_count, transitions, best, first, turn, paths[rank])
                losses[rank, _LOSS], turns[rank, _TURN] = losses[parent, _LOSS] + losses[parent, _EXTRA], turn
                # The search adds in another order, so near ties can differ in the last digit.
                score = _score_of(scores, transitions, first, stop, paths[rank])
                path_scores[rank, sequence] = min(score, path_scores[rank - 1, sequence])
                path = paths[parent][first:stop]
                _offer_next(label_count, transitions, first, best, path, losses[parent], turns[parent])
                _replay(parent, losses, tree)
    release(best, tree, losses, turns)


@inline
def _offer_next(
    label_count: int, transitions: Array, first: int, best: Array, path: Array, losses: Array, turns: Array
) -> None:
    """Replace a path's offer by its next dearer one. An offer is token * K + label, and ties go to the lower."""
    taken_extra, taken = losses[_EXTRA], turns[_OFFER]
    least, cheapest = np.inf, -1
    for token in range(turns[_TURN]):
        row, is_last = best[token], token == len(path) - 1
        matrix = transitions[first + token + 1 if len(transitions) > 1 and not is_last else 0]
        onward = matrix[:, 0 if is_last else path[token + 1]]
        kept = row[path[token]] + (0.0 if is_last else onward[path[token]])
        for label in range(label_count):
            extra = kept - (row[label] + (0.0 if is_last else onward[label]))
            if extra < least and label != path[token]:
                offer = token * label_count + label
                if extra > taken_extra or (extra == taken_extra and offer > taken):
                    least, cheapest = extra, offer
    losses[_EXTRA], turns[_OFFER] = least, cheapest


@inline
def _replay(rank: int, losses: Array, tree: Array) -> None:
    """Update the tournament for one path's new offer."""
    node = len(losses) + rank
    tree[node] = rank if losses[rank, _EXTRA] < np.inf else -1
    while node > 1:
        node //= 2
        left, right = tree[2 * node], tree[2 * node + 1]
        if left < 0 or right < 0:
            tree[node] = max(left, right)
        elif losses[left, _LOSS] + losses[left, _EXTRA] <= losses[right, _LOSS] + losses[right, _EXTRA]:
            tree[node] = left
        else:
            tree[node] = right


@inline
def _score_of(scores: Array, transitions: Array, first: int, stop: int, labels: Array) -> float:
    score = scores[first, labels[first]]
    for token in range(first + 1, stop):
        step = transitions[token if len(transitions) > 1 else 0, labels[token - 1], labels[token]]
        score += scores[token, labels[token]] + step
    return score
