"""Networks with known positions, the yardstick, and the peers that `rf.locate` is run beside."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse import coo_array, csr_array, eye_array
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

import rankfill as rf


def _spiral(x, y):
    turn = np.arctan2(y - 0.5, x - 0.5) / (2 * np.pi)
    radius = np.hypot(x - 0.5, y - 0.5)
    along = np.floor(radius / 0.26 - turn) + turn
    return ((radius / 0.26 - turn) % 1 < 0.65) & (along > -0.1) & (along < 1.25)


REGIONS = {
    "square": lambda x, y: x >= 0,
    "C": lambda x, y: (x < 0.25) | (abs(y - 0.5) > 0.25),
    "S": lambda x, y: ~((abs(y - 0.3) < 0.1) & (x < 0.75) | (abs(y - 0.7) < 0.1) & (x > 0.25)),
    "ring": lambda x, y: abs(np.hypot(x - 0.5, y - 0.5) - 0.4) < 0.1,
    "four holes": lambda x, y: np.hypot(abs(x - 0.5) - 0.22, abs(y - 0.5) - 0.22) > 0.14,
    "spiral": _spiral,
}


class Survey(NamedTuple):
    truth: np.ndarray
    first: np.ndarray
    second: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, truth, pairs):
        first, second = np.transpose(pairs)
        return cls(truth, first, second, np.linalg.norm(truth[first] - truth[second], axis=1))

    @property
    def data(self):
        return rf.Observations(self.first, self.second, self.values, (len(self.truth),) * 2)

    @property
    def graph(self):
        return csr_array((self.values, (self.first, self.second)), (len(self.truth),) * 2)

    def noisy(self, share, rng):
        """Gaussian errors in proportion to each distance."""
        return self._replace(values=self.values * rng.normal(1, share, len(self.values)))

    def stretched(self, share, rng):
        """A share of the ranges made 2 to 5 times too long."""
        wild = rng.random(len(self.values)) < share
        return self._replace(values=self.values * np.where(wild, rng.uniform(2, 5, len(wild)), 1))

    def shortened(self, share, rng):
        """A share of the ranges cut to between a twentieth and a half."""
        factors = rng.uniform(0.05, 0.5, len(self.values))
        return self._replace(values=self.values * factors ** (rng.random(len(factors)) < share))

    def error(self, points, kept=slice(None)):
        """The root mean square distance from the truth, after the best rigid motion."""
        found, truth = (p[kept] - p[kept].mean(axis=0) for p in (points, self.truth))
        gaps = found @ orthogonal_procrustes(found, truth)[0] - truth
        return float(np.sqrt((gaps**2).sum(axis=1).mean()))


def within(truth, radius):
    return Survey.of(truth, KDTree(truth).query_pairs(radius, output_type="ndarray"))


def sensors(region, n_points, rng, neighbours=18):
    """Uniform points, with the radio range that gives that many neighbours; the largest group."""
    drawn = rng.random((4 * n_points, 2))
    truth = drawn[REGIONS[region](*drawn.T)][:n_points]
    reaches = KDTree(truth).query(truth, 4 * neighbours)[0][:, 1:]
    radius = np.quantile(reaches, neighbours / reaches.shape[1])
    labels = connected_components(within(truth, radius).graph)[1]
    return within(truth[labels == np.bincount(labels).argmax()], radius)


def scattered(n_points, dim, oversampling, rng):
    """Random pairs among points in a cube: `oversampling` times the degrees of freedom."""
    pairs = np.transpose(np.triu_indices(n_points, 1))
    count = int(oversampling * (n_points * dim - dim * (dim + 1) // 2))
    return Survey.of(rng.random((n_points, dim)), rng.choice(pairs, count, replace=False))


def atoms(path):
    lines = [line for line in path.read_text().splitlines() if line.startswith("ATOM")]
    return np.array([[float(line[at : at + 8]) for at in (30, 38, 46)] for line in lines])


def yardstick(survey):
    """Least squares on the ranges, started from the true positions."""
    points, (n_points, dim) = survey.truth, survey.truth.shape
    ends = np.column_stack([survey.first, survey.second])
    cols = (ends[:, :, None] * dim + np.arange(dim)).ravel()
    rows = np.repeat(np.arange(len(ends)), 2 * dim)

    def residuals(points):
        return np.linalg.norm(points[survey.first] - points[survey.second], axis=1) - survey.values

    damping, now = 1e-2, residuals(points)
    for _ in range(60):
        units = (points[survey.first] - points[survey.second]) / (now + survey.values)[:, None]
        jacobian = coo_array((np.hstack([units, -units]).ravel(), (rows, cols))).tocsc()
        normal = (jacobian.T @ jacobian + damping * eye_array(n_points * dim)).tocsc()
        trial = points - spsolve(normal, jacobian.T @ now).reshape(-1, dim)
        gain = 1 - (residuals(trial) ** 2).sum() / ((now**2).sum() or 1.0)
        if gain > 0:
            points, now = trial, residuals(trial)
        if abs(gain) < 1e-6:
            break
        damping = max(damping / 10, 1e-9) if gain > 0 else damping * 30
    return points


def smacof_peer(survey):
    """Shortest paths, then scikit-learn's MDS from its classical start."""
    from sklearn.manifold import MDS

    scaling = MDS(survey.truth.shape[1], metric="precomputed", init="classical_mds", n_init=1)
    return scaling.fit_transform(_paths(survey))


def classical_peer(survey):
    """Shortest paths, then scikit-learn's classical scaling alone."""
    from sklearn.manifold import ClassicalMDS

    return ClassicalMDS(survey.truth.shape[1], metric="precomputed").fit_transform(_paths(survey))


def _paths(survey):
    paths = shortest_path(survey.graph, directed=False)
    return np.minimum(paths, paths.T)


def sdp_peer(survey, spread=0.01):
    """The semidefinite relaxation with a reward for spreading out, by cvxpy and SCS."""
    import cvxpy as cp

    (n_points, dim), unit = survey.truth.shape, survey.values.mean()
    gram = cp.Variable((n_points, n_points), PSD=True)
    own = cp.diag(gram)
    squares = own[survey.first] + own[survey.second] - 2 * gram[survey.first, survey.second]
    misfit = cp.norm1(squares - (survey.values / unit) ** 2)
    cp.Problem(cp.Minimize(misfit - spread * cp.trace(gram)), [cp.sum(gram) == 0]).solve(cp.SCS)
    spreads, axes = np.linalg.eigh(gram.value)
    return unit * axes[:, -dim:] * np.sqrt(spreads[-dim:].clip(0))
