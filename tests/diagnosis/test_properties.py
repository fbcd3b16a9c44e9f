"""What a diagnosis does not depend on."""

import numpy as np
import pytest

import rankfill as rf


@pytest.mark.parametrize("seed", range(8))
def test_scale_order_and_transposing_leave_the_findings_alone(seed):
    rng, scale = np.random.default_rng(seed), [1e-100, 1e100][seed % 2]
    matrix = rng.standard_normal((14, 2)) @ rng.standard_normal((2, 11))
    data = np.where(rng.random(matrix.shape) < 0.25 + 0.06 * seed, matrix, np.nan)
    rows, cols = rng.permutation(14), rng.permutation(11)
    changed = scale * data[rows][:, cols].T
    kept = changed.copy()
    first, second = rf.diagnose(data, 2), rf.diagnose(changed, 2)
    for name in ("locally_unique", "globally_unique", "n_determined", "highest_rank"):
        assert getattr(first, name) == getattr(second, name), name
    assert first.freedom.ways == second.freedom.ways
    cells = second.determined(*np.indices(changed.shape))
    assert np.array_equal(cells.T, first.determined(rows[:, None], cols))
    assert np.array_equal(changed, kept, equal_nan=True)


def test_every_part_prints_in_a_few_lines():
    data = np.outer(np.arange(1.0, 200), np.arange(1.0, 9))
    data[::3, 2] = np.nan
    found = rf.diagnose(1e100 * data, 1)
    errors = found.held_out_errors()
    assert np.isfinite(errors.errors).all()
    for part in (found.freedom, found.rivals, errors):
        assert "array" not in repr(part)
        assert len(repr(part)) < 400


def test_more_cells_than_memory_holds_are_refused():
    size = 1_000_000
    found = rf.diagnose(rf.Observations([0, 1], [0, 1], [1.0, 2.0], (size, size)), 1, suggestions=0)
    with pytest.raises(rf.RankfillError, match="memory"):
        found.determined(np.arange(size)[:, None], np.arange(size))
