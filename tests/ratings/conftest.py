import copy

import pytest

import rankfill as rf
from benchmarks.rating_sets import synthetic


@pytest.fixture(scope="session")
def split():
    ratings = synthetic(400, 300, 36_000, 0, tastes=4)
    return ratings.take(slice(24_000)), ratings.take(slice(24_000, None))


@pytest.fixture(scope="session")
def shared_model(split):
    return rf.Recommender().fit(*split[0])


@pytest.fixture
def model(shared_model):
    return copy.deepcopy(shared_model)


@pytest.fixture
def two_camps():
    users, items = [user for user in "abcd" for _ in range(4)], list("wxyz") * 4
    return rf.Recommender().fit(users, items, [5, 5, 1, 1] * 2 + [1, 1, 5, 5] * 2)
