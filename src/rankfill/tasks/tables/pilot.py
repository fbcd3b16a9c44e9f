"""Try the mixtures on a sample of a large table, before they take ten times the rest of its fit."""

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.tables.blend import blend_weights, blended_loss, tamed
from rankfill.tasks.tables.ensemble import Ensemble, Member
from rankfill.tasks.tables.judging import WORTHWHILE, hold_contest
from rankfill.tasks.tables.training import Plan, with_folds
from rankfill.tasks.tables.work import Work

# A smaller table cannot tell a small gain from none, and is quick anyway.
_FEWEST_ROWS, _FEWEST_CELLS = 400, 8000
_SAMPLE_ROWS, _ROWS_PER_COLUMN, _HELD_SHARE = 2000, 10, 0.35
# Finer mixtures cost most, and help only where these do.
_MOST_COMPONENTS = 8


def worth_a_pilot(rows: Floats) -> bool:
    return len(rows) >= _FEWEST_ROWS and int((~np.isnan(rows)).sum()) >= _FEWEST_CELLS


def run_pilot(
    wholes: tuple[Member, ...], rows: Floats, plan: Plan, limits: tuple[Floats, Floats], work: Work
) -> tuple[Member, bool]:
    """The plain view's models of the sample, and whether the mixtures help."""
    n_cols = rows.shape[1]
    order = work.generators(1)[0].permutation(len(rows))
    sample = rows[order[: _SAMPLE_ROWS + _ROWS_PER_COLUMN * n_cols]]
    folds = (np.arange(len(sample)) >= _HELD_SHARE * len(sample)).astype(np.int64)
    recipes = tuple(recipe for recipe in plan.recipes if recipe.components <= _MOST_COMPONENTS)
    members = with_folds(
        wholes, sample, folds, plan._replace(n_folds=1, recipes=recipes), work, quick=True
    )
    ensemble = Ensemble(members, True, np.empty(0), *limits)
    _, errors, _, cols, single = hold_contest(ensemble, sample, folds, work)
    errors = tamed(errors)
    with_them, without = (_fair_loss(each, cols, n_cols) for each in (errors, errors[single]))
    return members[0], with_them < (1 - WORTHWHILE) * without


def _fair_loss(errors: Floats, cols: Indices, n_cols: int) -> float:
    """Blend each half of the cells with the other half's weights, so that none gains by chance."""
    first, loss = np.arange(len(cols)) < len(cols) // 2, 0.0
    for own in (first, ~first):
        weights = blend_weights(errors[:, ~own], cols[~own], n_cols)
        loss += blended_loss(weights[:, cols[own]], errors[:, own])
    return loss
