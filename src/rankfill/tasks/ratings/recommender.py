"""Fit a model of ratings, and keep it up to date."""

import math
import threading
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from rankfill.backends.blocks import Blocks
from rankfill.core.arrays import Floats, Indices
from rankfill.core.entries import COLS, ROWS, Entries
from rankfill.core.errors import RankfillError
from rankfill.core.observations import Observations
from rankfill.core.report import Progress
from rankfill.solvers.journal import Keeper
from rankfill.solvers.loop import Run
from rankfill.solvers.posterior import MOST_STALENESS
from rankfill.tasks.checks import check_count, check_forgetting, check_size, generator
from rankfill.tasks.placement import check_backend, open_home
from rankfill.tasks.ratings.intake import Intake, take_in
from rankfill.tasks.ratings.records import read_pairs, read_records, some_ids
from rankfill.tasks.ratings.serving import Serving
from rankfill.tasks.ratings.training import train
from rankfill.tasks.resuming import check_checkpoint
from rankfill.tasks.vocabulary import UNKNOWN, Coded

MOST_RANK = 254


class Recommender(Serving):
    """A model of explicit ratings, with nothing to tune.

    Ids are any hashable values. An unknown user or item gets the prediction for a typical one,
    and both together get the mean rating; `knows_users` and `knows_items` tell which are.
    Other threads may predict while the model is updated.

    Parameters
    ----------
    rank
        Taste directions, beside the offsets. By default it grows with the data.
    backend
        None, for this machine's threads, or a Dask client for `fit`. It is not saved.
    threads
        By default one for each core. The result does not depend on it.
    rng
        A seed.
    time_limit
        Seconds that a full fit may take.
    """

    def __init__(
        self,
        rank: int | None = None,
        *,
        backend: Any = None,
        threads: int | None = None,
        rng: int | np.random.Generator | None = 0,
        time_limit: float | None = None,
    ) -> None:
        check_backend(backend)
        check_count("rank", rank, 1)
        check_count("threads", threads, 1)
        check_size("time_limit", time_limit)
        if rank is not None and rank > MOST_RANK:
            raise RankfillError(f"rank {rank} is too high: the limit is {MOST_RANK}")
        seed = int(generator(rng).integers(2**62))
        self.__setstate__(
            {
                "rank": rank,
                "threads": threads,
                "time_limit": time_limit,
                "seed": seed,
                "model": None,
            }
        )
        self.backend: Any = backend

    def __getstate__(self) -> dict[str, Any]:
        settings = {"rank": self.rank, "threads": self.threads, "time_limit": self.time_limit}
        return settings | {"seed": self._seed, "model": self._model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.backend = None
        self.rank: int | None = state["rank"]
        self.time_limit: float | None = state["time_limit"]
        self._seed: int = state["seed"]
        # Updates queue on this lock, and hold up questions only to publish their result.
        self.writing = threading.RLock()
        super().__init__(state["model"], state["threads"])

    def __repr__(self) -> str:
        if self._model is None:
            return "Recommender, not fitted"
        size = f"{len(self.users):,} users and {len(self.items):,} items"
        return f"Recommender of {size}\n{self.report!r}"

    def fit(
        self,
        users: Any,
        items: Any = None,
        ratings: Any = None,
        weights: Any = None,
        *,
        user_features: Any = None,
        item_features: Any = None,
        progress: Progress | None = None,
        checkpoint: Keeper | None = None,
    ) -> Self:
        """Learn from three sequences, or from one data frame, sparse array or `Observations`.

        With a Dask backend it may be a Dask frame or the path of Parquet files, whose ratings
        stay on the workers. A `Checkpoint` lets a fit that was cut short resume.

        A repeated pair counts as its weighted mean. Features are a mapping from id to numbers
        or text tags, or a data frame with ids in its first column; they may describe ids that
        have no ratings yet.
        """
        check_checkpoint(checkpoint)
        with open_home(self.backend, self.threads) as home:
            given = (users, items, ratings, weights), (user_features, item_features)
            intake = take_in(*given, home)
            with self.writing:
                self._train(intake, home, progress, checkpoint)
        return self

    def update(
        self,
        users: Any,
        items: Any = None,
        ratings: Any = None,
        weights: Any = None,
        *,
        forgetting: float = 0.0,
    ) -> Self:
        """Take in new ratings, corrections, users and items, in place.

        `forgetting` is the share of their weight that all earlier ratings lose. Only the users
        and items concerned are refitted, until enough has changed to be worth a full fit.
        """
        check_forgetting(forgetting)
        records = read_records(users, items, ratings, weights)
        with self.writing:
            if len(records.values):
                change, newcomers = self._located(
                    records.users, records.items, records.values, records.weights
                )
                self._change(change, newcomers, forgetting)
        return self

    def remove(self, users: Any, items: Any = None) -> Self:
        """Forget the ratings of these pairs. A pair that has none is refused."""
        left, right = read_pairs(users, items)
        with self.writing:
            pairs = self._positions(ROWS, left), self._positions(COLS, right)
            lines = self._fitted.posterior.store.each(ROWS, pairs[ROWS])
            for at, (line, col) in enumerate(zip(lines, pairs[COLS], strict=True)):
                if col not in line.others:
                    user, item = left.labels[left.codes[at]], right.labels[right.codes[at]]
                    raise RankfillError(f"user {user!r} has no rating of item {item!r} to remove")
            self._remove(*pairs)
        return self

    def remove_users(self, users: Any) -> Self:
        """Forget these users: their ids, their ratings and their features."""
        ids = some_ids(users, "users")
        with self.writing:
            nodes = self._positions(ROWS, ids)
            if (nodes == UNKNOWN).any():
                label = ids.labels[ids.codes[(nodes == UNKNOWN).argmax()]]
                raise RankfillError(f"user {label!r} is unknown, so there is nothing to remove")
            nodes = np.unique(nodes)
            lines = self._fitted.posterior.store.lines(ROWS, nodes)
            self._remove(nodes[lines.owners], lines.others, nodes)
        return self

    def _located(
        self, users: Coded, items: Coded, values: Floats, weights: Floats
    ) -> tuple[Entries, Sequence[list[Hashable]]]:
        """Ratings as entries, with new ids at the positions that they would get; and those ids."""
        vocabularies = self._fitted.vocabularies
        rows, new_users = vocabularies[ROWS].with_newcomers(users)
        cols, new_items = vocabularies[COLS].with_newcomers(items)
        shape = len(vocabularies[ROWS]) + len(new_users), len(vocabularies[COLS]) + len(new_items)
        return Entries.merged(Observations(rows, cols, values, shape, weights)), (
            new_users,
            new_items,
        )

    def _remove(self, rows: Indices, cols: Indices, erased: Indices | None = None) -> None:
        rows, cols = np.unique([rows, cols], axis=1).astype(np.int32)
        nothing = np.zeros(len(rows))
        change = Entries(rows, cols, nothing, nothing, self._fitted.posterior.store.shape)
        self._change(change, ([], []), 0.0, erased)

    def _change(
        self,
        change: Entries,
        newcomers: Sequence[list[Hashable]],
        forgetting: float,
        erased: Indices | None = None,
    ) -> None:
        model = self._fitted
        if model.posterior.staleness_after(
            change, forgetting
        ) > MOST_STALENESS or model.upsets_scale(change):
            left = Intake(*model.after(change, newcomers, forgetting, erased), model.report.repeats)
            # What removals leave may be too little to fit afresh; then the old priors serve on.
            if len(left.ratings) and np.ptp(left.ratings.values) > 0:
                with open_home(None, self.threads) as home:
                    return self._train(left, home)
        commit = model.prepare(change, newcomers, forgetting)
        with self._publishing(), ExitStack() as undo:
            commit(undo)
            if erased is not None:
                model.erase(ROWS, erased, undo)
            undo.pop_all()
        return None

    def _train(
        self,
        intake: Intake,
        home: Blocks,
        progress: Progress | None = None,
        checkpoint: Keeper | None = None,
    ) -> None:
        limit = math.inf if self.time_limit is None else self.time_limit
        run = Run(np.random.default_rng(self._seed), time_limit=limit, progress=progress)
        model = train(intake, self.rank, home, run, checkpoint)
        with self._publishing():
            self._model = model
