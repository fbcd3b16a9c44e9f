"""The recommender beside Surprise, cmfrec, myFM and implicit, with default settings, one thread."""

import contextlib
import io
import multiprocessing
import resource
from collections import deque

import numpy as np
import scipy.sparse as sp

import rankfill as rf
from benchmarks import rating_peers as peers
from benchmarks.common import run_cases, timed
from benchmarks.rating_sets import movielens, synthetic


def _ours(train, test):
    rf.Recommender(threads=1).fit(*train.take(slice(1000)))  # Load the kernels.
    model, seconds = timed(rf.Recommender(threads=1).fit, *train)
    return model, test.rmse(model.predict(test.users, test.items)), seconds


def _beside(name, peer, train, test, error, seconds, speed_up=None):
    with contextlib.redirect_stderr(io.StringIO()):
        predictions, their_seconds = peer(train, test)
    ratio, their_error = their_seconds / seconds, test.rmse(predictions)
    return (
        f"beside {name}",
        "lower error" + (f", {speed_up}x faster" if speed_up else ""),
        f"RMSE {their_error:.4f} in {their_seconds:.1f} s: {ratio:.1f}x",
        error < their_error and ratio >= (speed_up or 0),
    )


def stated_split(_):
    if (loaded := movielens()) is None:
        return
    train, test = loaded[0].split(0)
    _, error, seconds = _ours(train, test)
    yield "ml-latest-small", "RMSE 0.811 or less", f"{error:.4f} in {seconds:.2f} s", error <= 0.811
    for name, peer, speed_up in (
        ("Surprise SVD", peers.surprise_svd, None),
        ("cmfrec, tuned", peers.tuned_cmfrec, None),
        ("myFM, rank 10", peers.plain_myfm, 4),
        ("myFM with implicit features", peers.implicit_myfm, 10),
    ):
        yield _beside(name, peer, train, test, error, seconds, speed_up)


def million(rng):
    train, test = synthetic(6000, 3700, 1_000_000, rng).split(0)
    model, error, seconds = _ours(train, test)
    measured = f"rank {model.report.rank}, RMSE {error:.4f} in {seconds:.1f} s"
    yield "1M synthetic ratings, 6,000 × 3,700", "the rank grows", measured, model.report.rank >= 20
    yield _beside("myFM, rank 10", peers.plain_myfm, train, test, error, seconds, 10)


def _recalls(model, train, test):
    """Mean share of held-out ratings of 4 and up in a user's top 10: ours and popularity's."""
    liked, popular = test.take(test.values >= 4), np.argsort(-np.bincount(train.items))
    recalls = []
    for user, ranked in model.recommend_many(np.unique(liked.users)):
        wanted = liked.items[liked.users == user]
        unseen = popular[~np.isin(popular, train.items[train.users == user])]
        recalls.append(
            [np.isin(wanted, top).mean() for top in ([item for item, _ in ranked], unseen[:10])]
        )
    return np.mean(recalls, axis=0)


def ten_splits(rng):
    if (loaded := movielens()) is None:
        return
    errors, covers, recalls = [], [], []
    for seed in rng.integers(2**32, size=10):
        train, test = loaded[0].split(seed)
        model, error, _ = _ours(train, test)
        low, high = model.interval(test.users, test.items, 0.9)
        inside, activity = (low <= test.values) & (test.values <= high), np.bincount(train.users)
        quartiles = np.searchsorted(np.quantile(activity, [0.25, 0.5, 0.75]), activity[test.users])
        errors.append((model.report.estimated_error, error))
        covers.append([inside.mean(), *np.bincount(quartiles, inside) / np.bincount(quartiles)])
        recalls.append(_recalls(model, train, test))
    (reported, real), (overall, *parts), (ours, popular) = (
        np.mean(each, axis=0) for each in (errors, covers, recalls)
    )
    yield (
        "90% intervals, ten splits",
        "88 to 92%; 86 to 94% by quartile of users",
        f"{overall:.1%}; " + ", ".join(f"{part:.1%}" for part in parts),
        0.88 <= overall <= 0.92 and all(0.86 <= part <= 0.94 for part in parts),
    )
    yield (
        "reported error",
        "within 0.01 of the test's",
        f"{reported:.4f} and {real:.4f}",
        abs(reported - real) <= 0.01,
    )
    yield (
        "recall in the top 10",
        "above popularity",
        f"{ours:.3f} and {popular:.3f}",
        ours > popular,
    )


def _fit_and_rank(ratings):
    model = rf.Recommender(threads=1).fit(*ratings)
    model.recommend(model.users[0])
    _, seconds = timed(deque, model.recommend_many(), maxlen=0)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def top_ten_for_all(rng):
    n_users, n_items = 200_000, 100_000
    ratings = synthetic(n_users, n_items, 1_000_000, rng)
    # Give every user and item a rating, so that all of them are in the model.
    ratings.users[:n_users], ratings.items[-n_items:] = np.arange(n_users), np.arange(n_items)
    with multiprocessing.get_context("forkserver").Pool(1) as pool:  # Its own peak memory.
        seconds, gibibytes = pool.apply(_fit_and_rank, [ratings])
    theirs = peers.implicit_top_ten_seconds(
        sp.csr_matrix((ratings.values, (ratings.users, ratings.items)))
    )
    yield (
        "top 10 for 200,000 users over 100,000 items",
        "under 2 GiB, no slower than implicit",
        f"{gibibytes:.2f} GiB with the fit; {seconds:.1f} s and {theirs:.1f} s",
        gibibytes < 2 and seconds <= theirs,
    )


if __name__ == "__main__":
    run_cases(__doc__, [stated_split, million, ten_splits, top_ten_for_all])
