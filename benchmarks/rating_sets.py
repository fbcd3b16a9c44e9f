"""Ratings to measure on: MovieLens, and synthetic sets of any size."""

from typing import NamedTuple

import numpy as np

from benchmarks.common import data_folder


class Ratings(NamedTuple):
    users: np.ndarray
    items: np.ndarray
    values: np.ndarray

    def take(self, places):
        return Ratings(*(column[places] for column in self))

    def split(self, seed):
        """Training and test sets; the test set is the first tenth of a seeded permutation."""
        order = np.random.default_rng(seed).permutation(len(self.values))
        return self.take(order[len(order) // 10 :]), self.take(order[: len(order) // 10])

    def rmse(self, predictions):
        clipped = np.clip(predictions, self.values.min(), self.values.max())
        return float(np.sqrt(np.mean((clipped - self.values) ** 2)))


def movielens():
    """GroupLens's ml-latest-small, with ids renumbered, and its timestamps; or None."""
    if data_folder() is None:
        print("| ml-latest-small | | skipped: RANKFILL_DATA is not set | |")
        return None
    table = np.loadtxt(data_folder() / "ml-latest-small/ratings.csv", delimiter=",", skiprows=1)
    users, items = (np.unique(table[:, k], return_inverse=True)[1] for k in (0, 1))
    return Ratings(users, items, table[:, 2]), table[:, 3]


def synthetic(n_users, n_items, count, rng, tastes=30):
    """One to five stars, from tastes of falling strength, with log-normal counts.

    People lean towards rating what they like, and noise differs from person to person.
    """
    rng = np.random.default_rng(rng)
    strengths = 0.3 / np.arange(1, tastes + 1) ** 0.6
    people = (rng.standard_normal((n_users, tastes)) * strengths).astype(np.float32)
    things = rng.standard_normal((n_items, tastes), np.float32)
    activity, fame = rng.lognormal(0, 1.0, n_users), rng.lognormal(0, 1.5, n_items)
    user_offsets = 0.4 * rng.standard_normal(n_users)
    item_offsets = 0.1 * np.log(fame) + 0.35 * rng.standard_normal(n_items)
    keys = np.empty(0, np.int64)
    while len(keys) < count:
        size = 2 * (count - len(keys)) + 1000
        users = rng.choice(n_users, size, p=activity / activity.sum())
        items = rng.choice(n_items, size, p=fame / fame.sum())
        leaning = np.einsum("er,er->e", people[users, :8], things[items, :8])
        chosen = rng.random(size) < 1 / (1 + np.exp(-2 * leaning))
        keys = np.union1d(keys, users[chosen] * n_items + items[chosen])
    users, items = np.divmod(rng.permutation(keys)[:count], n_items)
    noise = 0.7 * rng.lognormal(0, 0.2, n_users)[users] * rng.standard_normal(count)
    liking = np.einsum("er,er->e", people[users], things[items])
    stars = 3.3 + user_offsets[users] + item_offsets[items] + liking + noise
    return Ratings(users, items, np.clip(np.round(stars), 1, 5))
