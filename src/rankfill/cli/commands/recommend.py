"""`rankfill recommend`: the best items that users have not rated."""

from collections.abc import Iterator
from itertools import islice

import click

from rankfill.cli.command import Command, Summary
from rankfill.cli.options import records_output_option
from rankfill.cli.paths import INPUT

_BATCH_RECORDS = 100_000


@click.command(cls=Command)
@click.argument("model_path", metavar="MODEL", type=INPUT)
@click.option(
    "--user",
    "users",
    metavar="ID",
    multiple=True,
    help="Whom to recommend for. Repeatable.  [default: every user]",
)
@click.option(
    "-n",
    metavar="N",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="Items for each user.",
)
@records_output_option
def recommend(model_path: str, users: tuple[str, ...], n: int, output: str) -> Summary:
    """Recommend items with a model from `rankfill fit`.

    Each user's items come best first, without those already rated. The column `fallback` says
    where the model does not know the user, and answers for a typical one.
    """
    import numpy as np
    import pyarrow as pa

    from rankfill.cli.ratings import load_recommender
    from rankfill.core.wording import counted, listed
    from rankfill.files.output import check_distinct
    from rankfill.files.sheet import TEXT
    from rankfill.files.writing import Batch, write_records

    check_distinct([output], [model_path])
    model = load_recommender(model_path)
    users = tuple(dict.fromkeys(users))
    unknown = [user for user in users if not model.knows_users([user])[0]]
    lists = model.recommend_many(list(users) or None, n)
    sated: list[str] = []

    def batches() -> Iterator[Batch]:
        while batch := list(islice(lists, max(_BATCH_RECORDS // n, 1))):
            names = [str(user) for user, _ in batch]
            sizes = np.array([len(ranked) for _, ranked in batch])
            sated.extend(names[k] for k in np.flatnonzero(sizes == 0))
            owners = np.repeat(np.arange(len(batch)), sizes)
            fallbacks = ["unknown user" if name in unknown else "" for name in names]
            scores = np.array([score for _, ranked in batch for _, score in ranked], np.float32)
            yield [
                pa.array(names, TEXT).take(owners),
                pa.array([str(item) for _, ranked in batch for item, _ in ranked], TEXT),
                pa.array(scores),
                pa.array(np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners] + 1),
                pa.array(fallbacks, TEXT).take(owners),
            ]

    write_records(output, ["user", "item", "score", "rank", "fallback"], batches())
    n_users = len(users or model.users)
    summary = [f"Recommended for {counted(n_users, 'user')}."]
    if unknown:
        summary.append(f"Unknown, so given a typical user's list: {listed(unknown, repr)}.")
    if sated:
        summary.append(f"With every item rated, so given none: {listed(sated, repr)}.")
    facts = {"users": n_users, "unknown_users": unknown, "users_with_no_item_left": sated}
    return Summary(summary, facts)
