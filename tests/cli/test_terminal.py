"""How the command behaves as a process: help, pipes, Ctrl-C, progress and compiling."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rankfill
from rankfill.cli import progress
from rankfill.cli.main import main
from rankfill.core.report import Step
from rankfill.files import matrix

RANKFILL = [sys.executable, "-c", "from rankfill.cli.main import main; main()"]
MUESLI = Path(__file__).parents[2] / "examples" / "muesli.csv"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, signals or terminals")


def with_command(body):
    """The program, with one more command, `trial`, whose function has this body."""
    script = f"""
import signal, time
from rankfill.cli.command import Command, Summary
from rankfill.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
@main.command(cls=Command)
def trial():
    {body}
    return Summary(["Done."], {{}})
main()
"""
    return [sys.executable, "-c", script]


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", *RANKFILL[1:], "fill", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--missing TOKEN" in result.stdout
    assert "numpy" not in result.stderr


def test_version():
    assert CliRunner().invoke(main, ["--version"]).stdout == f"rankfill {version('rankfill')}\n"


@posix
def test_a_closed_pipe_ends_quietly(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("a,b\n" + "1.5,2.5\n" * 30_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*RANKFILL, "fill", path], **pipes) as process:
        assert process.stdout.readline() == b"a,b\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 1


@posix
@pytest.mark.parametrize("args", [["diagnose"], ["fill", "-o", os.devnull, "--json"]])
def test_a_pipe_closed_before_the_summary_ends_quietly(args):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*RANKFILL, *args, MUESLI], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == 1
    assert [line for line in result.stderr.splitlines() if b"Compiling" not in line] == []


@posix
@pytest.mark.parametrize(
    ("closing", "status", "message"),
    [(">&-", 2, "cannot write standard output"), ("<&-", 2, "is empty"), ("2>&-", 0, "")],
)
def test_a_stream_closed_from_the_start(closing, status, message):
    command = ["sh", "-c", f'"$@" {closing}', "sh", *RANKFILL, "fill", "-", "--json"]
    result = subprocess.run(command, input="a,b\n1,2\n3,4\n", capture_output=True, text=True)
    assert result.returncode == status
    assert message in result.stderr


def interrupt(command):
    """Press Ctrl-C once the command has printed a line, and return its status and errors."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            assert process.stdout.readline()
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    return process.returncode, [line for line in errors.splitlines() if "Compiling" not in line]


@posix
def test_ctrl_c_during_a_fit_leaves_the_old_output(tmp_path):
    rng = np.random.default_rng(0)
    table = np.where(rng.random((3000, 200)) < 0.7, rng.standard_normal((3000, 200)), np.nan)
    np.save(tmp_path / "table.npy", table)
    (tmp_path / "out.csv").write_text("old")
    script = """
import contextlib, signal
from rankfill.cli import filling
from rankfill.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
filling.progress_bar = lambda: contextlib.nullcontext(lambda step: print(step, flush=True))
main()
"""
    args = ["fill", tmp_path / "table.npy", "-o", tmp_path / "out.csv"]
    assert interrupt([sys.executable, "-c", script, *args]) == (130, [])
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "table.npy"]


@posix
@pytest.mark.parametrize("reaction", ["time.sleep(600)", "raise ImportError"])
def test_ctrl_c_ends_a_command_that_swallows_or_disguises_it(reaction):
    # In short naps: Python does not notice a signal that comes just before a long one.
    wait = "print(flush=True); [time.sleep(0.01) for _ in range(60_000)]"
    body = f"try: {wait}\n    except KeyboardInterrupt: {reaction}"
    assert interrupt([*with_command(body), "trial"]) == (130, [])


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


@pytest.fixture
def compiling(tmp_path):
    """Run a command with two small kernels, whose cache starts empty."""
    source = "from rankfill.kernels.jit import kernel\n"
    source += "@kernel\ndef one(): return 1\n@kernel\ndef two(): return 2\n"
    (tmp_path / "small.py").write_text(source)
    command = [*with_command("import small; small.one(); small.two()"), "trial"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    return lambda *args, stderr=subprocess.PIPE: subprocess.run(
        [*command, *args], cwd=tmp_path, env=env, text=True, stdout=subprocess.PIPE, stderr=stderr
    )


def test_only_a_run_that_compiles_says_so_and_only_once(compiling):
    notice, summary = compiling().stderr.splitlines()
    assert notice.startswith("Compiling")
    assert summary == "Done."
    assert compiling().stderr == "Done.\n"


@posix
def test_a_terminal_hears_of_compiling_beside_json(compiling):
    screen, terminal = os.openpty()
    result = compiling("--json", stderr=terminal)
    os.close(terminal)
    assert os.read(screen, 1000).startswith(b"Compiling")
    os.close(screen)
    assert json.loads(result.stdout)["text"] == "Done."


def test_an_install_with_no_writable_folder(tmp_path):
    package = tmp_path / "rankfill"
    shutil.copytree(rankfill.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in place of each folder stops root too, as permissions would not.
    blockers = [tmp_path / "home", *(p.with_name("__pycache__") for p in package.rglob("*.py"))]
    for blocker in blockers:
        blocker.touch()
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    env.pop("NUMBA_CACHE_DIR", None)
    env["NUMBA_OPT"] = "0"  # Compiling is most of this test's time.
    command = [*RANKFILL, "fill", "-", "--rank", "1"]
    table = "a,b\n1,2\n2,\n3,6\n"
    result = subprocess.run(
        command, input=table, cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert result.stdout == "a,b\n1,2\n2,4\n3,6\n"
    assert result.stderr.count("NUMBA_CACHE_DIR") == 1
