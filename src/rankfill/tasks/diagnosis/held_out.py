"""How well each rank predicts entries that were hidden from it."""

import math
from typing import Any, NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.observations import Observations
from rankfill.core.wording import counted
from rankfill.tasks.checks import generator
from rankfill.tasks.complete import complete
from rankfill.tasks.scaling import Scaling

_SHARE = 0.1
_MOST_RANKS = 8
_MOST_ITERATIONS = 400


class HeldOut(NamedTuple):
    """Weighted root mean square errors, in the data's units. Empty if no entry can be hidden."""

    ranks: Indices
    errors: Floats
    """On the hidden entries."""
    training_errors: Floats
    baseline: float
    """The error of predicting each hidden entry by its column's mean."""
    n_hidden: int

    def __repr__(self) -> str:
        if not self.n_hidden:
            return "Too few entries to hide any."
        rows = zip(self.ranks, self.errors, self.training_errors, strict=True)
        return "\n".join(
            [
                f"Errors with {counted(self.n_hidden, 'entry')} hidden; guessing the column's "
                f"mean gives {self.baseline:.3g}.",
                "rank     hidden     fitted",
                *(f"{rank:4} {hidden:10.3g} {fitted:10.3g}" for rank, hidden, fitted in rows),
            ]
        )


def held_out_errors(
    entries: Entries, rank: int, rng: Any, threads: int | None, time_limit: float | None
) -> HeldOut:
    """Hide some entries, and fit the rest at ranks below and above `rank`."""
    rng = generator(rng)
    hidden = _hide(entries, rank, rng)
    if not hidden.any():
        return HeldOut(np.zeros(0, int), np.zeros(0), np.zeros(0), math.nan, 0)
    train, test = entries.select(~hidden), entries.select(hidden)
    data = Observations(train.rows, train.cols, train.values, train.shape, train.weights)
    top = max(min(max(2 * rank, rank + 3), entries.highest_rank + 1, *entries.shape), rank)
    spread = np.geomspace(1, top, _MOST_RANKS - 3).round().astype(int)
    ranks = np.unique(np.clip([*spread, rank - 1, rank, rank + 1], 1, top))
    if top <= _MOST_RANKS:
        ranks = np.arange(1, top + 1)

    def error(part: Entries, predicted: Floats) -> float:
        misses = part.with_values(part.values - predicted)
        return Scaling.of(misses).value if misses.values.any() else 0.0

    errors = np.zeros((2, len(ranks)))
    each = None if time_limit is None else time_limit / len(ranks)
    for k, tried in enumerate(ranks):
        fit = complete(
            data, tried, max_iter=_MOST_ITERATIONS, time_limit=each, threads=threads, rng=rng
        )
        errors[:, k] = [error(part, fit.predict(part.rows, part.cols)) for part in (test, train)]
    totals, weights = (
        np.bincount(train.cols, terms, train.shape[COLS])[test.cols]
        for terms in (train.weights * train.values, train.weights)
    )
    return HeldOut(ranks, errors[0], errors[1], error(test, totals / weights), len(test))


def _hide(entries: Entries, rank: int, rng: np.random.Generator) -> Flags:
    """A tenth of the entries, or fewer where that would cost the mask its hold on this rank."""
    spare, count = entries.spare(rank), math.ceil(_SHARE * len(entries))
    for keep in (rank + 1, 1):
        order = rng.permutation(len(entries))
        order = order[: 4 * count + 100]
        for nodes, side in ((entries.rows, ROWS), (entries.cols, COLS)):
            # Each entry's place among those of its node that are up for hiding.
            grouped = np.argsort(nodes[order], kind="stable")
            owners = nodes[order][grouped]
            places = np.arange(len(order)) - np.searchsorted(owners, owners)
            order = order[np.sort(grouped[places < entries.degrees[side][owners] - keep])]
        if len(order):
            break
    hidden = np.zeros(len(entries), bool)
    hidden[order[: min(count, spare // 3 + 1) if spare > 0 else count]] = True
    return hidden
