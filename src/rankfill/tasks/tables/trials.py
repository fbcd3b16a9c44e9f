"""Which cells of the held-out rows to predict, so that the task is like the real one."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices

# Gaps come in clumps if their count varies this many times more among rows than by chance.
_CLUMPED, _FEWEST_GAPS = 2.0, 300
_REPEATS, _SCATTERED_SHARE = 3, 0.03


class Trial(NamedTuple):
    fold: int
    rows: Floats
    cells: Flags
    """Each is to be predicted from the other observed cells of its row."""
    truth: Floats


def clumped(gaps: Flags) -> bool:
    shares = gaps.mean(axis=0)
    uneven = gaps.sum(axis=1).var() > _CLUMPED * shares @ (1 - shares)
    return bool(uneven and gaps.sum() >= _FEWEST_GAPS)


def plan_trials(
    rows: Floats, folds: Indices, n_folds: int, rng: np.random.Generator
) -> list[Trial]:
    """Leave out one cell at a time or, where gaps come in clumps, the gaps of another row."""
    gaps, trials = np.isnan(rows), []
    in_clumps = clumped(gaps)
    for fold in range(n_folds):
        own = rows[folds == fold]
        if not in_clumps:
            trials.append(Trial(fold, own, ~np.isnan(own), own[~np.isnan(own)]))
            continue
        own = np.tile(own, (_REPEATS, 1))
        # A few scattered cells as well, so that columns without gaps are tested too.
        borrowed = rng.choice(gaps, len(own)) | (rng.random(own.shape) < _SCATTERED_SHARE)
        cells = borrowed & ~np.isnan(own)
        trials.append(Trial(fold, np.where(cells, np.nan, own), cells, own[cells]))
    return trials
