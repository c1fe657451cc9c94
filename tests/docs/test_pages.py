"""The Python in the manual's pages about pictures, run as a reader would run it."""

import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("agg")

ROOT = Path(__file__).parents[2]
HOUSING = "../shared/data"

pytestmark = pytest.mark.filterwarnings("ignore::masame.MasameWarning")


def blocks_of(page):
    return re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"))


@pytest.fixture(autouse=True)
def scratch_checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("page", "written"),
    [
        ("tutorial.md", set()),
        ("comparing.md", set()),
        ("pictures.md", {"penguins.png"}),
        ("report.md", {"report.html"}),
        ("quickstart.ja.md", {"木.png", "レポート.html", "model.json"}),
    ],
)
def test_a_page_runs_and_writes_the_files_that_it_names(page, written):
    names = {}
    exec("\n".join(block for block in blocks_of(page) if HOUSING not in block), names)
    assert "masame" in names
    assert {path.name for path in Path().iterdir()} == {"examples", *written}


def test_the_housing_study_runs(shared_data):
    first, *_, last = blocks_of("tutorial.md")
    imports, names = first.split("\niris =")[0], {}
    exec(imports + last.replace(HOUSING, shared_data.as_posix()), names)
    assert len(names["housing"]) == 20_640


def test_the_script_of_the_readme_picture_draws_it(monkeypatch):
    monkeypatch.setattr("sys.argv", ["penguin_tree.py", "drawn.png"])
    runpy.run_path(str(ROOT / "examples" / "penguin_tree.py"))
    assert plt.imread("drawn.png").std() > 0
