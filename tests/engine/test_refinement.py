"""Seeding and Hartigan's method on float32 panels, held to direct float64 calculations."""

import naive
import numpy as np
import pytest
from conformance import examples
from hypothesis import given
from hypothesis import strategies as st

from kentroid import KMeans
from kentroid.algorithms.refinement import HartiganRefiner, LloydRefiner, refiner_for
from kentroid.core.metric import EUCLIDEAN
from kentroid.sources.base import MemorySource


@st.composite
def clouds(draw):
    """Opened rows, the same as float64 with their weights, and some of them as centres."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    n, d = draw(st.sampled_from([40, 97, 700])), draw(st.sampled_from([2, 4, 5, 8, 19]))
    X = (rng.normal(size=(n, d)) * rng.uniform(0.1, 10, d) + draw(st.sampled_from([0, 1e4]))).astype(
        draw(st.sampled_from(["f8", "f4", "i4"])), order=draw(st.sampled_from("CF"))
    )
    weights = rng.integers(0, 4, n) * draw(st.sampled_from([1e-9, 1.0])) if draw(st.booleans()) else None
    rows = MemorySource.of(X, weights, EUCLIDEAN, threads=1).open(standardize=draw(st.booleans()))
    X = X.astype(float, order="C")
    centers = X[: draw(st.sampled_from([2, 3, 17]))] + rng.normal(scale=0.01, size=d)
    return rows, X, rows.row_weights(), centers


def hartigan(rows, k):
    return HartiganRefiner(rows, rows.start_panel_clustering(k, inertia=np.inf))


@examples(60)
@given(clouds(), st.sampled_from([0, 1, 50]))
def test_a_solution_has_the_means_and_errors_of_its_labels(cloud, passes):
    rows, X, weights, centers = cloud
    refiner = hartigan(rows, len(centers))
    before = refiner.evaluate(centers).inertia
    solution = refiner.refine(centers, passes)
    labels = refiner.labels()
    errors = weights * np.square((X - solution.centers[labels]) * rows.space.scale).sum(axis=1)
    assert solution.errors == pytest.approx(np.bincount(labels, errors, len(centers)), abs=1e-8 * errors.sum())
    assert solution.inertia == pytest.approx(errors.sum(), rel=1e-8, abs=0)
    assert solution.inertia <= before
    for j in np.unique(labels[weights > 0]):
        assert solution.centers[j] == pytest.approx(np.average(X[labels == j], 0, weights[labels == j]), abs=1e-7)


@examples(40)
@given(clouds())
def test_at_convergence_no_row_gains_by_moving_to_the_next_nearest_mean(cloud):
    rows, X, weights, centers = cloud
    refiner = hartigan(rows, len(centers))
    solution = refiner.refine(centers, 1000)
    labels = refiner.labels()
    squares = naive.squares(X * rows.space.scale, solution.centers * rows.space.scale)
    totals = np.bincount(labels, weights, len(centers))
    for i in np.flatnonzero((weights > 0) & (totals[labels] > 1.01 * weights)):
        own = labels[i]
        other = np.where(np.arange(len(centers)) == own, np.inf, squares[i]).argmin()
        saving = squares[i, own] * totals[own] / (totals[own] - weights[i])
        assert squares[i, other] * totals[other] / (totals[other] + weights[i]) >= saving * (1 - 1e-4)


@examples(30)
@given(clouds())
def test_both_refiners_estimate_the_same_utilities(cloud):
    rows, X, weights, centers = cloud
    squares = naive.squares(X * rows.space.scale, centers * rows.space.scale)
    nearest, second = np.sort(squares, axis=1)[:, :2].T
    expected = np.bincount(squares.argmin(axis=1), weights * (second - nearest), len(centers))
    for refiner in (hartigan(rows, len(centers)), LloydRefiner(rows)):
        assert refiner.removal_costs(centers).utilities == pytest.approx(expected, abs=1e-3 * expected.sum())


def test_clusters_too_fine_for_float32_are_seeded_and_refined_without_it():
    rng = np.random.default_rng(0)
    places = np.array([[x, y] for x in (0, 1e12) for y in range(0, 100, 20)])
    X = np.repeat(places, 30, axis=0) + rng.normal(size=(300, 2))
    rows = MemorySource.of(X, None, EUCLIDEAN, threads=1).open(standardize=False)
    assert isinstance(refiner_for(rows, 10, inertia=600), LloydRefiner)
    assert isinstance(refiner_for(rows, 1, inertia=1e25), HartiganRefiner)
    for seed in range(5):
        assert KMeans(10, random_state=seed).fit(X).inertia_ < 700


def test_a_needless_split_is_undone_for_a_small_far_group():
    """Each half of the large cluster looks more useful than the group, until the cost of merging them is counted."""
    rng = np.random.default_rng(1)
    places = np.repeat([(3000, 0), (0, 2200), (0, -2200), (11_000, 0), (-27_000, 0)], [8, 5, 4, 3, 1], axis=0)
    far = np.pad(places, ((0, 0), (0, 2))) + 300 * rng.normal(size=(21, 4))
    X = np.vstack([rng.normal(size=(20_000, 4)) * [20, 20, 20, 30], far])
    inertias = [KMeans(6, random_state=seed).fit(X).inertia_ for seed in range(20)]
    assert max(inertias) < 1.005 * min(inertias)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("new_refiner", [LloydRefiner, lambda rows: hartigan(rows, 6)], ids=["Lloyd", "Hartigan"])
def test_far_rows_of_no_weight_are_never_added_as_centres(new_refiner):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) * 1e-100
    X[::4] = 1e140
    weights = np.where(X[:, 0] < 1, 1.0, 0.0)
    refiner = new_refiner(MemorySource.of(X, weights, EUCLIDEAN, threads=1).open(standardize=False))
    added = refiner.far_rows(refiner.evaluate(X[1:4]), 3, rng)
    assert len(added) == 3
    assert abs(added).max() < 1e-99
