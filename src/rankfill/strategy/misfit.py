"""Whether the misfit that a learned fit leaves is noise, or a sign that the fit is stuck."""

from rankfill.backends.threads import Backend
from rankfill.solvers.loop import Outcome, Run
from rankfill.strategy.least_squares import HOPEFUL, polish
from rankfill.strategy.peeling import Peeling
from rankfill.strategy.solution import Solution
from rankfill.strategy.starts import leading_part

# Residuals hold a pattern if it explains this many times what one would in pure noise.
_PATTERNED = 1.5
_GLANCE = HOPEFUL._replace(window=2, gain=0.1)
# What it takes to call a misfit noise without a search: a variance, a count of entries, the share
# of that variance which a plain fit must find too, and the kurtosis of its residuals.
_MILD_NOISE, _SPARE_TO_JUDGE, _AGREEING, _EVEN = 0.1, 15, 0.4, 4.5


def leaves_a_pattern(backend: Backend, solution: Solution, run: Run) -> bool:
    """Whether one more direction would explain more of the residuals than it could of noise."""
    entries, residuals = backend.entries, backend.residuals(solution.factors)
    pattern = backend.sample(leading_part(backend, residuals, 1, run, steps=8))
    explained = float((entries.weights * residuals) @ pattern) ** 2
    by_chance = sum(size**0.5 for size in entries.occupied_shape) ** 2 / len(entries)
    return explained > _PATTERNED * by_chance * backend.squares(pattern) * backend.squares(
        residuals
    )


def glance(peeling: Peeling, solution: Solution, run: Run) -> Outcome:
    """A short descent from the learned fit, which shows if its shrinkage hides an exact one."""
    core, start = peeling.core, peeling.restrict(solution.factors)
    if start.rank < peeling.rank:
        rest = leading_part(core, core.residuals(start), peeling.rank - start.rank, run, steps=4)
        start = start.plus(rest)
    return polish(core, start, run, _GLANCE)


def is_noise(core: Backend, plain: Outcome, learned: Solution) -> bool:
    """Whether a plain fit bears out that the learned one leaves nothing but noise.

    A false minimum of exact data leaves a large misfit, or one that a few entries carry.
    """
    factors, count = plain.reached.factors, len(core.entries)
    spare = core.entries.spare(factors.rank)
    mild = learned.status == "converged" and learned.noise <= _MILD_NOISE
    if not mild or plain.status == "exact" or spare < _SPARE_TO_JUDGE:
        return False
    squares = core.entries.weights * core.residuals(factors) ** 2
    noise, kurtosis = squares.sum() / spare, count * (squares @ squares) / squares.sum() ** 2
    # The more of its entries a node's fit absorbs, the more uneven are honest residuals.
    return bool(noise > _AGREEING * learned.noise and kurtosis < _EVEN * count / spare)
