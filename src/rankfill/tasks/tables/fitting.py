"""Fit a table model from scratch, or bring one up to date with new rows."""

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.errors import RankfillError
from rankfill.tasks.checks import check_rank
from rankfill.tasks.tables.columns import Columns, column_units
from rankfill.tasks.tables.drift import measure_drift
from rankfill.tasks.tables.ensemble import Member
from rankfill.tasks.tables.exactness import find_exact, holds
from rankfill.tasks.tables.fences import Fences
from rankfill.tasks.tables.judging import judge
from rankfill.tasks.tables.model import TableModel
from rankfill.tasks.tables.noisy import Noisy, calibrated
from rankfill.tasks.tables.pilot import run_pilot, worth_a_pilot
from rankfill.tasks.tables.reservoir import Reservoir
from rankfill.tasks.tables.runs import looks_ordered
from rankfill.tasks.tables.series import fit_series
from rankfill.tasks.tables.settings import Settings
from rankfill.tasks.tables.training import Plan, fit_wholes, updated_member, with_folds
from rankfill.tasks.tables.views import View
from rankfill.tasks.tables.work import Work

# Updates start afresh once the rows have grown by this factor, or while they are this few.
_GROWTH, _FEW_ROWS = 1.25, 50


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
    columns = model.columns.merged(Columns.of(model.fences.tamed(values)))
    kept = model.kept.plus(values, work.run.rng)
    noisy = model.noisy
    if noisy is None or _outgrown(model, noisy, columns, values) or _newly_wild(model, kept):
        return _from_scratch(model.settings, columns, kept, work)
    model = model._replace(columns=columns, kept=kept)
    rows = model.modelled(kept.rows)
    members = tuple(updated_member(old, rows, kept.folds, work) for old in noisy.ensemble.members)
    return _finished(model, members, rows, work)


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
    columns = columns.without_wild_cells(fences.standing, tame)
    units, varying = column_units(tame), columns.varying
    model = TableModel(settings, columns, fences, units, None, None, kept, kept.n_seen)
    scaled = model.in_units(tame)
    if not varying.any():
        return model._replace(exact=find_exact(scaled, varying, None, settings, work))
    rows = scaled[:, varying]
    views = [View.plain(rows), View.logarithmic(rows, (columns.lowest / units)[varying])]
    if settings.penalty is not None:  # The penalty is defined on columns that are not centred.
        views = [views[0]._replace(centre=np.zeros(rows.shape[1]), scale=np.ones(rows.shape[1]))]
    plan = Plan.of(rows, settings)
    wholes = fit_wholes(rows, views, plan, work)
    plan = plan.affordable(rows, wholes[0].factors)
    if plan.recipes and worth_a_pilot(rows):
        pilot, helps = run_pilot(wholes, rows, plan, _limits(model), work)
        model = model._replace(exact=find_exact(scaled, varying, pilot, settings, work))
        if model.low_rank or not helps:
            plan = plan.without_mixtures(rows)
        members = with_folds(wholes, rows, kept.folds, plan, work)
    else:
        members = with_folds(wholes, rows, kept.folds, plan, work)
        model = model._replace(exact=find_exact(scaled, varying, members[0], settings, work))
    return _finished(model, members, rows, work)


def _limits(model: TableModel) -> tuple[Floats, Floats]:
    floor, ceiling = (limit / model.units for limit in model.columns.limits())
    return floor[model.columns.varying], ceiling[model.columns.varying]


def _finished(
    model: TableModel, members: tuple[Member, ...], rows: Floats, work: Work
) -> TableModel:
    """Blend the members, add neighbouring rows if they are wanted, and calibrate the result."""
    settings, varying, series = model.settings, model.columns.varying, None
    judged = judge(members, rows, model.kept.folds, _limits(model), work)
    if settings.ordered is not False:
        recent = model.modelled(model.kept.recent)
        if settings.ordered or (not work.run.spent and looks_ordered(recent)):
            tested = fit_series(recent, judged.ensemble, work)
            if tested is not None and (tested.helps or settings.ordered):
                series, judged = tested.series, tested.judged
    drift = None
    if not model.low_rank and settings.penalty is None:
        stride = model.kept.n_seen / len(rows)
        drift = measure_drift(members[-1], rows, stride, series is not None, work)
    rounded = model.columns.whole & settings.whole
    steps = rounded[varying] / model.units[varying].clip(1e-300)
    counts = (~np.isnan(rows)).sum(axis=0)
    return model._replace(noisy=calibrated(judged, series, drift, steps, counts))
