"""`rankfill predict`: the expected rating of chosen pairs."""

import math
from collections.abc import Iterator
from typing import Any

import click

from rankfill.cli.command import Command, Summary
from rankfill.cli.options import DEFAULT_LEVEL, level_option, pair_options, records_output_option
from rankfill.cli.paths import INPUT

_BATCH_PAIRS = 500_000
_FALLBACKS = ["", "unknown user", "unknown item", "unknown user and item"]


@click.command(cls=Command)
@click.argument("model_path", metavar="MODEL", type=INPUT)
@click.argument("path", metavar="PAIRS", type=INPUT)
@records_output_option
@click.option("--intervals", is_flag=True, help="Add the low and high end of an interval.")
@level_option
@pair_options
def predict(
    model_path: str, path: str, output: str, intervals: bool, level: float | None, **reading: Any
) -> Summary:
    """Predict ratings with a model from `rankfill fit`.

    PAIRS has a user and an item in each record, and is read as ratings are. The column `fallback`
    says where the model does not know the user or the item, and answers for a typical one.
    """
    import numpy as np
    import pyarrow as pa

    from rankfill.cli.ratings import load_recommender, read_ratings
    from rankfill.core.wording import counted
    from rankfill.files.output import check_distinct
    from rankfill.files.sheet import TEXT
    from rankfill.files.writing import Batch, write_records
    from rankfill.tasks.vocabulary import Coded

    check_distinct([output], [model_path, path])
    model = load_recommender(model_path)
    pairs = read_ratings(path, reading, with_values=False)
    sides = pairs.users, pairs.items
    fallbacks = ~model.knows_users(pairs.users) + 2 * ~model.knows_items(pairs.items)
    intervals = intervals or level is not None
    # Digits below a hundred-thousandth of the error say nothing.
    error = model.report.estimated_error
    decimals = 5 - math.floor(math.log10(error)) if 1e-100 < error < math.inf else None

    def batches() -> Iterator[Batch]:
        labels = [pa.array(ids.labels, TEXT) for ids in sides]
        for start in range(0, len(fallbacks), _BATCH_PAIRS):
            part = slice(start, start + _BATCH_PAIRS)
            users, items = (Coded(ids.labels, ids.codes[part]) for ids in sides)
            numbers = [model.predict(users, items)]
            if intervals:
                numbers += model.interval(users, items, level or DEFAULT_LEVEL)
            yield [
                labels[0].take(users.codes),
                labels[1].take(items.codes),
                *(pa.array(n if decimals is None else np.round(n, decimals)) for n in numbers),
                pa.array(_FALLBACKS, TEXT).take(fallbacks[part]),
            ]

    names = ["user", "item", "prediction", *(["low", "high"] if intervals else []), "fallback"]
    write_records(output, names, batches())
    summary = f"Predicted {counted(len(fallbacks), 'rating')}."
    if n_fallbacks := int(np.count_nonzero(fallbacks)):
        summary += f" Fallbacks for an unknown user or item: {n_fallbacks:,}."
    facts = {"predictions": len(fallbacks), "fallbacks": n_fallbacks, "estimated_error": error}
    return Summary([summary, *pairs.notes], facts)
