"""The columns of a grid that must hold numbers: their values, and how they are written."""

from collections.abc import Sequence

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.errors import RankfillError
from rankfill.files.digits import Notation
from rankfill.files.grid import Grid
from rankfill.files.spelling import Kind, spelling_of, value_of


class Numbers:
    """The cells of a grid at the positions `rows` by `cols`, whose columns have `names`."""

    def __init__(self, grid: Grid, rows: Indices, cols: Indices, names: Sequence[str]) -> None:
        self.grid, self.rows, self.cols, self.names = grid, rows, cols, names
        self.cells = np.ix_(rows, cols)

    def values(
        self, missing: Sequence[str], can_keep: bool = False, units: dict[int, str] | None = None
    ) -> Floats:
        """NaN in the gaps. Any cell that is neither a gap nor a number is refused.

        For a file read in blocks, `units` is kept up to date with the unit of each column.
        """
        values = self.grid.values[self.cells]
        sentinel = np.isin(values, sentinels(missing, self.grid.decimal))
        self._refuse_stray_cells(~sentinel & ~np.isfinite(values), can_keep)
        values[sentinel] = np.nan

        # 5% beside 0.05 may be the same amount or a hundred times it.
        observed, index = ~np.isnan(values), self.grid.spellings.index[self.cells]
        spelled = np.array([spelling.unit for spelling in self.grid.spellings.distinct])
        if units is not None or any(spelled):
            units = {} if units is None else units
            for at in np.flatnonzero(observed.any(axis=0)).tolist():
                own = index[:, at]
                unit = units.setdefault(at, str(spelled[own[observed[:, at].argmax()]]))
                if (mixed := observed[:, at] & (spelled != unit)[own]).any():
                    record = int(mixed.argmax())
                    odd = unit or spelled[own[record]]
                    mark = "a percent sign" if odd == "%" else f"the unit {odd}"
                    problem = f"is in a column where only some numbers have {mark}"
                    raise self.refusal(record, at, problem)
        return values

    def notations(self, values: Floats) -> list[Notation]:
        spellings, observed = self.grid.spellings, ~np.isnan(values)
        firsts = spellings.index[self.rows[observed.argmax(axis=0)], self.cols]
        decimals = self.grid.decimals[self.cells]
        # 1.5e-3 has four decimals.
        scaled = spellings.of("exponent", np.bool_)[self.cells] & observed & (values != 0)
        decimals[scaled] -= np.floor(np.log10(np.abs(values[scaled]))).astype(decimals.dtype)
        most = decimals.max(axis=0, where=observed, initial=np.iinfo(decimals.dtype).min)
        fewest = decimals.min(axis=0, where=observed, initial=np.iinfo(decimals.dtype).max)
        examples = [spellings.distinct[at] for at in firsts]
        return [
            Notation(self.grid.decimal, low, high, example.prefix, example.suffix)
            for low, high, example in zip(fewest.tolist(), most.tolist(), examples, strict=True)
        ]

    def _refuse_stray_cells(self, valueless: Flags, can_keep: bool) -> None:
        grid, kinds = self.grid, self.grid.kinds[self.cells]
        stray = valueless & (kinds > Kind.MISSING)
        if not stray.any():
            return
        record, at = map(int, np.unravel_index(stray.argmax(), stray.shape))
        if kinds[record, at] == Kind.WORD:
            problem = "is not a number. If it marks a gap, name it with --missing"
            spellings = grid.spellings
            met = [spellings.distinct[k] for k in np.unique(spellings.index[self.cells][:, at])]
            unit = max(spelling.unit for spelling in met)
            if unit and spellings.quantities()[self.cells][record, at]:
                problem = f"is in a column whose unit is {unit}; convert it"
            if can_keep:
                problem += f"; to pass the column through, give --keep {self.cols[at] + 1}"
        elif kinds[record, at] == Kind.NUMBER and grid.decimals[self.cells][record, at] < 0:
            problem = f"is not a number where the decimal mark is {grid.decimal!r}; correct it"
            if not grid.sheet.decimal:
                problem += ", or give the mark with --decimal"
        else:
            problem = "is infinite. If it marks a gap, name it with --missing"
        raise self.refusal(record, at, problem)

    def refusal(self, record: int, at: int, problem: str) -> RankfillError:
        row, col = self.grid.rows[self.rows[record]], self.grid.cols[self.cols[at]]
        return self.grid.sheet.refusal(row, col, problem, self.names[at])


def sentinels(tokens: Sequence[str], decimal: str) -> list[float]:
    """The values of the tokens that are numbers, in the file's notation or else the other."""
    values = []
    for token in tokens:
        spelling = spelling_of(token)
        fits = {".": spelling.point_decimals >= 0, ",": spelling.comma_decimals >= 0}
        if spelling.kind == Kind.NUMBER:
            mark = next(mark for mark in (decimal, ".", ",") if fits[mark])
            values.append(value_of(token.strip(), mark))
    return values
