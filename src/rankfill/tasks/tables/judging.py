"""Weigh an ensemble's models by how well they predict rows that they have not seen."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.blend import blend_weights, blended_loss
from rankfill.tasks.tables.ensemble import Ensemble, Member
from rankfill.tasks.tables.trials import Trial, plan_trials
from rankfill.tasks.tables.work import Work, batches

# The share of the held-out mean square that the mixtures must save, to be worth their time.
WORTHWHILE = 0.003


class Judged(NamedTuple):
    ensemble: Ensemble
    held_out: Belief
    """Of observed cells, from models that have not seen them."""
    truth: Floats
    cols: Indices


class Contest(NamedTuple):
    """Every rival's predictions of the held-out cells, in arrays (rival, cell)."""

    rivals: Belief
    errors: Floats
    truth: Floats
    cols: Indices
    single: Indices
    """The rivals that are no mixtures."""


def hold_contest(ensemble: Ensemble, rows: Floats, folds: Indices, work: Work) -> Contest:
    trials = plan_trials(rows, folds, len(ensemble.members[0].folds), work.generators(1)[0])
    jobs = [(trial, part) for trial in trials for part in batches(trial.rows)]

    def predict(job: tuple[Trial, slice]) -> Belief:
        trial, part = job
        return ensemble.rivals(trial.rows[part], trial.cells[part], trial.fold)

    rivals = Belief.joined(work.map(predict, jobs), axis=1)
    truth = np.concatenate([trial.truth for trial in trials])
    cols = np.concatenate([np.nonzero(trial.cells)[1] for trial in trials])
    single = np.arange(0, len(rivals.mean), len(rivals.mean) // len(ensemble.members))
    errors = ensemble.stressed(rivals.mean, truth, cols, rivals.mean[single[-1]])
    return Contest(rivals, errors, truth, cols, single)


def judge(
    members: tuple[Member, ...],
    rows: Floats,
    folds: Indices,
    limits: tuple[Floats, Floats],
    work: Work,
) -> Judged:
    ensemble = Ensemble(members, True, np.empty(0), *limits)
    rivals, errors, truth, cols, single = hold_contest(ensemble, rows, folds, work)
    weights, mixed = blend_weights(errors[single], cols, rows.shape[1]), False
    if len(single) < len(errors):
        of_all = blend_weights(errors, cols, rows.shape[1])
        loss = blended_loss(of_all[:, cols], errors)
        mixed = loss < (1 - WORTHWHILE) * blended_loss(weights[:, cols], errors[single])
        weights, rivals = (of_all, rivals) if mixed else (weights, rivals.at(single))
    ensemble = ensemble._replace(mixed=mixed, weights=weights)
    return Judged(ensemble, rivals.mixed(weights[:, cols]), truth, cols)
