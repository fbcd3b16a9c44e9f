import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import rankfill as rf
from rankfill.cli.main import main
from rankfill.plots.diagnosis import mask_image

TABLE = (
    "name,a,b,c $x^$,d\nann,1,0,1,2\nbob,0,1,1,-1\ncy,1,1,2,1\ndi,2,1,3,\ned,3,,,\nflo,1,3,4,-1\n"
)


def diagnose(*args, stdin=TABLE):
    arguments = ["diagnose", "-", *map(str, args)]
    return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)


def test_rows_and_columns_are_named_as_in_the_file():
    result = diagnose("--rank", 2)
    assert result.exit_code == 0
    assert result.stdout.startswith("Not unique at rank 2")
    assert "Missing entries that are determined: 1 of 4" in " ".join(result.stdout.split())
    assert result.stdout.splitlines()[-1].startswith("  line 6 (ed), ")
    assert "name" in result.stderr


def test_the_plot_is_written(tmp_path):
    assert diagnose("--plot", tmp_path / "out.png").exit_code == 0
    assert imread(tmp_path / "out.png").std() > 0.1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--rank", 9], "too high"),
        (["--plot", "x.doc"], ".png"),
        (["--plot", "no/x.png"], "cannot"),
    ],
)
def test_bad_requests_are_refused(args, cause):
    result = diagnose(*args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_the_mask_shows_observed_determined_and_free_cells_apart():
    data = np.outer([1, 2, 3], [1, 2, 3.0])
    data[0, 0] = data[2] = np.nan
    image = mask_image(rf.diagnose(data, 1))
    assert len({tuple(image[cell]) for cell in [(0, 0), (1, 1), (2, 2)]}) == 3
    assert len(np.unique(image.reshape(-1, 3), axis=0)) == 3
