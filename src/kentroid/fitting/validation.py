"""The measurements behind the verdicts on a table's segments: their separation, and their stability."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.types import Floats, Ints
from kentroid.engine import Borders, Options
from kentroid.fitting.agreement import adjusted_rand_index
from kentroid.fitting.centers import Centers
from kentroid.fitting.columns import ColumnSpec, spans
from kentroid.fitting.metric import MAX_DIMENSIONS, MetricLearner
from kentroid.fitting.moments import principal_axes
from kentroid.fitting.randomness import fixed_generator
from kentroid.fitting.sample import TrainingSample, fit_quietly, sample_options

REFITS = 5
_NULL_TABLES = 3
_WIDE = 4 * MAX_DIMENSIONS  # coordinates, from which refits start from the fit's own principal components

# Depths are in standard errors. Between a hint and a gap the answer is "partly", so it cannot flip from yes to no.
_GAP_DEPTH = 2.5
_GAP_DENSITY = 0.7
_HINT_DEPTH = 1.8  # for one border
_HINT_DEPTH_PER_LOG = 0.6  # more, times the log of the number of borders, since the deepest of many may be chance
_HINT_DENSITY = 0.8


class Separation(NamedTuple):
    """One entry for each edge of the minimum spanning tree of the centres, (k - 1,)."""

    pairs: NDArray[np.integer]  # (k - 1, 2), the segments at its ends
    depths: Floats  # of the valley between them in standard errors, beyond what tables with no groups give
    densities: Floats  # rows in the valley, over those at the sparser of the two centres

    def gaps(self) -> NDArray[np.bool_]:
        """Which borders are plainly gaps."""
        return (self.depths >= _GAP_DEPTH) & (self.densities <= _GAP_DENSITY)

    def answer(self) -> Literal["yes", "partly", "no"]:
        if self.gaps().all():
            return "yes"
        least = _HINT_DEPTH + _HINT_DEPTH_PER_LOG * np.log(len(self.depths))
        return "partly" if ((self.depths >= least) & (self.densities <= _HINT_DENSITY)).any() else "no"

    def groups(self) -> list[list[int]]:
        """The segments, gathered into groups that have gaps between them and none inside."""
        group_of = np.arange(len(self.pairs) + 1)
        for first, second in self.pairs[~self.gaps()]:
            group_of[group_of == group_of[second]] = group_of[first]
        return sorted(np.flatnonzero(group_of == group).tolist() for group in np.unique(group_of))


def separation(rows: TrainingSample, centers: Centers, options: Options) -> Separation:
    """Test the borders between segments, against null tables that go through the same learning and the same fit."""
    k = len(centers.values)
    rng = fixed_generator()
    reduced = _reduced(rows, centers)
    null_depths = []
    for _ in range(_NULL_TABLES):
        null = null_table(reduced, rng)
        projection, fitted = _refit(null, k, centers.projection is not None, options, rng)
        null_depths.append(_borders(null, projection, fitted.centers, options)[1].mean())
    borders, depths = _borders(rows, centers.projection, centers.project(centers.values), options)
    densities = borders.valleys / np.maximum(borders.peaks.min(axis=0), 1)
    pairs = np.column_stack([np.arange(1, k), borders.parents])
    return Separation(pairs, depths - max(float(np.mean(null_depths)), 0), densities)


def stability(rows: TrainingSample, labels: Ints, centers: Centers, options: Options) -> float:
    """The mean adjusted Rand index between `labels` and whole refits on bootstrap samples (after Hennig, 2007)."""
    rng = fixed_generator()
    rows = _reduced(rows, centers)
    indices = []
    for _ in range(REFITS):
        drawn = rng.choice(len(rows), len(rows), p=rows.weights / rows.weights.sum())
        redrawn = TrainingSample(rows.imputed[drawn], None, rows.columns)
        projection, fitted = _refit(redrawn, len(centers.values), centers.projection is not None, options, rng)
        refit_labels = fitted.predict(rows.projected(projection), options.n_jobs)
        indices.append(adjusted_rand_index(labels, refit_labels, rows.weights))
    return float(np.mean(indices))


def null_table(rows: TrainingSample, rng: np.random.Generator) -> TrainingSample:
    """A table like this one, but with no groups.

    Its numbers come from one normal distribution with the same covariance, as in SigClust (Liu et al., 2008), and its
    two-valued columns from cutting another. Other categories are shuffled, each by itself. The same cells are missing.
    """
    mean = rows.weights @ rows.imputed / rows.weights.sum()
    centered = rows.imputed - mean
    axes, variances = principal_axes(centered, rows.weights, MAX_DIMENSIONS)
    points = mean + rng.standard_normal((len(rows), len(variances))) @ (axes * np.sqrt(variances)).T
    if len(variances) < len(mean):
        rest = rows.weights @ np.square(centered) / rows.weights.sum() - np.square(axes) @ variances
        points += rng.standard_normal(points.shape) * np.sqrt(rest.clip(0))
    two_valued = []
    for column, span in zip(rows.columns, spans(rows.columns), strict=True):
        if column.kind == "category":
            points[:, span] = rng.permutation(rows.imputed[:, span])
            if column.width == 1:
                two_valued.append(span.start)
    if 1 < len(two_valued) <= _WIDE:
        points[:, two_valued] = _from_latent_normal(rows.imputed[:, two_valued], rng)
    points[np.isnan(rows.points)] = np.nan
    return TrainingSample(points, rows.weights, rows.columns)


def _from_latent_normal(answers: Floats, rng: np.random.Generator) -> Floats:
    """Two-valued columns with the same frequencies and about the same correlations, through a Gaussian copula.

    Normal variables with the correlation sin(pi r / 2), cut at their medians, have the correlation r.
    """
    centered = answers - answers.mean(axis=0)
    scaled = centered / np.maximum(np.linalg.norm(centered, axis=0), 1e-300)
    variances, axes = np.linalg.eigh(np.sin(np.pi / 2 * (scaled.T @ scaled)))
    latent = rng.standard_normal(answers.shape) @ (axes * np.sqrt(variances.clip(0))).T
    ranks = latent.argsort(axis=0).argsort(axis=0)
    return np.take_along_axis(np.sort(answers, axis=0), ranks, axis=0)


def _reduced(rows: TrainingSample, centers: Centers) -> TrainingSample:
    """Wide rows in the principal components that the fit kept, which spares finding those again for each refit."""
    weighted = any(column.weight != 1 for column in rows.columns)
    if centers.projection is None or len(centers.projection) < _WIDE or weighted:
        return rows
    basis = np.linalg.qr(centers.projection)[0]
    return TrainingSample(rows.imputed @ basis, rows.weights, [ColumnSpec("")] * basis.shape[1])


def _refit(
    rows: TrainingSample, k: int, learned: bool, options: Options, rng: np.random.Generator
) -> tuple[Floats | None, engine.Model]:
    """The projection, if one is `learned`, and the centres after it."""
    projection = MetricLearner(rows).for_clusters(k, rng) if learned else None
    refitting = replace(sample_options(options, k), trim=options.trim, random_state=rng)
    return projection, fit_quietly(rows.projected(projection), refitting, rows.weights).model


def _borders(
    rows: TrainingSample, projection: Floats | None, centers: Floats, options: Options
) -> tuple[Borders, Floats]:
    """The weighted counts, and the depth of each valley below the lower of its peaks.

    Uneven weights leave few effective rows, yet the rows themselves can still show that a gap is no accident. So a
    depth is the greater of the weighted and the unweighted one.
    """
    points = rows.projected(projection)
    rounding = rows.rounding if projection is None else rows.rounding.after(projection)
    borders = engine.borders(points, rows.weights, rounding, centers, options)
    depths = borders.depths().min(axis=0)
    if rows.weights.min() < 1:
        unweighted = engine.borders(points, np.ones(len(rows)), rounding, centers, options)
        by_pair = np.full((len(centers),) * 2, -np.inf)  # the two spanning trees may differ
        children = np.arange(1, len(centers))
        by_pair[children, unweighted.parents] = by_pair[unweighted.parents, children] = unweighted.depths().min(axis=0)
        depths = np.maximum(depths, by_pair[children, borders.parents])
    return borders, depths
