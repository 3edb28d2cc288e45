"""`kentroid animate`."""

import pytest
from PIL import Image
from views.looking import blobs

from kentroid.cli.main import app
from kentroid.errors import InputError


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blobs(3, ["height", "weight", "age"], rows=30).write_csv("people.csv")
    return lambda *arguments: app(["animate", *arguments], standalone_mode=False)


def test_with_no_arguments_it_writes_the_uniform_example_as_a_gif(run, capsys):
    run()
    with Image.open("kmeans.gif") as gif:
        assert f"Wrote kmeans.gif: {gif.n_frames} frames." in capsys.readouterr().err


def test_an_example_is_named_either_way_and_takes_another_k(run, tmp_path):
    run("boxes", "-k", "4", "-o", "one.html")
    run("--example", "boxes", "-k", "4", "-o", "other.html")
    page = (tmp_path / "one.html").read_text(encoding="utf-8")
    assert page == (tmp_path / "other.html").read_text(encoding="utf-8")
    assert "220 points" in page
    assert "4 centres to start from" in page


def test_a_file_is_prepared_and_run_by_the_textbook(run, tmp_path, capsys):
    run("people.csv", "-k", "3", "--axes", "age,height", "-o", "run.html")
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert '<div class="title across">age</div>' in page
    assert "no point switched, so" in page
    assert '"kind":"jump"' not in page
    assert "z-scores" in capsys.readouterr().err


def test_it_replaces_its_own_file_but_not_the_users(run, tmp_path):
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        run("-o", "page.html")
    assert (tmp_path / "page.html").read_text() == "mine"
    run("-o", "page.html", "--force")
    run("rings", "-o", "page.html")
    assert "both rings" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("people.csv", "-k 3"),
        ("people.csv -k 31", "too few"),
        ("people.csv -k 2 --axes age,shoe", "no column 'shoe'"),
        ("people.csv --example rings", "not both"),
        ("ring", "rings"),
        ("--example ring", "rings"),
        ("--columns x", "for a file"),
        ("outlier -k 3", "Leave out -k"),
        ("--example bad-start --init random", "Leave out -k, --init"),
        ("-o run.mp4", r"\.gif"),
    ],
)
def test_mistakes_name_their_remedy_and_write_nothing(run, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments.split())
    assert [path.name for path in tmp_path.iterdir()] == ["people.csv"]
