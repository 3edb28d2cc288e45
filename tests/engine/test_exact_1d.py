"""One column is solved exactly."""

from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid.algorithms.exact_1d import optimal_centers
from kentroid.core.metric import COSINE, EUCLIDEAN
from kentroid.sources.base import MemorySource
from kentroid.sources.store import RowStore

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "even steps, full of ties": lambda rng, n: np.arange(float(n)),
    "heavy tails": lambda rng, n: rng.standard_t(2, n),
    "groups": lambda rng, n: rng.normal(size=n) + 8 * rng.integers(5, size=n),
    "repeats": lambda rng, n: rng.normal(size=n).round(3),
}


def solve(values, k, weights=None, cosine=False):
    source = MemorySource.of(np.reshape(values, (len(values), -1)), weights, COSINE if cosine else EUCLIDEAN, 1)
    source.open(False)
    centers = optimal_centers(source, k)
    return None if centers is None else centers[:, 0]


def inertia(values, centers, weights=1):
    return (weights * np.square(np.subtract.outer(values, centers)).min(axis=1)).sum()


def brute_force(pairs, k):
    """The least inertia over every way to cut the sorted (value, weight) pairs, in exact arithmetic."""

    def cost(run):
        mean = sum(Fraction(x) * w for x, w in run) / sum(w for _, w in run)
        return sum(w * (Fraction(x) - mean) ** 2 for x, w in run)

    pairs, n = sorted(pairs), len(pairs)
    ways = combinations(range(1, n), min(k, n) - 1)
    return float(min(sum(cost(pairs[a:b]) for a, b in pairwise((0, *cuts, n))) for cuts in ways))


def full_table(values, weights, k):
    """The least inertia by the textbook's quadratic dynamic programme."""
    order = np.argsort(values)
    x, w = values[order] - np.median(values), weights[order]
    mass, sums, squares = (np.append(0, np.cumsum(w * x**power)) for power in range(3))
    with np.errstate(all="ignore"):
        cost = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / (mass - mass[:, None])
    cost[np.tril_indices(len(cost))] = np.inf
    best = cost[0]
    for _ in range(k - 1):
        best = (best[:, None] + cost).min(axis=0)
    return best[-1]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.integers(-12, 12) | st.sampled_from([10**9, -(10**20)]), st.integers(1, 5)), min_size=1, max_size=8
    ),
    st.integers(1, 6),
)
def test_equals_brute_force(pairs, k):
    values, weights = np.array(pairs, float).T.copy()
    centers = solve(values, k, weights)
    assert len(centers) == k
    assert inertia(values, centers, weights) == pytest.approx(brute_force(pairs, k), rel=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("k", "weighted"), [(2, False), (3, True), (7, False), (40, True)])
def test_equals_the_full_table_where_places_are_ruled_out(shape, k, weighted):
    rng, n = np.random.default_rng(k), 2400 if k < 10 else 500
    values, weights = SHAPES[shape](rng, n), rng.lognormal(0, 2, n) if weighted else np.ones(n)
    found = inertia(values, solve(values, k, weights), weights)
    assert found == pytest.approx(full_table(values, weights, k), rel=1e-8)


@pytest.mark.parametrize("k", range(1, 24))
def test_every_k_is_reached_among_ties(k):
    size, longer = divmod(24, k)
    best = sum((m**3 - m) / 12 for m in [size + 1] * longer + [size] * (k - longer))
    assert inertia(np.arange(24.0), solve(np.arange(24.0), k)) == pytest.approx(best)


@pytest.mark.parametrize("far", [1e6, 1e10, 3e38, 1e130])
def test_a_far_value_costs_the_rest_no_digits(far):
    values = np.random.default_rng(0).normal(size=5000)
    np.testing.assert_allclose(solve(np.append(values, far), 6), [*solve(values, 5), far], rtol=1e-12)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e130, 0), (1e-130, 0)])
def test_scale_and_offset_change_nothing(scale, offset):
    found = solve(np.array([0.0, 1, 10, 11]) * scale + offset, 2)
    np.testing.assert_allclose((found - offset) / scale, [0.5, 10.5])


def test_a_row_without_weight_is_absent():
    assert solve(np.array([0, 1, 10, 11, 1e12]), 2, np.array([1.0, 1, 1, 1, 0])).tolist() == [0.5, 10.5]


def test_the_input_is_untouched():
    values, weights = np.array([3.0, 1, 2, 9]), np.full(4, 2.0)
    solve(values, 2, weights)
    assert (values.tolist(), weights.tolist()) == ([3, 1, 2, 9], [2] * 4)


def test_very_many_clusters():
    values = np.arange(70_000.0)
    assert np.array_equal(solve(values, 35_000), values[::2] + 0.5)


def test_it_declines_what_it_cannot_solve_exactly():
    values = np.array([1.0, 2, 3, 10, 11, 20])
    assert solve(np.column_stack([values, values]), 2) is None
    assert solve(values, 2, cosine=True) is None
    assert solve(values, 3, np.array([1e18, 1, 1, 1, 1, 1])) is None


def test_rows_in_pieces_give_the_same_centres():
    values, store = np.random.default_rng(0).exponential(size=60_000), RowStore(100_000)
    store.append(values[:, None])
    with store.source(EUCLIDEAN, 1) as source:
        source.open(False)
        assert source.n_blocks > 1
        np.testing.assert_allclose(optimal_centers(source, 4)[:, 0], solve(values, 4))
