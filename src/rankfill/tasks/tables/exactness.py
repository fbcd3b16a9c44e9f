"""Look for exact structure: a table of low rank, or columns such as a total and its parts."""

import math
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.report import Report
from rankfill.tasks.complete import complete
from rankfill.tasks.tables.ensemble import Member
from rankfill.tasks.tables.mixtures import Mixtures
from rankfill.tasks.tables.subspace import Subspace
from rankfill.tasks.tables.work import Work

# In column standard deviations.
_EXACT_MISFIT, _NEARLY_EXACT = 1e-5, 3e-5
# The search costs little below this many entries times the rank.
_CHEAP = 40_000
# Factor analysis can miss an exact fit below this share of cells, or these entries per unknown.
_SPARSE, _SCARCE = 0.25, 2.0
_TALL = 5
_ENTRIES_ENOUGH, _ROWS_ENOUGH = 100_000, 1000

# A column may be a combination of others if they leave this little of its variance open.
_UNEXPLAINED = 0.15
_MOST_TERMS, _SPARE_ROWS, _MOST_ROWS = 12, 6, 300


class Exact(NamedTuple):
    subspace: Subspace
    report: Report | None
    """That of the exact fit, if the whole table is of low rank."""


def find_exact(
    rows: Floats, varying: Flags, plain: Member | None, rank: int | None, work: Work
) -> Exact | None:
    """`rows` are in column units, and `plain` has modelled their `varying` columns."""
    if work.run.spent or (plain is None and rank is None):
        return None
    if plain is None or rank is not None or _may_be_low_rank(rows[:, varying], plain):
        found = _low_rank(rows, rank, work)
        if found is not None:
            return found
    pieces = plain.folds[0].pieces if plain is not None else None
    if not isinstance(pieces, Mixtures):
        return None
    return _relations(rows, np.flatnonzero(varying), pieces.first_precision())


def _may_be_low_rank(rows: Floats, plain: Member) -> bool:
    n_entries, rank = np.count_nonzero(~np.isnan(rows)), plain.factors.rank + 1
    scarce = n_entries < _SCARCE * rank * (sum(rows.shape) - rank)
    noise = math.sqrt(np.median(plain.factors.noise))
    weakest = math.sqrt((plain.factors.loadings[:, plain.factors.rank - 1] ** 2).mean())
    return bool(
        n_entries * rank <= _CHEAP
        or n_entries < _SPARSE * rows.size
        or (scarce and len(rows) < _TALL * rows.shape[1])
        or noise < max(_NEARLY_EXACT, 0.05 * weakest)
    )


def _low_rank(rows: Floats, rank: int | None, work: Work) -> Exact | None:
    n_wanted = max(_ENTRIES_ENOUGH * len(rows) // np.count_nonzero(~np.isnan(rows)), _ROWS_ENOUGH)
    some = rows[:: max(len(rows) // max(n_wanted, _TALL * rows.shape[1]), 1)]
    left_over = max(work.run.time_limit - work.run.seconds, 0.0)
    fit = complete(
        some,
        rank,
        rng=work.generators(1)[0],
        threads=work.threads,
        time_limit=left_over if left_over < math.inf else None,
        progress=lambda step: work.step(step.stage, step.rank, step.error),
    )
    report = fit.report
    # With no entry spare, any table would have fitted; that counts only at a prescribed rank.
    tested = rank is not None or report.oversampling > 1
    if report.status != "exact" or not tested or report.training_error > _EXACT_MISFIT:
        return None
    columns = np.delete(np.arange(rows.shape[1]), report.undetermined_cols)
    left = np.delete(fit.factors.left, report.undetermined_rows, axis=0)
    if len(left) == 0 or len(columns) == 0:
        return None
    # With rows to spare, the flat need not pass through zero, and may have a dimension less.
    centre = left.mean(axis=0) * (len(left) >= fit.rank + _SPARE_ROWS)
    right, spread = fit.factors.right[columns], np.linalg.qr(left - centre, "r")
    size = float(np.linalg.norm(right @ left.T[:, :1])) * len(left) ** 0.5
    return Exact(Subspace.spanned(columns, right @ centre, right @ spread.T, size), report)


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
    return Exact(Subspace(columns, offset, np.linalg.svd(coefficients)[2][n_relations:].T), None)


def _relation(rows: Floats, candidates: Indices) -> Floats | None:
    """Coefficients a, then c, with row @ a = c in every row that can test it."""
    known = np.logical_and.accumulate(~np.isnan(rows[:, candidates]), axis=1)
    testable = known.sum(axis=0) >= np.arange(len(candidates)) + 1 + _SPARE_ROWS
    for size in range(2, int(testable.sum()) + 1):
        block = rows[np.flatnonzero(known[:, size - 1])[:_MOST_ROWS, None], candidates[:size]]
        _, strengths, directions = np.linalg.svd(block - block.mean(axis=0), full_matrices=False)
        if strengths[-1] > 1e-9 * math.sqrt(len(block)):
            continue
        # Repeated rows, as in columns of a few codes, satisfy relations by chance.
        if len(np.unique(block, axis=0)) < size + _SPARE_ROWS and len(block) < 10 * size + 30:
            return None
        used = np.abs(directions[-1]) > 1e-7
        sums = rows[:, candidates[:size][used]] @ directions[-1, used]
        if used.sum() < 2 or np.nanmax(sums) - np.nanmin(sums) > 1e-7:
            return None
        relation = np.zeros(rows.shape[1] + 1)
        relation[candidates[:size][used]], relation[-1] = directions[-1, used], np.nanmean(sums)
        return relation
    return None
