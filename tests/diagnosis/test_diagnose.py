import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.linalg import null_space
from scipy.optimize import least_squares
from scipy.sparse import coo_array

import rankfill as rf
from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.paper.instances import random_instance
from rankfill.solvers.loop import Run
from rankfill.strategy import uniqueness
from rankfill.strategy.linearisation import Effort
from rankfill.strategy.rigidity import Framework
from tests.diagnosis.reference import KINDS, bernoulli, blocks, by_jacobian, generic_factors, thin

nan = np.nan
SLIDES = np.array([[0, 1, 7, nan], [1, 0, nan, 5], [7, nan, 0, 3], [nan, 5, 3, 0]])


def masked(mask, rank, rng):
    left, right = generic_factors(rng, mask.shape, rank)
    return np.where(mask, left @ right.T, nan), (left, right)


def everywhere(found, **options):
    return found.determined(
        np.arange(found.shape[0])[:, None], np.arange(found.shape[1]), **options
    )


def block_with_a_loop(rng):
    """A full 5 x 5 block, and two rows and two columns that hang on it and on each other.

    At rank 2 they bring eight unknowns, and here eight entries: a quadratic with two roots.
    """
    mask = np.zeros((7, 7), bool)
    mask[:5, :5] = mask[5:, 5:] = True
    mask[[5, 6, 0, 1], [2, 3, 5, 6]] = True
    return masked(mask, 2, rng)[0]


def assert_two_completions(found, data):
    first, second = (left @ right.T for left, right in found.completions)
    for full in (first, second):
        assert np.linalg.matrix_rank(full) == found.rank
        assert np.nanmax(np.abs(full - data)) < 1e-6
    assert np.abs(first - second).max() > 1e-3
    return first, second


@pytest.mark.parametrize("rank", [None, 2, 3])
def test_the_example_of_the_slides_is_not_unique(rank):
    found = rf.diagnose(SLIDES, rank)
    assert found.globally_unique is False
    assert found.locally_unique is False
    assert str(found).startswith("Not unique")
    if found.rank == 2:
        assert_two_completions(found, SLIDES)


def test_a_rank_that_the_values_do_not_have_is_not_called_unique():
    assert "no exact fit" in str(rf.diagnose(SLIDES, 1)).splitlines()[0]


@pytest.mark.parametrize("kind", KINDS)
def test_each_cell_and_the_highest_rank_agree_with_the_jacobian(kind):
    for seed in range(15):
        rng, rank = np.random.default_rng(seed), 1 + seed % 3
        mask = kind(rng, rank)
        data, factors = masked(mask, rank, rng)
        ways, fixed = by_jacobian(mask, *factors)
        found = rf.diagnose(data, rank, rng=seed)
        assert found.freedom.ways == ways, seed
        assert found.locally_unique == (ways == 0)
        assert (everywhere(found) == fixed).all(), seed
        assert found.n_determined == (fixed & ~mask).sum()
        assert found.thin_rows.tolist() == np.flatnonzero(mask.sum(axis=1) < rank).tolist()
        assert found.thin_cols.tolist() == np.flatnonzero(mask.sum(axis=0) < rank).tolist()

        occupied, top = mask[np.ix_(mask.any(axis=1), mask.any(axis=0))], found.highest_rank
        assert found.rank_limit == top
        for tried in {max(top, 1), min(top + 1, *occupied.shape)}:
            free, _ = by_jacobian(occupied, *generic_factors(rng, occupied.shape, tried))
            assert (free == 0) == (tried <= top), seed


@pytest.mark.parametrize("seed", range(4))
def test_a_locally_unique_matrix_can_have_a_second_completion(seed):
    data = block_with_a_loop(np.random.default_rng(seed))
    data[3, 4] = nan
    found = rf.diagnose(data, 2)
    assert (found.locally_unique, found.globally_unique) == (True, False)
    first, second = assert_two_completions(found, data)
    proven = everywhere(found, globally=True)
    assert proven[3, 4]
    assert np.abs(first - second)[proven].max() < 1e-6

    row, col, reason = found.suggestions[0]
    assert reason == "rival"
    data[row, col] = first[row, col]
    assert rf.diagnose(data, 2).globally_unique


def test_a_failed_proof_without_a_search_claims_nothing(monkeypatch):
    monkeypatch.setattr(uniqueness, "_WORK_FOR_ATTEMPTS", 0)
    found = rf.diagnose(block_with_a_loop(np.random.default_rng(0)), 2)
    assert (found.locally_unique, found.globally_unique) == (True, None)
    assert "not run in full" in " ".join(str(found).split())


