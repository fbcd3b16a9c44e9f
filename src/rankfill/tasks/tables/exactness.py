"""Look for exact structure: a table of low rank, or columns such as a total and its parts."""

import math
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.report import Report
from rankfill.tasks.complete import complete
from rankfill.tasks.fit import Fit
from rankfill.tasks.tables.ensemble import Member
from rankfill.tasks.tables.mixtures import Mixtures
from rankfill.tasks.tables.settings import Settings
from rankfill.tasks.tables.subspace import Subspace
from rankfill.tasks.tables.work import Work, batches

# In column standard deviations.
_EXACT_MISFIT = 1e-5
# A table may be of low rank if the other columns leave this little of a typical column's variance.
_NEARLY_EXPLAINED = 0.05
# Few entries: times the rank, as a share of the cells, and for each unknown.
_FEW, _SPARSE, _SCARCE = 40_000, 0.25, 3.0
_TALL = 5
_ROWS_ENOUGH, _CELLS_ENOUGH = 300, 100

# A column may be a combination of others if they leave this little of its variance open.
_UNEXPLAINED = 0.15
_MOST_TERMS, _SPARE_ROWS, _MOST_ROWS = 12, 6, 300


class Exact(NamedTuple):
    subspace: Subspace
    report: Report | None
    """That of the exact fit, if the whole table is of low rank."""


def find_exact(
    rows: Floats, varying: Flags, plain: Member | None, settings: Settings, work: Work
) -> Exact | None:
    """`rows` are in column units, and `plain` has modelled their `varying` columns."""
    rank = settings.rank
    if settings.penalty or work.run.spent or (plain is None and rank is None):
        return None
    if plain is None or rank is not None:
        return _low_rank(rows, rank, work)
    pieces = plain.folds[0].pieces
    precision = pieces.first_precision() if isinstance(pieces, Mixtures) else None
    unexplained = plain.factors.noise if precision is None else 1 / precision.diagonal()
    if np.median(unexplained) < _NEARLY_EXPLAINED or _may_be_hidden(rows, plain.factors.rank + 1):
        found = _low_rank(rows, None, work)
        if found is not None:
            return found
    return None if precision is None else _relations(rows, np.flatnonzero(varying), precision)


def holds(subspace: Subspace, rows: Floats) -> bool:
    """Whether the observed cells of every row lie on the flat."""
    parts = (rows[part] for part in batches(rows))
    return all(subspace.project(np.nan_to_num(part), np.isnan(part))[1].all() for part in parts)


def _may_be_hidden(rows: Floats, rank: int) -> bool:
    """Whether entries are so few that the statistical models could miss an exact fit."""
    n_entries = int((~np.isnan(rows)).sum())
    scarce = n_entries < _SCARCE * rank * (sum(rows.shape) - rank)
    squarish = len(rows) < _TALL * rows.shape[1]
    return n_entries * rank <= _FEW or n_entries < _SPARSE * rows.size or (scarce and squarish)


def _fullest(rows: Floats) -> Floats:
    """Of a tall table, the rows with most cells: thin ones make an exact fit harder to find."""
    seen = ~np.isnan(rows)
    order = np.argsort(-seen.sum(axis=1), kind="stable")
    kept = np.zeros(len(rows), bool)
    kept[order[: max(_ROWS_ENOUGH, _TALL * rows.shape[1])]] = True
    # Every column keeps cells of its own, and a sparse table therefore keeps nearly all its rows.
    for col in range(rows.shape[1] if not kept.all() else 0):
        kept[order[seen[order, col]][: max(_CELLS_ENOUGH, rows.shape[1])]] = True
    return rows[kept]


def _exact_fit(rows: Floats, rank: int | None, work: Work) -> Fit | None:
    left_over = max(work.run.time_limit - work.run.seconds, 0.0)
    fit = complete(
        rows,
        rank,
        rng=work.generators(1)[0],
        threads=work.threads,
        time_limit=left_over if left_over < math.inf else None,
        progress=lambda step: work.step(step.stage, step.rank, step.error),
    )
    report = fit.report
    # With no entry spare, any table would have fitted; that counts only at a prescribed rank.
    tested = rank is not None or report.oversampling > 1
    exact = report.status == "exact" and report.training_error <= _EXACT_MISFIT
    return fit if exact and tested else None


