"""Keep each user's best items while blocks of scores stream past."""

import numpy as np
from numpy.typing import NDArray

from rankfill.kernels.dense import Floats, Indices, dot
from rankfill.kernels.jit import inner, kernel

_RUN = 64


@inner
def _replace_worst(scores: Floats, items: Indices, score: float, item: int) -> None:
    """Sift into a heap whose root is its lowest score."""
    place = 0
    while 2 * place + 1 < len(scores):
        child = 2 * place + 1
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        scores[place], items[place] = scores[child], items[child]
        place = child
    scores[place], items[place] = score, item


@inner
def _holds(ascending: Indices, begin: int, end: int, wanted: int) -> bool:
    stop = end
    while begin < end:
        middle = (begin + end) // 2
        if ascending[middle] < wanted:
            begin = middle + 1
        else:
            end = middle
    return begin < stop and ascending[begin] == wanted


@kernel
def keep_best(
    users: Indices,
    first: int,
    attention: NDArray[np.float32],
    floors: NDArray[np.float32],
    user_factors: Floats,
    item_factors: Floats,
    threshold: float,
    positions: Indices,
    rated_starts: Indices,
    rated: Indices,
    best_scores: Floats,
    best_items: Indices,
) -> None:
    """Offer the items from `first` on to each user's heap, unless the user has rated them.

    A score is the attention, or the item's floor if that is higher, times the chance that the
    factors' product is above `threshold`. That chance is at most 1, so most items are passed
    over on their attention alone.
    """
    for row in range(len(users)):
        user = users[row]
        scores, items = best_scores[user], best_items[user]
        for begin in range(0, attention.shape[1], _RUN):
            run, run_floors = attention[row, begin : begin + _RUN], floors[first + begin :]
            bar, hopeful = np.float32(scores[0]), False
            for k in range(len(run)):
                hopeful |= (run[k] >= bar) | (run_floors[k] >= bar)
            for k in range(len(run) if hopeful else 0):
                item, score = first + begin + k, float(max(run[k], run_floors[k]))
                if score > scores[0]:
                    margin = dot(user_factors, user, item_factors, item) - threshold
                    score /= 1.0 + np.exp(min(-margin, 500.0))
                    if score > scores[0] and not _holds(
                        rated, rated_starts[user], rated_starts[user + 1], positions[item]
                    ):
                        _replace_worst(scores, items, score, item)
