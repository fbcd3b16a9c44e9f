"""The table model as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from rankfill.core.arrays import Floats, Indices
from rankfill.core.calibration import check_level
from rankfill.core.errors import RankfillError
from rankfill.core.report import Report
from rankfill.tasks import frames
from rankfill.tasks.checks import check_count, generator
from rankfill.tasks.table import FilledTable, described
from rankfill.tasks.tables.arguments import as_array, bounds_by_position, bounds_on_all, with_names
from rankfill.tasks.tables.fitting import fit_table, update_table
from rankfill.tasks.tables.model import TableModel
from rankfill.tasks.tables.settings import Settings
from rankfill.tasks.tables.work import open_work

_NEW_COLUMNS = (
    "\nTo learn new columns, declare them with add_columns() and then call partial_fit()."
)


class _State(NamedTuple):
    """All that has been learned. It is replaced whole, so other threads never see half of it."""

    model: TableModel
    report: Report
    column_errors: Floats

    @classmethod
    def of(cls, model: TableModel, table: FilledTable) -> Self:
        return cls(model, table.report, table.column_errors)


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill the gaps in a table of numbers, marked by NaN, a mask or a null.

    Parameters
    ----------
    rank : int, optional
        Use one low-rank model of this rank. By default, held-out cells blend several models.
    penalty : float, optional
        Use `complete` with this penalty, on columns divided by their standard deviations.
    bounds : (low, high) or dict, optional
        Hard limits on fills. Each end is None, a number, or a number for each column. A dict
        maps column names or positions to such pairs.
    ordered : bool or None
        Whether rows follow each other, as in a log, so that fills also draw on the rows around
        them in the same batch. None lets held-out runs of cells decide.
    whole : bool
        Whether to round the fills of a column that holds only whole numbers.
    threads : int, optional
        By default one for each core. The result does not depend on it.
    rng : int or Generator

    Attributes
    ----------
    report_ : Report
        On the rows of the last `fit` or `partial_fit`. Errors are in column standard deviations.
    column_errors_ : ndarray
        Each column's expected root mean square error, in its own units.
    rank_ : int
    ordered_ : bool
    whole_columns_, constant_columns_, empty_columns_ : ndarray of positions
        An empty column is kept and filled with 0, as scikit-learn's imputers do when asked to.
    """

    def __init__(
        self,
        rank: int | None = None,
        penalty: float | None = None,
        bounds: Any = None,
        ordered: bool | None = False,
        *,
        whole: bool = True,
        threads: int | None = None,
        rng: int | np.random.Generator | None = 0,
    ) -> None:
        self.rank = rank
        self.penalty = penalty
        self.bounds = bounds
        self.ordered = ordered
        self.whole = whole
        self.threads = threads
        self.rng = rng

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of X; y is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same as `fit` and then `transform`."""
        return self._fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from new rows too. If this fails or is interrupted, nothing has changed."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        model, values, _ = self._fitted_and(X)
        with open_work(model.settings.generator(model.kept.n_seen), self.threads) as work:
            model = update_table(model, values, work)
            self._state = _State.of(model, described(model, model.fill(values, work), work))
        return self

    def add_columns(self, columns: int | Sequence[str]) -> Self:
        """Expect more columns at the right: their names if the others have names, or how many.

        They are empty until `partial_fit` has seen values in them. It never adds any by itself,
        since a change of width is more often a mistake, and would break a pipeline's later steps.
        """
        model, report, errors = self._learned()
        n_old, noted = self.n_features_in_, {}
        if hasattr(self, "feature_names_in_"):
            noted["feature_names_in_"] = with_names(self.feature_names_in_, columns)
            n_new = len(noted["feature_names_in_"]) - n_old
        else:
            check_count("the number of new columns", 0 if columns is None else columns, 1)
            n_new = cast(int, columns)
        new = Settings.checked(n_new, bounds=bounds_on_all(self.bounds))
        loose = np.append(report.undetermined_cols, np.arange(n_old, n_old + n_new))
        state = _State(
            model.widened(new.lower, new.upper),
            replace(report, undetermined_cols=loose),
            np.append(errors, np.full(n_new, np.nan)),
        )
        self.__dict__.update(noted, n_features_in_=n_old + n_new, _state=state)
        return self

    def transform(self, X: Any) -> Any:
        """X with its gaps filled. Unless rows are ordered, each is filled from itself alone."""
        model, values, dtype = self._fitted_and(X)
        with open_work(threads=self.threads) as work:
            return model.fill(values, work).values.astype(dtype, copy=False)

    def interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Arrays (low, high) that hold this share of the true values in the gaps of X."""
        check_level(level)
        model, values, _ = self._fitted_and(X)
        with open_work(threads=self.threads) as work:
            return model.interval(model.fill(values, work), level)

    def sample(self, X: Any, n: int = 5, rng: int | np.random.Generator | None = 0) -> Floats:
        """Plausible completions for multiple imputation, of shape (n, rows, columns)."""
        check_count("n", n, 1)
        model, values, _ = self._fitted_and(X)
        with open_work(np.random.default_rng(generator(rng).integers(2**62)), self.threads) as work:
            return np.array(list(model.draws(values, n, work)))

    @property
    def report_(self) -> Report:
        return self._learned().report

    @property
    def column_errors_(self) -> Floats:
        return self._learned().column_errors

    @property
    def rank_(self) -> int:
        return self.report_.rank

    @property
    def ordered_(self) -> bool:
        return self._learned().model.ordered

    @property
    def whole_columns_(self) -> Indices:
        return np.flatnonzero(self._learned().model.columns.whole)

    @property
    def constant_columns_(self) -> Indices:
        return np.flatnonzero(self._learned().model.columns.constant)

    @property
    def empty_columns_(self) -> Indices:
        return np.flatnonzero(self._learned().model.columns.empty)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit(self, X: Any) -> Any:
        # The column names are noted on a stand-in, in case the fit fails.
        stand_in = Imputer(threads=self.threads)
        values, dtype = stand_in._read(X, reset=True)
        names = getattr(stand_in, "feature_names_in_", None)
        settings = Settings.checked(
            values.shape[1],
            rank=self.rank,
            penalty=self.penalty,
            bounds=bounds_by_position(self.bounds, names, values.shape[1]),
            ordered=self.ordered,
            whole=self.whole,
            rng=self.rng,
        )
        with open_work(settings.generator(0), self.threads) as work:
            model = fit_table(values, settings, work)
            table = described(model, model.fill(values, work), work)
        noted = {name: value for name, value in vars(stand_in).items() if name.endswith("_")}
        self.__dict__.update(noted, _state=_State.of(model, table))
        if names is None:
            self.__dict__.pop("feature_names_in_", None)
        return table.values.astype(dtype, copy=False)

    def _learned(self) -> _State:
        check_is_fitted(self)
        return self._state

    def _fitted_and(self, X: Any) -> tuple[TableModel, Floats, Any]:
        return self._learned().model, *self._read(X, reset=False)

    def _read(self, X: Any, reset: bool) -> tuple[Floats, Any]:
        """X in float64, and the type in which to give it back."""
        check_count("threads", self.threads, 1)
        array = as_array(X)
        try:
            named = X if frames.library_of(X) else array
            validate_data(self, named, reset=reset, skip_check_array=True)
        except (TypeError, ValueError) as error:
            wider = not reset and array.shape[1] > self.n_features_in_
            raise RankfillError(f"{error}{_NEW_COLUMNS * wider}") from None
        return np.ascontiguousarray(array, np.float64), array.dtype
