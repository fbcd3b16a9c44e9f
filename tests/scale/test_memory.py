"""What cannot fit is refused before any of it is allocated."""

import numpy as np
import pytest

import rankfill as rf
from rankfill.core import memory


def test_a_fit_too_large_for_any_machine():
    huge = rf.Observations([0, 1], [0, 1], [1.0, 2.0], shape=(10**8, 10**8))
    with pytest.raises(rf.RankfillError, match=r"needs about [\d,.]+ GiB.*Lower the rank"):
        rf.complete(huge, rank=10_000)


def test_a_dense_result_too_large():
    nodes = np.arange(50) * 10_000
    fit = rf.complete(rf.Observations(nodes, nodes[::-1], nodes + 1.0), rank=1)
    for dense in (fit.to_dense, fit.filled):
        with pytest.raises(rf.RankfillError, match=r"490,001 x 490,001 .* GiB.*predict"):
            dense()


def test_ratings_are_measured_against_what_is_free(ratings, monkeypatch):
    monkeypatch.setattr(memory, "_TRIFLE", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 2**20)
    with pytest.raises(rf.RankfillError, match=r"39,600 entries .* and 1 MiB is free"):
        rf.Recommender().fit(*ratings[0])