def _low_rank(rows: Floats, rank: int | None, work: Work) -> Exact | None:
    # A wide table's fullest columns tell sooner that it is not exact.
    part = _fullest(rows.T).T
    if 2 * part.size < rows.size and _exact_fit(part, rank, work) is None:
        return None
    fit = _exact_fit(_fullest(rows), rank, work)
    if fit is None:
        return None
    report = fit.report
    columns = np.delete(np.arange(rows.shape[1]), report.undetermined_cols)
    left = np.delete(fit.factors.left, report.undetermined_rows, axis=0)
    if len(left) == 0 or len(columns) == 0:
        return None
    # With rows to spare, the flat need not pass through zero, and may have a dimension less.
    centre = left.mean(axis=0) * (len(left) >= fit.rank + _SPARE_ROWS)
    right, spread = fit.factors.right[columns], np.asarray(np.linalg.qr(left - centre, "r"))
    size = float(np.linalg.norm(right @ left.T[:, :1])) * len(left) ** 0.5
    subspace = Subspace.spanned(columns, right @ centre, right @ spread.T, size)
    return Exact(subspace, report) if holds(subspace, rows) else None


def _relations(rows: Floats, varying: Indices, precision: Floats) -> Exact | None:
    """Try each well-predicted column as a combination of those that predict it best."""
    relations = []
    for col in np.flatnonzero(precision.diagonal() > 1 / _UNEXPLAINED):
        others = np.argsort(-np.abs(precision[col]))
        relation = _relation(rows, varying[[col, *others[others != col][:_MOST_TERMS]]])
        if relation is not None:
            relations.append(relation)
    if not relations:
        return None
    coefficients, constants = np.array(relations)[:, :-1], np.array(relations)[:, -1]
    columns = np.flatnonzero(coefficients.any(axis=0))
    coefficients = coefficients[:, columns]
    offset, _, n_relations, _ = np.linalg.lstsq(coefficients, constants, rcond=1e-7)
    if n_relations == len(columns):
        return None
    basis = np.linalg.svd(coefficients)[2][n_relations:].T
    return Exact(Subspace(columns, np.asarray(offset, float), basis), None)


def _relation(rows: Floats, candidates: Indices) -> Floats | None:
    """Coefficients a, then c, with row @ a = c in every row that can test it."""
    known = np.logical_and.accumulate(~np.isnan(rows[:, candidates]), axis=1)
    testable = known.sum(axis=0) >= np.arange(len(candidates)) + 1 + _SPARE_ROWS

    def flattest(size: int) -> tuple[Floats, Floats | None]:
        block = rows[np.flatnonzero(known[:, size - 1])[:_MOST_ROWS, None], candidates[:size]]
        _, strengths, directions = np.linalg.svd(block - block.mean(axis=0), full_matrices=False)
        return block, directions[-1] if strengths[-1] <= 1e-9 * math.sqrt(len(block)) else None

    # A relation among some of the candidates is also one among all.
    if (most := int(testable.sum())) < 2 or flattest(most)[1] is None:
        return None
    for size in range(2, most + 1):
        block, normal = flattest(size)
        if normal is None:
            continue
        # Repeated rows, as in columns of a few codes, satisfy relations by chance.
        if len(np.unique(block, axis=0)) < size + _SPARE_ROWS and len(block) < 10 * size + 30:
            return None
        used = np.abs(normal) > 1e-7
        sums = rows[:, candidates[:size][used]] @ normal[used]
        if used.sum() < 2 or np.nanmax(sums) - np.nanmin(sums) > 1e-7:
            return None
        relation = np.zeros(rows.shape[1] + 1)
        relation[candidates[:size][used]], relation[-1] = normal[used], np.nanmean(sums)
        return relation
    return None
