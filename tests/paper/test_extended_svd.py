import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array

from rankfill import Observations, RankfillError
from rankfill.paper import extended_svd_candidates
from rankfill.paper.extended_svd import extended_svd
from rankfill.paper.extended_svd_terms import GradedTerms, Pattern, Terms

SHAPES = [(12, 12), (15, 8), (8, 15)]


def hidden(matrix, p, rng):
    """Keep exactly the share p of the entries."""
    order = rng.permutation(matrix.size).reshape(matrix.shape)
    return np.where(order < round(p * matrix.size), matrix, np.nan)


def instance(shape, p, rank=3, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    return hidden(matrix + noise * rng.standard_normal(shape), p, rng)


def recomputed_defects(data, result):
    """The four properties, straight from their definitions."""
    observed, scale = ~np.isnan(data), np.nanmax(np.abs(data)) or 1.0
    values, norm = data[observed] / scale, np.linalg.norm
    terms = np.array([np.outer(u, v)[observed] for u, v in zip(result.u.T, result.vt, strict=True)])
    identity, products = np.eye(len(terms)), result.u.T @ result.u
    return {
        "reconstruction": norm(result.s / scale @ terms - values) / (norm(values) or 1.0),
        "v_orthonormal": norm(result.vt @ result.vt.T - identity),
        "terms_orthonormal": norm(terms @ terms.T - identity),
        "u_diagonal": norm(products - np.diag(np.diag(products))),
    }


def checked(data):
    """Decompose, and assert everything that is promised of every result."""
    result = extended_svd(data)
    (n_rows, n_cols), n_terms = data.shape, min(data.shape)
    assert (result.u.shape, result.vt.shape) == ((n_rows, n_terms), (n_terms, n_cols))
    assert (np.diff(result.s) <= 0).all()
    assert result.s[-1] >= 0
    defects = recomputed_defects(data, result)
    assert result.defects == pytest.approx(defects, rel=1e-6, abs=1e-10)
    for name in ("reconstruction", "v_orthonormal", "terms_orthonormal"):
        assert defects[name] < 1e-8, name
    return result


def column_cosines(data):
    """The UᵀU defect of the answer that takes no work: V = I and zeros where data is missing."""
    columns = np.nan_to_num(data)
    columns /= np.linalg.norm(columns, axis=0)
    return np.linalg.norm(columns.T @ columns - np.eye(data.shape[1]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [0.1, 0.4, 0.7, 0.9, 0.98])
@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_three_properties_hold(shape, p, noise):
    checked(instance(shape, p, noise=noise))


def test_fifty_by_fifty():
    data = instance((50, 50), 0.6)
    assert checked(data).defects["u_diagonal"] < column_cosines(data) / 2


@pytest.mark.parametrize("shape", [*SHAPES, (1, 5), (5, 1), (1, 1)])
def test_equals_the_svd_when_nothing_is_missing(shape):
    data = instance(shape, 1.0, noise=1.0)
    result = checked(data)
    u, s, vt = np.linalg.svd(data, full_matrices=False)
    signs = np.sign((u * result.u).sum(axis=0))
    assert_allclose(result.s, s, rtol=1e-12)
    assert_allclose(result.u * signs, u, atol=1e-12)
    assert_allclose(result.vt.T * signs, vt.T, atol=1e-12)


@pytest.mark.parametrize("shape", [(7, 7), (20, 20), (16, 8), (8, 16)])
def test_all_four_properties_hold_when_enough_is_missing(shape):
    assert checked(instance(shape, 0.3)).defects["u_diagonal"] < 1e-8


@pytest.mark.parametrize("p", [0.5, 0.7, 0.9])
def test_u_is_far_more_diagonal_than_the_columns_are(p):
    data = instance((12, 12), p, noise=1.0)
    assert checked(data).defects["u_diagonal"] < column_cosines(data) / 2


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e9, 1e300])
def test_any_scale(scale):
    checked(instance((8, 10), 0.6) * scale)


@pytest.mark.parametrize("shape", [(8, 8), (6, 10)])
@pytest.mark.parametrize("axis", [0, 1])
def test_rows_or_columns_of_very_different_sizes(shape, axis):
    sizes = np.expand_dims(np.geomspace(1, 1e-6, shape[axis]), 1 - axis)
    checked(instance(shape, 0.7, noise=1.0) * sizes)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [0.3, 1.0])
def test_empty_rows_and_columns(shape, p):
    data = instance(shape, p)
    data[2], data[:, [0, 5]] = np.nan, np.nan
    checked(data)


@pytest.mark.parametrize("shape", [(6, 6), (4, 7)])
@pytest.mark.parametrize("values", [np.zeros, np.ones, lambda shape: np.eye(*shape)])
def test_degenerate_values(shape, values):
    checked(hidden(values(shape), 0.7, np.random.default_rng(0)))


def test_exactly_as_many_entries_as_terms_in_one_column():
    data = np.full((5, 5), np.nan)
    data[:, 1] = [3.0, 0.0, -1.0, 2.0, 5.0]
    checked(data)


@pytest.mark.parametrize("seed", range(3))
def test_square_input_is_exact_even_if_every_search_fails(monkeypatch, seed):
    monkeypatch.setattr("rankfill.paper.extended_svd.searches", lambda *_: iter(()))
    data = instance((9, 9), 0.3, seed=seed)
    data[:, :3], data[:2, 4] = np.nan, 0.0
    checked(data)


