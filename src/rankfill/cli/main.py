"""The `rankfill` command. Its commands import NumPy only when run, so that help is quick."""

import os
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from rankfill.cli import commands
from rankfill.cli.interrupts import ending_on_interrupt
from rankfill.core.errors import RankfillError


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Ends every command the same way. Click itself quiets a closed pipe."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with ending_on_interrupt():
                return super().invoke(ctx)
        except RankfillError as error:
            _drop_unwritable_output()
            raise _Refusal(str(error)) from None
        except MemoryError:
            raise click.ClickException("out of memory") from None


def _drop_unwritable_output() -> None:
    """Python would try it again on leaving, and then complain and change the exit status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group("rankfill", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rankfill", message="rankfill %(version)s")
def main() -> None:
    """Fill in the missing entries of a matrix."""


for _module in iter_modules(commands.__path__):
    main.add_command(getattr(import_module(f"{commands.__name__}.{_module.name}"), _module.name))
