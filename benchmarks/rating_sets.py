"""Ratings to measure on: MovieLens, and synthetic sets of any size."""

from itertools import pairwise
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


class _Population:
    """People and things with tastes of falling strength, and log-normal counts of ratings."""

    def __init__(self, n_users, n_items, skews, rng, tastes=30):
        self.rng = rng
        strengths = 0.3 / np.arange(1, tastes + 1) ** 0.6
        self.people = (rng.standard_normal((n_users, tastes)) * strengths).astype(np.float32)
        self.things = rng.standard_normal((n_items, tastes), np.float32)
        self.activity = rng.lognormal(0, skews[0], n_users)
        self.fame = rng.lognormal(0, skews[1], n_items)
        self.user_offsets = 0.4 * rng.standard_normal(n_users)
        self.item_offsets = 0.1 * np.log(self.fame) + 0.35 * rng.standard_normal(n_items)

    def keys(self, users):
        """An item for each of these users, who lean towards what they like; half are dropped."""
        items = self.rng.choice(len(self.fame), len(users), p=self.fame / self.fame.sum())
        leaning = np.einsum("er,er->e", self.people[users, :8], self.things[items, :8])
        chosen = self.rng.random(len(users)) < 1 / (1 + np.exp(-2 * leaning))
        return users[chosen] * len(self.fame) + items[chosen]

    def rate(self, keys, noise_levels):
        users, items = np.divmod(keys, len(self.fame))
        noise = noise_levels[users] * self.rng.standard_normal(len(keys))
        liking = np.einsum("er,er->e", self.people[users], self.things[items])
        stars = 3.3 + self.user_offsets[users] + self.item_offsets[items] + liking + noise
        return Ratings(users, items, np.clip(np.round(stars), 1, 5))

    def noise_levels(self):
        return 0.7 * self.rng.lognormal(0, 0.2, len(self.people))


def synthetic(n_users, n_items, count, rng, tastes=30):
    """One to five stars. Noise differs from person to person."""
    rng = np.random.default_rng(rng)
    population, keys = _Population(n_users, n_items, (1.0, 1.5), rng, tastes), np.empty(0, np.int64)
    chances = population.activity / population.activity.sum()
    while len(keys) < count:
        users = rng.choice(n_users, 2 * (count - len(keys)) + 1000, p=chances)
        keys = np.union1d(keys, population.keys(users))
    return population.rate(rng.permutation(keys)[:count], population.noise_levels())


def netflix_like(count, rng):
    """Training ratings in random order, and a hundredth as many to test on.

    A hundred million have the Netflix Prize's 480,000 users and 17,800 films, and about its
    skew: there, the median user has 96 ratings, the median film 561, and the top film 233,000.
    Smaller sets have the same density.
    """
    rng, shrink, total = np.random.default_rng(rng), (count / 1e8) ** 0.5, count + count // 100
    n_users, n_items = round(480_000 * shrink), round(17_800 * shrink)
    population = _Population(n_users, n_items, (1.4, 2.4), rng)
    np.minimum(population.fame, np.quantile(population.fame, 0.997), out=population.fame)
    noise_levels, parts = population.noise_levels(), []
    edges = np.linspace(0, n_users, 2 + total // 500_000).astype(int)
    for first, last in pairwise(edges):
        quota = total * last // n_users - total * first // n_users
        activity, keys = population.activity[first:last], np.empty(0, np.int64)
        while len(keys) < quota:
            draws = rng.poisson(activity / activity.sum() * (2.5 * (quota - len(keys)) + 1000))
            keys = np.sort(np.append(keys, population.keys(np.arange(first, last).repeat(draws))))
            keys = keys[np.diff(keys, prepend=-1) > 0]
        users, items, stars = population.rate(rng.permutation(keys)[:quota], noise_levels)
        parts.append((users.astype(np.int32), items.astype(np.int32), stars.astype(np.float32)))
    every = Ratings(*map(np.concatenate, zip(*parts, strict=True))).take(rng.permutation(total))
    return every.take(slice(count)), every.take(slice(count, None))
