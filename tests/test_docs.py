"""The manual's examples run as written, its links lead somewhere, and its API page is whole."""

import inspect
import re
import shlex
import subprocess
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

import rankfill as rf
from rankfill.cli.main import main
from rankfill.paper.check_start import StartCheck
from rankfill.paper.extended_svd import ExtendedSVD
from rankfill.tasks.diagnosis.result import Diagnosis
from rankfill.tasks.positioning.result import LocationReport, Locations
from rankfill.tasks.ratings.report import RatingsReport

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RESULTS = [Diagnosis, ExtendedSVD, LocationReport, Locations, RatingsReport, StartCheck]
PUBLIC = [getattr(rf, name) for name in rf.__all__] + RESULTS


def each(name, values):
    return pytest.mark.parametrize(name, values, ids=lambda value: value.name)


def blocks(page, *languages):
    found = FENCED.findall(page.read_text("utf-8"))
    return [code for language, code in found if language in languages]


def shell_examples(page):
    """Those on the example files. The others need the reader's data, a download or minutes."""
    shell = blocks(page, "sh", "")
    return [code for code in shell if "examples/" in code and "pip install" not in code]


def sections(page):
    """The text under each heading, by the heading's anchor."""
    _, *parts = re.split(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), flags=re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in parts[::2]]
    return dict(zip(anchors, parts[1::2], strict=True))


def call(name, function):
    """A signature as the API page spells it."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("'", '"')


def members(kind):
    """The public names that rankfill gives a class, as against those of scikit-learn or Python."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("rankfill.")]
    names = {name for base in own for name in vars(base)}
    names |= {field.name for field in fields(kind)} if is_dataclass(kind) else set()
    return sorted(name for name in names if not name.startswith("_"))


@pytest.fixture
def _beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@each("page", [page for page in PAGES if blocks(page, "python")])
@pytest.mark.usefixtures("_beside_the_examples")
def test_python_examples_run(page):
    exec("\n".join(blocks(page, "python")), {})


@each("page", [page for page in PAGES if shell_examples(page)])
@pytest.mark.usefixtures("_beside_the_examples")
def test_shell_examples_run(page):
    # In this process, since starting a new one takes longer than any of the commands.
    for line in "".join(shell_examples(page)).splitlines():
        source, _, command = line.rpartition(" | ")
        piped = subprocess.check_output(source, shell=True) if source else None
        program, *arguments = shlex.split(re.sub(r" 2?> \S+", "", command), comments=True)
        assert program == "rankfill"
        result = CliRunner().invoke(main, arguments, input=piped, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.stderr}"


@each("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in sections(target), f"{file}#{anchor}"


def test_readme_lists_every_page():
    manual = sections(ROOT / "README.md")["manual"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in manual] == []


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_api_page_is_whole(thing):
    page, name = sections(ROOT / "docs" / "api.md"), thing.__name__
    if inspect.isfunction(thing):
        assert f"`{call(name, thing)}`" in page["functions"]
        return
    listed, _, internal = page[name.lower()].partition("Internal, and free to change:")
    wanted = [] if thing in (*RESULTS, rf.Fit, rf.Report, rf.RankfillError) else [call(name, thing)]
    for member in members(thing):
        if f"`{member}`" not in internal:
            value = getattr(thing, member, None)
            wanted.append(call(member, value) if callable(value) else member)
    assert [spelling for spelling in wanted if f"`{spelling}`" not in listed] == []
