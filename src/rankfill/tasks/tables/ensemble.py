"""Fit every model on every view, leave rows out to judge them, and blend them.

Each fold's models are fitted without a fifth of the rows, and then predict each observed cell of
those rows from the rest of its row. The same models, averaged, fill the gaps.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.complete import complete
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.blend import blend_weights
from rankfill.tasks.tables.factor_model import FactorModel, fit_factors, refine
from rankfill.tasks.tables.mixtures import Mixtures, recipes_for, refine_mixtures, start_mixtures
from rankfill.tasks.tables.patches import Patches, patches_for, refine_patches, start_patches
from rankfill.tasks.tables.trials import Trial, plan_trials
from rankfill.tasks.tables.views import View
from rankfill.tasks.tables.work import Work

FOLDS = 5
# A larger table runs fewer of its folds, since one of them holds cells enough.
_CELLS_FOR_ALL_FOLDS = 150_000
_CELLS_FOR_ALL_STEPS = 50_000
_FACTOR_STEPS, _MIXTURE_STEPS, _FEWER_STEPS, _UPDATE_STEPS = 5, 9, 5, 2
# In a logged column relative errors count too, or its small values would be ignored.
_RELATIVE_SHARE = 0.15
# The share of the held-out mean square that the mixtures must save, to be worth their time.
_WORTHWHILE = 0.003
_CELLS_AT_ONCE, _FEWEST_ROWS = 30_000, 128


class Shape(NamedTuple):
    """What the user has prescribed. Either one rules out mixtures."""

    rank: int | None
    penalty: float | None


class Fold(NamedTuple):
    factors: FactorModel
    pieces: Mixtures | Patches | None


class Member(NamedTuple):
    """The models of one view."""

    view: View
    factors: FactorModel
    """Fitted to all rows."""
    folds: tuple[Fold, ...]

    def rivals(self, rows: Floats, cells: Flags, fold: int | None, mixed: bool) -> Belief:
        """Arrays (rival, cell): from one fold's models, or else from all."""
        standard = self.view.forward(rows)
        factors = self.factors if fold is None else self.folds[fold].factors
        rivals = [self.view.back(factors.predict(standard), standard, cells).at(None)]
        folds = self.folds if fold is None else self.folds[fold : fold + 1]
        leave_out = bool((cells & ~np.isnan(standard)).any())
        each = [
            self.view.back(pieces.predict(standard, leave_out), standard, cells).at(None)
            for _, pieces in folds
            if mixed and pieces is not None
        ]
        if each:
            rivals.append(Belief.joined(each).mixed(np.array(1 / len(each))))
        return Belief.joined(rivals)


class Ensemble(NamedTuple):
    members: tuple[Member, ...]
    """The plain view first, and the logarithmic one last."""
    mixed: bool
    """Whether the mixtures are used."""
    weights: Floats
    """Rivals by columns."""
    floor: Floats
    ceiling: Floats

    def rivals(self, rows: Floats, cells: Flags, fold: int | None = None) -> Belief:
        parts = [member.rivals(rows, cells, fold, self.mixed) for member in self.members]
        return self.limited(Belief.joined(parts), cells)

    def limited(self, belief: Belief, cells: Flags) -> Belief:
        cols = np.nonzero(cells)[1]
        return belief._replace(mean=belief.mean.clip(self.floor[cols], self.ceiling[cols]))

    def stressed(self, guesses: Floats, truth: Floats, cols: Indices, rough: Floats) -> Floats:
        """The errors of `guesses`, enlarged where both the truth and a `rough` guess are small."""
        view = self.members[-1].view
        sizes = (np.maximum(truth, rough) + view.shift[cols]) * view.scale[cols]
        relative, squares = view.logged[cols] / sizes.clip(1e-50, 1e50) ** 2, (rough - truth) ** 2
        balance = (squares @ view.logged[cols]) / (squares @ relative + 1e-300)
        return (guesses - truth) * np.sqrt(1 + _RELATIVE_SHARE * balance * relative)

    def predict(self, rows: Floats, cells: Flags, fold: int | None = None) -> Belief:
        """Predict some cells, in row order, each from the other observed cells of its row."""
        return self.rivals(rows, cells, fold).mixed(self.weights[:, np.nonzero(cells)[1]])

    def relearned(self, rows: Floats, fold: int, work: Work) -> "Ensemble":
        """One fold's models alone, moved to these rows, so that they forget any other cells."""

        def moved(member: Member) -> Member:
            own = member.folds[fold % len(member.folds)]
            own = own if self.mixed else own._replace(pieces=None)
            return member._replace(
                folds=(_moved(own, member.view.forward(rows), _FEWER_STEPS, work),)
            )

        return self._replace(members=tuple(map(moved, self.members)))


class Judged(NamedTuple):
    ensemble: Ensemble
    held_out: Belief
    """Of observed cells, from models that have not seen them."""
    truth: Floats
    cols: Indices


