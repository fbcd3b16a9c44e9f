import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(12)


@pytest.fixture
def low_rank(rng):
    def make(n_rows, n_cols, rank, noise=0.0):
        table = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_cols))
        return table + noise * rng.normal(size=table.shape)

    return make


@pytest.fixture
def hide(rng):
    def blank(table, share=0.3):
        return np.where(rng.random(table.shape) < share, np.nan, table)

    return blank
