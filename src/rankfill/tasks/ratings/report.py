"""What a recommender says about its last full fit."""

from dataclasses import dataclass

from rankfill.core.report import FINISHED, Status, Step


@dataclass(frozen=True, repr=False)
class RatingsReport:
    """Errors are root mean squares, on the ratings' own scale."""

    status: Status
    rank: int
    estimated_error: float
    """Of predicting each rating from the others."""
    baseline_error: float
    """The same for the mean plus an offset for each user and item."""
    n_ratings: int
    repeats: int
    """Ratings that were averaged into an earlier one of the same user and item."""
    history: tuple[Step, ...]
    seconds: float

    @property
    def converged(self) -> bool:
        return self.status in FINISHED

    @property
    def message(self) -> str:
        if self.status == "time_limit":
            return "The time limit came before convergence. Allow more time, or lower the rank."
        return "The fit converged." if self.converged else "The fit ran away. Lower the rank."

    def __repr__(self) -> str:
        return (
            f"{self.message}\nrank {self.rank}, {self.n_ratings:,} ratings, {self.seconds:.3g} s\n"
            f"estimated error {self.estimated_error:.4g}; "
            f"with offsets alone {self.baseline_error:.4g}"
        )
