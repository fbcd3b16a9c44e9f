"""The Gaussian prior that one side's factors share."""

from typing import NamedTuple, Self

import numpy as np

from rankfill.core.arrays import Floats
from rankfill.core.moments import Moments

_LEAST_SPREAD, _LEAST_SIZE = 1e-13, 1e-15


class Prior(NamedTuple):
    mean: Floats
    """Of shape (rank,), or (n_nodes, rank) if each node has its own."""
    precision: Floats

    @classmethod
    def ridge(cls, rank: int, penalty: float) -> Self:
        """The prior that adds ``penalty / 2`` times a factor's squared norm to the objective."""
        return cls(np.zeros(rank), penalty * np.eye(rank))

    @classmethod
    def learned(cls, factor: Floats, uncertainty: Floats | float = 0.0) -> Self:
        """The mean and covariance of the nodes' factors, given their mean own covariance."""
        return cls.matching(Moments.of(factor, uncertainty))

    @classmethod
    def matching(cls, moments: Moments) -> Self:
        mean, covariance = moments.mean, moments.scatter / moments.count
        # An offset is a direction without variance. Keep its precision finite.
        sizes = np.abs(covariance.diagonal()) + mean**2
        floor = _LEAST_SPREAD * sizes + _LEAST_SIZE * (sizes.sum() or 1.0)
        return cls(mean, np.asarray(np.linalg.inv(covariance + np.diag(floor)), float))
