"""What every strategy returns."""

import math
from typing import NamedTuple, Self

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats
from rankfill.core.factors import Factors
from rankfill.core.report import Cells, Status
from rankfill.solvers.loop import Outcome
from rankfill.strategy.leverage import leave_one_out, understatement

# No noisy fit should be this many times as large, in mean square, as the data.
_OVERGROWN = 30.0


class Solution(NamedTuple):
    """A fit to scaled entries. Its rank is that of the directions which it really uses."""

    status: Status
    factors: Factors
    held_out: float
    """The mean square error of predicting an entry from the others."""
    noise: float
    """As a variance."""
    penalty: float
    note: str = ""
    """What the report should say in place of its usual words for the status."""
    loose: tuple[Flags, Flags] | None = None
    """The undetermined rows and columns, if they are known already."""
    wild_cells: Cells = ()

    @classmethod
    def learned(cls, outcome: Outcome) -> Self:
        """From message passing, which has the error and the noise at hand."""
        reached = outcome.reached
        # The λ whose round prior has the mean variance of the learned factors.
        penalty = reached.noise / max(reached.factors.strengths().mean(), reached.noise**0.5)
        return cls(outcome.status, reached.factors, reached.held_out, reached.noise, penalty)

    @classmethod
    def least_squares(
        cls, backend: Backend, status: Status, factors: Factors, penalty: float = 0.0
    ) -> Self:
        """From a least-squares fit, whose residuals understate the error by their leverage."""
        residuals, count = backend.residuals(factors), len(backend.entries)
        spare = float(backend.entries.spare(factors.rank))
        if spare <= 0 and (not penalty or status == "exact"):
            return cls(status, factors, math.nan, math.nan, penalty)
        inflation: Floats | float = count / max(spare, 1)
        if status != "exact" and backend.entries.is_whole:
            spare, inflation = leave_one_out(backend, factors, penalty)
        elif status != "exact":  # The entries that are really left out tell the rest.
            spare, inflation = max(spare, count / 2), 1.0
        held_out = backend.squares(residuals * inflation) / count
        if status == "converged" and not penalty and factors.mean_square() > _OVERGROWN:
            status = "diverged"
        if status == "converged":
            held_out *= understatement(backend, factors, penalty, residuals * inflation, spare)
        return cls(status, factors, held_out, backend.squares(residuals) / spare, penalty)
