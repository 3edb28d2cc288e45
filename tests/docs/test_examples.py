"""The manual's Python examples run, page by page, and its links lead somewhere."""

import inspect
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import sklearn.cluster

import kentroid
from kentroid import lessons
from kentroid.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("error::kentroid.FitWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), names)
    plt.close("all")
    assert "kentroid" in "".join(examples(page))


def test_the_analysts_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "analysts.md"
    exec(examples(page)[0], {})
    commands = re.findall(r"^kentroid (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(commands) == 6
    for command in commands:
        app(shlex.split(command), standalone_mode=False)
    assert "is in segment" in capsys.readouterr().out
    for name in ("january/clustered.csv", "february-labelled.csv", "february/report.html"):
        assert "Big spenders" in Path(name).read_text(encoding="utf-8")


def test_the_reference_names_all_that_is_public():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")))
    ours = set(inspect.signature(kentroid.KMeans).parameters) - set(
        inspect.signature(sklearn.cluster.KMeans).parameters
    )
    assert {*kentroid.__all__, *ours} <= words


def test_every_lesson_has_its_section():
    page = (ROOT / "docs" / "how-it-works.md").read_text(encoding="utf-8")
    sections = re.findall(r"^### .* \(`(.*)`\)", page, re.MULTILINE)
    assert sections == [name for name, example in lessons.EXAMPLES.items() if example.lesson]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
