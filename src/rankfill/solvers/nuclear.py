"""Nuclear-norm minimisation by the method of multipliers, on factors whose rank adapts."""

import math

import numpy as np

from rankfill.backends.threads import Backend
from rankfill.core.arrays import Floats
from rankfill.core.entries import COLS, ROWS
from rankfill.core.factors import Factors
from rankfill.core.prior import Prior
from rankfill.core.svd import thin_svd
from rankfill.solvers.loop import Iterate, Run
from rankfill.solvers.objective import assess

_FEWEST_PROBES = 6
# Before finishing, the probes get a power step for so many rows of the shorter side, up to a limit.
_ROWS_PER_POWER_STEP, _MOST_POWER_STEPS = 20, 40
# The softness starts near the data's spectral norm, and falls to this share of it in any case.
_USUAL_SOFTNESS, _COOLING, _NUDGE = 0.02, 0.5, 0.8
# A penalty shrinks too, so the softness may fall faster and need not fall as far.
_SOFTNESS_IF_PENALISED, _COOLING_IF_PENALISED = 0.05, 0.3
# The misfit is kept between these multiples of the move.
_LEAST_LAG, _MOST_LAG = 1.0, 3.0
# Above this rank, over the root of the density, a sweep costs more than the steps that it saves.
_MOST_SWEPT_RANK = 100
# Rough convergence: the relative misfit, and the distance from a subgradient per direction.
_ROUGH_MISFIT, _ROUGH_SLOPE = 3e-5, 1e-2


