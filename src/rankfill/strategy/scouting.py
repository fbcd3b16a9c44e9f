"""Where entries are plenty, read the rank off the spectrum of the residuals.

A sweep of message passing costs several of alternating least squares, and each rank takes twenty.
"""

from typing import NamedTuple

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Outcome, Run
from rankfill.strategy.exact import anneal_to_exact
from rankfill.strategy.learning import MOST_LEARNED_RANK
from rankfill.strategy.masks import ENOUGH_TO_ANNEAL, WELL_SAMPLED, is_banded
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.starts import leading_part

_FEWEST_ENTRIES = 10_000
_USUAL_RANK = 8
# With the extra directions of a subspace iteration, these fill whole vector lanes.
_FIRST_LOOK, _LATER_LOOK = 11, 3
_POWER_STEPS = 4


class Scouted(NamedTuple):
    peeling: Peeling
    outcome: Outcome
    """For the core."""
    complete: bool
    """Whether nothing but noise is left."""


def scout(backend: Backend, run: Run) -> Scouted | None:
    """Add the directions that noise cannot explain, and refit, until there are no more.

    None if the mask does not suit this, or no direction stands out.
    """
    entries = backend.entries
    usual = max(min(_USUAL_RANK, min(entries.shape) // 4), 1)
    few = len(entries) < _FEWEST_ENTRIES or entries.oversampling(usual) < WELL_SAMPLED
    if few or is_banded(backend, run):
        return None
    scouted, core, factors, look = None, backend, Factors.zeros(entries.shape), _FIRST_LOOK
    while not run.spent:
        fresh, complete = _standing_out(core, factors, look, run)
        rank = factors.rank + fresh.rank
        if fresh.rank == 0:
            return scouted and scouted._replace(complete=complete)
        if rank > MOST_LEARNED_RANK or entries.oversampling(rank) < ENOUGH_TO_ANNEAL:
            break
        if not (peeling := Peeling(backend, rank)).has_spare:
            break
        start, error = factors.plus(fresh), 1.0
        if scouted is not None:
            start, error = scouted.peeling.extend(start), scouted.outcome.reached.error
        outcome = anneal_to_exact(peeling.core, rank, run, peeling.restrict(start), error)
        if outcome.status == "diverged":
            break
        scouted = Scouted(peeling, outcome, outcome.status == "exact")
        if scouted.complete:
            break
        core, factors = peeling.core, outcome.reached.factors
        look = _LATER_LOOK + 8 * (2 * fresh.rank // 8 if rank > _FIRST_LOOK - 1 else 0)
    return scouted


def _standing_out(core: Backend, factors: Factors, look: int, run: Run) -> tuple[Factors, bool]:
    """Up to `look` directions of the residuals that are surely real, and whether none may be."""
    entries = core.entries
    residuals = core.residuals(factors) if factors.rank else entries.values
    leading = leading_part(core, residuals, min(look, *entries.shape), run, _POWER_STEPS)
    sizes = np.square(leading.left).sum(axis=0) * entries.density
    squares = (entries.weights * residuals) ** 2
    energies = [
        core.multiply(side, squares, np.ones((entries.shape[1 - side], 1))) for side in (ROWS, COLS)
    ]
    # The spectral norm of independent noise: at most, however uneven it is, and if it is even.
    uneven = sum(own.max() ** 0.5 for own in energies)
    even = sum((own.sum() / max(len(own) - factors.rank, 1)) ** 0.5 for own in energies)
    count = int((sizes > max(uneven, even)).sum())
    return Factors(leading.left[:, :count], leading.right[:, :count]), bool(sizes[0] < even)
