"""Find the few cells that are grossly out of scale, and fit without them.

Squared error lets one such cell outweigh all the others, and a learned rank gives it a direction
of its own. So residuals cannot find it, and it is sought in the values before the fit.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rankfill.backends.arguments import PerNode, both
from rankfill.backends.threads import Backend
from rankfill.core.arrays import Flags, Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries, position_keys
from rankfill.core.factors import Factors
from rankfill.core.report import Cells
from rankfill.solvers.loop import Run
from rankfill.strategy.blocks_of_cells import in_a_block
from rankfill.strategy.solution import Solution

_FEWEST_ENTRIES = 20
# At most this share of the entries can be wild, or this many in a small matrix.
_FEW_SHARE, _FEW = 0.01, 3
# A suspect is this many times the mean size, and the size that its row and column suggest.
_LARGE = 8.0
# It is also this many times as odd as the tail of the others can explain.
_BEYOND_TAIL = 2.0
# The fit to the others misses a wild cell by this share of its value, and by this many times as
# much as the tail of its other misses can explain.
_MISSED_SHARE, _BEYOND_MISSES = 0.75, 8.0
_SAMPLE = 20_000
_SMALLEST_BLOCK = 4


def without_wild_cells(
    backend: Backend, solve: Callable[[Backend, float], Solution], rank: int | None, run: Run
) -> Solution:
    """``solve(rest, unit)`` for entries in a unit of their own, without any that prove wild."""
    suspects = _suspects(backend)
    if suspects is None:
        return solve(backend, 1.0)
    solution = _fit_without(backend, suspects, solve)
    if run.spent:
        return solution
    wild = suspects & _refuted(backend, suspects, solution)
    if not wild.any():
        return solve(backend, 1.0)
    # They may be the very direction that the rest lacks.
    lacking = solution.status == "exact" and solution.factors.rank < (rank or 0)
    if lacking and wild.sum() >= _FEW and (whole := solve(backend, 1.0)).status == "exact":
        return whole
    return _fit_without(backend, wild, solve) if (suspects & ~wild).any() else solution


def without_cells(backend: Backend, cells: Cells) -> Backend:
    """For the other entries, wherever they are held."""
    if not cells:
        return backend
    entries: Any = backend.entries
    numbers, keys = [np.arange(size) for size in entries.shape], position_keys(*np.transpose(cells))
    if entries.is_whole:
        return backend.on(_others(backend, numbers[ROWS], numbers[COLS], keys))
    return backend.on(entries.derived(_others, *both(numbers), keys))


def _others(block: Backend, rows: Indices, cols: Indices, keys: Indices) -> Entries:
    """`rows` and `cols` give the block's nodes their positions in the whole matrix."""
    entries = block.entries
    return entries.select(~np.isin(position_keys(rows[entries.rows], cols[entries.cols]), keys))


def _suspects(backend: Backend) -> Flags | None:
    """None if there are none. O(n_entries)."""
    entries, count = backend.entries, len(backend.entries)
    sizes = np.abs(entries.values)
    if count < _FEWEST_ENTRIES or sizes.max() <= _LARGE * sizes.mean():
        return None
    # A light entry is allowed its noise.
    sizes = sizes * np.sqrt(entries.weights.clip(0.0, 1.0))
    if _oddness(backend, sizes, sizes, _LARGE / 2 * sizes.mean()).max() <= _LARGE:
        return None
    # The largest cells swell every mean that they are in, and hide lesser ones.
    tamed = sizes * (_oddness(backend, sizes, sizes) <= _LARGE)
    oddness, large = _oddness(backend, sizes, tamed), _LARGE * tamed.mean()
    suspects = (oddness > max(_LARGE, _BEYOND_TAIL * _tail_end(backend, oddness))) & (sizes > large)
    if not (0 < suspects.sum() <= _few(count) and large > 0):
        return None
    if suspects.sum() >= _SMALLEST_BLOCK:
        suspects = suspects & ~in_a_block(backend, suspects)
    return suspects if suspects.any() else None


