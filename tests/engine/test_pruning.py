"""Bounds skip work. Counted in distances, never by the clock."""

import numpy as np
import pytest
from conformance import points

from kentroid.algorithms.lloyd import LloydSettings, lloyd
from kentroid.core.metric import EUCLIDEAN
from kentroid.kernels.runtime.tiles import HAS_INT16
from kentroid.sources.base import MemorySource


def opened(X):
    source = MemorySource.of(X, None, EUCLIDEAN, threads=2)
    source.open(standardize=False)
    return source


@pytest.mark.parametrize(("d", "k", "share"), [(2, 16, 0.3), (3, 200, 0.15), (16, 10, 0.5)])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_lloyd_computes_a_small_share_of_all_distances(d, k, share, offset):
    X = points("blobs", 30_000, d, np.random.default_rng(0)) + offset
    counts = [state.tally.n_distances for state in lloyd(opened(X), X[:k], LloydSettings(max_iter=60))]
    assert counts[0] > 0
    assert len(counts) > 20
    assert np.mean(counts) < share * len(X) * k


@pytest.mark.parametrize("d", [2, 20, 200, 400])
def test_centres_that_stay_cost_almost_nothing(d):
    X = points("blobs", 10_000, d, np.random.default_rng(0))
    source, order = opened(X), np.arange(40)[::-1]
    source.sweep(X[:40])
    assert source.sweep(X[:40]).n_distances < 0.05 * len(X) * 40
    source.reindex(order)
    assert source.sweep(X[order]).n_distances < 0.1 * len(X) * 40


def test_a_move_in_one_place_costs_nothing_far_away():
    rng = np.random.default_rng(0)
    centers = 100.0 * np.array(list(np.ndindex(6, 6)))
    X = centers[rng.integers(36, size=20_000)] + rng.normal(size=(20_000, 2))
    source = opened(X)
    source.sweep(centers)
    moved = centers.copy()
    moved[0] = -200
    assert 0 < source.sweep(moved).n_distances < 0.25 * len(X) * 36


@pytest.mark.skipif(not HAS_INT16, reason="Elkan's screen needs int16 dot products")
def test_long_rows_are_compared_with_few_centres():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 8)) @ rng.normal(size=(8, 400))
    counts = [state.tally.n_distances for state in lloyd(opened(X), X[:60], LloydSettings(max_iter=20))]
    assert np.mean(counts[5:]) < 0.1 * len(X) * 60
