import numpy as np
import pytest

import rankfill as rf
from rankfill.core.entries import Entries
from rankfill.paper.instances import RECOVERED, random_instance
from rankfill.solvers.random_norms import random_norm

PAPER = {"solver": "riemannian", "init": "rank-one", "penalty": 0}


def count_recovered(instances, **settings):
    fits = [rf.complete(each.data, 3, max_iter=700, **settings) for each in instances]
    return sum(
        each.error(fit.factors) < RECOVERED for each, fit in zip(instances, fits, strict=True)
    )


def test_a_random_norm_only_multiplies_the_weights():
    rng = np.random.default_rng(0)
    data = random_instance((100, 100), 5, 4, rng).data
    entries = Entries.merged(data).with_weights(rng.uniform(1, 100, len(data)))
    reweighted = random_norm(entries, rng, 0.5)
    assert np.array_equal(reweighted.values, entries.values)
    assert np.log(reweighted.weights / entries.weights).std() == pytest.approx(0.5, rel=0.05)


def test_the_papers_method_is_conjugate_gradients_and_nothing_more():
    fit = rf.complete(
        random_instance((20, 20), 3, 1.2, 0).data, 3, restarts=0, max_iter=300, **PAPER
    )
    errors = [step.error for step in fit.report.history]
    assert {step.stage for step in fit.report.history} == {"riemannian"}
    assert errors == sorted(errors, reverse=True)


def test_restarts_and_refitting_recover_what_the_papers_method_does_not():
    instances = [random_instance((20, 20), 3, 1.25, seed) for seed in range(10)]
    plain = count_recovered(instances, restarts=0, **PAPER)
    assert count_recovered(instances, restarts=4, **PAPER) >= plain + 3
    assert count_recovered(instances, restarts=0, **PAPER | {"init": "refitted"}) > plain


@pytest.mark.parametrize("solver", ["riemannian", "als", "gauss-newton"])
def test_restarts_end_at_a_minimum_under_the_users_own_weights(solver):
    data = random_instance((15, 12), 2, 2.4, 1, noise=0.2).data
    fit, once = (rf.complete(data, 2, solver=solver, penalty=0, restarts=k) for k in (3, 0))
    residuals = np.zeros(data.shape)
    residuals[data.rows, data.cols] = data.values - fit.predict(data.rows, data.cols)
    assert "random-norms" in {step.stage for step in fit.report.history}
    assert fit.report.status == "converged"
    assert np.abs(residuals @ fit.factors.right).max() < 1e-3
    assert np.abs(residuals.T @ fit.factors.left).max() < 1e-3
    assert fit.report.training_error <= once.report.training_error * (1 + 1e-6)


def test_auto_restarts_only_where_entries_are_scarce_and_the_misfit_is_in_doubt():
    def stages(oversampling, noise=0.7, **settings):
        data = random_instance((16, 16), 2, oversampling, 0, noise=noise).data
        return {step.stage for step in rf.complete(data, 2, **settings).report.history}

    assert "random-norms" in stages(1.8)
    assert "random-norms" not in stages(1.8, restarts=0) | stages(3.5) | stages(1.8, noise=0.05)


@pytest.mark.parametrize("max_iter", [40, 70, 100, 200])
def test_restarts_keep_to_the_iteration_limit(max_iter):
    data = random_instance((15, 12), 2, 2, 1, noise=0.2).data
    report = rf.complete(data, 2, restarts=9, max_iter=max_iter, **PAPER).report
    assert (len(report.history), report.status) == (max_iter, "max_iter")