def test_an_independent_search_finds_no_rival_to_a_proven_completion():
    rng, exact_fits = np.random.default_rng(0), 0
    for seed in range(8):
        instance = random_instance((7, 7), 2, 1.15, seed)
        data = instance.data
        if not rf.diagnose(data, 2).globally_unique:
            continue

        def factors(x, data=data):
            """The left factor, and each column's best fit to it."""
            left, seen = x.reshape(7, 2), np.eye(7)[data.cols].T
            right = np.linalg.pinv(seen[:, :, None] * left[data.rows]) @ data.values
            return left, right

        def misfit(x, data=data):
            left, right = factors(x)
            return (left[data.rows] * right[data.cols]).sum(axis=1) - data.values

        for _ in range(6):
            result = least_squares(misfit, rng.standard_normal(14), max_nfev=40, gtol=1e-14)
            if result.cost < 1e-20:
                exact_fits += 1
                assert instance.error(factors(result.x)) < 1e-6
    assert exact_fits >= 5


def test_the_proof_succeeds_wherever_an_explicit_stress_matrix_has_full_rank():
    rng, outcomes = np.random.default_rng(0), set()
    for seed in range(20):
        instance = random_instance((9, 9), 2, (1.0, 1.03, 1.1)[seed % 3], seed)
        data, left, right = instance.data, instance.left, instance.right
        by_row, by_col = np.eye(9)[data.rows, :, None], np.eye(9)[data.cols, :, None]
        jacobian = np.hstack([by_row * right[data.cols, None], by_col * left[data.rows, None]])
        stresses = null_space(jacobian.reshape(len(data), -1).T)
        stress = np.zeros((9, 9))
        stress[data.rows, data.cols] = stresses @ rng.standard_normal(stresses.shape[1])
        full_rank = np.linalg.matrix_rank(stress, 1e-10) == 9 - 2
        backend = Backend(Entries.merged(data))
        proven = uniqueness.proven_part(Framework(backend, 2, Run(rng), Effort()), Run(rng))
        assert proven.all() >= full_rank
        assert stress.any() or not proven.all()
        outcomes.add(bool(proven.all()))
    assert outcomes == {True, False}


def test_a_cross_with_no_entry_to_spare_is_proven_unique():
    mask = np.zeros((9, 8), bool)
    mask[[2, 5, 6]] = mask[:, [0, 3, 7]] = True
    found = rf.diagnose(masked(mask, 3, np.random.default_rng(0))[0], 3)
    assert (found.oversampling, found.globally_unique) == (1, True)


@pytest.mark.parametrize("kind", [bernoulli, blocks, thin])
def test_each_suggestion_removes_a_freedom_and_random_entries_remove_fewer(kind):
    by_advice = by_chance = 0
    for seed in range(12):
        rng, rank = np.random.default_rng(seed), 2 + seed % 2
        mask = kind(rng, rank)
        data, factors = masked(mask, rank, rng)
        ways = by_jacobian(mask, *factors)[0]
        if not ways:
            continue
        cells = rf.diagnose(data, rank, suggestions=40).suggestions
        assert len(cells) == min(ways, 40)
        advised, random = mask.copy(), mask.copy()
        advised[[cell.row for cell in cells], [cell.col for cell in cells]] = True
        random.flat[rng.choice(np.flatnonzero(~mask), len(cells), replace=False)] = True
        assert by_jacobian(advised, *factors)[0] == ways - len(cells)
        by_advice += len(cells)
        by_chance += ways - by_jacobian(random, *factors)[0]
    assert by_advice > 1.1 * by_chance


def test_on_noisy_data_suggestions_lower_the_error_more_than_random_entries():
    errors = np.zeros(2)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        left, right = generic_factors(rng, (40, 30), 2)
        noisy = left @ right.T + 0.05 * rng.standard_normal((40, 30))
        mask = rng.random((40, 30)) < 0.5
        mask[:5] = rng.permuted(np.tile(np.arange(30) < 2, (5, 1)), axis=1)
        cells = rf.diagnose(np.where(mask, noisy, nan), 2).suggestions
        advised = [cell.row * 30 + cell.col for cell in cells]
        assert len(set(advised)) == 10
        assert not mask.flat[advised].any()
        for k, extra in enumerate([advised, rng.choice(np.flatnonzero(~mask), 10, replace=False)]):
            more = mask.copy()
            more.flat[extra] = True
            fit = rf.complete(np.where(more, noisy, nan), 2)
            errors[k] += np.linalg.norm(fit.to_dense() - left @ right.T)
    assert errors[0] < 0.7 * errors[1]


