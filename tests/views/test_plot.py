import dask.dataframe
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from scipy import sparse
from views.looking import dots, stars, words

from kentroid import InputError, KMeans, datasets, plot
from kentroid.views import palette

X = datasets.three_boxes()
WIDE = datasets.boxes([(40, 0, (1, 2, 3, 4)), (30, 2, (3, 4, 5, 6))])


@pytest.fixture(scope="module")
def model():
    return KMeans(3, init="uniform", standardize=True, history=True, tol=0, random_state=0).fit(X)


def drawn_labels(ax):
    return [palette.COLOURS.index(to_hex(colour)) for colour in ax.collections[0].get_facecolors()]


def test_clusters_are_drawn_in_original_units(model):
    ax = plot.clusters(model, X)
    assert np.array_equal(dots(ax), X)
    assert np.array_equal(stars(ax), model.cluster_centers_)
    assert drawn_labels(ax) == model.labels_.tolist()


def test_a_step_shows_its_own_centres_and_labels(model):
    first, second = (plot.clusters(model, X, step) for step in (0, 1))
    assert np.array_equal(stars(first), model.history_[0].centers)
    assert np.sum(np.not_equal(drawn_labels(first), drawn_labels(second))) == model.history_[1].moved > 0
    assert drawn_labels(plot.clusters(model, X, -1)) == model.labels_.tolist()


def test_size_limits_and_trimming_show_as_fitted():
    limited, trimmed = (KMeans(3, random_state=0, **rule).fit(X) for rule in ({"size_max": 75}, {"trim": 0.05}))
    assert drawn_labels(plot.clusters(limited, X)) == limited.labels_.tolist() != limited.predict(X).tolist()
    assert "without size limits" in words(plot.clusters(limited, X[:50]))
    assert np.array_equal(dots(plot.clusters(trimmed, X)), X[~trimmed.outliers_])


def test_convergence_is_the_recorded_inertia(model):
    assert list(plot.convergence(model).lines[0].get_ydata()) == [step.inertia for step in model.history_]


def test_plots_use_the_given_axes_and_change_no_style(model):
    _, axes = pyplot.subplots(1, 3)
    style = dict(matplotlib.rcParams)
    drawn = [plot.points(X, ax=axes[0]), plot.clusters(model, X, ax=axes[1]), plot.convergence(model, ax=axes[2])]
    assert drawn == list(axes)
    assert len(pyplot.get_fignums()) == 1
    assert dict(matplotlib.rcParams) == style


def test_many_columns_are_projected_or_picked_by_name():
    frame = pd.DataFrame(WIDE, columns=list("abcd"))
    model = KMeans(2, random_state=0).fit(frame)
    assert "% of the variance" in words(plot.clusters(model, frame))
    ax = plot.clusters(model, frame[list("dcba")].assign(note="text"), columns=["c", "a"])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    assert np.array_equal(dots(ax), WIDE[:, [2, 0]])
    assert np.array_equal(stars(ax), model.cluster_centers_[:, [2, 0]])


def test_one_column_lies_along_a_line():
    model = KMeans(2, random_state=0).fit(X[:, :1])
    ax = plot.clusters(model, X[:, :1])
    assert np.array_equal(stars(ax), np.column_stack([model.cluster_centers_, [0, 0]]))
    assert "Height means nothing" in words(ax)


@pytest.mark.parametrize(("low", "high"), [(0, 20), (-1, 1), (0, 2e7), (1.7e9, 1.7e9 + 2), (0, 2e15), (1e-9, 2e-9)])
def test_tick_labels_are_true_without_a_multiplier(low, high):
    ax = plot.points([[low, low], [high, high]])
    ax.figure.draw_without_rendering()
    assert not ax.yaxis.get_offset_text().get_text()
    labels = [label.get_text().replace(",", "").replace("M", "e6") for label in ax.get_yticklabels()]
    assert np.array(labels, float) == pytest.approx(ax.get_yticks(), rel=0, abs=(high - low) / 1000)


def test_a_sample_says_that_it_is_one():
    ax = plot.points(datasets.uniform(50_000))
    assert len(dots(ax)) == 10_000
    assert "sample of 10,000 of the 50,000 rows" in words(ax)


@pytest.mark.parametrize("holder", [np.ndarray.tolist, np.asfortranarray, sparse.coo_array, pd.DataFrame, pl.DataFrame])
def test_any_holder_of_rows_gives_the_same_picture(holder):
    assert np.array_equal(dots(plot.points(holder(X))), X)


def test_a_dask_frame_is_sampled_by_name():
    frame = dask.dataframe.from_pandas(pd.DataFrame(X, columns=["a", "b"]), 3)
    model = KMeans(3, random_state=0).fit(frame)
    assert np.array_equal(dots(plot.clusters(model, frame[["b", "a"]].assign(note="text"))), X)


def test_frames_may_have_gaps_truth_values_and_twin_names():
    twins = pd.DataFrame({"a": pd.array([1, None, 3]), "b": [True, True, False]}).set_axis([0, 0], axis=1)
    for frame in (twins, pl.DataFrame({"a": [1, None, 3], "b": [True, True, False]})):
        assert dots(plot.points(frame)).tolist() == [[1, 1], [3, 0]]


def test_what_cannot_be_drawn_is_counted():
    ax = plot.points(pl.DataFrame({"id": ["a", "b", "c"], "x": [1, None, 3], "y": [4.0, 5, 6]}))
    assert dots(ax).tolist() == [[1, 4], [3, 6]]
    assert "not being numbers: 1 column" in words(ax)
    assert "missing values: 1 row" in words(ax)


def test_mistakes_name_their_remedy(model):
    for draw, message in [
        (lambda: plot.clusters(KMeans(3), X), r"call fit\(X\)"),
        (lambda: plot.convergence(KMeans(3).fit(X)), "history=True"),
        (lambda: plot.clusters(model, X, 999), "no step 999"),
        (lambda: plot.clusters(model, WIDE), "4 columns.*model has 2"),
        (lambda: plot.points([1, 2, 3]), "reshape"),
        (lambda: plot.points([["a", "b"]]), "real numbers"),
        (lambda: plot.points([[np.nan, 1]]), "missing"),
    ]:
        with pytest.raises(InputError, match=message):
            draw()
    assert not pyplot.get_fignums()
