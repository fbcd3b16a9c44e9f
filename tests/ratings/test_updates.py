import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.tasks.vocabulary import Vocabulary


def test_a_new_user_without_a_refit(two_camps):
    report = two_camps.report
    visitor = two_camps.predict_visitor(["w", "y"], [5, 1], ["x", "z"])
    assert [item for item, _ in two_camps.recommend_visitor(["w", "y"], [5, 1])] == ["x", "z"]
    assert two_camps.users == list("abcd")
    assert two_camps.update(["e", "e"], ["w", "y"], [5, 1]) is two_camps
    assert [item for item, _ in two_camps.recommend("e")] == ["x", "z"]
    assert_allclose(two_camps.predict("e", ["x", "z"]), visitor)
    assert two_camps.report is report


@pytest.mark.parametrize("first", [2400, 19_000])
def test_a_stream_keeps_up_with_a_refit(model, split, first):
    train, test = split
    streamed = rf.Recommender().fit(*train.take(slice(first)))
    before = test.rmse(streamed.predict(*test[:2]))
    for begin in range(first, len(train.values), 200):
        streamed.update(*train.take(slice(begin, begin + 200)))
    refit = test.rmse(model.predict(*test[:2]))
    assert test.rmse(streamed.predict(*test[:2])) < refit + 0.005 < before


def test_a_correction_replaces_and_a_removal_undoes(model):
    items, others = model.items[:5], model.items[5:60]
    model.update(["new"] * 5, items, [4, 3, 4, 3, 4])
    before = model.predict("new", others)
    model.update(["new"], others[:1], [1])
    assert np.abs(model.predict("new", others) - before).max() > 0.1
    assert_allclose(model.remove("new", others[0]).predict("new", others), before, atol=0.05)
    for ratings in ([1] * 5, [4, 3, 4, 3, 4]):
        model.update(["new"] * 5, items, ratings)
    assert_allclose(model.predict("new", others), before, atol=0.08)


def test_forgetting_favours_recent_ratings(model, split):
    user = np.bincount(split[0].users).argmax()
    unrated = [item for item, _ in model.recommend(user, 10)]
    forgetful = pickle.loads(pickle.dumps(model))
    for item in unrated:
        model.update([user], [item], [1])
        forgetful.update([user], [item], [1], forgetting=0.2)
    assert forgetful.predict(user, unrated).mean() < model.predict(user, unrated).mean() - 0.1


@pytest.mark.parametrize("count", [3, 16_000])
def test_a_removed_user_is_not_in_the_file(model, split, tmp_path, count):
    """Few ratings are removed in place, and many by a refit."""
    model.update(["Ada Secret"] * count, range(count), np.resize([1, 5], count))
    rf.save(model, tmp_path / "model")
    assert b"Ada Secret" in (tmp_path / "model").read_bytes()
    rf.save(model.remove_users("Ada Secret"), tmp_path / "model")
    assert b"Ada Secret" not in (tmp_path / "model").read_bytes() + pickle.dumps(model)
    loaded = rf.load(tmp_path / "model")
    assert len(loaded.__getstate__()["model"].posterior.store.base) == len(split[0].values)
    assert loaded.predict("Ada Secret", 0) == loaded.predict("nobody", 0)


def test_save_load_and_update_equals_update_alone(model, split, tmp_path):
    test = split[1]
    model.update(["new", 0], [0, "new"], [5, 1]).remove_users([5])
    rf.save(model, tmp_path / "model")
    loaded = rf.load(tmp_path / "model")
    for places in (slice(50), slice(50, None)):  # The second brings on a refit.
        for each in (model, loaded):
            each.update(*test.take(places))
        assert_array_equal(loaded.interval(*test[:2]), model.interval(*test[:2]))
        assert loaded.recommend("new") == model.recommend("new")


def test_a_rejected_or_interrupted_update_changes_nothing(model, split, monkeypatch):
    def state():
        pairs = [*split[1].users[:500], "new", 0], [*split[1].items[:500], 0, "new"]
        return (
            model.users,
            model.items,
            np.array(model.interval(*pairs)).tolist(),
            model.recommend(0),
        )

    before = state()
    with pytest.raises(rf.RankfillError, match=r"ratings\[1\]"):
        model.update(["new", 0], [0, "new"], [5, np.inf])
    with pytest.raises(rf.RankfillError, match="no rating"):
        model.remove([split[0].users[0], "new"], [split[0].items[0], 0])
    rewrite = Vocabulary.rewrite

    def interrupted(self, place, label):
        rewrite(self, place, label)
        if label == "new item":  # The very last write of the update.
            raise KeyboardInterrupt

    monkeypatch.setattr(Vocabulary, "rewrite", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.update(["new", 0], [0, "new item"], [9, 1], forgetting=0.1)
    assert state() == before


def test_readers_see_only_whole_updates(model, split):
    test, twin = split[1], pickle.loads(pickle.dumps(model))
    batches = [test.take(slice(begin, begin + 500)) for begin in range(0, 11_000, 500)]

    def view(source):
        return source.predict(test.users[::40], test.items[::40]).tobytes()

    whole = {view(twin), *(view(twin.update(*batch)) for batch in batches)}
    writer, seen = (
        threading.Thread(target=lambda: [model.update(*batch) for batch in batches]),
        set(),
    )
    writer.start()
    while writer.is_alive():
        seen.add(view(model))
    assert len(seen) > 1
    assert seen <= whole
    assert view(model) == view(twin)


@pytest.mark.parametrize("typo", [9, 4500, 1e200])
def test_a_corrected_typo_leaves_no_trace(model, split, typo):
    (user, item, rating), test = split[0].take(0), split[1]
    before = test.rmse(model.predict(*test[:2]))
    model.update(user, item, typo)
    assert np.isfinite(model.predict(*test[:2])).all()
    model.update(user, item, rating)
    assert test.rmse(model.predict(*test[:2])) == pytest.approx(before, abs=0.002)
    assert model.interval(*test[:2])[1].max() == 5


def test_sending_ratings_again_does_not_drift(model, split):
    train, busiest = split[0], np.bincount(split[0].users).argmax()
    before = model.predict(busiest, model.items)
    for _ in range(15):
        model.update(*train.take(train.users == busiest))
        model.update(*train.take([0]))
    assert np.sqrt(np.mean((model.predict(busiest, model.items) - before) ** 2)) < 0.12


def test_removing_most_of_a_history_is_close_to_a_refit(model, split):
    train, busiest = split[0], np.bincount(split[0].users).argmax()
    gone = np.flatnonzero(train.users == busiest)[20:]
    refit = rf.Recommender().fit(*train.take(np.delete(np.arange(len(train.users)), gone)))
    model.remove(*train.take(gone)[:2])
    difference = model.predict(busiest, model.items) - refit.predict(busiest, model.items)
    assert np.sqrt(np.mean(difference**2)) < 0.15


def test_intervals_hold_under_forgetting(model, split):
    test = split[1]
    for begin in range(0, 6000, 500):
        model.update(*test.take(slice(begin, begin + 500)), forgetting=0.1)
    rest = test.take(slice(6000, None))
    low, high = model.interval(*rest[:2])
    assert np.mean((low <= rest.values) & (rest.values <= high)) == pytest.approx(0.9, abs=0.03)
