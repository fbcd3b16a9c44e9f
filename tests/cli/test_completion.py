"""Completion in bash, zsh and fish."""

import shutil
import subprocess

import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from rankfill.cli.main import main

FILE_METAVARS = {"FILE", "OUT", "TABLE", "MODEL", "RATINGS", "PAIRS", "DISTANCES"}


def offers(*words, start=""):
    completions = ShellComplete(main, {}, "rankfill", "").get_completions(list(words), start)
    return [item.value if item.type == "plain" else f"<{item.type}>" for item in completions]


def test_commands_options_and_choices():
    assert offers(start="fi") == ["fill", "fit"]
    assert offers("fill", start="--js") == ["--json"]
    assert offers("reproduce", start="l") == ["landscape"]
    assert offers("reproduce", "-o") == ["<dir>"]
    assert offers("predict", "model") == ["<file>"]
    assert offers("fill", "table.csv", "--rank") == []


@pytest.mark.parametrize("command", main.commands.values(), ids=main.commands)
def test_every_file_completes_as_a_path(command):
    context = command.make_context(command.name, [], resilient_parsing=True)
    for parameter in command.params:
        is_file = (parameter.metavar or "").strip("[]") in FILE_METAVARS
        kinds = [item.type for item in parameter.shell_complete(context, "")]
        assert (kinds == ["file"]) == is_file, parameter.name


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_script_is_one_that_the_shell_accepts(shell):
    if shutil.which(shell) is None:
        pytest.skip(f"needs {shell}")
    script = CliRunner().invoke(main, env={"_RANKFILL_COMPLETE": f"{shell}_source"}).stdout
    assert f"_RANKFILL_COMPLETE={shell}_complete" in script
    subprocess.run([shell, "-n"], input=script, text=True, check=True)
