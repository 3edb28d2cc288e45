import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kentroid import FitWarning, InputError, KMeans, cluster, datasets, load

VERSION_1 = Path(__file__).with_name("version-1") / "small.json"
LABELS_OF_VERSION_1 = json.loads(VERSION_1.with_name("labels.json").read_text())
MEASURES = ["bill", "depth", "mass"]


@pytest.fixture(autouse=True)
def no_unexpected_warnings(request):
    if not request.node.get_closest_marker("filterwarnings"):
        warnings.simplefilter("error")


def test_a_file_of_version_1_is_read_for_good():
    rows = [
        {"spend": 6, "plan": "free", "joined": "01/01/2020"},
        {"spend": 400, "plan": "Paid", "joined": "01/01/2020"},
        {"spend": -999, "plan": None, "joined": "31/12/2022"},
        {"spend": 3000, "plan": "free", "joined": None},
        {"spend": None, "plan": None, "joined": None},
    ]
    with pytest.warns(FitWarning, match="1 row with no usable value"):
        assert load(VERSION_1).predict(rows).tolist() == [0, 1, 2, 1, -1]


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
@pytest.mark.parametrize("name", LABELS_OF_VERSION_1)
def test_files_that_the_first_release_saved_give_the_labels_that_it_gave(name):
    """The rows hold missing codes, percent signs, values beyond the fences, "5+", "None" and unknown texts."""
    rows, labels = VERSION_1.with_name(LABELS_OF_VERSION_1[name]["rows"]), LABELS_OF_VERSION_1[name]["labels"]
    model = load(VERSION_1.with_name(f"{name}.json"))
    assert model.predict(rows).tolist() == labels
    model.save("again.json")
    assert json.loads(Path("again.json").read_text())["version"] == 2
    assert load("again.json").predict(rows).tolist() == labels


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
@pytest.mark.parametrize("name", ["table.json", "estimator.npz"])
def test_files_of_version_2_give_the_labels_that_they_gave(name):
    folder = Path(__file__).with_name("version-2")
    labels = json.loads((folder / "labels.json").read_text())[name]
    assert load(folder / name).predict(folder / "rows.csv").tolist() == labels


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
def test_new_rows_are_read_as_the_fitted_ones_were(kinds):
    claims = np.where(kinds == 0, "-", (kinds * 1000 + np.arange(300) % 7 * 9).astype(str))
    result = cluster({"claims": claims, "share": 20.0 + 30 * kinds + np.arange(300) % 5}, 3)
    assert result.predict({"claims": ["-", None, None], "share": [None, "51%", "82%"]}).tolist() == [0, 1, 2]


@pytest.mark.parametrize("ordered", [False, True])
def test_a_column_of_numbers_may_come_back_as_categorical(any_size, kinds, ordered):
    frame = pd.DataFrame({"stars": 2 * kinds + np.arange(300) % 2 * 0.5})
    result = cluster(frame, 3)
    assert (result.predict(frame.astype(pd.CategoricalDtype(ordered=ordered))) == kinds).all()


def test_a_doubtful_mark_is_read_as_fits_the_model():
    Path("towns.csv").write_text("people;x\n" + "4.944;1\n5.120;1\n1.144.833;1\n980.500;1\n" * 5)
    Path("new.csv").write_text("people\n900.000\n5.000\n")
    result = cluster("towns.csv", 2)
    assert result.predict("new.csv").tolist() == [result.labels[2], result.labels[0]]


@pytest.mark.parametrize("container", [lambda X: X, lambda X: pl.DataFrame(X).to_arrow()])
def test_no_model_holds_training_rows(container):
    X = container(np.random.default_rng(0).normal(size=(20_000, 3)))
    cluster(X, 3).save("model.json")
    assert Path("model.json").stat().st_size < 4000
    assert len(pickle.dumps(load("model.json"))) < 4000


@pytest.mark.parametrize("columns", [None, ["Region", "Joined", "Age"]])
def test_a_saved_model_gives_training_rows_their_labels(columns):
    table = datasets.customers()
    result = cluster(table, 5, columns)
    result.save("model.json")
    table[:, ::-1].rename(str.upper).write_csv("again.csv", separator=";", decimal_comma=True, date_format="%m/%d/%Y")
    assert (load("model.json").predict("again.csv") == result.labels).all()
    assert load("model.json").names == result.names


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine"}])
@pytest.mark.parametrize("named", [False, True])
def test_the_estimator_saves_the_same_format(birds, command, options, named):
    X = birds[MEASURES] if named else birds[MEASURES].to_numpy()
    model = KMeans(4, random_state=0, **options).fit(X)
    model.save("model.json")
    assert (load("model.json").predict(X) == model.labels_).all()
    (birds[:, ::-1] if named else birds[MEASURES]).write_csv("new.csv")
    command("predict", "model.json", "new.csv", "-o", "out.csv")
    assert (pl.read_csv("out.csv")["cluster"].to_numpy() == model.labels_).all()
    birds[7, "depth"] = None
    with pytest.raises(InputError, match="NaN at row 7, column 1"):
        load("model.json").predict(birds[MEASURES])
    birds[MEASURES].write_parquet("new.parquet")
    with pytest.raises(InputError, match="Row 8 has no number"):
        load("model.json").predict("new.parquet")


def test_data_with_no_names_is_matched_by_position(birds, kinds):
    result = cluster(birds, 3, MEASURES)
    birds.write_csv("bare.csv", include_header=False)
    np.save("bare.npy", birds[MEASURES].to_numpy())
    for data in ("bare.csv", "bare.npy", birds[MEASURES].to_numpy()):
        assert (result.predict(data) == kinds).all()
    with pytest.raises(InputError, match="has 2 columns, and the model needs 3"):
        result.predict(np.ones((4, 2)))
    with pytest.raises(InputError, match="lacks 'mass'"):
        result.predict(birds.rename({"mass": "weight"}))


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize("factor", [0.001, 1000])
def test_another_unit_is_noticed(birds, scale, factor, rows):
    with pytest.warns(FitWarning, match="'mass' lie far outside"):
        cluster(birds, 3, scale=scale).predict(birds.with_columns(pl.col("mass") * factor)[:rows])


def test_one_segment_of_the_old_rows_raises_no_alarm(kinds):
    money = np.exp(np.random.default_rng(0).normal(np.array([[2, 3], [5, 3], [8, 6]])[kinds], 0.5))
    assert (cluster(money, 3).predict(money[:150]) == 0).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer"),
        ({"format": "other"}, "not a Kentroid model"),
        ({"centers": [[1, 2, 3, 4], [1, 2]]}, "damaged"),
        ({"centers": [[1, 2, 3, float("nan")]] * 3}, "damaged"),
        ({"centers": [[1, 2, 3]] * 3}, "3 coordinates"),
        ({"reach": [1]}, "must have 3 entries"),
        ({"features": [{"kind": "number"}]}, "missing required field `name`"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message):
    Path("model.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load("model.json")


def test_a_file_cut_short_is_refused():
    Path("model.json").write_text(VERSION_1.read_text()[:-40])
    with pytest.raises(InputError, match="damaged"):
        load("model.json")
