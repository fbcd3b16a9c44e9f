import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from tests.support import low_rank, triplets

SMALL = list("aabb"), list("xyxy"), [5, 3, 3, 1]


def test_the_error_is_as_reported_and_beats_offsets(model, split):
    test = split[1]
    predictions = model.predict(test.users, test.items)
    assert 1 <= predictions.min() <= predictions.max() <= 5
    assert test.rmse(predictions) == pytest.approx(model.report.estimated_error, abs=0.025)
    assert test.rmse(predictions) < model.report.baseline_error - 0.02


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover(model, split, level):
    test = split[1]
    low, high = model.interval(test.users, test.items, level)
    assert np.mean((low <= test.values) & (test.values <= high)) == pytest.approx(level, abs=0.02)


def test_the_rank_grows_where_the_data_is_rich():
    truth, data = low_rank((200, 150), 12, 0.4, 0, noise=0.3)
    known = triplets(data)
    model = rf.Recommender().fit(known.rows, known.cols, known.values)
    gaps = np.nonzero(np.isnan(data))
    assert model.report.rank >= 12
    assert np.sqrt(np.mean((model.predict(*gaps) - truth[gaps]) ** 2)) < 0.35


def test_unknown_ids_get_recognisable_fallbacks():
    model = rf.Recommender().fit(*SMALL)
    both, x, y = model.predict("nobody", ["nothing", "x", "y"])
    assert both == 3
    assert x > y
    assert [item for item, _ in model.recommend("nobody")] == ["x", "y"]
    assert model.knows_users(["a", "nobody"]).tolist() == [True, False]
    assert model.knows_items(["nothing", "y"]).tolist() == [False, True]


def test_an_unknown_user_gets_a_wider_interval(model):
    busy = model.users[0]
    low, high = model.interval([busy, "nobody"], model.items[0], 0.5)
    assert high[0] - low[0] < high[1] - low[1]


def test_ids_stay_as_spelled():
    users = ["007", "7", "NA", "null", "nan"]
    model = rf.Recommender().fit(users * 2, ["x"] * 5 + ["y"] * 5, [1, 5, 4, 2, 3] * 2)
    assert model.users == users
    assert model.predict(7, "x") == model.predict("7", "x") > model.predict("007", "x")
    numbered = rf.Recommender().fit([7, 8], [1, 1], [5, 1])
    assert numbered.knows_users(["7", "007"]).tolist() == [True, False]


def test_the_form_and_scale_of_the_input_do_not_matter(split):
    train = split[0].take(slice(2000))
    expected = rf.Recommender().fit(*train).predict(train.users, train.items)
    columns = {
        "time": 0 * train.users,
        "Rating": train.values,
        "movieId": train.items,
        "userId": train.users,
    }
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns)):
        assert_array_equal(rf.Recommender().fit(frame).predict(frame), expected)
    users, items = (
        [f"u{user}" for user in train.users],
        [(item, "x") for item in train.items.tolist()],
    )
    rescaled = rf.Recommender().fit(users, items, 1e6 * train.values - 7).predict(users, items)
    assert_allclose((rescaled + 7) / 1e6, expected, atol=1e-4)


def test_frame_columns_are_found_by_name_or_refused():
    columns = {
        "Unnamed: 0": range(4),
        "User-ID": SMALL[0],
        "ISBN": SMALL[1],
        "Book-Rating": SMALL[2],
    }
    model = rf.Recommender().fit(pd.DataFrame(columns | {"weight": [1, 1, 1, 0]}))
    assert (model.users, model.items, model.report.n_ratings) == (["a", "b"], ["x", "y"], 3)
    with pytest.raises(rf.RankfillError, match="cannot tell"):
        rf.Recommender().fit(pd.DataFrame(dict(zip("pqrs", columns.values(), strict=True))))
    with pytest.raises(rf.RankfillError, match="none of the rated ids"):
        rf.Recommender().fit(*SMALL, item_features={"X": [1], "Y": [2]})


def test_the_scale_of_the_weights_does_not_matter():
    plain, heavy = (rf.Recommender().fit(*SMALL, [weight] * 4) for weight in (1, 128))
    assert_allclose(plain.interval(*SMALL[:2], 0.3), heavy.interval(*SMALL[:2], 0.3))


def test_zeros_are_ratings():
    model = rf.Recommender().fit(*SMALL[:2], [0, 0, 4, 2])
    assert (model.report.n_ratings, model.predict("nobody", "nothing")) == (4, 1.5)
    assert model.predict("a", "x") < 1


