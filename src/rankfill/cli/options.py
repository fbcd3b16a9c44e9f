"""Options that several commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from rankfill.cli.paths import OUTPUT

if TYPE_CHECKING:
    from rankfill.files.fields import Fields

DEFAULT_LEVEL = 0.9

Callback = Callable[..., Any]

_SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}
_DECIMAL_NAMES = {"point": ".", ".": ".", "comma": ",", ",": ","}


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n' or separator.isalnum():
        raise ValueError("give one punctuation mark, or comma, semicolon, tab, pipe or space")
    return separator


def _decimal(text: str) -> str:
    if text.lower() not in _DECIMAL_NAMES:
        raise ValueError("give point or comma")
    return _DECIMAL_NAMES[text.lower()]


def _together(*options: Callable[[Any], Any]) -> Callable[[Callback], Callback]:
    def add_options(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


file_options = _together(
    click.option(
        "--missing",
        metavar="TOKEN",
        multiple=True,
        help="Another word or number that marks a gap, such as -999. Repeatable.",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether a row names the columns.  [default: detected]",
    ),
    click.option(
        "--skip",
        metavar="N",
        type=click.IntRange(min=0),
        default=0,
        help="Leave the first N lines unread.  [default: titles are detected]",
    ),
    click.option(
        "--separator",
        metavar="CHAR",
        type=_separator,
        help="A character, or comma, semicolon, tab, pipe or space.  [default: detected]",
    ),
    click.option(
        "--decimal",
        metavar="MARK",
        type=_decimal,
        help="The decimal mark: point or comma.  [default: detected]",
    ),
    click.option("--encoding", metavar="NAME", help="Such as cp1252.  [default: detected]"),
    click.option(
        "--sheet",
        metavar="NAME",
        help="A workbook's sheet, by name or number.  [default: the one with a table]",
    ),
)
"""The fields of `rankfill.files.table.TableOptions` that apply to any file."""

table_options = _together(
    file_options,
    click.option(
        "--keep",
        metavar="COLUMN",
        multiple=True,
        help="Pass this column through untouched, by name or number. Repeatable.",
    ),
    click.option(
        "--numeric",
        metavar="COLUMN",
        multiple=True,
        help="Read this column as numbers, though it looks like ids or text. Repeatable.",
    ),
)
"""One option for each field of `rankfill.files.table.TableOptions`."""


def _column_option(field: str, *names: str, holds: str) -> Callable[[Any], Any]:
    described = f"The column of {holds}, by name or number.  [default: detected]"
    return click.option(*names, f"{field}_column", metavar="COLUMN", help=described)


long_options = _together(
    click.option(
        "--long/--wide",
        default=None,
        help="Whether each record is a row id, a column id and a value.  [default: detected]",
    ),
    _column_option("row", "--row-column", holds="row ids in long form"),
    _column_option("col", "--col-column", holds="column ids in long form"),
    _column_option("value", "--value-column", holds="values in long form"),
)
"""`long`, and what `take_fields` takes."""

pair_options = _together(
    _column_option("row", "--user-column", holds="users"),
    _column_option("col", "--item-column", holds="items"),
    file_options,
)
ratings_options = _together(
    _column_option("value", "--rating-column", "--value-column", holds="ratings"),
    _column_option("weight", "--weight-column", holds="weights"),
    pair_options,
)


def take_fields(reading: dict[str, Any]) -> "Fields":
    """Take the options that name columns out of `reading`, which leaves `TableOptions`."""
    from rankfill.files.fields import Fields

    return Fields(*(reading.pop(f"{f}_column", None) for f in ("row", "col", "value", "weight")))


records_output_option = click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=OUTPUT,
    default="-",
    help="Where to write, as .csv, .tsv, .xlsx or .parquet.  [default: standard output]",
)

level_option = click.option(
    "--level",
    metavar="P",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help=f"The share of true values that intervals should hold.  [default: {DEFAULT_LEVEL}]",
)

table_rank_option = click.option(
    "--rank",
    metavar="R",
    type=click.IntRange(min=1),
    help="How many patterns make up the table.  [default: learned]",
)

seed_option = click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The same seed gives the same result.",
)

threads_option = click.option(
    "--threads", metavar="N", type=click.IntRange(min=1), help="Cores to use.  [default: all]"
)

run_options = _together(
    seed_option,
    threads_option,
    click.option(
        "--time-limit",
        metavar="SECONDS",
        type=click.FloatRange(min=0, min_open=True),
        help="Stop fitting after this long and use the best fit so far.",
    ),
)


def plot_option(what: str) -> Callable[[Callback], Callback]:
    described = f"Draw {what}, as .png, .svg or .pdf."
    return click.option("--plot", metavar="FILE", type=OUTPUT, help=described)
