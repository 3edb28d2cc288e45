import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_rgb
from matplotlib.path import Path

from kentroid import InputError
from kentroid.text import shortened
from kentroid.views import palette
from kentroid.views.axis import date_marks, logarithmic_marks, measured_marks, padded, round_marks
from kentroid.views.curve import Curve
from kentroid.views.projection import Chart, PlotData, Projection
from kentroid.views.regions import regions
from kentroid.views.wording import percent

quick = settings(max_examples=60, deadline=None, derandomize=True)


def cloud_of(X):
    return PlotData(tuple(f"c{j}" for j in range(X.shape[1])), X, X, len(X))


def read(label):
    number, suffix = re.fullmatch(r"(.*?)(tn|bn|M|k)?", label).groups()
    return float(number.replace(",", "")) * {"tn": 1e12, "bn": 1e9, "M": 1e6, "k": 1e3, None: 1}[suffix]


@quick
@given(st.integers(0, 2**32), st.integers(1, 40))
def test_a_region_holds_just_the_points_nearest_to_its_centre(seed, k):
    rng = np.random.default_rng(seed)
    low, high = np.array([-5.0, 100.0]), np.array([20.0, 103.0])
    centers, probes = rng.uniform(low, high, (k, 2)), rng.uniform(low, high, (200, 2))
    centers[-1] = centers[0]
    nearest = np.linalg.norm(probes[:, None] - centers, axis=2).argmin(axis=1)
    for cluster, polygon in enumerate(regions(centers, low, high)):
        held = Path(polygon).contains_points((probes - low) / (high - low))
        assert np.array_equal(held, nearest == cluster)


@quick
@given(st.floats(-1e3, 1e3), st.integers(-7, 2), st.integers(-150, 150) | st.integers(-4, 12))
def test_ticks_are_true_and_differ(start, width, power):
    low, high = start * 10.0**power, (start + 10.0**width) * 10.0**power
    marks = round_marks(low, high)
    assert len(marks) >= 2
    for at, label in marks:
        assert abs(read(label) - at) <= (high - low) / 1000


@quick
@given(st.integers(1, 3), st.integers(0, 400))
def test_an_axis_of_counts_has_whole_ticks(first, more):
    ticks = Curve.of({first: 2.0, first + more: 1.0}, "Round", "Inertia").x.ticks
    assert len(ticks) >= min(2, more + 1)
    assert all(label.isdigit() for _, label in ticks)


@quick
@given(st.floats(-30_000, 30_000), st.floats(2, 50_000) | st.floats(2, 1000))
def test_date_ticks_are_true_and_few(low, span):
    marks = [(at, label) for at, label in date_marks(low, low + span) if low <= at <= low + span]
    assert 1 <= len(marks) <= 8
    assert all(np.datetime64(label, "D").astype(int) == at for at, label in marks)


def test_ticks_on_z_scores_are_in_original_units():
    values = np.array([12.0, 47.0, 93.0])
    points = (values - 50) / 20
    marks = measured_marks(points, values, padded(points))
    assert [label for _, label in marks] == ["20", "40", "60", "80"]
    assert [at for at, _ in marks] == pytest.approx([-1.5, -0.5, 0.5, 1.5])


def test_ticks_on_logarithms_are_in_original_units():
    values = np.geomspace(3, 50_000, 400)
    marks = logarithmic_marks(np.log(values), values)
    assert [label for _, label in marks] == ["10", "100", "1000", "10k", "50k"]
    assert [at for at, _ in marks] == pytest.approx(np.log([10, 100, 1000, 10_000, 50_000]), abs=1e-3)


@pytest.mark.parametrize("width", [3, 30, 200])
@pytest.mark.parametrize("size", [1e-170, 1.0, 1e160])
def test_a_projection_states_the_variance_that_it_holds(width, size):
    X = np.random.default_rng(0).normal(size=(150, width)) / np.arange(1, width + 1) ** 0.5 + 1000
    variances = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    projection = Projection.of(cloud_of(X * size))
    assert f"holds {variances[:2].sum() / variances.sum():.0%} of the variance" in projection.note
    assert (projection.place(X * size) / size).var(axis=0) * len(X) == pytest.approx(variances[:2], rel=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 5), (2, 5), (9, 1), (9, 2), (9, 5)])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_chart_holds_every_point_and_centre(shape, spread):
    X = 1.7e9 + spread * np.random.default_rng(0).normal(size=shape)
    centers = X[:1] + 7 * spread
    chart = Chart.of(cloud_of(X), Projection.of(cloud_of(X)), centers)
    positions = np.vstack([chart.place(X, spread=True), chart.place(centers)])
    assert ((positions > 0) & (positions < 1)).all()


@pytest.mark.parametrize(("columns", "message"), [(["c0", "age"], "'age'.*'c0', 'c1'"), (7, "7"), ([0, 1, 2], "not 3")])
def test_wrong_columns_are_explained(columns, message):
    with pytest.raises(InputError, match=message):
        Projection.of(cloud_of(np.eye(3)), columns)


# Viénot, Brettel and Mollon's dichromat simulations, in linear RGB.
@pytest.mark.parametrize(
    "eye",
    [
        np.eye(3),
        [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
        [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
    ],
    ids=["usual", "protanopia", "deuteranopia"],
)
def test_colours_stay_apart_for_colour_blind_readers(eye):
    linear = np.array([to_rgb(colour) for colour in palette.COLOURS]) ** 2.2
    seen = 255 * (linear @ np.transpose(eye)).clip(0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 30


def test_forty_clusters_all_look_different():
    assert len({(palette.colour(cluster), palette.shape(cluster)) for cluster in range(40)}) == 40


@quick
@given(st.text(max_size=80), st.integers(10, 60))
def test_shortened_names_are_one_short_line(text, width):
    short = shortened(text, width)
    assert len(short) <= width
    assert short.isprintable()


def test_shortening_keeps_both_ends():
    assert shortened("Spending on food in the year 2024", 20) == "Spending on f…r 2024"


def test_percentages_are_never_rounded_to_none_or_all():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "under 1%", "50%", "over 99%", "100%"]
