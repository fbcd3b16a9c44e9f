"""Fill ordered rows: several ways to use neighbouring rows, blended by held-out runs."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.blend import blend_weights, blended_loss, tamed
from rankfill.tasks.tables.ensemble import Ensemble
from rankfill.tasks.tables.factor_model import FactorModel, fit_factors, refine
from rankfill.tasks.tables.judging import Judged
from rankfill.tasks.tables.runs import WHOLE_COLUMN, gap_kinds, hide_runs
from rankfill.tasks.tables.smoother import Smoother, interpolated
from rankfill.tasks.tables.steps import Steps
from rankfill.tasks.tables.training import relearned
from rankfill.tasks.tables.work import Work, batches

_HELD_CELLS, _FEWEST_ROUNDS, _MOST_ROUNDS = 8000, 2, 8
# A kind of gap with fewer held-out cells takes the weights of all kinds.
_ENOUGH_OF_A_KIND = 50
# Neighbouring rows help if they save this share of the held-out mean square, and more than the
# choice of weights saves by chance on so few cells.
_WORTHWHILE, _CHANCE_CELLS = 0.04, 12.0
_REFIT_STEPS = 4


class _Guides(NamedTuple):
    """The rivals' parameters, on the ensemble's last view."""

    own: Smoother
    steps: Steps
    around_steps: Smoother
    factors: FactorModel
    around_factors: Smoother
    widened: FactorModel
    """Of each row beside what the rows around it suggest."""

    @classmethod
    def fitted(cls, rows: Floats, factors: FactorModel, work: Work) -> Self:
        own, steps = Smoother.fitted(rows), Steps.fitted(rows)
        guide = steps.guide(rows)
        around_steps = Smoother.fitted(rows - guide)
        level = _level(factors, rows, around_steps.predict(rows, guide))
        wide = np.hstack([rows, own.predict(rows).mean])
        widened = fit_factors(wide, None, work.generators(1)[0], work, grow=False)
        return cls(own, steps, around_steps, factors, Smoother.fitted(rows - level), widened)

    def refitted(self, rows: Floats, work: Work) -> "_Guides":
        """The same choices, with everything that has many parameters learned from these rows."""
        wide = np.hstack([rows, self.own.predict(rows).mean])
        return self._replace(
            steps=Steps.fitted(rows),
            factors=refine(self.factors, rows, _REFIT_STEPS, work),
            widened=refine(self.widened, wide, _REFIT_STEPS, work),
        )

    def rivals(self, rows: Floats, base: Belief, ensemble: Ensemble) -> Belief:
        """Arrays (rival, gap) in column units. The first is the unordered model's `base`."""
        view, gaps = ensemble.members[-1].view, np.isnan(rows)
        standard = view.forward(rows)
        own, guide = self.own.predict(standard), self.steps.guide(standard)
        stepped = self.around_steps.predict(standard, guide)
        wide = _predicted(self.widened, np.hstack([standard, own.mean]))
        beliefs = (
            own,
            stepped,
            stepped._replace(mean=guide + interpolated(standard - guide)),
            self.around_factors.predict(standard, _level(self.factors, standard, stepped)),
            wide.at(slice(None), slice(rows.shape[1])),
        )
        backs = [view.back(belief, standard, gaps) for belief in beliefs]
        straight = backs[0]._replace(mean=interpolated(rows)[gaps])
        return ensemble.limited(Belief.joined([b.at(None) for b in (base, straight, *backs)]), gaps)


class Series(NamedTuple):
    guides: _Guides
    weights: Floats
    """Rival by kind of gap by column."""
    doubts: Floats
    """For each kind of gap, a factor on the blend's variance."""

    def predict(self, rows: Floats, base: Belief, ensemble: Ensemble) -> Belief:
        """Every gap, in row order, given the unordered model's belief about it."""
        gaps = np.isnan(rows)
        kinds, cols = gap_kinds(gaps), np.nonzero(gaps)[1]
        belief = self.guides.rivals(rows, base, ensemble).mixed(self.weights[:, kinds, cols])
        return belief._replace(variance=belief.variance * self.doubts[kinds])


