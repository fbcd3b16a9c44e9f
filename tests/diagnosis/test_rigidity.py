import numpy as np
import pytest

from rankfill.backends.threads import Backend
from rankfill.core.entries import Entries
from rankfill.core.factors import Factors
from rankfill.solvers.loop import Run
from rankfill.strategy.linearisation import Effort, Linearisation
from rankfill.strategy.rigidity import Framework, undetermined, well_scaled
from rankfill.tasks.inputs import as_observations
from tests.diagnosis.reference import (
    KINDS,
    by_jacobian,
    degenerate_factors,
    generic_factors,
    largest_block,
)


def backend_of(mask):
    return Backend(Entries.merged(as_observations(np.where(mask, 1.0, np.nan))))


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_fixed_part_is_the_largest_block_that_the_jacobian_fixes(kind, given):
    for seed in range(30):
        rng, rank = np.random.default_rng(seed), 1 + seed % 3
        mask = kind(rng, rank)
        factors = Factors(*generic_factors(rng, mask.shape, rank))
        _, fixed = by_jacobian(mask, *factors)
        rows, cols = undetermined(backend_of(mask), rank, Run(rng), factors if given else None)
        block = fixed[np.ix_(~rows, ~cols)]
        assert block.all(), seed
        assert block.size == largest_block(fixed, *factors), seed


@pytest.mark.parametrize("kind", KINDS)
def test_zero_and_repeated_rows_never_pass_for_fixed_when_they_are_not(kind):
    for seed in range(30):
        rng, rank = np.random.default_rng(seed), 1 + seed % 3
        mask = kind(rng, rank)
        factors = Factors(*degenerate_factors(rng, mask.shape, rank))
        ways, fixed = by_jacobian(mask, *factors)
        rows, cols = undetermined(backend_of(mask), rank, Run(rng), factors)
        assert fixed[np.ix_(~rows, ~cols)].all(), seed
        framework = Framework(backend_of(mask), rank, Run(rng), Effort(), factors)
        assert framework.count_freedoms(8) == (ways, True), seed


def test_a_row_seen_only_in_proportional_columns_is_the_one_left_free():
    rng = np.random.default_rng(0)
    left, right = generic_factors(rng, (12, 10), 2)
    right[1:4] = right[0] * [[2], [-1], [3]]
    mask = np.ones((12, 10), bool)
    mask[5, 4:] = False
    rows, cols = undetermined(backend_of(mask), 2, Run(rng), Factors(left, right))
    assert np.flatnonzero(rows).tolist() == [5]
    assert not cols.any()
    assert not np.concatenate(undetermined(backend_of(mask), 2, Run(rng))).any()


def test_a_large_tree_outranks_a_small_cycle():
    mask = np.zeros((12, 12), bool)
    mask[:2, :2] = mask[2, 2:] = mask[2:, 2] = True
    for flags in undetermined(backend_of(mask), 1, Run(np.random.default_rng(0))):
        assert np.flatnonzero(flags).tolist() == [0, 1]


def test_no_move_changes_the_sum_of_a_stress():
    rng = np.random.default_rng(0)
    backend = backend_of(rng.random((15, 12)) < 0.7)
    factors = well_scaled(Factors(*generic_factors(rng, (15, 12), 3)))
    stress = np.zeros((15, 12))
    values = Linearisation(backend, factors, Run(rng), Effort()).stress()
    stress[backend.entries.rows, backend.entries.cols] = values
    assert np.linalg.norm(stress) > 1
    assert np.abs(stress @ factors.right).max() < 1e-9
    assert np.abs(stress.T @ factors.left).max() < 1e-9
