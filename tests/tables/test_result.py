import errno
import threading
import time
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from kentroid import InputError, cluster

MEASURES = ["bill", "depth", "mass"]
pytestmark = pytest.mark.filterwarnings("ignore::kentroid.decisions.DataWarning")


class Bird:
    def __init__(self, row):
        self.measures = row


@pytest.mark.parametrize(
    "form",
    [
        lambda birds: birds.to_pandas(),
        lambda birds: birds.to_pandas().convert_dtypes(),
        lambda birds: birds.to_arrow(),
        lambda birds: birds.lazy(),
        lambda birds: birds.to_dicts(),
        lambda birds: birds.to_dict(as_series=False),
        lambda birds: birds[MEASURES].to_numpy(),
        lambda birds: birds[MEASURES].rows(),
        lambda birds: [namedtuple("Row", birds.columns)(*row) for row in birds.rows()],
    ],
)
def test_every_form_of_a_table_gives_the_same_clusters(birds, kinds, form):
    result = cluster(form(birds), 3)
    assert (result.labels == kinds).all()
    assert (result.predict(form(birds)) == kinds).all()


def test_groups_are_the_very_objects(birds):
    flock = [Bird(row) for row in birds[MEASURES].rows()]
    result = cluster(flock, 3, key=lambda bird: bird.measures)
    assert result.groups() == [flock[:150], flock[150:250], flock[250:]]
    assert result.predict(flock[-1:]).tolist() == [2]
    with pytest.raises(InputError, match="key="):
        cluster(flock, 3)


def test_groups_and_summary_of_a_pandas_frame(birds):
    frame = birds.to_pandas().set_index("tag")
    result = cluster(frame, 3)
    pd.testing.assert_frame_equal(result.groups()[1], frame[150:250])
    assert result.summary()["size"].to_list() == [150, 100, 50]
    assert result.summary().loc[1, "mass"] == pytest.approx(frame["mass"][150:250].mean())


def test_the_table_is_the_given_rows_with_their_labels(birds, kinds):
    frame = birds.to_pandas().set_index("tag")
    table = cluster(frame, 3).table()
    pd.testing.assert_frame_equal(table[frame.columns], frame)
    assert table["cluster"].tolist() == kinds.tolist()


def test_groups_of_a_file(birds):
    birds.write_csv("birds.csv")
    assert cluster("birds.csv", 3).groups()[2].rows() == birds[250:].rows()


def test_segments_are_explained(birds):
    findings = cluster(birds, 3, MEASURES).findings
    tern = findings.segments[1]
    assert set(tern.name.lower().split(", ")) == {"high mass", "low depth"}
    assert "kind is tern in 100% of its rows, against 33% overall" in tern.descriptions
    assert all(row.cells[findings.row_columns.index("kind")] == "tern" for row in tern.examples)
    gulls, wrens = birds["bill"][250:].mean(), birds["bill"][:150].mean()
    assert findings.segments[2].neighbour == 0
    assert findings.segments[2].difference == f"bill ({gulls:.3g} against {wrens:.3g})"
    mass = next(column for column in findings.columns if column.name == "mass")
    within = birds.group_by("kind").agg(pl.col("mass").var(0) * pl.len())["mass"].sum()
    assert mass.explained == pytest.approx(1 - within / 300 / birds["mass"].var(0))
    assert mass.measures[0].segments[1].value == pytest.approx(birds["mass"][150:250].mean())
    assert "tag" not in [column.name for column in findings.columns]


@pytest.mark.parametrize(("width", "k"), [(1, 12), (2, 30), (6, 40)])
def test_no_two_names_are_alike(width, k):
    assert len(set(cluster(np.random.default_rng(0).normal(size=(600, width)), k).names)) == k


def test_separated_and_repeatable_are_two_findings(birds):
    def verdicts(data, k, **options):
        findings = cluster(data, k, **options).findings
        return findings.separated.answer, findings.repeatable.answer

    random = np.random.default_rng(0)
    assert verdicts(birds, 3) == ("yes", "yes")
    assert verdicts(birds, 4)[0] == "partly"
    assert verdicts(random.normal(size=(2000, 2)) * [5, 1], 2, scale="none") == ("no", "yes")
    assert verdicts(random.normal(size=(300, 10)), 5) == ("no", "no")
    assert verdicts(birds, 1) == ("not applicable", "not applicable")


def test_a_tiny_cluster_of_a_large_table_is_described():
    values = np.append(np.random.default_rng(0).normal(size=400_000), [900.0, 901.0, 902.0])
    (column,) = cluster(values, 2, scale="none").findings.columns
    assert column.measures[0].segments[1].value == 901


def test_findings_follow_the_labels_of_size_limits(birds):
    for name in ["kind", *MEASURES]:
        birds[0, name] = None
    result = cluster(birds, 3, size_max=100)
    assert result.sizes.tolist() == [100, 100, 99]
    assert result.findings.sample.labels.tolist() == result.labels[1:].tolist()


def test_the_views_of_a_result(birds):
    birds.write_csv("birds.csv")
    result = cluster("birds.csv", 3)
    result.report("report.html")
    result.animate("steps.html")
    assert result.names[0] in Path("report.html").read_text(encoding="utf-8")
    assert result.names[0] in result._repr_html_()
    assert result.names[0] in repr(result)
    assert Path("steps.html").stat().st_size > 5000
    assert result.plot(Figure().subplots(), columns=["bill", "mass"]).get_xlabel() == "bill"
    with pytest.raises(InputError, match="never written over"):
        result.save("birds.csv")


def test_an_interrupt_during_the_refits_stops_the_writing(birds, small_batches, monkeypatch):
    result = cluster(birds, 3)
    added = list(result._added_columns())
    interrupted = threading.Event()
    taken = []

    def slowly():
        for frame in added:
            interrupted.wait(10)
            time.sleep(0.2)  # for the interrupt to reach the caller
            taken.append(frame)
            yield frame

    def interrupt(*_):
        interrupted.set()
        assert threading.current_thread() is threading.main_thread()  # no other thread gets Ctrl-C
        raise KeyboardInterrupt

    monkeypatch.setattr(result, "_added_columns", slowly)
    monkeypatch.setattr("kentroid.explaining.explanation.verdicts", interrupt)
    with pytest.raises(KeyboardInterrupt):
        result.write("out")
    assert len(taken) < len(added)
    assert not list(Path("out").glob("*"))


def test_a_failure_on_the_writing_thread_keeps_earlier_results(birds, small_batches, monkeypatch):
    before = {path: path.read_bytes() for path in cluster(birds, 2).write("out")}
    result = cluster(birds, 3)

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space")

    monkeypatch.setattr("kentroid.parsing.table.write_table", fail)
    with pytest.raises(InputError, match="No space"):
        result.write("out")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
