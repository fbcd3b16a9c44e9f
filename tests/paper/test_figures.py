import csv

import numpy as np
import pytest
from click.testing import CliRunner

from rankfill.cli.main import main
from rankfill.core.entries import Entries
from rankfill.paper.figures import convergence, landscape, recovery, theorem
from rankfill.paper.figures.trials import METHODS, Trial, workers
from rankfill.paper.instances import random_instance
from rankfill.paper.reproduce import FIGURES


def test_trials_follow_the_papers_model():
    instance = Trial(0, 200, 3, 30, 0).instance()
    assert len(instance.data) == pytest.approx(0.3 * 200**2, rel=0.03)
    assert instance.left.std() == pytest.approx(1, rel=0.1)


def test_numbers_do_not_depend_on_the_number_of_processes():
    trials = [Trial(0, 10, 2, percent, 0) for percent in (40, 60, 80)]
    with workers(1) as alone, workers(2) as shared:
        assert alone(theorem.distance, trials) == shared(theorem.distance, trials)


def test_every_method_recovers_an_easy_instance_and_none_an_impossible_one():
    assert all(recovery.recoveries(Trial(0, 20, 1, 80, 0)))
    assert not any(recovery.recoveries(Trial(0, 20, 8, 40, 0)))


def test_the_summary_counts_cells_where_auto_is_behind():
    def cell(auto, nuclear):
        return dict.fromkeys(METHODS, 0) | {"possible": 3, "auto": auto, "nuclear norm": nuclear}

    text = recovery.summary([cell(0, 1), cell(1, 2), cell(3, 3)])
    assert "auto never does: 1; where one recovers more often: 2" in text


def test_the_landscape_is_the_least_squares_error():
    rng = np.random.default_rng(0)
    data = random_instance((8, 6), 2, 1.5, rng).data
    entries = Entries.merged(data).with_weights(rng.uniform(0.1, 3, len(data)))
    space, roots = rng.standard_normal((8, 2)), np.sqrt(entries.weights)
    design, targets = roots[:, None] * space[entries.rows], roots * entries.values
    squares = sum(
        np.linalg.lstsq(design[entries.cols == col], targets[entries.cols == col])[1][0]
        for col in range(6)
    )
    assert landscape.least_errors(entries, space) == pytest.approx(squares / (targets @ targets))


def test_a_trace_includes_the_start():
    rows = convergence.trace((Trial(0, 15, 3, 80, 0), "rank-one start"))
    assert rows[0]["error"] > 0.3  # One term of three.
    assert rows[-1]["error"] < 1e-9
    assert rows[-1]["recovered"]
    assert (np.diff([row["seconds"] for row in rows]) >= 0).all()


@pytest.mark.parametrize("number", [1, 2, 4])
def test_each_figure_is_drawn_from_its_rows(number):
    """With one small instance standing in for every trial."""
    small, results = Trial(0, 10, 1, 90, 0), {}

    def mapper(function, jobs):
        jobs = [small if isinstance(job, Trial) else (small, job[1]) for job in jobs]
        for job in set(jobs):
            results[job] = function(job)
        return [results[job] for job in jobs]

    rows = FIGURES[number].measure(0, True, mapper)
    figure = FIGURES[number].plot(rows)
    drawn = [axes for axes in figure.axes if axes.get_title()]
    assert len(drawn) == {1: 6, 2: 3, 4: 2}[number]
    assert all(axes.has_data() for axes in drawn)


def test_the_command_writes_a_picture_and_its_numbers(tmp_path):
    folder = tmp_path / "new" / "folder"
    result = CliRunner().invoke(main, ["reproduce", "landscape", "--quick", "-o", str(folder)])
    assert result.exit_code == 0, result.output
    assert (folder / "figure3-landscape.png").read_bytes().startswith(b"\x89PNG")
    with (folder / "figure3-landscape.csv").open(encoding="utf-8") as file:
        minima = [row for row in csv.DictReader(file) if row["minimum"] == "True"]
    exact = [(row["x"], row["y"]) for row in minima if float(row["error"]) < 1e-20]
    assert exact == [("0", "0")] * 4
    # The plane follows Ψ1's push. Another norm may move the trap by less than a step within it.
    trapped = {row["norm"] for row in minima if (row["x"], row["y"]) == ("1", "0")}
    assert trapped & {"Ω", "Ψ1"} == {"Ω"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["5"], "not one of"), (["-o", "file"], "is a file"), (["-o", "file/sub"], "cannot make")],
)
def test_bad_arguments_are_refused_before_any_work(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    result = CliRunner().invoke(main, ["reproduce", *arguments])
    assert result.exit_code == 2
    assert words in result.output
