"""With a right gradient, the error of the first-order model falls as the square of the step."""

import numpy as np
import pytest

from rankfill.core.manifold import Point
from rankfill.solvers.gauss_newton import GaussNewton
from rankfill.solvers.loop import Run
from rankfill.solvers.riemannian import Riemannian
from tests.support import weighted_problem

STEPS = np.geomspace(1e-5, 1e-3, 5)


def taylor_slope(cost, derivative):
    errors = [abs(cost(step) - cost(0.0) - step * derivative) for step in STEPS]
    return np.polyfit(np.log(STEPS), np.log(errors), 1)[0]


@pytest.mark.parametrize("penalty", [0.0, 0.7])
@pytest.mark.parametrize(("shape", "rank"), [((14, 11), 3), ((9, 8), 7)])
def test_riemannian_gradient(shape, rank, penalty):
    backend, values, _, factors = weighted_problem(shape, rank, 0)
    solver, point = Riemannian(backend, factors, penalty), Point(*factors.svd())
    direction = point.project(values @ point.v, values.T @ point.u)
    derivative = solver.gradient(point, solver.evaluate(point)[1]).inner(direction)
    curve = point.retraction(direction)

    def cost(step):
        return solver.evaluate(curve(step))[0].score

    assert taylor_slope(cost, derivative) == pytest.approx(2, abs=0.05)
    assert taylor_slope(cost, 1.1 * derivative) < 1.2


@pytest.mark.parametrize(("shape", "rank"), [((14, 11), 3), ((9, 8), 7)])
def test_retraction_is_the_truncated_svd(shape, rank):
    _, values, _, factors = weighted_problem(shape, rank, 1)
    point = Point(*factors.svd())
    direction = point.project(values @ point.v, values.T @ point.u)
    line, reached = point.embed(direction), point.retraction(direction)(0.8).factors
    u, s, vt = np.linalg.svd(factors.left @ factors.right.T + 0.8 * line.left @ line.right.T)
    np.testing.assert_allclose(
        reached.left @ reached.right.T, u[:, :rank] * s[:rank] @ vt[:rank], atol=1e-10
    )


@pytest.mark.parametrize("penalty", [0.0, 0.7])
def test_gradient_with_one_side_projected_out(penalty):
    backend, values, weights, factors = weighted_problem((20, 12), 3, 2, share=0.8)
    solver = GaussNewton(backend, factors, Run(np.random.default_rng(0)), penalty)
    at = solver.project(factors)[0].factors
    move = 0.1 * np.random.default_rng(3).standard_normal(at.right.shape)

    def cost(step):
        right = at.right + step * move
        grams = np.einsum("ij,jr,js->irs", weights, right, right) + penalty * np.eye(3)
        left = np.linalg.solve(grams, (weights * values @ right)[..., None])[..., 0]
        squares = np.sum(weights * (values - left @ right.T) ** 2)
        return (squares + penalty * (np.sum(left**2) + np.sum(right**2))) / 2

    assert taylor_slope(cost, -np.vdot(solver.descent(at), move)) == pytest.approx(2, abs=0.05)