def fit_members(
    rows: Floats, views: list[View], folds: Indices, shape: Shape, fine: bool, work: Work
) -> tuple[Member, ...]:
    """Without `fine`, only the mixtures of few components are fitted."""
    standards = [view.forward(rows) for view in views]
    n_folds = min(max(FOLDS * _CELLS_FOR_ALL_FOLDS // rows.size, 1), FOLDS, len(rows))
    n_training = len(rows) - -(-len(rows) // FOLDS)
    free = shape == (None, None)
    recipes = recipes_for(n_training, rows.shape[1], fine) if free else ()
    n_patches = patches_for(n_training) if free and not recipes else 0
    steps = _MIXTURE_STEPS if rows.size < _CELLS_FOR_ALL_STEPS else _FEWER_STEPS
    if not views[-1].logged.any() and not recipes:
        views = views[:1]  # With recipes, a second start of each is still worth having.

    def fit_whole(job: tuple[int, np.random.Generator]) -> FactorModel:
        if shape.penalty is not None:
            return _penalised(standards[job[0]], shape, job[1])
        return fit_factors(standards[job[0]], shape.rank, job[1], work, grow=not recipes)

    distinct = len(views) if views[-1].logged.any() else 1
    wholes = work.map(fit_whole, list(enumerate(work.generators(distinct)))) * len(views)

    def fit_fold(job: tuple[tuple[int, int], np.random.Generator]) -> Fold:
        (number, fold), rng = job
        training = standards[number][folds != fold]
        if shape.penalty is not None:
            return Fold(_penalised(training, shape, rng), None)
        factors = refine(wholes[number], training, _FACTOR_STEPS, work)
        pieces: Mixtures | Patches | None = None
        if recipes:
            pieces = start_mixtures(training, factors, recipes, rng)
        elif n_patches:
            pieces = start_patches(training, factors, n_patches, rng)
        return _refined(Fold(factors, pieces), training, steps, work)

    jobs = list(product(range(len(views)), range(n_folds)))
    fitted = work.map(fit_fold, list(zip(jobs, work.generators(len(jobs)), strict=True)))
    return tuple(
        Member(view, wholes[number], tuple(fitted[number * n_folds :][:n_folds]))
        for number, view in enumerate(views)
    )


def updated_member(member: Member, rows: Floats, folds: Indices, work: Work) -> Member:
    """Take a few more steps from where the models stand, on rows that include new ones."""
    standard = member.view.forward(rows)

    def update_fold(number: int) -> Fold:
        return _moved(member.folds[number], standard[folds != number], _UPDATE_STEPS, work)

    top = np.fmax(member.view.top, np.fmax.reduce(standard))
    return Member(
        member.view._replace(top=top),
        refine(member.factors, standard, _UPDATE_STEPS, work),
        tuple(work.map(update_fold, range(len(member.folds)))),
    )


def judge(
    members: tuple[Member, ...],
    rows: Floats,
    folds: Indices,
    limits: tuple[Floats, Floats],
    work: Work,
) -> Judged:
    """Weigh the rivals by how well they predict rows that they have not seen."""
    ensemble = Ensemble(members, True, np.empty(0), *limits)
    n_folds, n_cols = len(members[0].folds), rows.shape[1]
    trials = plan_trials(rows, folds, n_folds, work.generators(1)[0])
    jobs = [(trial, part) for trial in trials for part in batches(trial.rows)]

    def predict(job: tuple[Trial, slice]) -> Belief:
        trial, part = job
        return ensemble.rivals(trial.rows[part], trial.cells[part], trial.fold)

    rivals = Belief.joined(work.map(predict, jobs), axis=1)
    truth = np.concatenate([trial.truth for trial in trials])
    cols = np.concatenate([np.nonzero(trial.cells)[1] for trial in trials])
    single = np.arange(0, len(rivals.mean), len(rivals.mean) // len(members))
    errors = ensemble.stressed(rivals.mean, truth, cols, rivals.mean[single[-1]])

    weights, single_weights = (blend_weights(e, cols, n_cols) for e in (errors, errors[single]))
    loss = ((weights[:, cols] * errors).sum(axis=0) ** 2).sum()
    single_loss = ((single_weights[:, cols] * errors[single]).sum(axis=0) ** 2).sum()
    mixed = bool(loss < (1 - _WORTHWHILE) * single_loss)
    if not mixed:
        weights, rivals = single_weights, rivals.at(single)
    ensemble = ensemble._replace(mixed=mixed, weights=weights)
    return Judged(ensemble, rivals.mixed(weights[:, cols]), truth, cols)


def _moved(fold: Fold, rows: Floats, steps: int, work: Work) -> Fold:
    return _refined(
        fold._replace(factors=refine(fold.factors, rows, steps, work)), rows, steps, work
    )


def _refined(fold: Fold, rows: Floats, steps: int, work: Work) -> Fold:
    if isinstance(fold.pieces, Mixtures):
        return fold._replace(pieces=refine_mixtures(fold.pieces, rows, fold.factors, steps, work))
    if isinstance(fold.pieces, Patches):
        return fold._replace(pieces=refine_patches(fold.pieces, rows, steps, work))
    return fold


def _penalised(rows: Floats, shape: Shape, rng: np.random.Generator) -> FactorModel:
    """The fit of `complete`, as the factor model whose posterior mean is its ridge fold-in."""
    loadings = np.zeros((rows.shape[1], 1))
    if not np.isnan(rows).all():
        rank = shape.rank and min(shape.rank, *rows.shape)
        loadings = complete(rows, rank, penalty=shape.penalty, threads=1, rng=rng).factors.right
    noise = np.full(len(loadings), max(shape.penalty or 0.0, 1e-9))
    return FactorModel(np.zeros(len(loadings)), loadings, np.zeros_like(loadings), noise)


def batches(rows: Floats) -> list[slice]:
    """Slices of rows that bound the memory of a prediction."""
    size = max(_CELLS_AT_ONCE // rows.shape[1], _FEWEST_ROWS)
    return [slice(first, first + size) for first in range(0, len(rows), size)]