def test_parts_are_found_and_nothing_between_them_is_determined():
    mask = np.zeros((10, 9), bool)
    mask[:3, :3] = mask[3:9, 3:] = True
    found = rf.diagnose(masked(mask, 2, np.random.default_rng(0))[0], 2)
    assert found.parts.sizes.tolist() == [[6, 6], [3, 3]]
    assert found.parts.of_rows.tolist() == [1] * 3 + [0] * 6 + [-1]
    assert (found.n_determined, found.highest_rank, found.freedom.ways) == (0, 0, 4 + 2)


def test_every_form_of_input_gives_the_same_answer_at_the_learned_rank():
    rng = np.random.default_rng(0)
    mask = rng.random((30, 20)) < 0.6
    mask[4, 1:], mask[4, 0] = False, True
    data = masked(mask, 2, rng)[0]
    (rows, cols), values = np.nonzero(mask), data[mask]
    names = [f"c{k}" for k in range(20)]
    table = pd.DataFrame(data, [f"r{k}" for k in range(30)], names)
    forms = [
        data,
        np.ma.masked_invalid(data),
        coo_array((values, (rows, cols)), mask.shape).tocsr(),
        rf.Observations(rows, cols, values, mask.shape, weights=np.ones(len(values))),
        table,
        pl.DataFrame(data, names, nan_to_null=True),
    ]
    for form in forms:
        found = pickle.loads(pickle.dumps(rf.diagnose(form)))
        assert (found.rank, found.thin_rows.tolist(), found.freedom.ways) == (2, [4], 1)
        assert [cell.row for cell in found.suggestions] == [4]
    assert "row r4, column c" in str(rf.diagnose(table))


def test_large_sparse_input_stays_sparse():
    data = random_instance((20_000, 20_000), 2, 2.0, 0, repaired=False).data
    tracemalloc.start()
    found = rf.diagnose(data, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # Even one byte for each cell would be 400 MB.
    assert found.locally_unique is False
    assert not found.freedom.fixed_rows[found.thin_rows].any()
    assert found.freedom.fixed_rows.mean() > 0.98
    assert len(found.suggestions) == 10


def test_a_test_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr("rankfill.tasks.diagnosis.pattern.MOST_STEPS", 2)
    found = rf.diagnose(random_instance((900, 900), 2, 3.0, 0).data, 2)
    assert (found.locally_unique, found.globally_unique, found.n_determined) == (None, None, None)
    assert str(found).startswith("Undecided")
    with pytest.raises(rf.RankfillError, match="did not finish"):
        found.determined(0, 0)


def test_held_out_error_falls_to_the_noise_at_the_true_rank():
    instance = random_instance((60, 40), 3, 5.0, 0, noise=0.05)
    noise = 0.05 * np.std(instance.left @ instance.right.T)
    curve = rf.diagnose(instance.data).held_out_errors()
    errors = dict(zip(curve.ranks, curve.errors, strict=True))
    assert noise < errors[3] < 1.5 * noise
    assert curve.baseline > errors[2] > 4 * errors[3]


@pytest.mark.parametrize(
    "data",
    [
        [[5.0]],
        [[0, 0], [0, nan]],
        [[1, nan, 3]],
        [[1, nan], [nan, 2]],
        [[1, 2], [nan, nan]],
        np.eye(3),
    ],
)
def test_tiny_matrices_agree_with_the_jacobian_at_every_rank(data):
    mask, rng = ~np.isnan(data), np.random.default_rng(0)
    for rank in [None, *range(1, min(mask.shape) + 1)]:
        found = rf.diagnose(data, rank)
        ways, _ = by_jacobian(mask, *generic_factors(rng, mask.shape, found.rank))
        assert found.locally_unique == (ways == 0)
        assert "Globally unique" in str(found)
        assert np.isfinite(found.held_out_errors().errors).all()


@pytest.mark.parametrize(
    "options", [{"rank": 0}, {"rank": 5}, {"suggestions": -1}, {"suggestions": 201}, {"rng": "a"}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(rf.RankfillError, match=next(iter(options))):
        rf.diagnose(SLIDES, **options)
