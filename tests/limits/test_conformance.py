"""The conformance suite, with trimming and with size limits."""

import numpy as np
from conformance import Conformance, Problem, check_any_sweeps, check_lloyd
from scipy import sparse

from kentroid.constraints.sizes.rule import SizeLimited
from kentroid.constraints.trim.rule import Trimmed
from kentroid.sources.base import MemorySource
from kentroid.sources.rules import NEAREST
from kentroid.sources.store import RowStore


def trimmed(problem, inner=NEAREST):
    problem.trim = (0.01, 0.1, 0.4)[problem.seed % 3]
    return Trimmed(problem.trim, inner)


def size_limited(problem):
    """Equal sizes, upper limits alone, or limits of both kinds that differ by cluster."""
    n, k = problem.n, problem.k
    sizes = problem.rng.multinomial(n, np.full(k, 1 / k))
    problem.limits = [
        np.repeat([[n // k], [-(-n // k)]], k, axis=1),
        np.repeat([[0], [min(3 * n // (2 * k) + 1, n)]], k, axis=1),
        np.stack([sizes // 2, np.minimum(sizes + 2, n)]),
    ][problem.seed % 3]
    return SizeLimited(problem.limits, n)


class InMemory(Conformance):
    def source(self, X, weights, metric):
        """Sparse for some shapes, so that both kinds of block are covered."""
        return MemorySource.of(sparse.csr_array(X) if X.shape[1] in (3, 17) else X, weights, metric, threads=2)


class TestTrimmed(InMemory):
    def constrain(self, problem, source):
        source.use(trimmed(problem))

    def test_enough_rows_for_a_shortlist_of_outliers(self):
        for seed, weighting in enumerate(["none", "whole"]):
            problem = Problem(seed, 25_000, 2, 5, weighting=weighting)
            check_lloyd(problem, self.opened(problem))
            check_any_sweeps(problem, self.opened(problem))


class TestTrimmedOnDisk(Conformance):
    def source(self, X, weights, metric):
        store = RowStore(len(X) // 3 * (X.shape[1] * (X.itemsize + 4) + 64))
        store.append(X, weights)
        with store.source(metric, threads=2) as source:
            return source

    def constrain(self, problem, source):
        source.use(trimmed(problem))


class TestSizeLimited(InMemory):
    def constrain(self, problem, source):
        source.use(size_limited(problem))


class TestTrimmedAndSizeLimited(InMemory):
    def constrain(self, problem, source):
        source.use(trimmed(problem, size_limited(problem)))