class NuclearNorm:
    """Minimise ‖X‖* subject to X = A on the entries or, with a penalty λ, minimise half the
    weighted squared error plus λ‖X‖*.

    With multipliers Y and a softness μ, a step lowers the augmented Lagrangian ``½‖A + μY − X‖² +
    (λ + μ)‖X‖*`` twice, then updates Y. First singular values are shrunk, which adds and drops
    directions; then a sweep of alternating least squares turns those that remain, and is repeated
    with the new Y. The matrix is never built. A step costs O(n_entries * rank² + (m + n) * rank³),
    or one power of the rank less at high ranks, where the sweep is left out.

    The score is the distance from the optimality conditions, in units of their tolerances.
    """

    name = "nuclear"

    def __init__(self, backend: Backend, run: Run, penalty: float = 0.0) -> None:
        entries = backend.entries
        self._backend = backend
        self._run = run
        self._penalty = penalty
        self._factors = Factors.zeros(entries.shape)
        self._fitted = np.zeros(len(entries))
        self._multipliers = np.zeros(len(entries))
        self._probes = np.zeros((entries.shape[COLS], 0))
        self._length = 1 / entries.density
        self._softness = math.sqrt(len(entries)) * sum(size**-0.5 for size in entries.shape)
        usual = _SOFTNESS_IF_PENALISED if penalty else _USUAL_SOFTNESS
        self._usual_softness = usual * self._softness
        self._steps_level = 0

    def step(self) -> Iterate:
        backend, entries = self._backend, self._backend.entries
        targets = entries.values + self._softness * self._multipliers
        shrinkage = self._penalty + self._softness
        slope = self._shrink(targets, shrinkage, turning=not self._sweeps)
        if self._sweeps and self._factors.rank:
            self._sweep(targets, shrinkage)
            if self._softness <= self._usual_softness:  # By now the rank seldom changes.
                targets = entries.values + self._softness * (targets - self._fitted) / shrinkage
                self._sweep(targets, shrinkage)
        self._multipliers = (targets - self._fitted) / shrinkage
        residuals = entries.values - self._fitted
        misfit = math.sqrt(backend.squares(residuals - self._penalty * self._multipliers))
        self._adapt_softness(misfit, slope * shrinkage)
        reached = assess(backend, self._factors, 0.0, backend.squares(residuals))
        return self._judged(reached, misfit / math.sqrt(len(entries)), slope)

    @property
    def _sweeps(self) -> bool:
        return self._factors.rank <= _MOST_SWEPT_RANK / math.sqrt(self._backend.entries.density)

    def _shrink(self, targets: Floats, shrinkage: float, turning: bool) -> float:
        """A proximal gradient step, within the span of the factors and of a few probes.

        The probes carry a power iteration from step to step, so they find the strongest
        directions that the factors lack. If `turning`, the span also holds the factors' own
        gradients. Returns the size of the step per unit of length and shrinkage.
        """
        backend, (left, right), rank = self._backend, self._factors, self._factors.rank
        pull = backend.entries.weights * (targets - self._fitted)
        missing = _FEWEST_PROBES + rank // 8 - self._probes.shape[1]
        probes = np.hstack([self._probes, self._run.rng.standard_normal((len(right), missing))])
        if self._steps_level == 1:
            probes = self._sharpened(probes, pull)
        if turning:  # With no sweep to calm them, longer steps set the multipliers swinging.
            self._length = min(self._length, 1.0)
            probes = np.hstack([right, probes])
        u = np.linalg.qr(np.hstack([left, backend.multiply(ROWS, pull, probes)])).Q
        pulled = backend.multiply(COLS, pull, u)
        v = np.linalg.qr(np.hstack([right, pulled[:, 0 if turning else -probes.shape[1] :]])).Q
        here, descent = (u.T @ left) @ (right.T @ v), pulled.T @ v
        while True:
            length = self._length
            inner, sizes, outer = thin_svd(here + length * descent)
            roots = np.sqrt(sizes[sizes > length * shrinkage] - length * shrinkage)
            core = Factors(inner[:, : len(roots)] * roots, outer[: len(roots)].T * roots)
            factors = Factors(u @ core.left, v @ core.right)
            fitted = backend.sample(factors)
            move = float(np.linalg.norm(core.left @ core.right.T - here))
            safe = length * backend.entries.weights.max() <= 1
            if safe or length * backend.squares(fitted - self._fitted) <= move**2:
                break
            self._length /= 2
        self._length = min(1.1 * length, 1 / backend.entries.density)
        self._factors, self._fitted = factors, fitted
        self._probes = v @ outer[len(roots) :][: _FEWEST_PROBES + len(roots) // 8].T
        return move / (length * shrinkage)

    def _sharpened(self, probes: Floats, pull: Floats) -> Floats:
        """Search harder for a missing direction: a large matrix hides one that is barely due."""
        backend, known = self._backend, np.linalg.qr(self._factors.right).Q
        for _ in range(min(min(backend.entries.shape) // _ROWS_PER_POWER_STEP, _MOST_POWER_STEPS)):
            probes = np.linalg.qr(probes - known @ (known.T @ probes)).Q
            probes = backend.multiply(COLS, pull, backend.multiply(ROWS, pull, probes))
        return probes

    def _sweep(self, targets: Floats, shrinkage: float) -> None:
        shifted = self._backend.on(self._backend.entries.with_values(targets))
        prior = Prior.ridge(self._factors.rank, shrinkage)
        left = shifted.solve(ROWS, self._factors.right, prior).factor
        self._factors = Factors(left, shifted.solve(COLS, left, prior).factor)
        self._fitted = self._backend.sample(self._factors)

    def _adapt_softness(self, misfit: float, move: float) -> None:
        """Too soft, and the multipliers lag behind; too hard, and the matrix crawls."""
        if self._softness > self._usual_softness:
            self._softness *= _COOLING_IF_PENALISED if self._penalty else _COOLING
        elif misfit > _MOST_LAG * move:
            self._softness *= _NUDGE
        elif misfit < _LEAST_LAG * move:
            self._softness = min(self._softness / _NUDGE, self._usual_softness)

    def _judged(self, reached: Iterate, misfit: float, slope: float) -> Iterate:
        """Rough convergence will do, unless the rank is low enough for this to be a recovery."""
        tol, rank = self._run.tol, reached.factors.rank
        strictness = min(tol / Run.tol, 1.0)
        # Without sweeps the steps are short, and so understate the distance left.
        rough_slope = _ROUGH_SLOPE / (1 if self._sweeps else 10)
        slope /= math.sqrt(max(rank, 1)) * max(strictness * rough_slope, 1e-10)
        score = max(misfit / max(tol, strictness * _ROUGH_MISFIT, 1e-14), slope)
        self._steps_level = self._steps_level + 1 if slope <= 1 else 0
        least = self._steps_level > 1
        may_be_exact = not self._penalty and self._backend.entries.spare(rank) >= 0
        # Matching the entries is not enough: the loop must not stop before the norm is least.
        error = reached.error if least else max(reached.error, 2 * tol)
        settled = least and score <= 1 and not may_be_exact
        return reached._replace(error=error, score=score, settled=settled)
