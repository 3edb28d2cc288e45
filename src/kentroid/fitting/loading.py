"""From encoded rows to those that the engine clusters, and from its centres back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.types import Floats
from kentroid.decisions import OptionError, Remedy
from kentroid.engine import Options
from kentroid.fitting.centers import Centers, incomplete_rows
from kentroid.fitting.missing import refine_on_present_cells
from kentroid.fitting.moments import cluster_means
from kentroid.fitting.sample import TrainingSample, fit_quietly, sample_options
from kentroid.fitting.storage import Resources, RowBuffer
from kentroid.text import counted

Batches = Callable[[], Iterable[tuple[NDArray[Any], Floats | None]]]


@dataclass(frozen=True)
class StoredRows:
    buffer: RowBuffer
    incomplete: int  # rows with a missing cell
    unit_weights: bool  # whether every weight is 0 or 1
    imputer: Centers | None  # the centres that filled the missing cells


def store_rows(
    batches: Batches,
    n_rows: int,
    rows: TrainingSample,
    projection: Floats | None,
    options: Options,
    resources: Resources,
) -> StoredRows:
    """Complete and project every row. Missing cells come from the nearest centre of a k-POD fit to the sample."""
    k = options.k_range[0] if options.k_range else int(options.n_clusters)

    @cache
    def sample_centers() -> Centers:
        projected = rows.projected(projection)
        fit = fit_quietly(projected, sample_options(options, min(k, len(rows))), rows.weights)
        centers = Centers(decoder(rows, projection)(fit.model.centers), projection, options.metric, fit.model.scale)
        return refine_on_present_cells(rows.points, rows.weights, centers)

    if projection is None:
        buffer = RowBuffer(n_rows, rows.points.shape[1], rows.points.dtype, resources)
    else:
        buffer = RowBuffer(n_rows, projection.shape[1], projection.dtype, resources)
    if buffer.on_disk:
        options.check_streamable()
    incomplete = 0
    unit_weights = True
    imputer = None
    for points, weights in batches():
        if count := int(incomplete_rows(points).sum()):
            incomplete += count
            imputer = sample_centers()
            points = imputer.complete(points, imputer.nearest(points, options.n_jobs))
        if weights is not None and not ((weights == 0) | (weights == 1)).all():
            unit_weights = False
        buffer.append(points, projection, weights)
    if k > buffer.count:
        problem = f"There are only {counted(buffer.count, 'usable row')}, too few for {k:,} clusters."
        raise OptionError(problem, Remedy("ask for fewer", "k"))
    return StoredRows(buffer, incomplete, unit_weights, imputer)


def decoder(rows: TrainingSample, projection: Floats | None) -> Callable[[Floats], Floats]:
    """A function from the engine's centres, (k, m), to encoded ones, (k, d), that project onto them."""
    if projection is None:
        return lambda centers: centers
    inverse = np.linalg.pinv(projection)
    if projection.shape[0] == projection.shape[1]:
        return lambda centers: centers @ inverse

    def decode(centers: Floats) -> Floats:
        # The directions that the projection drops are taken from each cluster's rows in the sample.
        labels = engine.Model(centers).predict(rows.imputed @ projection)
        means = cluster_means(rows.imputed, rows.weights, labels, centers @ inverse)
        return means + (centers - means @ projection) @ inverse

    return decode
