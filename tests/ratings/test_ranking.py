import numpy as np
import pytest

import rankfill as rf
from benchmarks.rating_sets import synthetic


def items_of(ranked):
    return [item for item, _ in ranked]


def test_the_top_few_are_the_head_of_the_full_list():
    """A short list stops searching early; a full one cannot."""
    train = synthetic(200, 4000, 20_000, 1)
    model = rf.Recommender().fit(*train)
    short = dict(model.recommend_many(n=5))
    assert list(short) == model.users
    for user in model.users[:20]:
        full = model.recommend(user, n=10**9)
        assert set(items_of(full)) == set(model.items) - set(train.items[train.users == user])
        assert (np.diff([score for _, score in full]) <= 0).all()
        assert items_of(short[user]) == items_of(full[:5])


def test_candidates_and_exclusions(model):
    user = model.users[0]
    top = items_of(model.recommend(user, 6))
    assert items_of(model.recommend(user, 4, exclude=top[:2])) == top[2:]
    chosen = model.recommend(
        user, candidates=["brand new", top[4], top[1], top[0]], exclude=[top[0]]
    )
    assert items_of(chosen) == [top[1], top[4], "brand new"]
    assert model.recommend(user, candidates=[]) == []


def test_one_enthusiast_does_not_make_a_hit(split):
    train = split[0]
    model = rf.Recommender().fit([*train.users, 0], [*train.items, "obscure"], [*train.values, 5])
    assert not any("obscure" in items_of(ranked) for _, ranked in model.recommend_many(n=3))


def test_who_rated_what_guides_lists_and_likeness():
    """Two crowds keep to their own items, and the ratings themselves say nothing."""
    rng = np.random.default_rng(2)
    users = rng.integers(200, size=3000)
    items = 2 * rng.integers(50, size=3000) + users % 2
    model = rf.Recommender().fit(users, items, rng.integers(1, 6, 3000))
    own = [item % 2 == user % 2 for user, ranked in model.recommend_many() for item, _ in ranked]
    assert np.mean(own) > 0.98
    similar = items_of(model.similar_items(4, 5))
    assert 4 not in similar
    assert np.mean(np.array(similar) % 2 == 0) >= 0.8


def test_items_rated_alike_are_similar(two_camps):
    assert items_of(two_camps.similar_items("w", 1)) == ["x"]
    with pytest.raises(rf.RankfillError, match="unknown"):
        two_camps.similar_items("v")
