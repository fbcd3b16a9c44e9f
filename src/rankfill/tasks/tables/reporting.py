"""Say how far to trust a table's fills."""

import math
from dataclasses import replace

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.report import Report, Status
from rankfill.core.wording import listed
from rankfill.solvers.loop import Run
from rankfill.tasks.tables.factor_model import FactorModel
from rankfill.tasks.tables.model import Fills, TableModel
from rankfill.tasks.tables.observed import Observed

_ROWS_CHECKED = 1000


def column_errors(model: TableModel, fills: Fills) -> Floats:
    """Each column's expected root mean square error on these gaps, in column units.

    For a column without gaps it is the error on its held-out cells. It is NaN where too
    few cells are observed to tell.
    """
    errors, varying = np.where(_unknowable(model, fills), np.nan, 0.0), model.columns.varying
    if model.exact is not None and model.exact.report is not None:
        return errors + np.nan_to_num(model.exact.report.estimated_error)
    if model.noisy is not None:
        gaps = fills.gaps[:, varying]
        cols, n_gaps = np.nonzero(gaps)[1], gaps.sum(axis=0)
        unknown = ~fills.determined[:, varying][gaps]
        squares = (
            np.bincount(cols, fills.belief.variance * unknown, len(n_gaps)) * model.noisy.inflation
        )
        on_gaps = np.sqrt(squares / np.maximum(n_gaps, 1))
        # In a column of rare events, the ratio behind this rests on a cell or two.
        on_gaps = np.minimum(on_gaps, np.maximum(model.noisy.held_errors, 1.0))
        drifts = model.noisy.calibration.view.variance_back(fills.belief.mean, fills.drifts, cols)
        added = np.bincount(
            cols, (drifts + _rounding(model, fills, cols) ** 2) * unknown, len(n_gaps)
        )
        on_gaps = np.sqrt(on_gaps**2 + added / np.maximum(n_gaps, 1))
        errors[varying] = np.where(n_gaps > 0, on_gaps, model.noisy.held_errors)
    return errors


def _unknowable(model: TableModel, fills: Fills) -> Flags:
    """The columns that are empty, or have one cell and gaps that nothing else determines."""
    unknown = (fills.gaps & ~fills.determined).any(axis=0)
    return model.columns.empty | ((model.columns.counts == 1) & unknown)


def _rounding(model: TableModel, fills: Fills, cols: Indices) -> Floats:
    """How far rounding moves each gap of the varying columns, in column units."""
    varying = model.columns.varying
    rounded = (model.columns.whole & model.settings.whole)[varying][cols]
    means, units = fills.belief.mean[rounded], model.units[varying][cols[rounded]]
    moves = np.zeros(len(cols))
    with np.errstate(over="ignore"):
        moves[rounded] = np.abs(np.modf(means * units)[0])
    moves[rounded] = np.minimum(moves[rounded], 1 - moves[rounded]) / units
    return moves


def table_report(model: TableModel, fills: Fills, run: Run) -> Report:
    """Errors are in column standard deviations, and rows are counted within `fills`."""
    columns = model.columns
    unknown = fills.gaps & ~fills.determined
    lone = np.flatnonzero(_unknowable(model, fills))
    if model.exact is not None and model.exact.report is not None:
        report = model.exact.report
        loose = np.union1d(report.undetermined_cols, lone)
        open_rows = np.flatnonzero(np.delete(unknown, loose, axis=1).any(axis=1))
        message = f"The table is exactly of rank {report.rank}."
        if len(open_rows) or len(loose):
            message += " The fills in its undetermined rows and columns are estimates."
        return replace(
            report,
            message=message,
            undetermined_rows=open_rows,
            undetermined_cols=loose,
            history=tuple(run.history),
            seconds=run.seconds,
        )

    rank, error, misfit, noise, penalty = 1, 0.0, 0.0, 0.0, 0.0
    if model.noisy is not None:
        (view, factors, _), kept = model.noisy.ensemble.members[0], model.kept.rows
        rows = view.forward(model.modelled(kept[:: len(kept) // _ROWS_CHECKED + 1]))
        rank = factors.useful_rank(rows) if model.settings.penalty is None else factors.rank
        noise = math.sqrt(factors.strongest(rank).noise.mean())
        penalty = noise**2 / max(math.sqrt((factors.loadings[:, :rank] ** 2).mean()), noise)
        error, misfit = _expected_error(model, fills), _training_error(factors, rows)
    rank = model.settings.rank or rank
    shape = model.kept.n_seen, int((~columns.empty).sum())
    usable = min(rank, *shape)
    oversampling = int(columns.counts.sum()) / (usable * (sum(shape) - usable))
    status, message = _verdict(model, oversampling, run)
    return Report(
        status=status,
        message=" ".join([message, *_notes(model)]),
        rank=rank,
        oversampling=oversampling,
        estimated_error=error,
        training_error=misfit,
        noise=noise if model.settings.penalty is None else misfit,
        penalty=penalty if model.settings.penalty is None else model.settings.penalty,
        undetermined_rows=np.flatnonzero(fills.gaps.all(axis=1)),
        undetermined_cols=lone,
        repeats=0,
        history=tuple(run.history),
        seconds=run.seconds,
    )


def _expected_error(model: TableModel, fills: Fills) -> float:
    varying = model.columns.varying
    n_gaps = fills.gaps[:, varying].sum(axis=0)
    squares = column_errors(model, fills)[varying] ** 2
    return math.sqrt(np.average(squares, weights=n_gaps if n_gaps.any() else None))


def _training_error(factors: FactorModel, rows: Floats) -> float:
    misses = rows - factors.scores(Observed.of(rows))[0] @ factors.loadings.T - factors.offset
    return math.sqrt(np.nansum(misses**2) / max(int((~np.isnan(rows)).sum()), 1))


def _verdict(model: TableModel, oversampling: float, run: Run) -> tuple[Status, str]:
    if run.spent:
        return "time_limit", "The time limit came before convergence. Allow more time."
    if model.settings.rank is not None and oversampling < 1:
        return "underdetermined", (
            f"Too few cells for rank {model.settings.rank}, so the fills lean on shrinkage. "
            "Lower the rank, or let it be learned."
        )
    mixed = model.noisy is not None and model.noisy.ensemble.mixed
    return (
        "converged",
        f"The fills come from {'a mixture of low-rank models' if mixed else 'a low-rank model'}.",
    )


def _notes(model: TableModel) -> list[str]:
    notes = ["They also draw on neighbouring rows."] if model.ordered else []
    if model.exact is not None:
        related = ", ".join(map(str, model.exact.subspace.columns))
        notes.append(f"Columns {related} (counted from 0) obey exact linear relations.")
    if model.fences.standing.any():
        fenced = listed(np.flatnonzero(model.fences.standing).tolist())
        notes.append(f"Columns with wild cells, which the fit ignores: {fenced} (counted from 0).")
    for kind, flags in (("Constant", model.columns.constant), ("Empty", model.columns.empty)):
        if flags.any():
            notes.append(f"{kind} columns: {flags.sum():,}.")
    return notes
