"""What a diagnosis holds, and the questions that it answers afterwards."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rankfill.core.arrays import Flags, Indices
from rankfill.core.caching import cached_property
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.errors import RankfillError
from rankfill.core.factors import Factors
from rankfill.core.memory import require_memory
from rankfill.core.observations import as_positions
from rankfill.core.report import Report
from rankfill.tasks.diagnosis.freedom import Freedom
from rankfill.tasks.diagnosis.held_out import HeldOut, held_out_errors
from rankfill.tasks.diagnosis.pattern import Parts, observed
from rankfill.tasks.diagnosis.rivals import Rivals
from rankfill.tasks.diagnosis.suggestions import Suggestion
from rankfill.tasks.diagnosis.wording import Namer, describe

_BYTES_PER_CELL = 80
_GLOBAL = {
    "proof": True,
    "not local": False,
    "second completion": False,
}


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """Whether the observed entries settle the missing ones, at one rank. Print it to read it."""

    entries: Entries
    rank: int
    rank_learned: bool
    highest_rank: int
    """The highest rank found at which no entry is free, empty rows and columns aside."""
    rank_limit: int
    """No higher rank can pass. Above `highest_rank` only if those between were not tested."""
    parts: Parts
    freedom: Freedom | None
    """None if the local test did not finish."""
    rivals: Rivals
    suggestions: tuple[Suggestion, ...]
    report: Report | None
    """Of `complete` at this rank. None if there are too few entries for a fit to mean much."""
    exact_rank: int | None
    """The rank at which that fit matches the entries exactly, if it does."""
    labels: tuple[list[str] | None, list[str] | None]
    """A table's names for its rows and its columns."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.entries.shape

    @property
    def n_missing(self) -> int:
        return self.shape[ROWS] * self.shape[COLS] - len(self.entries)

    @property
    def oversampling(self) -> float:
        """Entries per degree of freedom, empty rows and columns aside."""
        return self.entries.oversampling(self.rank)

    @property
    def thin_rows(self) -> Indices:
        """Those with fewer than `rank` entries."""
        return np.flatnonzero(self.entries.degrees[ROWS] < self.rank)

    @property
    def thin_cols(self) -> Indices:
        return np.flatnonzero(self.entries.degrees[COLS] < self.rank)

    @property
    def locally_unique(self) -> bool | None:
        """Whether no missing entry can change a little. None if the test did not finish."""
        if self.freedom is not None:
            return self.freedom.ways == 0
        return False if self.rivals.evidence == "not local" else None

    @property
    def globally_unique(self) -> bool | None:
        """Whether there is one completion only. None if neither proven nor refuted."""
        return _GLOBAL.get(self.rivals.evidence)

    @property
    def completions(self) -> tuple[Factors, Factors] | None:
        """Two different matrices of this rank that match the data, if the search found them."""
        return self.rivals.completions if self.rivals.evidence == "second completion" else None

    @cached_property
    def n_determined(self) -> int | None:
        """How many missing entries pass the local test. None if they are too many to count."""
        if self.freedom is None or (still := self.freedom.count_still()) is None:
            return None
        return still - int(self.freedom.is_still(self.entries.rows, self.entries.cols).sum())

    def determined(self, rows: ArrayLike, cols: ArrayLike, *, globally: bool = False) -> Flags:
        """Whether cells are observed or pass the local test. Positions broadcast.

        With `globally`, whether they are also proven to be the same in every completion.
        """
        if self.freedom is None:
            raise RankfillError("the local test did not finish, so this is not known")
        at = (
            as_positions(rows, "rows", self.shape[ROWS]),
            as_positions(cols, "cols", self.shape[COLS]),
        )
        try:
            grids = np.broadcast_arrays(*at)
        except ValueError:
            shapes = f"{at[ROWS].shape} and {at[COLS].shape}"
            raise RankfillError(f"rows and cols of shapes {shapes} do not broadcast") from None
        count = grids[0].size
        require_memory(count * _BYTES_PER_CELL, f"testing {count:,} cells", "Ask for fewer.")
        flat_rows, flat_cols = (grid.flatten() for grid in grids)
        known = self.freedom.is_still(flat_rows, flat_cols)
        if globally:
            known &= self.rivals.proven_rows[flat_rows] & self.rivals.proven_cols[flat_cols]
        return (known | observed(self.entries, flat_rows, flat_cols)).reshape(grids[0].shape)[()]

    def held_out_errors(
        self, *, rng: Any = 0, threads: int | None = None, time_limit: float | None = None
    ) -> HeldOut:
        """Hide up to a tenth of the entries, and predict them at up to eight ranks."""
        return held_out_errors(self.entries, self.rank, rng, threads, time_limit)

    def describe(self, row_name: Namer | None = None, col_name: Namer | None = None) -> str:
        """The findings in plain words, with rows and columns named by these functions."""
        rows, cols = self.labels
        return describe(
            self,
            row_name or (lambda row: f"row {rows[row] if rows else row}"),
            col_name or (lambda col: f"column {cols[col] if cols else col}"),
        )

    def __repr__(self) -> str:
        return self.describe()
