"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., None]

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


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def add_options(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


table_options = _together(
    click.option(
        "--missing",
        metavar="TOKEN",
        multiple=True,
        help="Another word or number that marks a gap, such as -999. Repeatable.",
    ),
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
)
"""One option for each field of `rankfill.files.table.TableOptions`."""

run_options = _together(
    click.option(
        "--seed",
        metavar="N",
        type=click.IntRange(min=0),
        default=0,
        show_default=True,
        help="The same seed gives the same result.",
    ),
    click.option(
        "--threads", metavar="N", type=click.IntRange(min=1), help="[default: one for each core]"
    ),
    click.option(
        "--time-limit",
        metavar="SECONDS",
        type=click.FloatRange(min=0, min_open=True),
        help="Stop fitting after this long and use the best fit so far.",
    ),
)
