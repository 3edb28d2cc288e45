"""Learning the distance: a linear map under which the clusters are round.

Plain k-means counts five copies of one measurement five times, and a column of noise as much as any other. Whitening
by the pooled within-cluster covariance W cures both. Alternating that with k-means minimises det(W), the criterion of
Friedman and Rubin (1967). A ridge on W limits how far any direction is stretched.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kentroid.core.types import Floats, Ints
from kentroid.engine import Options
from kentroid.fitting.columns import ColumnSpec, categorical, coordinate_weights, spans
from kentroid.fitting.moments import memberships, principal_axes
from kentroid.fitting.sample import fit_quietly

MAX_DIMENSIONS = 64  # wider rows are first reduced to this many principal components
MAX_ROWS = 2000  # learning looks at no more
_MAX_CLUSTERS = 24  # more clusters than this show no more about the shape of one

# Ridges, in units of a standardised column's variance. Results on real tables change little within a factor of two.
_RIDGE = 0.15
_CATEGORY_RIDGE = 0.1  # in addition: a category can have no variance inside clusters, and would then decide alone
_TOTAL_RIDGE = 1.0  # for whitening before there are any clusters
_SHRINKAGE = 2.0  # times the mean variance and the columns per row, since W is uncertain in a short, wide table

_RESTARTS = 3
_ROUNDS = 2
_SURVEY_CLUSTERS = 6
_SURVEY_ROUNDS = 3


def can_learn(columns: Sequence[ColumnSpec]) -> bool:
    """Whether there is anything to learn. One column has no rival, and vectors bring their own geometry."""
    return len(columns) > 1 and all(column.kind != "vector" for column in columns)


class _Candidate(NamedTuple):
    log_determinant: float
    whitening: Floats


class MetricLearner:
    """Learns projections, (d, m), from complete rows with positive weights."""

    def __init__(
        self, points: Floats, weights: Floats, columns: Sequence[ColumnSpec], rng: np.random.Generator
    ) -> None:
        if len(points) > MAX_ROWS:
            chosen = rng.choice(len(points), MAX_ROWS, replace=False)
            points, weights = points[chosen], weights[chosen]
        self._rng = rng
        self._weights = weights / weights.sum()
        centered = points - self._weights @ points
        d = points.shape[1]
        basis = np.eye(d) if d <= MAX_DIMENSIONS else principal_axes(centered, weights, MAX_DIMENSIONS)[0]

        def in_basis(diagonal: Floats) -> Floats:
            return (basis.T * diagonal) @ basis

        # Whitening would cancel the user's column weights, so they are taken out before it and put back after it.
        self._emphasis = in_basis(coordinate_weights(columns))
        self._reduction = basis @ np.linalg.inv(self._emphasis)
        self._points = centered @ self._reduction
        self._total = (self._points.T * self._weights) @ self._points
        self._category_ridge = in_basis(np.where(categorical(columns), _CATEGORY_RIDGE, 0.0))
        self._places = [
            basis[span].T @ basis[span]
            for column, span in zip(columns, spans(columns), strict=True)
            if column.kind == "place"
        ]
        self._identity = np.eye(basis.shape[1])

    def for_clusters(self, k: int) -> Floats:
        """The projection for `k` clusters: the better of two starts, one of which discounts correlated columns."""
        k = min(k, _MAX_CLUSTERS, len(self._points))
        starts = self._emphasis, self._whitening(self._regularised(self._total, _TOTAL_RIDGE))
        candidates = [self._improve(start, k) for start in starts]
        return self._reduction @ min(candidates, key=lambda candidate: candidate.log_determinant).whitening

    def for_survey(self) -> Floats:
        """A projection that shows groups hidden by noise columns or copies, when their number is not yet known."""
        k = min(_SURVEY_CLUSTERS, len(self._points))
        whitening = self._whitening(self._regularised(self._total, _TOTAL_RIDGE))
        for _ in range(_SURVEY_ROUNDS):
            whitening = self._whitening(self._within(self._cluster(whitening, k))[0])
        return self._reduction @ whitening

    def _improve(self, whitening: Floats, k: int) -> _Candidate:
        # With spare clusters, even groups that the start neglects are told apart, and so stay out of W.
        spare = max(min(2 * k, len(self._points) // 3), k)
        whitening = self._whitening(self._within(self._cluster(whitening, spare))[0])
        within, means = self._within(self._cluster(whitening, k, _RESTARTS))
        for _ in range(_ROUNDS):
            whitening = self._whitening(within)
            within, means = self._within(self._cluster(whitening, means @ whitening))
        return _Candidate(float(np.linalg.slogdet(within)[1]), self._whitening(within))

    def _cluster(self, whitening: Floats, start: int | Floats, restarts: int = 1) -> Ints:
        k, init = (start, "k-means++") if isinstance(start, int) else (len(start), start)
        options = Options(k, init, "plain", restarts, max_iter=8, random_state=self._rng, n_jobs=1)
        labels: Ints = fit_quietly(self._points @ whitening, options, self._weights).labels
        return labels

    def _within(self, labels: Ints) -> tuple[Floats, Floats]:
        """The regularised pooled covariance, and the means of the clusters that have rows."""
        members = memberships(labels, self._weights, labels.max() + 1)
        sizes = members.sum(axis=1)
        sums = (members @ self._points)[sizes > 0]
        means = sums / sizes[sizes > 0, None]
        return self._regularised(self._total - sums.T @ means, _RIDGE), means

    def _regularised(self, covariance: Floats, ridge: float) -> Floats:
        ridge += _SHRINKAGE * np.trace(covariance) / len(self._points)
        covariance = covariance + ridge * self._identity + self._category_ridge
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
