"""Make the terms Ω-orthogonal, and UᵀU as diagonal as that allows."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rankfill.core.arrays import Floats
from rankfill.paper.extended_svd_terms import Terms

# Short rounds, since the units of a step go stale as the terms turn.
STEPS_PER_ROUND = 25
PENALTIES = np.geomspace(1.0, 500.0, 50)
MAX_ROUNDS = 160
MEMORY = 8
MAX_NEWTON_STEPS = 100
MAX_STEPS_FOR_ALL_FOUR = 20
WITHIN_REACH = 0.5
LONGEST_NEWTON_STEP = 0.3
MAX_RETREATS = 16
NEGLIGIBLE = 1e-11
# From here Newton's method finishes sooner than descent.
CLOSE = 1e-4


def diagonalise(terms: Terms) -> Terms:
    """Lower UᵀU off its diagonal while driving the overlaps near 0, by the method of multipliers.

    The number of steps is bounded whatever the size, so this takes O(n⁴) operations.
    """
    # Overlaps are sums over the missing entries, so few missing entries make them small.
    penalties = PENALTIES / min(0.5, 1 - terms.pattern.mask.mean())
    multipliers = np.zeros_like(terms.overlaps)
    stage = 0
    for _ in range(MAX_ROUNDS):
        before = np.linalg.norm(terms.u_products)
        if stage == len(penalties) or before + np.linalg.norm(terms.overlaps) < CLOSE:
            break
        terms = _descend(terms, _Lagrangian(multipliers, penalties[stage]))
        multipliers = multipliers + penalties[stage] * terms.overlaps
        # A higher penalty slows the descent, so it waits while UᵀU is improving quickly.
        if np.linalg.norm(terms.u_products) > 0.9 * before:
            stage += 1
    return terms


def remove_overlaps(terms: Terms) -> Terms:
    """Bring the overlaps to 0, and the off-diagonal part of UᵀU too where that is within reach."""
    enough_unknowns = len(terms.pattern.missing[0]) >= len(terms.pattern.pairs[0])
    if enough_unknowns and np.linalg.norm(terms.u_products) < WITHIN_REACH:
        solved, size = _newton(terms, with_u=True, max_steps=MAX_STEPS_FOR_ALL_FOUR)
        if size <= NEGLIGIBLE:
            return solved
    return _newton(terms, with_u=False, max_steps=MAX_NEWTON_STEPS)[0]


def _newton(terms: Terms, with_u: bool, max_steps: int) -> tuple[Terms, float]:
    """The closest terms met by least-norm Newton steps, each O(n⁶), and their residual's norm.

    A step may raise the residual: insisting on descent gets caught in minima as low as 1e-7.
    """
    pairs = terms.pattern.pairs
    closest, least = terms, np.inf
    for _ in range(max_steps):
        residual = terms.overlaps[pairs]
        if with_u:
            residual = np.concatenate([residual, terms.u_products[pairs]])
        size = float(np.linalg.norm(residual))
        if size < least:
            closest, least = terms, size
        if not size > NEGLIGIBLE:
            break
        try:
            jacobian = terms.overlap_jacobian()
            if with_u:
                jacobian = np.vstack([jacobian, terms.u_product_jacobian()])
            terms = _newton_step(terms, residual, jacobian)
        except np.linalg.LinAlgError:
            break
    return closest, least


def _newton_step(terms: Terms, residual: Floats, jacobian: Floats) -> Terms:
    units = terms.step_units()
    jacobian *= units
    normal = jacobian @ jacobian.T
    # With few entries missing the Jacobian is singular at the answer, hence the damping.
    damping = 0.1 * (residual @ residual) + 1e-14 * normal.diagonal().max()
    normal[np.diag_indices_from(normal)] += damping
    factor = cho_factor(normal.T, overwrite_a=True, check_finite=False)
    step = -cho_solve(factor, residual, check_finite=False) @ jacobian
    return terms.moved(units * step / max(1.0, float(np.linalg.norm(step)) / LONGEST_NEWTON_STEP))


@dataclass(frozen=True)
class _Lagrangian:
    multipliers: Floats
    penalty: float

    def value(self, terms: Terms) -> float:
        # Products rather than cosines: huge missing entries would make every cosine small.
        shifted = terms.overlaps + self.multipliers / self.penalty
        products = terms.u_products
        return float(np.vdot(products, products) + self.penalty * np.vdot(shifted, shifted)) / 4

    def gradient(self, terms: Terms) -> Floats:
        return terms.gradient(self.multipliers + self.penalty * terms.overlaps, terms.u_products)


def _descend(terms: Terms, objective: _Lagrangian) -> Terms:
    """One round of L-BFGS. SciPy's needs fixed coordinates; these move with the terms."""
    units = terms.step_units()
    value, gradient = objective.value(terms), units * objective.gradient(terms)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    for _ in range(STEPS_PER_ROUND):
        step = _quasi_newton_step(gradient, history) if history else -gradient / objective.penalty
        step /= max(1.0, float(np.linalg.norm(step)))
        for _ in range(MAX_RETREATS):
            try:
                trial = terms.moved(units * step)
            except np.linalg.LinAlgError:
                trial = terms
            if (trial_value := objective.value(trial)) < value + 1e-4 * (step @ gradient):
                break
            step /= 3
        else:
            break
        trial_gradient = units * objective.gradient(trial)
        change = trial_gradient - gradient
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
        terms, value, gradient = trial, trial_value, trial_gradient
    return terms


def _quasi_newton_step(gradient: Floats, history: Sequence[tuple[Floats, Floats, float]]) -> Floats:
    direction, shares = -gradient, []
    for step, change, curvature in reversed(history):
        shares.append(step @ direction / curvature)
        direction -= shares[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / (change @ change)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - change @ direction / curvature) * step
    return direction
