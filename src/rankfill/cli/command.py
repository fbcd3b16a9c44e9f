"""What every command does around its own work: it ends with a summary, in words or as JSON."""

import json
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import click

from rankfill.cli.arrow import load_arrow
from rankfill.cli.paths import OUTPUT
from rankfill.core.errors import RankfillError


class Summary(NamedTuple):
    """What a command returns."""

    lines: Iterable[str]
    """For standard error. Those of a generator are printed as they come."""
    facts: Mapping[str, Any]
    """The same for programs. NumPy's values are welcome."""
    findings: str | None = None
    """For standard output, where words are the command's whole result."""


class Command(click.Command):
    """Adds `--json`, and prints the `Summary` that the command's function returns."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        described = "Summarise as JSON: to standard output, or standard error if data goes there."
        self.params.append(click.Option(["--json", "as_json"], is_flag=True, help=described))

    def invoke(self, ctx: click.Context) -> None:
        from rankfill.cli.compiling import announcing_compilation

        as_json = ctx.params.pop("as_json")
        json_to_stderr = as_json and self._writes_to_stdout(ctx)
        _stand_in_for_closed_streams()
        started = time.perf_counter()
        load_arrow()
        # A program that reads JSON from standard error must find nothing else there.
        with announcing_compilation(quiet=json_to_stderr and not sys.stderr.isatty()):
            summary: Summary = super().invoke(ctx)
            if not as_json:
                _print_words(summary)
                return
            document = self._as_json(summary, started)
        if json_to_stderr:
            click.echo(document, err=True)
        else:
            _print(document)

    def _writes_to_stdout(self, ctx: click.Context) -> bool:
        paths = [ctx.params[p.name] for p in self.params if p.type is OUTPUT and p.name]
        stdout = os.path.realpath("/dev/stdout")
        return any(path == "-" or os.path.realpath(path) == stdout for path in filter(None, paths))

    def _as_json(self, summary: Summary, started: float) -> str:
        from importlib.metadata import version

        text = "\n".join(filter(None, [summary.findings, *summary.lines]))
        seconds = round(time.perf_counter() - started, 3)
        common = {"command": self.name, "version": version("rankfill"), "seconds": seconds}
        return json.dumps(_plain({**common, **summary.facts, "text": text}), allow_nan=False)


def _stand_in_for_closed_streams() -> None:
    """Python has None for a stream that was closed before it started, as by a shell's `>&-`."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # Data must not vanish unnoticed, so writing it fails as on the closed stream.
            access = os.O_RDONLY if name == "stdout" else os.O_RDWR
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def _print_words(summary: Summary) -> None:
    if summary.findings is not None:
        _print(summary.findings)
    for line in summary.lines:
        click.echo(line, err=True)


def _print(text: str) -> None:
    from rankfill.files.output import write_output

    write_output("-", f"{text}\n".encode())


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def fields_of(source: object, *names: str) -> dict[str, Any]:
    """Facts for a summary, under the names that they have in Python."""
    return {name: getattr(source, name) for name in names}


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Name the file in a refusal from code that sees only its numbers."""
    try:
        yield
    except RankfillError as error:
        raise RankfillError(f"{name}: {error}") from None
