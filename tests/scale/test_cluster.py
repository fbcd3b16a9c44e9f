"""On a real cluster of two worker processes."""

import os
import pickle
import signal
from copy import copy

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.backends import cluster as cluster_module
from rankfill.backends.spread import Spread
from rankfill.cli.main import main
from rankfill.tasks.ratings import validation
from tests.scale.problems import Cut, cut_after, low_rank


@pytest.fixture
def table(ratings):
    """With text ids, repeats and weights."""
    train = ratings[0].take(np.r_[:6000, :50])
    frame = pd.DataFrame({"user": train.users, "item": train.items, "rating": train.values})
    return frame.astype({"user": str}).assign(weight=np.arange(len(frame)) % 3.0)


@pytest.fixture
def brief(monkeypatch):
    """Few sweeps, where only their repeatability matters."""
    monkeypatch.setattr(validation, "_MOST_STEPS", 16)


@pytest.fixture
def gathered(monkeypatch):
    """How many entries the client has fetched each time."""
    counts, around = [], Spread.around

    def counting(*arguments):
        counts.append(len(entries := around(*arguments)))
        return entries

    monkeypatch.setattr(Spread, "around", counting)
    return counts


def test_ratings_match_the_local_fit(client, ratings, either_way, brief):
    train, test = ratings
    local, far = (rf.Recommender(backend=backend).fit(*train) for backend in (None, client))
    assert_allclose(far.predict(*test[:2]), local.predict(*test[:2]), atol=1e-4)
    assert_allclose(far.interval(*test[:2]), local.interval(*test[:2]), atol=1e-4)
    assert far.report.estimated_error == pytest.approx(local.report.estimated_error, abs=1e-5)


def test_ids_with_features_alone_may_outnumber_the_longer_side(client, table, relayed):
    features = {item: [item % 7, "odd" * (item % 2)] for item in range(4000)}
    local = rf.Recommender(3).fit(table, item_features=features)
    far = rf.Recommender(3, backend=client).fit(dd.from_pandas(table, 2), item_features=features)
    assert_allclose(far.predict("793", range(99)), local.predict("793", range(99)), atol=1e-4)


@pytest.mark.parametrize("names", [["user", "item"], ["item", "user"]], ids=["tall", "wide"])
def test_a_frame_stays_on_the_workers(client, table, names, relayed, gathered, tmp_path):
    table.columns = [*names, "rating", "weight"]
    local = rf.Recommender().fit(table)
    far = rf.Recommender(backend=client).fit(dd.from_pandas(table, npartitions=7))
    assert not gathered
    assert (far.users, far.items, far.report.repeats) == (local.users, local.items, 33)
    assert_allclose(far.predict(table), local.predict(table), atol=1e-4)

    rf.save(far, tmp_path / "model")
    user, item = local.users[0], local.items[5]
    expected = dict(local.update(user, item, 1.0).recommend(user, 3))
    for model in (rf.load(tmp_path / "model"), pickle.loads(pickle.dumps(far)), far):
        assert dict(model.update(user, item, 1.0).recommend(user, 3)) == pytest.approx(
            expected, abs=1e-4
        )


@pytest.mark.parametrize(
    ("noise", "options"),
    [(0.0, {}), (0.1, {"rank": 2}), (0.1, {"rank": 2, "solver": "als", "penalty": 1.0})],
)
def test_completions_match_the_local_ones(client, noise, options, gathered):
    _, seen = low_rank((110, 200), 2, 0.25, noise)
    frame = pd.DataFrame({"row": seen.rows, "col": seen.cols, "value": seen.values})
    local = rf.complete(seen, **options)
    for data in (seen, dd.from_pandas(frame.sample(frac=1, random_state=0), npartitions=3)):
        far = rf.complete(data, backend=client, **options)
        assert_allclose(far.to_dense(), local.to_dense(), atol=1e-6)
        assert far.report.status == local.report.status
        assert far.report.estimated_error == pytest.approx(
            local.report.estimated_error, rel=0.15, abs=1e-8
        )
    assert sum(gathered) < len(seen) / 2
    assert_allclose(copy(far).interval([3], [4]), local.interval([3], [4]), atol=0.05)


def test_a_table_in_parquet_files_names_its_undetermined_rows(client, tmp_path):
    truth, seen = low_rank((300, 40), 2, 0.55)
    cells = np.full(truth.shape, np.nan)
    cells[seen.rows, seen.cols] = seen.values
    cells[7, 1:], cells[299] = np.nan, np.nan
    dd.from_pandas(pd.DataFrame(cells).add_prefix("x"), npartitions=4).to_parquet(
        tmp_path, compute_kwargs={"scheduler": client}
    )
    fit = rf.complete(tmp_path, 2, backend=client)
    assert fit.report.undetermined_rows.tolist() == [7, 299]
    rf.save(fit, tmp_path / "fit")
    assert_allclose(rf.load(tmp_path / "fit").filled()[8:299], truth[8:299], atol=1e-7)


