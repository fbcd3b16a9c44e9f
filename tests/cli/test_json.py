"""`--json`: one strict object for every command, kept apart from the data."""

import json
import logging
from pathlib import Path

import pytest
from click.testing import CliRunner

from rankfill.cli import filling
from rankfill.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = "a,b\n1,2\n2,\n3,6\n"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*args, stdin=None):
    result = CliRunner().invoke(main, list(map(str, args)), stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def summary(*args, stdin=None):
    result = run(*args, "--json", stdin=stdin)
    assert result.stderr == ""
    found = strict(result.stdout)
    assert found["command"] == args[0]
    return found


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_it(name):
    assert "--json" in run(name, "--help").stdout


@pytest.mark.parametrize("to_stdout", [[], ["-o", "/dev/stdout"], ["-o", "o.csv", "--mask", "-"]])
def test_it_stays_clear_of_data_on_standard_output(to_stdout):
    words = run("fill", "-", *to_stdout, stdin=SMALL)
    result = run("fill", "-", *to_stdout, "--json", stdin=SMALL)
    assert result.stdout == words.stdout
    assert strict(result.stderr)["text"] + "\n" == words.stderr


def test_a_word_on_compiling_never_spoils_it(monkeypatch):
    logger, describe = logging.getLogger("rankfill.kernels.jit"), filling.describe_fit
    monkeypatch.setattr(logger, "disabled", False)
    monkeypatch.setattr(filling, "describe_fit", lambda *a: logger.info("Wait.") or describe(*a))
    assert run("fill", "-", stdin=SMALL).stderr.startswith("Wait.\nFilled")
    assert strict(run("fill", "-", "--json", stdin=SMALL).stderr)["filled"] == 1


def test_fill_has_the_same_keys_with_and_without_gaps():
    filled = summary("fill", EXAMPLES / "muesli.csv", "-o", "out.csv")
    assert [filled[key] for key in ("rows", "columns", "filled", "rank")] == [30, 8, 36, 3]
    assert sum(column["filled"] for column in filled["column_errors"]) == 36
    again = summary("fill", "out.csv", "-o", "out.csv")
    assert list(again) == list(filled)
    assert (again["status"], again["column_errors"][0]["error"]) == ("no_gaps", None)


def test_diagnose_gives_its_findings_as_json_alone():
    found = summary("diagnose", "-", "--rank", 2, stdin=SMALL)
    assert (found["gaps"], found["determined_gaps"], found["locally_unique"]) == (1, 0, False)
    assert found["suggestions"] == [{"row": "line 3", "column": "b", "reason": "freedom"}]


def test_locate_names_wild_ranges_and_has_null_for_the_unknown():
    anchors = ["--anchors", EXAMPLES / "ranges_anchors.csv"]
    found = summary("locate", EXAMPLES / "ranges.csv", *anchors, "-o", "out.csv")
    assert (found["points"], found["frame"], found["wild"][0]["measured"]) == (54, "fixed", 31.58)
    assert summary("locate", "-", "-o", "out.csv", stdin="A,B,3\nB,C,4\nA,C,5\n")["noise"] is None


def test_the_commands_on_ratings():
    fitted = summary("fit", EXAMPLES / "ratings.csv", "-o", "model")
    assert (fitted["ratings"], fitted["users"], fitted["items"]) == (754, 60, 29)
    assert fitted["estimated_error"] < fitted["baseline_error"]
    updated = summary("update", "model", "-", stdin="new,x,5\nnew,y,1\n")
    assert (updated["new_ratings"], updated["users"], updated["items"]) == (2, 61, 31)
    predicted = summary("predict", "model", "-", "-o", "out.csv", stdin="new,x\nnobody,x\n")
    assert (predicted["predictions"], predicted["fallbacks"]) == (2, 1)
    users = ["--user=new", "--user=nobody", "--user=new"]
    listed = summary("recommend", "model", *users, "-o", "out.csv")
    assert (listed["users"], listed["unknown_users"]) == (2, ["nobody"])


def test_reproduce(monkeypatch):
    monkeypatch.setattr("rankfill.paper.reproduce.reproduce", lambda *_, **__: iter(["Drawn."]))
    found = summary("reproduce", "theorem", "--threads", 1)
    assert (found["figures"], found["text"]) == ([{"number": 2, "name": "theorem"}], "Drawn.")


def test_a_refusal_leaves_standard_output_empty():
    result = CliRunner().invoke(main, ["fill", "absent.csv", "-o", "out.csv", "--json"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: cannot read absent.csv")
