"""Mixtures of local linear models, for tables that are low-rank only piecewise.

Each component has a centre and a covariance of its own. The covariance leans on those of its
siblings and on the factor model's noise, which is what keeps small components sound.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from rankfill.core.arrays import Floats, Indices
from rankfill.kernels import mixtures as kernels
from rankfill.kernels.lanes import LANES, padded, padded_zeros
from rankfill.tasks.tables.belief import Belief
from rankfill.tasks.tables.clusters import memberships
from rankfill.tasks.tables.factor_model import FactorModel
from rankfill.tasks.tables.work import Work

# A row costs the square of its length and the cube of its gaps.
_MOST_COLUMNS, _MANY_GAPS = 128, 56
_NORMAL_TAILS, _HEAVY_TAILS = 1000.0, 10.0
_NARROW = 24
_LEAST_VARIANCE = 1e-8


class Recipe(NamedTuple):
    """One mixture. Its two priors count as so many rows in each component."""

    components: int
    sibling_rows: float
    noise_rows: float


# Single components with little to much shrinkage, then ever finer mixtures. Sizes fill the lanes.
_RECIPES = (
    Recipe(1, 0, 0.01),
    Recipe(1, 0, 2),
    Recipe(1, 0, 15),
    Recipe(2, 5, 1),
    Recipe(3, 40, 5),
    Recipe(8, 20, 3),
    Recipe(16, 8, 1),
    Recipe(32, 6, 0.7),
)


def costly(rows: Floats) -> bool:
    return bool(np.mean(np.isnan(rows).sum(axis=1) ** 3.0) > _MANY_GAPS**3)


def recipes_for(n_rows: int, n_cols: int) -> tuple[Recipe, ...]:
    """The mixtures whose components would have enough rows."""
    if n_cols > _MOST_COLUMNS:
        return ()
    rows_needed = 3 if n_cols <= _NARROW else 0.6 * n_cols
    most = max(n_rows / rows_needed, 1)
    # A wider covariance takes more rows to pin down.
    firmness = max(n_cols / _NARROW, 1.0)
    return tuple(
        recipe._replace(sibling_rows=firmness * recipe.sibling_rows)
        for recipe in _RECIPES
        if recipe.components <= most
    )


class _Moments(NamedTuple):
    """What each component has gathered from the rows, about its present centre."""

    shares: Floats
    weights: Floats
    sums: Floats
    squares: Floats


class Mixtures(NamedTuple):
    recipes: tuple[Recipe, ...]
    bank: kernels.Bank

    def predict(self, rows: Floats, leave_out: bool) -> Belief:
        """Arrays (mixture, row, column). Observed cells are predicted only with `leave_out`."""
        belief = Belief(*np.zeros((2, len(self.recipes), *rows.shape)))
        kernels.predict(rows, self.bank, self._scratch(rows.shape[1]), leave_out, *belief)
        return belief

    def centres(self) -> Floats:
        return _from_lanes(self.bank.centres, self.bank.starts[-1])

    def first_precision(self) -> Floats:
        """That of the single component with the least shrinkage."""
        n_cols = self.centres().shape[1]
        return self.bank.precisions[: n_cols**2, 0].reshape(n_cols, n_cols)

    def gather(self, rows: Floats) -> _Moments:
        n_cols, n_components = rows.shape[1], self.bank.starts[-1]
        counts = padded_zeros(2, n_components)
        sums, squares = (padded_zeros(*a.shape) for a in (self.bank.centres, self.bank.precisions))
        scratch, bank = self._scratch(n_cols), self.bank
        # One mixture at a time, or one block of small ones, so that it stays in the cache.
        cuts = [*bank.starts[:-1][bank.starts[:-1] % LANES == 0], len(bank.log_heights)]
        for first, last in pairwise(cuts):
            lines, areas = (
                slice(first // LANES * n, last // LANES * n) for n in (n_cols, n_cols**2)
            )
            part = kernels.Bank(
                bank.starts[(bank.starts >= first) & (bank.starts <= last)] - first,
                bank.centres[lines],
                bank.precisions[areas],
                bank.log_heights[first:last],
                bank.freedom[first:last],
            )
            own = padded_zeros(2, last - first)
            kernels.accumulate(rows, part, scratch, own, sums[lines], squares[areas])
            counts[:, first:last] = own
        lower = _from_lanes(squares, n_components).reshape(n_components, n_cols, n_cols)
        shares, weights = counts[:, :n_components]
        whole = lower + np.tril(lower, -1).mT
        return _Moments(shares, weights, _from_lanes(sums, n_components), whole)

    def _scratch(self, n_cols: int) -> kernels.Scratch:
        sizes = len(self.bank.centres), len(self.bank.precisions), n_cols**2, n_cols + 1
        return kernels.Scratch(
            np.zeros(n_cols, np.int64),
            *(padded_zeros(size, LANES) for size in sizes),
            padded_zeros(3, len(self.bank.log_heights)),  # type: ignore[call-arg]
        )


def start_mixtures(
    rows: Floats, factors: FactorModel, recipes: tuple[Recipe, ...], rng: np.random.Generator
) -> Mixtures:
    """Cluster the rows as the factor model fills them."""
    gaps, belief = np.isnan(rows), factors.predict(rows)
    filled = np.where(gaps, belief.mean, rows)
    members = np.vstack(
        [
            # Each mixture stresses other columns, so that their errors differ.
            memberships(filled * rng.exponential(size=rows.shape[1]) ** 0.5, r.components, rng)
            for r in recipes
        ]
    )
    squares = np.array([own.T @ own for own in map(filled.__getitem__, members)])
    squares += (members @ (gaps * belief.variance))[:, None] * np.eye(rows.shape[1])
    counts, sums = members.sum(axis=1).astype(float), members.astype(float) @ filled
    return _estimated(
        recipes, np.zeros_like(sums), _Moments(counts, counts, sums, squares), factors
    )


def refine_mixtures(
    mixtures: Mixtures, rows: Floats, factors: FactorModel, steps: int, work: Work
) -> Mixtures:
    """Take some steps of EM."""
    for _ in range(steps):
        if not work.step("mixtures", factors.rank, math.sqrt(factors.noise.mean())):
            break
        mixtures = _estimated(mixtures.recipes, mixtures.centres(), mixtures.gather(rows), factors)
    return mixtures


def _estimated(
    recipes: tuple[Recipe, ...], centres: Floats, moments: _Moments, factors: FactorModel
) -> Mixtures:
    shares, weights, sums, scatters = moments
    sizes = np.array([recipe.components for recipe in recipes])
    starts: Indices = np.append(0, np.cumsum(sizes))
    own_size, sibling_rows, noise_rows = np.repeat(np.array(recipes, float), sizes, axis=0).T

    moves = (sums + 1e-3 * (factors.offset - centres)) / (weights + 1e-3)[:, None]
    cross = (sums - 0.5 * weights[:, None] * moves)[:, :, None] * moves[:, None]
    scatters -= cross + cross.mT
    pooled = np.add.reduceat(scatters, starts[:-1]) + np.multiply.outer(sizes, factors.covariance())
    pooled /= np.add.reduceat(shares + 1, starts[:-1])[:, None, None]
    scatters += sibling_rows[:, None, None] * np.repeat(pooled, sizes, axis=0)
    covariances = scatters / (shares + sibling_rows + noise_rows)[:, None, None]
    variances = np.einsum("kii->ki", covariances)
    variances += np.outer(noise_rows / (shares + sibling_rows + noise_rows), factors.noise)
    variances += _LEAST_VARIANCE * (1 + variances)

    roots = np.linalg.cholesky(covariances)
    log_heights = np.log(shares + 0.5) - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
    # Heavy tails would flatten a lone component's slopes; in a mixture they soften the borders.
    freedom = np.where(own_size == 1, _NORMAL_TAILS, _HEAVY_TAILS)
    bank = kernels.Bank(
        starts,
        _to_lanes(centres + moves),
        _to_lanes(np.array([_inverse(root) for root in roots])),
        _to_lanes(log_heights).ravel(),
        _to_lanes(freedom).ravel(),
    )
    return Mixtures(recipes, bank)


def _inverse(root: Floats) -> Floats:
    """The inverse of ``root @ root.T``, positive definite whatever the rounding."""
    inverse_root = dtrtri(root.T)[0]
    return inverse_root @ inverse_root.T


def _to_lanes(array: Floats) -> Floats:
    """Lay one array for each component side by side. Copies fill the last block's spare lanes."""
    n_blocks = -(-len(array) // LANES)
    blocks = np.resize(array, (n_blocks, LANES, array[0].size))
    return padded(blocks.mT.reshape(-1, LANES))


def _from_lanes(lanes: Floats, n_components: int) -> Floats:
    n_blocks = -(-n_components // LANES)
    return lanes.reshape(n_blocks, -1, LANES).mT.reshape(n_blocks * LANES, -1)[:n_components]
