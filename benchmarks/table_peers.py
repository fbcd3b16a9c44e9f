"""Other imputers. Each gets standardised columns, which suits them all better than raw ones."""

import warnings

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.preprocessing import StandardScaler


def _standardised(fill, table):
    scaler = StandardScaler()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return scaler.inverse_transform(fill(scaler.fit_transform(table)))


def knn(table):
    return _standardised(KNNImputer().fit_transform, table)


def iterative(table):
    return _standardised(IterativeImputer(random_state=0).fit_transform, table)


def forest(table):
    """As in missForest. Splits try every column, or past 100 columns the square root of them."""
    tried = 1.0 if table.shape[1] <= 100 else "sqrt"
    trees = ExtraTreesRegressor(30, max_features=tried, random_state=0)
    return _standardised(IterativeImputer(trees, random_state=0).fit_transform, table)


def soft_impute(table):
    """Mazumder, Hastie and Tibshirani's method, its shrinkage tuned on a tenth of the cells."""

    def path(values, shrinkages):
        gaps, estimate = np.isnan(values), np.zeros(values.shape)
        for shrinkage in shrinkages:
            for _ in range(100):
                u, s, vt = np.linalg.svd(np.where(gaps, estimate, values), full_matrices=False)
                previous, estimate = estimate, u * np.maximum(s - shrinkage, 0) @ vt
                if np.linalg.norm(estimate - previous) <= 1e-3 * shrinkage:
                    break
            yield estimate

    def tuned(values):
        held = (np.random.default_rng(2024).random(values.shape) < 0.1) & ~np.isnan(values)
        shrinkages = np.linalg.norm(np.nan_to_num(values), 2) * np.geomspace(0.5, 1e-4, 18)
        errors = []
        for estimate in path(np.where(held, np.nan, values), shrinkages):
            errors.append(np.mean((estimate - values)[held] ** 2))
            if len(errors) > np.argmin(errors) + 2:
                break
        *_, estimate = path(values, shrinkages[: np.argmin(errors) + 1])
        return np.where(np.isnan(values), estimate, values)

    return _standardised(tuned, table)


def interpolation(table):
    """Straight lines down each column, level past its ends."""
    import pandas as pd

    return pd.DataFrame(table).interpolate(limit_direction="both").to_numpy()


PEERS = {
    "KNNImputer": knn,
    "IterativeImputer": iterative,
    "SoftImpute": soft_impute,
    "forest": forest,
}
