"""Fit a network and assess the fit, by the route that suits it."""

from typing import NamedTuple

import numpy as np

from rankfill.core.arrays import Flags, Floats
from rankfill.tasks.positioning.assessment import Assessment, Groups, arranged, assess
from rankfill.tasks.positioning.dense import DenseFit, fit_dense
from rankfill.tasks.positioning.descent import Layout
from rankfill.tasks.positioning.fitting import fit_ranges
from rankfill.tasks.positioning.network import Network
from rankfill.tasks.positioning.uncertainty import Spread


class Solved(NamedTuple):
    layout: Layout
    wild: Flags
    noise: float
    groups: Groups
    found: Assessment


def solve(
    network: Network,
    pins: Floats,
    *,
    robust: bool,
    fit_bias: bool,
    rounding: float,
    rng: np.random.Generator,
) -> Solved:
    if not fit_bias:
        dense = fit_dense(network, pins.shape[1], robust=robust, rounding=rounding, rng=rng)
        if dense is not None:
            return _all_in_place(network, dense)
    fitted = fit_ranges(network, pins, robust=robust, fit_bias=fit_bias, rounding=rounding, rng=rng)
    groups = Groups.of(network)
    layout = fitted.layout._replace(points=arranged(network, fitted.layout.points, groups))
    fitted = fitted._replace(layout=layout)
    found = assess(fitted, groups, robust=robust, fit_bias=fit_bias, rng=rng)
    return Solved(layout, fitted.verdict.wild, fitted.noise, groups, found)


def _all_in_place(network: Network, dense: DenseFit) -> Solved:
    size = network.n_points
    groups, none = Groups(np.zeros(size, np.int64), [np.arange(size)]), np.zeros(size, bool)
    layout = Layout(arranged(network, dense.points, groups), converged=True)
    nowhere = np.full(dense.points.shape, np.nan)
    found = Assessment(None, none, none, nowhere, Spread(dense.uncertainty, 0.0), tested=True)
    return Solved(layout, dense.wild, dense.noise, groups, found)
