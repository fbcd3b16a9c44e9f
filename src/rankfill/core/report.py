"""What a fit says about itself."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rankfill.core.arrays import Indices

Status = Literal[
    "exact", "converged", "underdetermined", "stalled", "diverged", "max_iter", "time_limit"
]
FINISHED: tuple[Status, ...] = ("exact", "converged")
Cells = tuple[tuple[int, int], ...]


class Step(NamedTuple):
    """One iteration of one stage of a fit."""

    stage: str
    rank: int
    seconds: float
    """Since the fit began."""
    error: float
    """Root mean square error on the observed entries, over their root mean square."""


Progress = Callable[[Step], object]


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """How a fit ended, how far to trust it, and what the data leaves open."""

    status: Status
    message: str
    """What happened and, if the fit did not converge, what to try."""
    rank: int
    oversampling: float
    """Distinct observed entries per degree of freedom at this rank."""
    estimated_error: float
    """Root mean square error of predicting an entry from the others. NaN if none is spare."""
    training_error: float
    noise: float
    """Estimated standard deviation of the noise on an entry of weight 1."""
    penalty: float
    """The penalty given, or the one that comes closest to the learned shrinkage."""
    undetermined_rows: Indices
    undetermined_cols: Indices
    repeats: int
    """Readings that were averaged into an earlier one at the same position."""
    history: tuple[Step, ...]
    seconds: float
    wild_cells: Cells = ()
    """The (row, column) of each entry that was set aside as grossly out of scale."""

    @property
    def converged(self) -> bool:
        """Whether the solver finished, with enough entries for the rank."""
        return self.status in FINISHED

    def __repr__(self) -> str:
        lines = [
            textwrap.fill(self.message, 100),
            f"rank {self.rank}, {self.oversampling:.2f} entries per degree of freedom",
            f"estimated error {self.estimated_error:.3g}, noise {self.noise:.3g}, "
            f"penalty {self.penalty:.3g}",
            f"undetermined: {len(self.undetermined_rows)} rows, "
            f"{len(self.undetermined_cols)} columns",
            f"{len(self.history)} iterations in {self.seconds:.3g} s",
        ]
        return "\n".join(lines)
