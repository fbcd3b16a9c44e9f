"""The kinds of mask on which some solver is known to fail."""

import math

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS
from rankfill.solvers.loop import Run

WELL_SAMPLED = 2.5
"""The oversampling from which local minima are rare, on a mask that is not banded."""
ENOUGH_TO_ANNEAL = 2.0
"""The oversampling from which alternating least squares is the quickest way to an exact fit."""
SMALL, TINY = 3000, 400
"""With fewer entries than these, message passing's averages are shaky, then worthless."""

_TOO_FULL_FOR_A_BAND = 0.95
# A walk that fades this fast after a few steps has no slow part left to bring out.
_SWIFT_DECAY, _FEW_STEPS = 0.3, 3


def is_crowded(backend: Backend, rank: int) -> bool:
    """Whether the rank is so near the size that message passing would see too few entries.

    It counts rank * (m + n) unknowns, which is rank² too many.
    """
    entries = backend.entries
    return rank * rank > entries.spare(rank) / 2


def is_narrow(backend: Backend, rank: int) -> bool:
    """Whether a few entries lie across so short a side that one direction more or less is moot."""
    entries = backend.entries
    return len(entries) <= SMALL and min(entries.shape) <= 2 * rank + 2


def is_banded(backend: Backend, run: Run) -> bool:
    """Whether a walk along observed entries spreads far more slowly than on a random mask."""
    entries = backend.entries
    if entries.density > _TOO_FULL_FOR_A_BAND:
        return False
    degrees = [np.maximum(own, 1)[:, None] for own in entries.degrees]
    walk, decay = run.rng.standard_normal((entries.shape[COLS], 1)), 0.0
    # The decay on a random regular mask, by the Alon-Boppana bound.
    by_row, by_col = (len(entries) / size for size in entries.occupied_shape)
    by_chance = ((by_row - 1) ** 0.5 + (by_col - 1) ** 0.5) * (
        (1 - entries.density) / by_row / by_col
    ) ** 0.5
    for step in range(12 if by_chance < 0.8 else 50):
        walk -= np.vdot(degrees[COLS], walk) / degrees[COLS].sum()
        walk /= np.linalg.norm(walk) or 1.0
        walk = backend.multiply(ROWS, None, walk) / degrees[ROWS]
        walk = backend.multiply(COLS, None, walk) / degrees[COLS]
        decay = math.sqrt(np.linalg.norm(walk))
        if step >= _FEW_STEPS and decay < _SWIFT_DECAY:
            break
    return decay > (2 + by_chance) / 3
