import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rankfill as rf
from tests.scale.problems import Cut, cut_after, low_rank


@pytest.mark.parametrize("share", [0.2, 0.7, 1.0])
def test_ratings_resume(ratings, either_way, share, tmp_path):
    (train, test), checkpoint = ratings, rf.Checkpoint(tmp_path / "progress", every=0)
    whole, steps = rf.Recommender().fit(*train), []
    done = int(share * len(whole.report.history))
    with pytest.raises(Cut):
        rf.Recommender().fit(*train, checkpoint=checkpoint, progress=cut_after(done))
    resumed = rf.Recommender().fit(*train, checkpoint=checkpoint, progress=steps.append)
    assert done + len(steps) == len(resumed.report.history) == len(whole.report.history)
    assert_array_equal(resumed.interval(*test[:2]), whole.interval(*test[:2]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("solver", ["auto", "als", "riemannian", "gauss-newton"])
def test_completions_resume(solver, noise, tmp_path):
    seen, checkpoint = low_rank((60, 50), 3, 0.3, noise)[1], rf.Checkpoint(tmp_path / "c", every=0)
    options, every, rest = (
        {"solver": solver, "penalty": None if solver == "auto" else noise},
        [],
        [],
    )
    whole = rf.complete(seen, 3, progress=every.append, **options)
    for _ in range(2):
        with pytest.raises(Cut):
            rf.complete(
                seen, 3, checkpoint=checkpoint, progress=cut_after(len(every) // 3), **options
            )
    resumed = rf.complete(seen, 3, checkpoint=checkpoint, progress=rest.append, **options)
    assert len(rest) == len(every) - 2 * (len(every) // 3)
    np.testing.assert_allclose(resumed.to_dense(), whole.to_dense(), atol=1e-9)


@pytest.mark.parametrize("change", [{"rng": 1}, {"rank": 2}, {}])
def test_another_fits_checkpoint_is_not_used(change, tmp_path):
    seen, checkpoint = low_rank((60, 50), 3, 0.3, 0.1)[1], rf.Checkpoint(tmp_path / "c", every=0)
    with pytest.raises(Cut):
        rf.complete(seen, checkpoint=checkpoint, progress=cut_after(9))
    seen.values[0] += not change
    resumed = rf.complete(seen, checkpoint=checkpoint, **change)
    assert_array_equal(resumed.to_dense(), rf.complete(seen, **change).to_dense())


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(rf.RankfillError, match="not a checkpoint"):
        rf.complete([[1, 2], [2, 4]], checkpoint=rf.Checkpoint(path))
    assert path.read_text() == "mine"
    with pytest.raises(rf.RankfillError, match="expected rankfill"):
        rf.complete([[1, 2], [2, 4]], checkpoint=str(path))


def test_a_killed_command_resumes(ratings, tmp_path):
    train, test = ratings
    pd.DataFrame(train._asdict()).to_csv(tmp_path / "r.csv", index=False, header=False)
    command = [sys.executable, "-m", "rankfill", "fit", "r.csv", "-o", "m", "--checkpoint-every=0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "m.checkpoint").exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    earlier = rf.load(tmp_path / "m.checkpoint").stages[0].steps
    summary = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stderr
    assert b"Resumed from m.checkpoint" in summary
    model = rf.load(tmp_path / "m")
    assert model.report.history[: len(earlier)] == tuple(earlier)
    assert not (tmp_path / "m.checkpoint").exists()
    assert_array_equal(model.predict(*test[:2]), rf.Recommender().fit(*train).predict(*test[:2]))
