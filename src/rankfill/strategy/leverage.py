"""How much larger a least-squares fit's errors are on entries that it has not seen."""

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.solvers.als import Alternating
from rankfill.solvers.loop import Patience, Run, iterate

_SAMPLE = 10_000
_LEVERAGE_SAMPLE = 2000
_MOST_INFLATION = 20.0
_HELD_SHARE, _FEWEST_HELD = 0.05, 30
_REFIT = Patience(steps=60, window=2, gain=1e-5)


def understatement(
    backend: Backend, factors: Factors, penalty: float, estimates: Floats, spare: float
) -> float:
    """How far leverage understates the mean square error, on entries really left out.

    Directions that fit noise bend more freely than a count of unknowns allows for.
    """
    entries = backend.entries
    count = min(int(_HELD_SHARE * spare), _SAMPLE)
    if count < _FEWEST_HELD:
        return 1.0
    run = Run(np.random.default_rng(0))
    held = backend.lottery(run.rng) < count / len(entries)
    solver = Alternating(backend.on(entries.select(~held)), factors, penalty, relaxation=1.6)
    misses = backend.residuals(iterate(solver, run, _REFIT).reached.factors)
    # Ratios of absolute errors, which one barely determined entry cannot sway.
    roots = held * np.sqrt(entries.weights)
    real, estimated = (float(roots @ np.abs(errors)) for errors in (misses, estimates))
    return (real / estimated) ** 2 if real > estimated > 0 else 1.0


def leave_one_out(backend: Backend, factors: Factors, penalty: float) -> tuple[float, Floats]:
    """The residual degrees of freedom, and each residual's growth if its entry were left out.

    An entry's leverage on the whole fit is taken as c·x / (1 + c·x), where x adds up its odds
    of leverage on its row and on its column, and c makes the leverages sum to the degrees of
    freedom.
    """
    factors, prior = factors.balanced(), Prior.ridge(factors.rank, penalty)
    sides = [backend.leverages(side, factors[1 - side], prior)[0] for side in (ROWS, COLS)]
    count, counted = len(backend.entries), sum(float((odds / (1 + odds)).sum()) for odds in sides)
    # The change of basis is counted on both sides, to the extent that directions are in use.
    in_use = counted / (factors.rank * sum(backend.entries.occupied_shape))
    spare = max(count - counted + (in_use * factors.rank) ** 2, 0.5)
    odds = sides[ROWS] + sides[COLS]
    some = odds[:: 1 + count // _LEVERAGE_SAMPLE]
    scales = np.geomspace(1e-2, 1e4, 40)
    unused = np.mean(1 / (1 + np.outer(scales, some)), axis=1)
    scale = np.interp(-spare / count, -unused, scales)
    return spare, np.minimum(1 + scale * odds, _MOST_INFLATION * count / spare)
