from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from rankfill.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "muesli.csv"
SMALL = "a,b\n1,2\n2,\n3,6\n"


def fill(*args, stdin=None):
    return CliRunner().invoke(main, ["fill", *map(str, args)], input=stdin, catch_exceptions=False)


def numbers(text):
    return np.genfromtxt(text.splitlines(), delimiter=",", skip_header=1)[:, 1:]


def test_data_goes_to_standard_output_and_the_summary_to_standard_error():
    result = fill("-", "--rank", 1, stdin=SMALL)
    assert result.exit_code == 0
    assert result.stdout == "a,b\n1,2\n2,4\n3,6\n"
    assert result.stderr.startswith("Filled 1 cell in 3 rows and 2 columns of numbers, at rank 1.")
    assert "Expected error" in result.stderr


def test_the_example_is_restored_exactly():
    result = fill(EXAMPLE)
    assert "Filled 36 cells in 30 rows and 8 columns of numbers, at rank 3." in result.stderr
    assert "Passed through: blend (text)." in result.stderr
    assert "M03,355,10.75,7.500,56.5,12.90,8.4,3.4,58.5\n" in result.stdout
    # Each blend mixes these three ingredients, so it lies in their span.
    ingredients = np.array(
        [
            [380, 13, 7, 60, 1, 10, 4, 50],
            [580, 21, 50, 10, 4, 12, 4, 270],
            [300, 3, 0.5, 70, 60, 4, 2, 50],
        ]
    )
    filled = numbers(result.stdout)
    np.testing.assert_allclose(filled @ np.linalg.pinv(ingredients) @ ingredients, filled, 1e-9)


def test_a_file_is_filled_in_place_in_its_own_form(tmp_path):
    path = tmp_path / "table.csv"
    form = "\ufeffOrt;a;b\r\nKöln;1,5;3,0\r\nUlm;2,5;{}\r\nHof;3,5;7,0\r\nAue;4,5;9,0\r\n"
    path.write_bytes(form.format("-999,0").encode("utf-16-le"))
    result = fill(path, "-o", path, "--rank", 1, "--missing", -999, "--threads", 1, "--seed", 3)
    assert (result.exit_code, result.stdout) == (0, "")
    assert path.read_bytes() == form.format("5,0").encode("utf-16-le")


def test_the_summary_names_what_was_not_determined():
    result = fill("-", "--rank", 1, stdin="k,a,b,c\np,1,2,\nq,2,,\nr,3,6,\ns,,,\nt,4,8,\n")
    assert "Undetermined rows, whose fills are guesses: line 5 (s)." in result.stderr
    assert "Left empty, having no numbers: c." in result.stderr
    assert np.isfinite(numbers(result.stdout)[:, :2]).all()
    assert np.isnan(numbers(result.stdout)[:, 2]).all()


def test_the_summary_names_long_form_and_its_likely_slips():
    result = fill("-", "--rank", 1, stdin="k,gas,ppm\nUlm,a,1\nUlm,b,2\nHof,a,2\nulm.,b,4\n")
    assert "long form, with rows from k, columns from gas, values from ppm." in result.stderr
    assert "spelled almost alike: 'Ulm' and 'ulm.'." in result.stderr


def test_a_table_without_gaps_is_copied():
    result = fill("-", "--separator", "tab", stdin="a\tb\n1\t2.50\n")
    assert result.stdout == "a\tb\n1\t2.50\n"
    assert "No gaps" in result.stderr


@pytest.mark.parametrize(
    ("args", "stdin", "message"),
    [
        (["-"], "a,b\n1,2\n2,good\n3,\n", "standard input, line 3, column 2 (b): 'good'"),
        (["-"], "k,b\nx,2\ny,\nz,6\n", "one column of numbers"),
        (["absent.csv"], None, "cannot read absent.csv"),
        (["-", "-o", "absent/out.csv"], SMALL, "cannot write absent/out.csv"),
        (["-", "--rank", 0], SMALL, "--rank"),
        (["-", "--separator", "ab"], SMALL, "--separator"),
        (["-", "--decimal", "dash"], SMALL, "point or comma"),
    ],
)
def test_bad_input_exits_with_status_2(args, stdin, message):
    result = fill(*args, stdin=stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_bad_input_leaves_the_old_output(tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("old")
    assert fill("-", "-o", out, stdin="a,b\n1,inf\n2,4\n").exit_code == 2
    assert out.read_text() == "old"
