"""Join patches that were each solved in a frame of their own."""

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array, eye_array, triu
from scipy.sparse.linalg import splu

from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.tasks.positioning.geometry import nearest_orthogonal
from rankfill.tasks.positioning.network import Network, components, norms

_REWEIGHTINGS = 3
# In typical ranges, or radians: a disagreement that is never held against a patch.
_SLIGHT = 0.05


def stitch(members: Indices, shapes: Floats, credit: Floats, n_points: int) -> Floats:
    """Coordinates from the largest set of patches that overlap, and NaN for points outside it.

    Patch k puts the points ``members[k]``, nearest its seed first, at ``shapes[k]``. Where
    patches disagree, those with more `credit` prevail.
    """
    shapes, joined = _synchronise(members, shapes, credit)
    members, (_, size, dim) = members[joined], shapes.shape
    trust = np.outer(credit[joined], np.linspace(1, 0.05, size) ** 4).ravel()
    where = members.ravel(), np.arange(members.size)
    blend = csr_array((trust, where), (n_points, members.size))
    totals: Floats = blend.sum(axis=1)
    return blend @ shapes[joined].reshape(-1, dim) / np.where(totals > 0, totals, np.nan)[:, None]


def _synchronise(members: Indices, shapes: Floats, credit: Floats) -> tuple[Floats, Flags]:
    """Turn, mirror and shift all patches at once to agree, and mark the largest joined set."""
    n_patches, size, dim = shapes.shape
    where = np.repeat(np.arange(n_patches), size), members.ravel()

    def by_point(values: Floats) -> csr_array:
        return csr_array((values.ravel(), where))

    # Sums over the points that two patches share are entries of sparse products.
    ones, axes = by_point(np.ones(members.shape)), [by_point(shapes[..., k]) for k in range(dim)]
    shared = triu(ones @ ones.T, 1, "coo")
    left, right, counts = (a[shared.data > dim + 1] for a in (shared.row, shared.col, shared.data))
    labels = components(n_patches, left, right)
    joined = labels == np.bincount(labels).argmax()
    if len(left) == 0:
        return shapes, joined
    sums = [axis @ ones.T for axis in axes]
    centres = np.array([[s[left, right], s[right, left]] for s in sums]).T / counts[:, None, None]
    products = np.array([[(a @ b.T)[left, right] for b in axes] for a in axes]).transpose(2, 0, 1)
    products -= counts[:, None, None] * centres[:, 0, :, None] * centres[:, 1, None, :]
    squares = by_point((shapes**2).sum(axis=2)) @ ones.T
    spread = squares[left, right] + squares[right, left] - counts * (centres**2).sum(axis=(1, 2))
    u, strengths, vt = np.linalg.svd(products)
    misfit = (spread - 2 * strengths.sum(axis=1)).clip(0) / counts + _SLIGHT**2
    # An overlap tells a mirror image apart only as far as it is thick.
    trust = (strengths[:, -1] + 1e-9) / (misfit + np.median(misfit))
    trust *= credit[left] * credit[right] / trust.mean()

    turns = _agree_on_turns(left, right, u @ vt, trust, labels)
    gaps = (centres[:, :1] @ turns[left] - centres[:, 1:] @ turns[right])[:, 0]
    shifts, weights = np.zeros((n_patches, dim)), trust
    links = Network(right, left, norms(gaps), trust, np.zeros(n_patches, bool)).incidence
    for _ in range(_REWEIGHTINGS):
        laplacian = links.T @ diags_array(weights) @ links + 1e-10 * eye_array(n_patches)
        shifts = splu(laplacian.tocsc()).solve(links.T @ (weights[:, None] * gaps))
        weights = trust * _discount(norms(links @ shifts - gaps))
    return shapes @ turns + shifts[:, None, :], joined


def _agree_on_turns(
    left: Indices, right: Indices, relative: Floats, trust: Floats, labels: Indices
) -> Floats:
    """Orthogonal matrices with ``turns[left] ≈ relative @ turns[right]``, by inverse iteration."""
    n_patches, dim = len(labels), relative.shape[1]
    turns, weights = np.zeros((n_patches, dim, dim)), trust
    turns[np.bincount(left, trust, n_patches).argmax()] = np.eye(dim)
    rows, cols = np.broadcast_arrays(
        left[:, None, None] * dim + np.arange(dim)[:, None],
        right[:, None, None] * dim + np.arange(dim),
    )
    for _ in range(_REWEIGHTINGS):
        entries = (weights[:, None, None] * relative).ravel(), (rows.ravel(), cols.ravel())
        coupling = coo_array(entries, (n_patches * dim,) * 2)
        degrees = np.bincount(left, weights, n_patches) + np.bincount(right, weights, n_patches)
        laplacian = diags_array(np.repeat(degrees + 1e-9, dim)) - coupling - coupling.T
        factor = splu(laplacian.tocsc())
        pulls = np.repeat(degrees, dim)[:, None] * turns.reshape(-1, dim)
        turns = nearest_orthogonal(factor.solve(pulls).reshape(turns.shape))
        errors = (turns[left] - relative @ turns[right]).reshape(len(left), -1)
        weights = trust * _discount(norms(errors))
    return turns


def _discount(errors: Floats) -> Floats:
    return 1 / (1 + (errors / (3 * np.median(errors) + _SLIGHT)) ** 2)