def _few(count: int) -> int:
    return max(int(_FEW_SHARE * count), min(_FEW, count // 10))


def _oddness(backend: Backend, sizes: Floats, trusted: Floats, least: float = 0.0) -> Floats:
    """Each size, over that which the other `trusted` sizes of its row and column suggest.

    Means are of square roots, which a second wild cell in the line sways little. Sizes up to
    `least` are not looked at, and get 0.
    """
    roots, degrees = np.sqrt(trusted), backend.entries.degrees
    sums = backend.total(_node_sums, roots)
    overall = max(sums[ROWS].sum() / len(backend.entries), 1e-150)
    given = both(sums), both(degrees), overall, least
    return backend.per_entry(_block_oddness, sizes, roots, *given)


def _node_sums(block: Backend, numbers: Floats) -> tuple[PerNode, PerNode]:
    return both([block.entries.sums(side, numbers) for side in (ROWS, COLS)])


def _block_oddness(
    block: Backend,
    sizes: Floats,
    roots: Floats,
    sums: Sequence[Floats],
    degrees: Sequence[Indices],
    overall: float,
    least: float,
) -> Floats:
    some, oddness, means = np.flatnonzero(sizes > least), np.zeros(len(sizes)), []
    for side in (ROWS, COLS):
        nodes = block.entries.nodes(side)[some]
        # The overall mean stands in for the entry itself, so a lone entry has one too.
        total = np.maximum(sums[side][nodes] - roots[some], 0.0) + overall
        means.append(total / degrees[side][nodes])
    # Where a large row meets a large column, their sizes multiply.
    expected = np.maximum(np.maximum(*means), means[ROWS] * means[COLS] / overall)
    oddness[some] = sizes[some] / expected**2
    return oddness


def _tail_end(backend: Backend, numbers: Floats) -> float:
    """The largest number to expect, by a power law through two quantiles below the top few."""
    count = len(backend.entries)
    some = np.concatenate(backend.total(_thinned, numbers, 1 + count // _SAMPLE))
    above = _few(count) + 1
    shares = np.array([above / count, min(10 * above / count, 0.5)])
    high, low = np.quantile(some, 1 - shares, method="lower")
    if low <= 0:  # Among zeros, nothing says how large a value may be.
        return math.inf
    return float(high * (high / low) ** (math.log(above) / math.log(shares[1] / shares[0])))


def _thinned(_: Backend, numbers: Floats, stride: int) -> list[Floats]:
    return [numbers[::stride]]


def _fit_without(
    backend: Backend, wild: Flags, solve: Callable[[Backend, float], Solution]
) -> Solution:
    rest = backend.entries.select(~wild)
    weight = float(rest.weights.mean())
    unit = math.sqrt(backend.on(rest).squares(rest.values) / len(rest) / weight) or 1.0
    solution = solve(backend.on(rest.rescaled(0.0, unit, weight, np.float64)), unit)
    cells = backend.entries.select(wild).whole()
    return solution._replace(
        factors=solution.factors.times(unit),
        held_out=solution.held_out * unit**2,
        noise=solution.noise * unit**2 * weight,
        penalty=solution.penalty * unit * weight,
        wild_cells=tuple(zip(cells.rows.tolist(), cells.cols.tolist(), strict=True)),
    )


def _refuted(backend: Backend, suspects: Flags, solution: Solution) -> Flags:
    """The entries that a fit without the suspects contradicts."""
    entries, misses = backend.entries, np.abs(backend.residuals(solution.factors))
    refuted = misses > _MISSED_SHARE * np.abs(entries.values)
    if solution.status != "exact":
        usual = np.maximum(_tail_end(backend, misses), math.sqrt(solution.held_out))
        refuted = refuted & (misses > _BEYOND_MISSES * usual)
    # Nothing speaks against a node's only entry, or against one that an exact fit can still match.
    least = solution.factors.rank if solution.status == "exact" else 1
    degrees = entries.select(~suspects).degrees
    held = Factors(*((own >= least)[:, None].astype(float) for own in degrees))
    return refuted & (backend.sample(held) > 0)
