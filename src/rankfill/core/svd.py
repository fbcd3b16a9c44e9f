"""A dense SVD that always converges."""

import numpy as np
import scipy.linalg

from rankfill.core.arrays import Floats


def thin_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and Vᵀ. LAPACK's fast driver now and then fails on a cluster of tiny values."""
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
