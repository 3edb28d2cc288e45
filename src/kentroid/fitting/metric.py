"""Learning the distance: a linear map under which the clusters are round.

Plain k-means counts five copies of one measurement five times, and a column of noise as much as any other. Whitening
by the pooled within-cluster covariance W cures both. Alternating that with k-means minimises det(W), the criterion of
Friedman and Rubin (1967). A ridge on W limits how far any direction is stretched.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kentroid import engine
from kentroid.core.types import Floats
from kentroid.engine import Options
from kentroid.fitting.columns import ColumnSpec, categorical, coordinate_weights, spans
from kentroid.fitting.moments import principal_axes, weights_by_cluster
from kentroid.fitting.randomness import fixed_generator
from kentroid.fitting.sample import TrainingSample

MAX_DIMENSIONS = 64  # wider rows are first reduced to this many principal components
MAX_ROWS = 2000  # learning looks at no more
_MAX_CLUSTERS = 24  # more clusters than this show no more about the shape of one

# Ridges, in units of a standardised column's variance. Results on real tables change little within a factor of two.
_RIDGE = 0.15
_TOTAL_RIDGE = 1.0  # for whitening before there are any clusters
_ROUNDING_RIDGE = 0.15  # times the squared step. Clusters that follow a 0/1 column or a scale leave it no variance
_SHRINKAGE = 2.0  # times the mean variance and the columns per row, since W is uncertain in a short, wide table

_KURTOSIS_RANGE = 1.4, 3.0  # from two clear modes to a normal distribution
_ROWS_FOR_STEPS = 500
_RESTARTS = 3
_ROUNDS = 2
_DOMINANT = 0.8  # one coordinate's share of the variance between the clusters
_LIKE_SLICES = 0.8  # times the variance that even slices leave of an evenly filled column
_CLUSTERS_IF_UNKNOWN = 6


class _Clusters(NamedTuple):
    within: Floats  # (m, m), the regularised W
    whitening: Floats
    sizes: Floats  # (k,), which sum to 1
    means: Floats  # (k, m), before the whitening


class MetricLearner:
    """Learns projections, (d, m), from a sample."""

    def __init__(self, rows: TrainingSample) -> None:
        points = rows.imputed
        weights = rows.weights
        columns = rows.columns
        if len(points) > MAX_ROWS:
            chosen = fixed_generator().choice(len(points), MAX_ROWS, replace=False)
            points, weights = points[chosen], weights[chosen]
        self._weights = weights / weights.sum()
        centered = points - self._weights @ points
        d = points.shape[1]
        basis = np.eye(d) if d <= MAX_DIMENSIONS else principal_axes(centered, weights, MAX_DIMENSIONS)[0]

        def in_basis(diagonal: Floats) -> Floats:
            return (basis.T * diagonal) @ basis

        # Whitening would cancel the user's column weights, so they are taken out before it and put back after it.
        column_weights = coordinate_weights(columns)
        self._emphasis = in_basis(column_weights)
        self._reduction = basis @ np.linalg.inv(self._emphasis)
        self._points = centered @ self._reduction
        self._total = (self._points.T * self._weights) @ self._points
        steps = _effective_steps(rows.points[:: len(rows) // _ROWS_FOR_STEPS + 1], self._weights @ np.square(centered))
        self._rounding_ridge = in_basis(_ROUNDING_RIDGE * np.square(steps / column_weights))
        self._places = [
            basis[span].T @ basis[span]
            for column, span in zip(columns, spans(columns), strict=True)
            if column.kind == "place"
        ]
        self._identity = np.eye(basis.shape[1])
        # A start that discounts correlated columns, and favours those that look as if they hold groups.
        gains = np.where(categorical(columns), 1.0, _clusterability(centered, self._weights, steps))
        self._second_start = self._whitening(self._regularised(self._total, _TOTAL_RIDGE)) @ in_basis(gains)

    def for_clusters(self, k: int, rng: np.random.Generator) -> Floats:
        """The projection for `k` clusters: the better result of two starts, one of them the plain distance."""
        k = min(k, _MAX_CLUSTERS, len(self._points))
        # With spare clusters, even groups that a start neglects are told apart, and so stay out of W.
        spare = max(min(2 * k, len(self._points) // 3), k)
        starts = [self._cluster(start, spare, rng).whitening for start in (self._emphasis, self._second_start)]
        results = [self._alternate(start, k, rng) for start in starts]
        best = min(results, key=lambda clusters: np.linalg.slogdet(clusters.within)[1])
        if self._slices_one_column(best):  # that lowers det(W) a lot, and finds nothing
            best = self._alternate(self._emphasis, k, rng)
        return self._reduction @ best.whitening

    def for_unknown_k(self, rng: np.random.Generator) -> Floats:
        """A projection that shows groups hidden by noise columns or copies, when their number is not yet known."""
        k = min(_CLUSTERS_IF_UNKNOWN, len(self._points))
        return self._reduction @ self._cluster(self._second_start, k, rng).whitening

    def _alternate(self, whitening: Floats, k: int, rng: np.random.Generator) -> _Clusters:
        clusters = self._cluster(whitening, k, rng, _RESTARTS)
        for _ in range(_ROUNDS):
            clusters = self._cluster(clusters.whitening, clusters.means @ clusters.whitening, rng)
        return clusters

    def _cluster(
        self, whitening: Floats, start: int | Floats, rng: np.random.Generator, restarts: int = 1
    ) -> _Clusters:
        """Cluster the whitened rows, and whiten anew by the result. Clusters with no rows are dropped."""
        labels = engine.rough_labels(self._points @ whitening, self._weights, start, rng, restarts)
        members = weights_by_cluster(labels, self._weights, labels.max() + 1)
        members = members[members.any(axis=1)]
        sizes = members.sum(axis=1)
        sums = members @ self._points
        means = sums / sizes[:, None]
        within = self._regularised(self._total - sums.T @ means, _RIDGE)
        return _Clusters(within, self._whitening(within), sizes, means)

    def _slices_one_column(self, clusters: _Clusters) -> bool:
        """Whether the clusters are even slices of one coordinate, and no tighter than slices of a uniform one."""
        k = len(clusters.sizes)
        between = clusters.sizes @ np.square(clusters.means @ clusters.whitening)
        j = between.argmax()
        left_inside = self._total[j, j] - clusters.sizes @ np.square(clusters.means[:, j])
        dominant = between[j] > _DOMINANT * between.sum()
        even = clusters.sizes.min() > 1 / (2 * k)
        return bool(dominant and even and left_inside > _LIKE_SLICES * self._total[j, j] / (k * k))

    def _regularised(self, covariance: Floats, ridge: float) -> Floats:
        ridge += _SHRINKAGE * np.trace(covariance) / len(self._points)
        covariance = covariance + ridge * self._identity + self._rounding_ridge
        for place in self._places:  # a map may be scaled as a whole, but not stretched or sheared
            rest = self._identity - place
            variance = np.trace(place @ covariance) / max(np.trace(place), 1e-12)
            covariance = rest @ covariance @ rest + variance * place
        return np.asarray(covariance)

    def _whitening(self, covariance: Floats) -> Floats:
        """The symmetric inverse square root, which keeps each coordinate closest to its own column."""
        variances, axes = np.linalg.eigh(covariance)
        whitening: Floats = (axes / np.sqrt(variances)) @ axes.T @ self._emphasis
        return whitening


def learner_for(rows: TrainingSample, options: Options) -> MetricLearner | None:
    """None if there is nothing to learn: one column has no rival, and vectors and cosines bring their own geometry."""
    has_vectors = any(column.kind == "vector" for column in rows.columns)
    if len(rows.columns) < 2 or has_vectors or options.metric != "euclidean" or options.standardize:
        return None
    return MetricLearner(rows)


def _effective_steps(points: Floats, variances: Floats) -> Floats:
    """For each coordinate, the step of an evenly used scale that has the same variance and the same chance of a tie.

    L equally common values a step s apart tie with probability 1 / L, and have the variance s^2 (L^2 - 1) / 12. This
    also covers a scale with rare values, and an amount that is often zero. A column counts as at least two values.
    """
    ordered = np.sort(points, axis=0)
    index = np.arange(len(points))[:, None]
    starts_run = ordered != np.roll(ordered, 1, axis=0)
    run_starts = np.maximum.accumulate(np.where(starts_run, index, 0), axis=0)
    tied_pairs = (index - run_starts).sum(axis=0)
    present = np.count_nonzero(~np.isnan(points), axis=0)
    all_pairs = np.maximum(present * (present - 1) / 2, 1)
    ties = np.minimum(tied_pairs / all_pairs, 0.5)
    return np.asarray(np.sqrt(12 * variances * ties * ties / (1 - ties * ties)))


def _clusterability(centered: Floats, weights: Floats, steps: Floats) -> Floats:
    """A gain for each coordinate: 1 if it looks normal or heavy-tailed, and up to 25 if it has distinct modes.

    Groups of like size give a low kurtosis (Pena and Prieto, 2001). So do few values, so rounding is blurred out first.
    """
    squares = np.square(centered)
    variances = weights @ squares
    blur = np.square(steps / 2)
    fourth_moments = weights @ np.square(squares) + 6 * variances * blur + 3 * blur * blur
    spreads = np.square(variances + blur)
    kurtosis = np.divide(fourth_moments, spreads, out=np.full(len(spreads), 3.0), where=spreads > 0)
    return np.asarray(np.square(2 / (kurtosis.clip(*_KURTOSIS_RANGE) - 1)))


def column_shares(centers: Floats, sizes: Floats, projection: Floats | None, columns: Sequence[ColumnSpec]) -> Floats:
    """Each column's share of the variance between the clusters, as the distance measures it. They sum to 1."""
    offsets = centers - sizes @ centers / sizes.sum()
    if projection is not None:
        # The symmetric factor of the projection's polar decomposition gives the same distances, column by column.
        left, stretches, _ = np.linalg.svd(projection, full_matrices=False)
        offsets = (offsets @ left * stretches) @ left.T
    between = sizes @ np.square(offsets)
    shares: Floats = np.add.reduceat(between, [span.start for span in spans(columns)])
    total = float(shares.sum())
    if not total:
        return np.full(len(columns), 1 / len(columns))
    return shares / total
