"""How the command behaves as a process: help, pipes, Ctrl-C and progress."""

import io
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from rankfill.cli import progress
from rankfill.cli.main import main
from rankfill.core.report import Step
from rankfill.files import matrix

RANKFILL = [sys.executable, "-c", "from rankfill.cli.main import main; main()"]


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", *RANKFILL[1:], "fill", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--missing TOKEN" in result.stdout
    assert "numpy" not in result.stderr


def test_version():
    assert CliRunner().invoke(main, ["--version"]).stdout == f"rankfill {version('rankfill')}\n"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_ends_quietly(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("a,b\n" + "1.5,2.5\n" * 30_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*RANKFILL, "fill", path], **pipes) as process:
        assert process.stdout.readline() == b"a,b\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 1


def test_ctrl_c_ends_quietly(monkeypatch):
    def interrupted(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(matrix, "read_matrix", interrupted)
    result = CliRunner().invoke(main, ["fill", "-"])
    assert (result.exit_code, result.output) == (130, "")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("delay", "shown"), [(1e-9, True), (1e9, False)])
def test_progress_shows_only_on_long_runs(monkeypatch, delay, shown):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0)
    with progress.progress_bar() as show:
        for _ in range(100):
            show(Step("als", 3, 0.1, 0.025))
    assert ("als: rank 3, error 2.50e-02" in sys.stderr.getvalue()) == shown


def test_progress_is_off_without_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with progress.progress_bar() as show:
        assert show is None
