"""Fit a table model from scratch, or bring one up to date with new rows."""

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.tasks.checks import check_rank
from rankfill.tasks.tables.columns import Columns, column_units
from rankfill.tasks.tables.ensemble import Judged, Member, Shape, fit_members, judge, updated_member
from rankfill.tasks.tables.exactness import find_exact, holds
from rankfill.tasks.tables.fences import Fences
from rankfill.tasks.tables.mixtures import MOST_COLUMNS
from rankfill.tasks.tables.model import TableModel
from rankfill.tasks.tables.noisy import Noisy, calibrated
from rankfill.tasks.tables.reservoir import Reservoir
from rankfill.tasks.tables.series import fit_series, looks_ordered
from rankfill.tasks.tables.settings import Settings
from rankfill.tasks.tables.views import View
from rankfill.tasks.tables.work import Work

# Updates start afresh once the rows have grown by this factor, or while they are this few.
_GROWTH, _FEW_ROWS = 1.25, 50
_LARGE = 120_000


def fit_table(values: Floats, settings: Settings, work: Work) -> TableModel:
    """Learn from an array with NaN in its gaps and no infinite cell."""
    check_rank(settings.rank, (values.shape[0], values.shape[1]))
    columns = Columns.of(values)
    if columns.empty.all():
        raise RankfillError("the table holds no numbers to learn from")
    kept = Reservoir.empty(values.shape[1]).plus(values, work.run.rng)
    return _from_scratch(settings, columns, kept, work)


def update_table(model: TableModel, values: Floats, work: Work) -> TableModel:
    """A new model that has also seen these rows."""
    columns = model.columns.merged(Columns.of(values))
    kept = model.kept.plus(values, work.run.rng)
    noisy = model.noisy
    if noisy is None or _outgrown(model, noisy, columns, values) or _newly_wild(model, kept):
        return _from_scratch(model.settings, columns, kept, work)
    model = model._replace(columns=columns, kept=kept)
    rows = model.modelled(kept.rows)
    members = tuple(updated_member(old, rows, kept.folds, work) for old in noisy.ensemble.members)
    return model._replace(noisy=_finished(model, _judged(model, members, rows, work), work))


def _outgrown(model: TableModel, noisy: Noisy, columns: Columns, values: Floats) -> bool:
    """Whether new rows call for other choices than those made at the last fit from scratch."""
    n_rows, old = model.kept.n_seen + len(values), model.columns
    if n_rows > _GROWTH * model.rows_at_fit or n_rows < _FEW_ROWS:
        return True
    if model.settings.penalty is not None or (columns.counts > 2 * old.counts).any():
        return True
    if (columns.varying != old.varying).any():
        return True
    values = model.fences.tamed(values)
    scaled, gaps = model.in_units(values), np.isnan(values)
    warped = noisy.calibration.view.forward(scaled[:, old.varying])
    if (np.isnan(warped) != gaps[:, old.varying]).any():
        return True
    return model.exact is not None and not holds(model.exact.subspace, scaled)


def _newly_wild(model: TableModel, kept: Reservoir) -> bool:
    """Whether new rows have brought a column its first wild cell."""
    if not Fences(model.columns.lowest, model.columns.highest).wild(kept.rows).any():
        return False
    return bool((Fences.of(kept.rows).standing & ~model.fences.standing).any())


def _from_scratch(settings: Settings, columns: Columns, kept: Reservoir, work: Work) -> TableModel:
    # With a penalty, the fit is by definition that of `complete` on every cell.
    fences = Fences.of(kept.rows) if settings.penalty is None else Fences.none(kept.rows.shape[1])
    tame = fences.tamed(kept.rows)
    units, varying = column_units(tame), columns.varying
    model = TableModel(settings, columns, fences, units, None, None, kept, kept.n_seen)
    scaled = model.in_units(tame)
    if not varying.any():
        return model._replace(exact=find_exact(scaled, varying, None, settings, work))
    rows, shape = scaled[:, varying], Shape(settings.rank, settings.penalty)
    views = [View.plain(rows), View.logarithmic(rows, (columns.lowest / units)[varying])]
    if settings.penalty is not None:  # The penalty is defined on columns that are not centred.
        views = [views[0]._replace(centre=np.zeros(rows.shape[1]), scale=np.ones(rows.shape[1]))]

    def attempt(fine: bool) -> Judged:
        return _judged(model, fit_members(rows, views, kept.folds, shape, fine, work), rows, work)

    # On a large table, fine mixtures must earn their time: coarse ones have to help first.
    cautious = rows.size > _LARGE and rows.shape[1] <= MOST_COLUMNS
    judged = attempt(fine=not cautious)
    plain = judged.ensemble.members[0]
    model = model._replace(exact=find_exact(scaled, varying, plain, settings, work))
    if cautious and judged.ensemble.mixed and not model.low_rank and not work.run.spent:
        judged = attempt(fine=True)
    return model._replace(noisy=_finished(model, judged, work))


def _judged(model: TableModel, members: tuple[Member, ...], rows: Floats, work: Work) -> Judged:
    varying = model.columns.varying
    floor, ceiling = (limit / model.units for limit in model.columns.limits())
    return judge(members, rows, model.kept.folds, (floor[varying], ceiling[varying]), work)


def _finished(model: TableModel, judged: Judged, work: Work) -> Noisy:
    """Add neighbouring rows if they are wanted, and calibrate the result."""
    settings, varying, series = model.settings, model.columns.varying, None
    if settings.ordered is not False:
        recent = model.modelled(model.kept.recent)
        if settings.ordered or (not work.run.spent and looks_ordered(recent)):
            tested = fit_series(recent, judged.ensemble, work)
            if tested is not None and (tested.helps or settings.ordered):
                series, judged = tested.series, tested.judged
    rounded = model.columns.whole & settings.whole
    return calibrated(judged, series, rounded[varying] / model.units[varying].clip(1e-300))
