"""Fit an ensemble's models, and move them to other rows."""

import math
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats, Indices
from rankfill.tasks.complete import complete
from rankfill.tasks.tables.ensemble import FOLDS, Ensemble, Fold, Member
from rankfill.tasks.tables.factor_model import FactorModel, fit_factors, refine
from rankfill.tasks.tables.mixtures import (
    Mixtures,
    Recipe,
    costly,
    recipes_for,
    refine_mixtures,
    start_mixtures,
)
from rankfill.tasks.tables.patches import Patches, patches_for, refine_patches, start_patches
from rankfill.tasks.tables.settings import Settings
from rankfill.tasks.tables.trials import clumped
from rankfill.tasks.tables.views import View
from rankfill.tasks.tables.work import Work

# A larger table runs fewer of its folds, since one of them holds cells enough.
_CELLS_FOR_ALL_FOLDS = 150_000
# Without mixtures to average, folds only judge, and so many held-out cells in a column will do.
_HELD_CELLS = 1000
_CELLS_FOR_ALL_STEPS = 50_000
# In a smooth table, such as spectra, noise is at most this share of a column's variance.
_SMOOTH = 0.005
# With so many rows for each direction, no one row leaves a mark on a factor model.
_ROWS_TO_FORGET = 20
_FACTOR_STEPS, _MIXTURE_STEPS, _FEWER_STEPS, _UPDATE_STEPS = 5, 9, 5, 2


class Plan(NamedTuple):
    """Which models to fit."""

    rank: int | None
    penalty: float | None
    """If the user has prescribed either, there are no mixtures."""
    n_folds: int
    recipes: tuple[Recipe, ...]
    n_patches: int

    @classmethod
    def of(cls, rows: Floats, settings: Settings) -> Self:
        n_folds = min(max(FOLDS * _CELLS_FOR_ALL_FOLDS // rows.size, 1), FOLDS, len(rows))
        plan = cls(settings.rank, settings.penalty, n_folds, (), 0)
        if settings.rank is not None or settings.penalty is not None:
            return plan.without_mixtures(rows)
        recipes = recipes_for(_n_training(rows), rows.shape[1])
        return plan._replace(recipes=recipes) if recipes else plan._with_patches(rows)

    def affordable(self, rows: Floats, plain: FactorModel) -> Self:
        """In rows with very many gaps, full covariances earn their time only on smooth tables."""
        if self.recipes and costly(rows) and np.median(plain.noise) > _SMOOTH:
            return self._with_patches(rows)
        return self

    def _with_patches(self, rows: Floats) -> Self:
        return self._replace(recipes=(), n_patches=patches_for(_n_training(rows)))

    def without_mixtures(self, rows: Floats) -> Self:
        fewest = max((~np.isnan(rows)).sum(axis=0).min(), 1)
        n_folds = min(math.ceil(FOLDS * _HELD_CELLS / fewest), self.n_folds)
        return self._replace(n_folds=n_folds, recipes=())


def _n_training(rows: Floats) -> int:
    return len(rows) - math.ceil(len(rows) / FOLDS)


def fit_wholes(rows: Floats, views: list[View], plan: Plan, work: Work) -> tuple[Member, ...]:
    """A factor model of all the rows for each view that differs, with no folds yet."""

    def fit(job: tuple[View, np.random.Generator]) -> Member:
        view, rng = job
        standard = view.forward(rows)
        if plan.penalty is not None:
            return Member(view, _penalised(standard, plan, rng), ())
        return Member(view, fit_factors(standard, plan.rank, rng, work, grow), ())

    # Full covariances take over where a factor model's first rank runs out.
    grow = not plan.recipes or costly(rows)
    views = views if views[-1].logged.any() else views[:1]
    return tuple(work.map(fit, list(zip(views, work.generators(len(views)), strict=True))))


def with_folds(
    wholes: tuple[Member, ...],
    rows: Floats,
    folds: Indices,
    plan: Plan,
    work: Work,
    quick: bool = False,
) -> tuple[Member, ...]:
    """Add each fold's models, which are fitted without its rows."""
    if plan.recipes and len(wholes) == 1 and not quick:
        wholes *= 2  # A second start of each mixture is worth having.
    standards = [whole.view.forward(rows) for whole in wholes]
    steps = _FEWER_STEPS if quick or rows.size >= _CELLS_FOR_ALL_STEPS else _MIXTURE_STEPS
    in_clumps = clumped(np.isnan(rows))

    def fit(job: tuple[tuple[int, int], np.random.Generator]) -> Fold:
        (number, fold), rng = job
        training = standards[number][folds != fold]
        if plan.penalty is not None:
            return Fold(_penalised(training, plan, rng), None)
        factors = wholes[number].factors
        rank = factors.loadings.shape[1]
        # Clumps are predicted from weak directions, in which a warm start recalls the held rows.
        if in_clumps and len(training) < _ROWS_TO_FORGET * rank:
            factors = fit_factors(training, rank, rng, work)
        else:
            factors = refine(factors, training, _FACTOR_STEPS, work)
        pieces: Mixtures | Patches | None = None
        if plan.recipes:
            pieces = start_mixtures(training, factors, plan.recipes, rng)
        elif plan.n_patches:
            pieces = start_patches(training, factors, plan.n_patches, rng)
        return _refined(Fold(factors, pieces), training, steps, work)

    jobs = list(product(range(len(wholes)), range(plan.n_folds)))
    fitted = work.map(fit, list(zip(jobs, work.generators(len(jobs)), strict=True)))
    return tuple(
        whole._replace(folds=tuple(fitted[number * plan.n_folds :][: plan.n_folds]))
        for number, whole in enumerate(wholes)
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


def relearned(ensemble: Ensemble, rows: Floats, fold: int, work: Work) -> Ensemble:
    """One fold's models alone, moved to these rows, so that they forget any other cells."""

    def moved(member: Member) -> Member:
        own = member.folds[fold % len(member.folds)]
        own = own if ensemble.mixed else own._replace(pieces=None)
        return member._replace(folds=(_moved(own, member.view.forward(rows), _FEWER_STEPS, work),))

    return ensemble._replace(members=tuple(map(moved, ensemble.members)))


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


def _penalised(rows: Floats, plan: Plan, rng: np.random.Generator) -> FactorModel:
    """The fit of `complete`, as the factor model whose posterior mean is its ridge fold-in."""
    loadings = np.zeros((rows.shape[1], 1))
    if not np.isnan(rows).all():
        rank = plan.rank and min(plan.rank, *rows.shape)
        loadings = complete(rows, rank, penalty=plan.penalty, threads=1, rng=rng).factors.right
    noise = np.full(len(loadings), max(plan.penalty or 0.0, 1e-9))
    return FactorModel(np.zeros(len(loadings)), loadings, np.zeros_like(loadings), noise)