class Tested(NamedTuple):
    series: Series
    judged: Judged
    helps: bool


class _Round(NamedTuple):
    rivals: Belief
    truth: Floats
    cols: Indices
    kinds: Indices


def fit_series(rows: Floats, ensemble: Ensemble, work: Work) -> Tested | None:
    """Learn from consecutive rows. None if they are too few to hide any cell."""
    member, gaps = ensemble.members[-1], np.isnan(rows)
    masks: list[Flags] = []
    for rng in work.generators(_MOST_ROUNDS):
        if len(masks) < _FEWEST_ROUNDS or np.sum(masks) < _HELD_CELLS:
            masks.append(hide_runs(gaps, rng))
    if len(rows) < 3 or not np.any(masks):
        return None
    guides = _Guides.fitted(member.view.forward(rows), member.factors, work)

    def test(number: int) -> _Round:
        hidden = masks[number]
        fewer = np.where(hidden, np.nan, rows)
        base = Belief(*np.zeros((2, *rows.shape)))
        unordered = relearned(ensemble, fewer, number, work)
        base.mean[hidden], base.variance[hidden] = unordered.predict(fewer, hidden, 0)
        refitted, all_gaps = guides.refitted(member.view.forward(fewer), work), gaps | hidden
        rivals, held = refitted.rivals(fewer, base.at(all_gaps), ensemble), hidden[all_gaps]
        cols, kinds = np.nonzero(hidden)[1], gap_kinds(all_gaps)[held]
        return _Round(rivals.at(slice(None), held), rows[hidden], cols, kinds)

    rounds = work.map(test, range(len(masks)))
    rivals = Belief.joined([each.rivals for each in rounds], axis=1)
    truth = np.concatenate([each.truth for each in rounds])
    cols, kinds = np.hstack([[each.cols, each.kinds] for each in rounds])
    errors = tamed(ensemble.stressed(rivals.mean, truth, cols, rivals.mean[0]))
    weights = _weights(errors, kinds, cols, rows.shape[1])
    chosen = weights[:, kinds, cols]
    saved = 1 - blended_loss(chosen, errors) / ((errors[0] ** 2).sum() + 1e-300)
    helps = bool(saved > _WORTHWHILE + _CHANCE_CELLS / len(truth))
    mean, variance = rivals.mixed(chosen)
    doubts = _doubts((mean - truth) ** 2 / (variance + 1e-300), kinds)
    judged = Judged(ensemble, Belief(mean, variance * doubts[kinds]), truth, cols)
    return Tested(Series(guides, weights, doubts), judged, helps)


def _doubts(surprises: Floats, kinds: Indices) -> Floats:
    """For each kind of gap, how its errors compare with their variances, beside all kinds'."""
    doubts, overall = np.ones(WHOLE_COLUMN + 1), np.quantile(surprises, 0.8)
    for kind in np.flatnonzero(np.bincount(kinds) >= _ENOUGH_OF_A_KIND):
        doubts[kind] = (np.quantile(surprises[kinds == kind], 0.8) + 1e-9) / (overall + 1e-9)
    return doubts


def _weights(errors: Floats, kinds: Indices, cols: Indices, n_cols: int) -> Floats:
    weights = np.zeros((len(errors), WHOLE_COLUMN + 1, n_cols))
    weights[0] = 1.0
    usable = kinds < WHOLE_COLUMN
    for kind in range(WHOLE_COLUMN if usable.any() else 0):
        own = kinds == kind if (kinds == kind).sum() >= _ENOUGH_OF_A_KIND else usable
        weights[:, kind] = blend_weights(errors[:, own], cols[own], n_cols)
    return weights


def _level(factors: FactorModel, rows: Floats, first_guess: Belief) -> Floats:
    """Each cell from the rest of its row, filled first so that the gaps do not make it jump."""
    return _predicted(factors, np.where(np.isnan(rows), first_guess.mean, rows)).mean


def _predicted(factors: FactorModel, rows: Floats) -> Belief:
    return Belief.joined([factors.predict(rows[part]) for part in batches(rows)])
