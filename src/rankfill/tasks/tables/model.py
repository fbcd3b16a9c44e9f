"""A fitted table model: plain data that never changes, and fills any rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.columns import Columns
from rankfill.tasks.tables.exactness import Exact
from rankfill.tasks.tables.fences import Fences
from rankfill.tasks.tables.noisy import Noisy
from rankfill.tasks.tables.reservoir import Reservoir
from rankfill.tasks.tables.settings import Settings
from rankfill.tasks.tables.work import Work, batches

# An exact fill this close to a whole number or a constant, in column units, is that number.
_SNAP = 1e-6
_LARGEST = np.finfo(float).max


class Fills(NamedTuple):
    """Some rows with their gaps filled."""

    values: Floats
    gaps: Flags
    determined: Flags
    """The gaps that exact structure leaves no doubt about."""
    belief: Belief
    """The statistical model's, for the gaps of the varying columns."""
    drifts: Floats
    """For the same gaps, the variance that comes of their distance from observed cells."""


class TableModel(NamedTuple):
    settings: Settings
    columns: Columns
    fences: Fences
    units: Floats
    """What each column is divided by: its standard deviation or, if constant, its size."""
    noisy: Noisy | None
    """None if no column varies."""
    exact: Exact | None
    kept: Reservoir
    rows_at_fit: int
    """How many rows had been seen at the last fit from scratch."""

    @property
    def ordered(self) -> bool:
        return self.noisy is not None and self.noisy.series is not None

    @property
    def low_rank(self) -> bool:
        """Whether the whole table is exactly of low rank."""
        return self.exact is not None and self.exact.report is not None

    def fill(self, values: Floats, work: Work) -> Fills:
        gaps, belief, drifts = np.isnan(values), Belief(np.empty(0), np.empty(0)), np.empty(0)
        if self.noisy is not None:
            rows = self.modelled(values)
            wanted = self._true_gaps(rows, gaps)
            belief = self.noisy.predict(rows, work).at(wanted)
            drifts = self.noisy.drifts(rows)[wanted]
        filled, determined = self._completed(values, belief.mean, work)
        return Fills(filled, gaps, determined, belief, drifts)

    def interval(self, fills: Fills, level: float) -> tuple[Floats, Floats]:
        """The ends of each cell's interval. An observed or determined cell is its own."""
        low, high = fills.values.copy(), fills.values.copy()
        if self.noisy is not None:
            cols = np.nonzero(fills.gaps[:, self.columns.varying])[1]
            ends = self.noisy.calibration.interval(fills.belief, fills.drifts, cols, level)
            for out, end, wider in zip((low, high), ends, (np.minimum, np.maximum), strict=True):
                table = self._plausible(self._placed(fills.values, fills.gaps, end), sure=True)
                wider(out, table, out=out, where=fills.gaps & ~fills.determined)
        unknown = fills.gaps & (self.columns.counts <= 1) & ~fills.determined
        np.copyto(low, self.settings.lower, where=unknown)
        np.copyto(high, self.settings.upper, where=unknown)
        return low, high

    def draws(self, values: Floats, count: int, work: Work) -> Iterator[Floats]:
        """Plausible completions, which differ from each other as much as from the truth."""
        fills, rows = self.fill(values, work), self.modelled(values)
        wanted = self._true_gaps(rows, fills.gaps)
        cols = np.nonzero(np.isnan(rows))[1][wanted]
        for rng in work.generators(count):
            if self.noisy is None:
                yield fills.values
            else:
                drawn = self.noisy.calibration.draw(
                    fills.belief, fills.drifts, cols, self.noisy.shocks(rows, rng)[wanted]
                )
                yield self._completed(values, drawn, work)[0]

    def widened(self, lower: Floats, upper: Floats) -> "TableModel":
        """With more columns, all empty so far, whose fills have these bounds."""
        settings, n_new = self.settings, len(lower)
        return self._replace(
            settings=settings._replace(
                lower=np.append(settings.lower, lower), upper=np.append(settings.upper, upper)
            ),
            columns=self.columns.widened(n_new),
            fences=Fences(*map(np.append, self.fences, Fences.none(n_new))),
            units=np.append(self.units, np.ones(n_new)),
            kept=self.kept.widened(n_new),
        )

    def in_units(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (values / self.units).clip(-1e100, 1e100)

    def modelled(self, values: Floats) -> Floats:
        """What the statistical model sees: the varying columns in units, less any wild cells."""
        return self.in_units(self.fences.tamed(values))[:, self.columns.varying]

    def _true_gaps(self, modelled: Floats, gaps: Flags) -> Flags:
        """For each gap in the `modelled` rows, whether it is more than a wild cell."""
        return gaps[:, self.columns.varying][np.isnan(modelled)]

    def _completed(self, values: Floats, guesses: Floats, work: Work) -> tuple[Floats, Flags]:
        gaps, determined = np.isnan(values), np.zeros(values.shape, bool)
        filled = self._placed(values, gaps, guesses)
        if self.exact is not None:
            subspace, scaled = self.exact.subspace, self.in_units(filled)

            def project(part: slice) -> None:
                determined[part] = subspace.project(scaled[part], gaps[part])[0]

            work.map(project, batches(values))
            moved = gaps & (self.columns.varying | determined)
            np.multiply(scaled, self.units, out=filled, where=moved)
        plausible = self._plausible(filled)
        if self.exact is not None:
            # An exact fill may extrapolate, and may have a fraction in a column that has none.
            margin = _SNAP * np.minimum(self.units, np.where(self.columns.whole, 1e3, np.inf))
            neat = np.where(self.columns.whole, np.rint(filled), filled)
            neat = np.where(self.columns.constant, self.columns.lowest, neat)
            exact = np.where(np.abs(neat - filled) <= margin, neat, filled)
            np.copyto(
                plausible, exact.clip(self.settings.lower, self.settings.upper), where=determined
            )
        np.copyto(plausible, values, where=~gaps)
        return plausible, determined

    def _placed(self, values: Floats, gaps: Flags, guesses: Floats) -> Floats:
        """The table with `guesses`, in column units, in the gaps of its varying columns."""
        table = np.where(gaps, np.nan_to_num(self.columns.lowest), values)
        cells = gaps & self.columns.varying
        with np.errstate(over="ignore"):
            table[cells] = (guesses * self.units[np.nonzero(cells)[1]]).clip(-_LARGEST, _LARGEST)
        return table

    def _plausible(self, table: Floats, sure: bool = False) -> Floats:
        """The nearest values that the columns' kinds and the user's bounds allow."""
        lower, upper = self.settings.lower, self.settings.upper
        floor, ceiling = (limit.clip(lower, upper) for limit in self.columns.limits(sure))
        whole = self.columns.whole & self.settings.whole & (np.ceil(floor) <= np.floor(ceiling))
        floor, ceiling = np.where(whole, [np.ceil(floor), np.floor(ceiling)], [floor, ceiling])
        table = table.clip(floor, ceiling)
        return np.rint(table, out=table, where=whole)