def test_more_places_than_two_share_what_is_common(client, ratings, relayed, monkeypatch):
    workers_of = cluster_module._workers_of
    monkeypatch.setattr(cluster_module, "_workers_of", lambda client: 3 * workers_of(client))
    train, test = ratings
    local, far = (rf.Recommender(4, backend=backend).fit(*train) for backend in (None, client))
    assert_allclose(far.predict(*test[:2]), local.predict(*test[:2]), atol=1e-4)


def test_a_killed_worker_costs_only_time(client, table, either_way, brief):
    frame, steps = dd.from_pandas(table, npartitions=3), []
    victim = next(iter(client.run(os.getpid).values()))

    def kill(step):
        steps.append(step)
        if len(steps) == 6:
            os.kill(victim, signal.SIGKILL)

    calm = rf.Recommender(backend=client).fit(frame)
    shaken = rf.Recommender(backend=client).fit(frame, progress=kill)
    assert victim not in client.run(os.getpid).values()
    assert_array_equal(shaken.predict(table), calm.predict(table))


def kill_all(client, at_step):
    pids, steps = client.run(os.getpid).values(), []

    def progress(step):
        steps.append(step)
        for pid in pids if len(steps) == at_step else ():
            os.kill(pid, signal.SIGKILL)

    return progress


def test_all_workers_may_be_lost_and_rows_come_back_in_another_order(client, table, relayed):
    frame = dd.from_pandas(table, npartitions=3)
    mixed = frame.map_partitions(lambda part: part.sample(frac=1), meta=frame._meta)
    calm = rf.Recommender(backend=client).fit(frame)
    shaken = rf.Recommender(backend=client).fit(mixed, progress=kill_all(client, 3))
    # Ids were numbered in another order, so the random start differs.
    assert np.std(shaken.predict(table) - calm.predict(table)) < 0.1


def test_an_input_that_changes_is_refused(client, table, relayed):
    frame = dd.from_pandas(table, npartitions=3)
    fickle = frame.map_partitions(lambda part: part.sample(frac=0.99), meta=frame._meta)
    with pytest.raises(rf.RankfillError, match="input changed"):
        rf.Recommender(backend=client).fit(fickle, progress=kill_all(client, 2))


def test_sums_too_large_for_a_worker_are_refused(client, monkeypatch):
    monkeypatch.setattr(cluster_module.Cluster, "free_memory", lambda _: 2**26)
    ids = np.arange(6000)
    with pytest.raises(rf.RankfillError, match=r"on each worker.*Raise the workers'"):
        rf.Recommender(62, backend=client).fit(ids % 2999, ids % 3001, ids % 5)


def test_another_client_resumes(cluster, client, ratings, either_way, brief, tmp_path):
    (train, test), checkpoint = ratings, rf.Checkpoint(tmp_path / "progress", every=0)
    whole, steps = rf.Recommender(backend=client).fit(*train), []
    done = len(whole.report.history) - 3
    with Client(cluster, set_as_default=False) as first, pytest.raises(Cut):
        rf.Recommender(backend=first).fit(*train, checkpoint=checkpoint, progress=cut_after(done))
    resumed = rf.Recommender(backend=client).fit(
        *train, checkpoint=checkpoint, progress=steps.append
    )
    assert len(steps) == 3
    assert_array_equal(resumed.predict(*test[:2]), whole.predict(*test[:2]))


def test_the_command_reads_a_folder_on_the_workers(cluster, table, brief, tmp_path):
    (tmp_path / "ratings").mkdir()
    for number in range(3):
        table[number::3].to_parquet(tmp_path / f"ratings/part.{number}.parquet", index=False)
    for name, options in (("local", []), ("far", ["--scheduler", cluster.scheduler_address])):
        arguments = ["fit", str(tmp_path / "ratings"), "-o", str(tmp_path / name), *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert "The workers read 6,050 records" in result.output
    local, far = (rf.load(tmp_path / name).predict(table) for name in ("local", "far"))
    assert_allclose(far, local, atol=1e-4)


def test_refusals(cluster, client, table, brief, tmp_path):
    table.loc[5000, "rating"] = np.inf
    frame = dd.from_pandas(table, npartitions=2)
    with pytest.raises(rf.RankfillError, match=r"partition 1: ratings\[1975\]"):
        rf.Recommender(backend=client).fit(frame)
    with pytest.raises(rf.RankfillError, match="needs a Dask client"):
        rf.Recommender().fit(frame)
    with pytest.raises(rf.RankfillError, match="as Parquet"):
        rf.Recommender(backend=client).fit(tmp_path / "absent")
    with pytest.raises(rf.RankfillError, match="a table or triplets"):
        rf.complete(dd.from_pandas(pd.DataFrame([[0, 1, 2.0]])), backend=client)
    with pytest.raises(rf.RankfillError, match=r"install the extra"):
        rf.complete([[1.0]], backend="dask")
    with Client(cluster, set_as_default=False) as other:
        model = rf.Recommender(backend=other).fit(dd.from_pandas(table[:200]))
    assert np.isfinite(model.predict(table)).all()
    with pytest.raises(rf.RankfillError, match="save the model before"):
        model.recommend(model.users[0])