def test_a_failed_search_warns_and_reports_true_defects(monkeypatch):
    monkeypatch.setattr(extended_svd_candidates, "diagonalise", lambda terms: terms)
    monkeypatch.setattr(extended_svd_candidates, "remove_overlaps", lambda terms: terms)
    data = instance((5, 9), 0.6)
    with pytest.warns(UserWarning, match="no extended SVD was found"):
        result = extended_svd(data)
    assert result.defects["terms_orthonormal"] > 1e-3
    assert result.defects == pytest.approx(recomputed_defects(data, result), abs=1e-12)


@pytest.mark.parametrize("shape", [(6, 6), (9, 5), (5, 9)])
@pytest.mark.parametrize("scale", [1e-100, 3.7, 1e100])
def test_scale_and_order_leave_the_answer_alone(shape, scale):
    rng = np.random.default_rng(sum(shape))
    data = np.where(rng.random(shape) < 0.7, rng.standard_normal(shape), np.nan)
    rows, cols = (rng.permutation(size) for size in shape)
    changed = scale * data[rows][:, cols]
    kept = changed.copy()
    first, second = extended_svd(data), extended_svd(changed)
    assert second.s / scale == pytest.approx(first.s, rel=1e-8)
    assert second.u == pytest.approx(first.u[rows], abs=1e-8)
    assert second.vt == pytest.approx(first.vt[:, cols], abs=1e-8)
    assert np.array_equal(changed, kept, equal_nan=True)
    assert repr(first).startswith(f"Extended SVD of a {shape[0]} x {shape[1]} matrix")


def test_truncation_keeps_the_largest_terms():
    data = instance((8, 10), 0.6)
    full, kept = extended_svd(data), extended_svd(data, rank=3)
    assert_array_equal(kept.u, full.u[:, :3])
    assert_array_equal(kept.s, full.s[:3])
    assert_array_equal(kept.vt, full.vt[:3])
    assert kept.defects == pytest.approx(recomputed_defects(data, kept), abs=1e-12)
    dropped = np.linalg.norm(full.s[3:]) / np.sqrt(np.nansum(data**2))
    assert kept.defects["reconstruction"] == pytest.approx(dropped)


def test_every_form_of_input_gives_the_same_answer_without_warnings():
    data = np.round(instance((6, 6), 0.7))
    rows, cols = np.nonzero(~np.isnan(data))
    values = data[rows, cols]
    repeated = Observations(
        np.tile(rows, 2), np.tile(cols, 2), np.r_[values - 1, values + 1], (6, 6)
    )
    with warnings.catch_warnings(action="error"):
        expected = extended_svd(data)
        for form in (
            np.ma.masked_invalid(data),
            coo_array((values, (rows, cols)), (6, 6)),
            repeated,
        ):
            assert_array_equal(extended_svd(form).u, expected.u)


@pytest.mark.parametrize(
    ("data", "rank", "message"),
    [
        (np.ones((65, 65)), None, "too large"),
        (Observations([0], [0], [1.0], shape=(10**8, 3)), None, "too large"),
        ([[1.0] * 10_001], None, "too large"),
        (Observations([0, 1], [0, 1], [1.0, 2.0], shape=(3, 4)), None, "at least 3 observed"),
        (np.full((2, 2), np.nan), None, "no observed entries"),
        ([[1.0, np.inf]], None, "finite"),
        (np.full((3, 3), 1e308), None, "overflows"),
        *[(np.eye(3), rank, "^rank ") for rank in (0, 4, 1.5, True, "2")],
    ],
)
def test_refusals(data, rank, message):
    with pytest.raises(RankfillError, match=message):
        extended_svd(data, rank)


@pytest.mark.parametrize("kind", [Terms, GradedTerms])
@pytest.mark.parametrize("shape", [(5, 5), (7, 4), (4, 7)])
@pytest.mark.parametrize("p", [0.4, 0.8])
def test_derivatives_match_finite_differences(kind, shape, p):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal(shape)
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    pattern = Pattern(~np.isnan(hidden(matrix, p, rng)), len(s))
    terms = kind(pattern, u * s, vt.T)
    terms = terms.moved(0.1 * rng.standard_normal(len(terms.step_units())))
    step = rng.standard_normal(len(terms.step_units()))
    ahead, behind = terms.moved(1e-6 * step), terms.moved(-1e-6 * step)

    def slope(quantity):
        return (quantity(ahead) - quantity(behind))[pattern.pairs] / 2e-6

    weights = np.triu(rng.standard_normal((2, len(s), len(s))), 1)
    expected = slope(lambda t: weights[0] * t.overlaps + weights[1] * t.u_products).sum()
    assert terms.gradient(*(weights + weights.mT)) @ step == pytest.approx(expected, rel=1e-5)
    overlaps = slope(lambda t: t.overlaps * np.outer(t.s / terms.s, t.s / terms.s))
    assert_allclose(terms.overlap_jacobian() @ step, overlaps, atol=1e-6)
    products = slope(lambda t: t.w.T @ t.w / np.outer(terms.s, terms.s))
    assert_allclose(terms.u_product_jacobian() @ step, products, atol=1e-6)