def test_a_repeated_pair_is_its_mean():
    repeated = rf.Recommender().fit(list("aaabb"), list("xxyxy"), [2, 5, 3, 3, 1])
    merged = rf.Recommender().fit(*SMALL[:2], [3.5, 3, 3, 1], [2, 1, 1, 1])
    assert repeated.report.repeats == 1
    assert_allclose(repeated.predict(*SMALL[:2]), merged.predict(*SMALL[:2]))


def test_weights_of_one_and_of_zero_change_nothing():
    weighted = rf.Recommender().fit(
        list("aaabb"), list("zxyxy"), [100, 5, 3, 3, 1], [0, 1, 1, 1, 1]
    )
    pairs = list("aabq"), list("xzyx")
    assert_array_equal(weighted.predict(*pairs), rf.Recommender().fit(*SMALL).predict(*pairs))


@pytest.mark.parametrize(
    "form", ["tags", "numbers", "frame", "sorted", "indexed", "series", "named"]
)
def test_features_predict_items_without_ratings(form):
    rng = np.random.default_rng(0)
    users, items = rng.integers(100, size=3000), rng.integers(200, size=3000)
    ratings = 3 + np.where(users % 2 == items % 2, 1.5, -1.5) + 0.3 * rng.standard_normal(3000)
    genres = {item: ["drama|long", "comedy"][item % 2] for item in range(202)}
    features = {
        "tags": genres,
        "numbers": {item: [1990 + item % 2, rng.normal()] for item in genres},
        "frame": pd.DataFrame({"item": list(genres), "genres": list(genres.values())}),
        "sorted": pd.DataFrame({"item": list(genres), "odd": np.arange(202) % 2}, dtype=object)
        .sample(frac=1, random_state=0)
        .reset_index(drop=True)
        .sort_values("odd"),
        "indexed": pd.DataFrame({"odd": np.arange(202) % 2}),
        "series": pd.Series(genres),
        "named": {item: {"odd": item % 2, "kind": "film"} for item in genres},
    }[form]
    model = rf.Recommender().fit(users, items, ratings, item_features=features)
    assert_allclose(
        model.predict([0, 0, 1, 1], [200, 201, 200, 201]), [4.5, 1.5, 1.5, 4.5], atol=0.4
    )


def test_fresh_processes_and_thread_counts_agree(model, split):
    script = (
        "import numpy as np, rankfill as rf; r = np.random.default_rng(0);"
        "u, i = ([f'id{k}' for k in r.integers(20, size=200)] for _ in 'ui');"
        "tags = {k: set(k) for k in i};"
        "m = rf.Recommender().fit(u, i, r.integers(1, 6, 200), item_features=tags);"
        "print(m.predict(u, i).tolist(), m.recommend(u[0]))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    train, test = split
    for threads in (1, 4):
        again = rf.Recommender(threads=threads).fit(*train)
        assert_allclose(again.predict(*test[:2]), model.predict(*test[:2]), atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((*SMALL[:2], [1, 1, 1, 1]), "every rating is 1.*clicks"),
        ((*SMALL[:2], [1, 2, np.nan, 4]), r"ratings\[2\], for user 'b' and item 'x'"),
        ((*SMALL[:2], [1, 2, 3]), "same length"),
        ((*SMALL, [1, 1, -1, 1]), r"weights\[2\].* is -1"),
        ((["a", None, "b", "b"], *SMALL[1:]), r"users\[1\] is missing"),
        ((pd.array(["a", "b", None, "b"], "string"), *SMALL[1:]), r"users\[2\] is missing"),
        (([], [], []), "no ratings"),
        ((SMALL[0],), "data frame"),
    ],
)
def test_bad_ratings_are_refused(arguments, words):
    with pytest.raises(rf.RankfillError, match=words):
        rf.Recommender().fit(*arguments)


def test_an_unfitted_model_says_so():
    with pytest.raises(rf.RankfillError, match="fit first"):
        rf.Recommender().predict(["a"], ["x"])


def test_a_sparse_matrix_has_its_positions_as_ids_and_its_stored_zeros_as_ratings():
    triplets = [0, 0, 2, 2], [0, 1, 0, 1], [0.0, 0.0, 4.0, 2.0]
    expected = rf.Recommender().fit(*triplets).predict(*triplets[:2])
    for data in (scipy.sparse.csr_array((triplets[2], triplets[:2])), rf.Observations(*triplets)):
        model = rf.Recommender().fit(data)
        assert (model.users, model.report.n_ratings) == ([0, 2], 4)
        np.testing.assert_array_equal(model.predict(*triplets[:2]), expected)
