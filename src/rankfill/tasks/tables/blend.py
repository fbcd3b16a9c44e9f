"""Weights for rival predictions, from their errors on held-out cells."""

import numpy as np

from rankfill.core.arrays import Floats, Indices

# How firmly a group keeps to the weights of all groups, and those to equal weights, in cells.
_GROUP_PRIOR, _POOLED_PRIOR = 50.0, 50.0
_STEPS = 150
_TAME_SHARE = 0.99


def blend_weights(errors: Floats, groups: Indices, n_groups: int) -> Floats:
    """Weights (rival, group), never negative and of sum 1, from errors (rival, cell)."""
    if len(errors) == 1:
        return np.ones((1, n_groups))
    counts = np.bincount(groups, minlength=n_groups)
    parts = np.split(errors[:, np.argsort(groups, kind="stable")], np.cumsum(counts)[:-1], axis=1)
    grams = np.array([part @ part.T for part in parts])
    equal = np.full(len(errors), 1 / len(errors))
    pooled = _least_on_simplex(grams.sum(axis=0)[None], equal, _POOLED_PRIOR / (counts.sum() + 1))
    return _least_on_simplex(grams, pooled[0], _GROUP_PRIOR / (counts[:, None] + 1)).T


def blended_loss(weights: Floats, errors: Floats) -> float:
    """The sum of squares, from weights and errors of shape (rival, cell)."""
    return float(((weights * errors).sum(axis=0) ** 2).sum())


def tamed(errors: Floats) -> Floats:
    """Shrink the few cells that most rivals miss by far, which would decide for all the others."""
    typical = np.median(np.abs(errors), axis=0) + 1e-300
    return errors * np.minimum(np.quantile(typical, _TAME_SHARE) / typical, 1.0)


def _least_on_simplex(grams: Floats, prior: Floats, firmness: Floats) -> Floats:
    """For each G, minimise wᵀGw over the best rival's, plus firmness · ‖w − prior‖².

    Each step moves weight between the pair of rivals for which that gains most.
    """
    every, losses = np.arange(len(grams)), grams.diagonal(0, 1, 2)
    best = np.maximum(losses.min(axis=1), 1e-30 * losses.max(axis=1) + 1e-300)
    curvature = grams / best[:, None, None] + np.asarray(firmness)[..., None] * np.eye(len(prior))
    own = curvature.diagonal(0, 1, 2)
    bends = np.maximum(own[:, :, None] + own[:, None] - 2 * curvature, 1e-12)
    weights = np.eye(len(prior))[losses.argmin(axis=1)]
    for _ in range(_STEPS):
        slopes = (curvature @ weights[:, :, None])[:, :, 0] - firmness * prior
        falls = slopes[:, :, None] - slopes[:, None]
        moves = np.clip(falls / bends, 0.0, weights[:, :, None])
        gains = (moves * (2 * falls - moves * bends)).reshape(len(grams), -1)
        if gains.max() < 1e-6:
            break
        source, target = np.divmod(gains.argmax(axis=1), len(prior))
        moved = moves[every, source, target]
        weights[every, source] -= moved
        weights[every, target] += moved
    return weights
