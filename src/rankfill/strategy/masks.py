"""The kinds of mask on which some solver is known to fail."""

import math

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS
from rankfill.solvers.loop import Run

WELL_SAMPLED = 2.5
"""The oversampling from which local minima are rare, on a mask that is not banded."""


def is_crowded(backend: Backend, rank: int) -> bool:
    """Whether the rank is so near the size that message passing would see too few entries.

    It counts rank * (m + n) unknowns, which is rank² too many.
    """
    entries = backend.entries
    return rank * rank > entries.spare(rank) / 2


def is_banded(backend: Backend, run: Run) -> bool:
    """Whether a walk along observed entries spreads far more slowly than on a random mask."""
    entries = backend.entries
    degrees = [np.maximum(own, 1)[:, None] for own in entries.degrees]
    walk, decay = run.rng.standard_normal((entries.shape[COLS], 1)), 0.0
    # The decay on a random regular mask, by the Alon-Boppana bound.
    by_row, by_col = (len(entries) / size for size in entries.occupied_shape)
    by_chance = ((by_row - 1) ** 0.5 + (by_col - 1) ** 0.5) * (
        (1 - entries.density) / by_row / by_col
    ) ** 0.5
    for _ in range(12 if by_chance < 0.8 else 50):
        walk -= np.vdot(degrees[COLS], walk) / degrees[COLS].sum()
        walk /= np.linalg.norm(walk) or 1.0
        walk = backend.multiply(ROWS, None, walk) / degrees[ROWS]
        walk = backend.multiply(COLS, None, walk) / degrees[COLS]
        decay = math.sqrt(np.linalg.norm(walk))
    return decay > (2 + by_chance) / 3
