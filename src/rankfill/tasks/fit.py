"""The result of a completion."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rankfill.backends.pool import Pool, open_pool
from rankfill.backends.threads import Backend, predict
from rankfill.core.arrays import Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries, position_keys
from rankfill.core.errors import RankfillError
from rankfill.core.factors import Factors
from rankfill.core.memory import require_memory
from rankfill.core.observations import as_positions
from rankfill.core.report import Report
from rankfill.solvers.loop import Run
from rankfill.strategy.solution import Solution
from rankfill.tasks.checks import check_forgetting
from rankfill.tasks.fit_beliefs import Beliefs
from rankfill.tasks.fit_update import carry_over, merged
from rankfill.tasks.inputs import Form
from rankfill.tasks.reporting import build_report
from rankfill.tasks.scaling import Scaling
from rankfill.tasks.settings import Settings


@dataclass(eq=False, repr=False)
class Fit:
    """A low-rank estimate of a matrix. Its methods never change it.

    Attributes
    ----------
    factors : (left, right)
        The estimate is ``left @ right.T``. Columns are orthogonal, strongest first.
    report : Report
        How the fit ended, how far to trust it, and what the data leaves open.
    """

    factors: Factors
    report: Report
    entries: Entries
    form: Form
    settings: Settings
    seed: int
    """For updates."""
    lowest_error: float
    """The lowest estimated error of this fit and of those that it was updated from."""
    known_beliefs: Beliefs | None = None
    retained: Floats | None = None
    """The share of its weight that forgetting has left each entry; None if all of it."""

    @classmethod
    def of(
        cls,
        solution: Solution,
        scaled: Backend,
        scaling: Scaling,
        entries: Entries,
        form: Form,
        settings: Settings,
        repeats: int,
        run: Run,
    ) -> Self:
        """From a solution for the `scaled` entries."""
        rank = max(int(settings.rank or 1), solution.factors.rank)
        factors = solution.factors.balanced()
        factors = factors.plus(Factors.zeros(entries.shape, rank - factors.rank)).times(
            scaling.value
        )
        report = build_report(scaled, solution, rank, scaling, repeats, run)
        error = float(np.nan_to_num(report.estimated_error, nan=scaling.value))
        return cls(factors, report, entries, form, settings, int(run.rng.integers(2**62)), error)

    @property
    def rank(self) -> int:
        return self.factors.rank

    @property
    def shape(self) -> tuple[int, int]:
        return self.entries.shape

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"entries": self.entries.in_pieces()}

    def __copy__(self) -> Self:
        return replace(self)

    def __repr__(self) -> str:
        return f"Fit of a {self.shape[ROWS]} x {self.shape[COLS]} matrix\n{self.report!r}"

    def predict(self, rows: ArrayLike, cols: ArrayLike) -> Floats:
        """The estimate at zero-based positions, which broadcast against each other."""
        rows, cols = self._positions(rows, cols)
        return predict(self.factors, rows.ravel(), cols.ravel()).reshape(rows.shape)[()]

    def interval(
        self, rows: ArrayLike, cols: ArrayLike, level: float = 0.9
    ) -> tuple[Floats, Floats]:
        """(low, high) between which this share of new observations, of average weight, falls."""
        pairs = self._positions(rows, cols)
        with open_pool(self.settings.threads) as pool:
            scaling, posterior = self.beliefs(pool)
            width = scaling.value * posterior.calibration.width(level)
            variances = posterior.variances(pairs[ROWS].ravel(), pairs[COLS].ravel())
        if (
            self.report.status != "underdetermined"
            or self.report.noise < self.report.estimated_error / 1e3
        ):
            # A part that hangs loose as a whole looks firm to each of its nodes.
            for side, loose in enumerate(
                (self.report.undetermined_rows, self.report.undetermined_cols)
            ):
                loose = loose[self.entries.degrees[side][loose] >= self.rank]
                variances[np.isin(pairs[side].ravel(), loose)] += 1.0
        centres, reach = self.predict(*pairs), width * np.sqrt(variances).reshape(pairs[ROWS].shape)
        return centres - reach, centres + reach

    def to_dense(self) -> Floats:
        """The estimate in every cell, the observed ones included."""
        self._require_dense(8)
        return self.factors.left @ self.factors.right.T

    def filled(self) -> Any:
        """The input in its own type, with its observed cells untouched and its gaps filled."""
        self._require_dense(self.form.bytes_per_cell)
        self._gather()
        full = self.to_dense()
        full[self.entries.rows, self.entries.cols] = self.entries.values
        return self.form.write(full)

    def update(self, data: Any, *, forgetting: float = 0.0) -> Self:
        """A fit that also knows some new entries, which replace any at their positions.

        `data` may reach into new rows and columns. `forgetting` is the share of their weight
        that all earlier entries lose. The rank grows if the new entries call for it.
        """
        check_forgetting(forgetting)
        self._gather()
        observations, form = self.form.read_update(data, self.shape)
        repeats, change = observations.n_weighted, Entries.merged(observations, allow_empty=True)
        if len(change) == 0 and change.shape == self.shape:
            return self
        return self._changed(change, form, forgetting, repeats - len(change))

    def remove(self, rows: ArrayLike, cols: ArrayLike | None = None) -> Self:
        """A fit without the entries at these positions or, given only rows, without theirs."""
        self._gather()
        if cols is None:
            gone = np.isin(self.entries.rows, as_positions(rows, "rows", self.shape[ROWS]))
        else:
            rows, cols = self._positions(rows, cols)
            wanted, held = position_keys(rows, cols).ravel(), self.entries.keys
            if len(absent := np.flatnonzero(~np.isin(wanted, held))):
                first = absent[wanted[absent].argmin()]
                row, col = rows.flat[first], cols.flat[first]
                raise RankfillError(f"there is no entry at row {row}, column {col} to remove")
            gone = np.isin(held, wanted)
        if gone.all():
            raise RankfillError("that would remove every entry")
        change = self.entries.select(gone)
        change = replace(change, weights=np.zeros(len(change)))
        return self._changed(change, self.form.blank(), 0.0, 0) if len(change) else self

    def beliefs(self, pool: Pool) -> Beliefs:
        self._gather()
        if self.known_beliefs is None:
            self.known_beliefs = Beliefs.around(
                self.entries, self.factors, self.report, self.settings.learns, pool
            )
        return self.known_beliefs

    def check_whole(self) -> None:
        """Refuse parts that do not fit together, as in a damaged file."""
        if [factor.shape for factor in self.factors] != [(size, self.rank) for size in self.shape]:
            raise ValueError("the factors do not fit the entries")

    def _gather(self) -> None:
        """Fetch entries that have stayed on a cluster's workers."""
        self.entries = self.entries.whole()

    def _require_dense(self, bytes_per_cell: int) -> None:
        require_memory(
            bytes_per_cell * self.shape[ROWS] * self.shape[COLS],
            f"a dense {self.shape[ROWS]:,} x {self.shape[COLS]:,} result",
            "Use predict() or factors",
        )

    def _changed(self, change: Entries, form: Form, forgetting: float, repeats: int) -> Self:
        run = self.settings.start_run(np.random.default_rng(self.seed))
        entries, retained = merged(self, change, forgetting)
        with open_pool(self.settings.threads) as pool:
            scaling = Scaling.of(entries)
            scaled = Backend(scaling.scale(entries), pool)
            solution, beliefs = carry_over(self, change, forgetting, scaled, scaling, pool, run)
            repeats += self.report.repeats
            fit = self.of(solution, scaled, scaling, entries, form, self.settings, repeats, run)
        return replace(
            fit,
            known_beliefs=beliefs,
            retained=retained,
            lowest_error=min(fit.lowest_error, self.lowest_error),
        )

    def _positions(self, rows: ArrayLike, cols: ArrayLike) -> tuple[Indices, Indices]:
        rows = as_positions(rows, "rows", self.shape[ROWS])
        cols = as_positions(cols, "cols", self.shape[COLS])
        try:
            shape = np.broadcast_shapes(rows.shape, cols.shape)
        except ValueError:
            raise RankfillError(
                f"rows and cols must have the same length, got shapes {rows.shape} and {cols.shape}"
            ) from None
        return np.broadcast_to(rows, shape), np.broadcast_to(cols, shape)
