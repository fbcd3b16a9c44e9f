"""Small cases that a user could check by hand, through the public names and the command."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import rankfill as rf
from rankfill.cli.main import main
from rankfill.cli.ratings import read_ratings
from tests.support import low_rank, nan

SMALL = [[1, 2], [2, nan], [3, 6]]
USERS, ITEMS = list("aabb"), list("xyxy")


def fitted_from(text, folder):
    (folder / "ratings.csv").write_bytes(text.encode())
    args = ["fit", str(folder / "ratings.csv"), "-o", str(folder / "model")]
    result = CliRunner().invoke(main, args)
    return rf.load(folder / "model") if result.exit_code == 0 else result


def without(packages, code):
    """Run code in a process where importing these packages fails."""
    script = f"import sys; sys.modules.update(dict.fromkeys({packages}))\n{code}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_a_rank_past_the_shape_is_refused_with_the_limit():
    with pytest.raises(rf.RankfillError, match="limit for a 3 x 2 matrix is 2"):
        rf.complete(SMALL, rank=10)


def test_complete_chooses_rank_and_shrinkage_and_owns_up_to_the_noise():
    report = rf.complete(low_rank((60, 40), 2, 0.7, seed=5, noise=0.1)[1]).report
    assert report.rank == 2
    assert report.penalty > 0
    assert 0.1 < report.estimated_error < 0.125


def test_a_negative_weight_is_refused_with_its_position():
    with pytest.raises(rf.RankfillError, match=r"weights\[2\]"):
        rf.Recommender().fit(USERS, ITEMS, [5, 3, 3, 1], [1, 1, -1, 1])
    with pytest.raises(rf.RankfillError, match="row 1, column 0"):
        rf.complete(rf.Observations([0, 0, 1], [0, 1, 0], [5, 3, 3], (2, 2), [1, 1, -1]))


def test_a_recommender_leaves_the_global_random_state_alone():
    state = np.random.get_state()  # noqa: NPY002
    rf.Recommender().fit(USERS, ITEMS, [5, 3, 3, 1]).update(["c"], ["x"], [4]).recommend("c")
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_ids_in_a_file_that_look_like_gaps_are_users(tmp_path):
    assert fitted_from("NA,x,4\nnull,x,2\nnan,y,3\n", tmp_path).users == ["NA", "null", "nan"]


def test_two_lines_keep_seven_and_double_o_seven_apart(tmp_path):
    model = fitted_from("7,x,5\n007,x,1\n", tmp_path)
    assert model.users == ["7", "007"]
    assert_array_equal(model.knows_users([7]), [True])


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_a_spreadsheets_export_of_one_rating(separator, tmp_path):
    def export(rating):
        rows = [["user", "item", "rating", "time"], ["u1", '"Salt, fine"', rating, "100"], []]
        return "\ufeff" + "".join(separator.join(row) + "\r\n" for row in rows)

    (tmp_path / "good.csv").write_bytes(export("4.5").encode())
    read = read_ratings(str(tmp_path / "good.csv"), {})
    assert (read.users.labels, read.items.labels) == (["u1"], ["Salt, fine"])
    assert_array_equal(read.values, [4.5])
    refusal = fitted_from(export("good"), tmp_path)
    assert refusal.exit_code == 2
    assert "ratings.csv, line 2, column 3" in refusal.stderr


def test_ratings_of_very_many_users_and_items_never_become_a_dense_matrix():
    rng = np.random.default_rng(0)
    n_users, n_items, n_ratings = 100_000, 100_000, 200_000
    users, items = rng.integers(n_users, size=n_ratings), rng.integers(n_items, size=n_ratings)
    ratings = rng.integers(1, 6, n_ratings)
    tracemalloc.start()
    try:
        model = rf.Recommender(rank=2, threads=2, time_limit=0.2).fit(users, items, ratings)
        held, fitting = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        lists = dict(model.recommend_many(model.users[:2000], 10))
        listing = tracemalloc.get_traced_memory()[1] - held
    finally:
        tracemalloc.stop()
    assert [len(ranked) for ranked in lists.values()] == [10] * 2000
    # The dense matrix would take 60 GB, and the scores of these users alone 1.4 GB.
    assert fitting < 0.5e9
    assert listing < 0.4e9


EXTRAS = ["cupy", "cvxpy", "dask", "distributed", "pandas", "polars"]


def test_without_dask_both_ways_of_asking_for_it_say_what_to_install(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,rating\na,x,5\nb,x,3\n")
    args = ["fit", str(tmp_path / "ratings.csv"), "-o", str(tmp_path / "model")]
    code = f"""
import rankfill as rf
from rankfill.cli.main import main
try:
    rf.Recommender(backend="dask").fit({USERS}, {ITEMS}, [5, 3, 3, 1])
except rf.RankfillError as error:
    print(error)
main({args} + ["--scheduler", {str(tmp_path / "nowhere")!r}])
"""
    result = without(["dask", "distributed"], code)
    assert result.returncode == 2, result.stderr
    assert 'install the extra "dask"' in result.stdout
    assert '--scheduler needs Dask: install the extra "dask"' in result.stderr


def test_a_command_leaves_pandas_unloaded_and_usable(tmp_path):
    pytest.importorskip("pyarrow", "18", "older versions import pandas for any NumPy array")
    pytest.importorskip("pandas")
    (tmp_path / "table.csv").write_text("a,b\n1,2\n2,\n3,6\n")
    code = f"""
from rankfill.cli.main import main
main(["diagnose", {str(tmp_path / "table.csv")!r}], standalone_mode=False)
assert "pandas" not in sys.modules
import pyarrow
assert pyarrow.table({{"a": [1]}}).to_pandas().shape == (1, 1)
"""
    result = without([], code)
    assert result.returncode == 0, result.stderr


def test_the_main_job_needs_no_extra():
    code = f"""
from math import nan
import rankfill as rf
from rankfill.cli.main import main
assert abs(rf.complete({SMALL}).filled()[1, 1] - 4) < 1e-6
main(["--help"])
"""
    result = without(EXTRAS, code)
    assert result.returncode == 0, result.stderr
    assert "fill" in result.stdout
