"""How sure a completion is of each row and column, worked out when it is first needed."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.backends.pool import Pool
from rankfill.backends.threads import Backend
from rankfill.core.calibration import Calibration
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.factors import Factors
from rankfill.core.node_table import NodeTable
from rankfill.core.prior import Prior
from rankfill.core.report import Report
from rankfill.core.store import Store
from rankfill.solvers.posterior import Nodes, Posterior
from rankfill.strategy.wild import without_cells
from rankfill.tasks.scaling import Scaling

# Any fainter, and rounding would hide the freedom of an undetermined node.
_LEAST_NOISE = 1e-11
_ROUNDS = 4
# Variances below this share of the noise hardly change each other, so one round settles them.
_SLIGHT = 0.15


class Beliefs(NamedTuple):
    scaling: Scaling
    posterior: Posterior

    @classmethod
    def around(
        cls, entries: Entries, factors: Factors, report: Report, learned: bool, pool: Pool
    ) -> Self:
        """Pass only the variances of messages, with the factors held where the fit left them.

        A fit whose shrinkage was not `learned` may be worse than these priors would have made it.
        """
        entries = without_cells(Backend(entries), report.wild_cells).entries
        scaling = Scaling.of(entries)
        backend = Backend(scaling.scale(entries), pool)
        entries, factors = backend.entries, factors.times(1 / scaling.value)
        # Without a spare entry nothing is known of the noise, so it may be everything.
        noise = float(np.nan_to_num((report.noise / scaling.value) ** 2 / scaling.weight, nan=1.0))
        noise = max(noise, _LEAST_NOISE)
        priors = [Prior.learned(factor, noise * np.eye(factors.rank)) for factor in factors]
        variances = [np.zeros(len(entries))] * 2
        for side in (ROWS, COLS) * _ROUNDS:
            precisions = entries.weights / (noise + entries.weights * variances[1 - side])
            heard = backend.on(entries.with_weights(precisions))
            odds, covariance = heard.leverages(side, factors[1 - side], priors[side])
            variances[side] = odds / precisions
            priors[side] = Prior.learned(factors[side], covariance)
            if side == COLS and entries.weights @ sum(variances) < _SLIGHT * noise * len(entries):
                break

        states = []
        for side, (factor, prior) in enumerate(zip(factors, priors, strict=True)):
            means = np.tile(prior.mean, (len(factor) + 1, 1))
            nodes = Nodes.unmet(means, prior.precision, factors[1 - side])
            degrees = np.append(entries.degrees[side], 0)
            totals = np.bincount(entries.nodes(side), variances[side], len(degrees))
            np.divide(totals, degrees, out=nodes.uncertainty, where=degrees > 0)
            states.append(
                NodeTable(nodes._replace(factor=np.vstack([factor, prior.mean])).packed())
            )

        # Leaving an entry out grows its residual as it grows its variance.
        noises = noise / entries.weights
        spreads = noises + variances[ROWS] + variances[COLS]
        misses = backend.residuals(factors) * spreads / noises
        size = scaling.value * (backend.squares(misses) / len(entries)) ** 0.5
        if not learned and report.estimated_error > size > 0:
            misses *= report.estimated_error / size
        calibration = Calibration.of(misses, spreads)
        if noise == _LEAST_NOISE or np.isnan(report.noise):
            calibration = Calibration(np.empty(0))
        store, by_side = Store(entries, entries.shape), [prior.precision for prior in priors]
        fresh_weight = 1 / scaling.weight
        return cls(
            scaling,
            Posterior(
                store, states, by_side, noise, noise, fresh_weight, calibration, len(entries)
            ),
        )
