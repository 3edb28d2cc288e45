"""A table's fit, as a run to animate."""

import warnings
from dataclasses import replace

import numpy as np

from kentroid.core.types import Floats, Ints
from kentroid.errors import FitWarning
from kentroid.explaining.drawing import Drawing
from kentroid.labelling.clustering import Clustering
from kentroid.views.findings import Findings
from kentroid.views.projection import Columns, PlotData
from kentroid.views.run import Run
from kentroid.views.segment_map import SegmentMap

_UNITS = {
    "auto": "in squared z-scores",
    "zscore": "in squared z-scores",
    "minmax": "in squared shares of each column's range",
    "none": "in the columns' units, squared",
}


def table_run(clustering: Clustering, drawing: Drawing, findings: Findings, columns: Columns) -> Run:
    """The run on the drawn rows, with their missing values filled in as the engine saw them."""
    problem = clustering.problem
    fit = clustering.fit
    if fit.history is None:  # recording the steps costs time, so the fit is done again only now
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            fit = problem.with_history().fit()
    assert fit.history is not None

    points = drawing.encoded
    filled = np.asarray(np.isnan(points).any(axis=1))
    if fit.imputer is not None:
        points = fit.imputer.complete(points, fit.imputer.nearest(points))
    data = PlotData.of(findings)
    is_cosine = fit.centers.metric == "cosine"
    unit = "as a sum of cosine distances" if is_cosine else _UNITS[problem.plan.options.scale]
    if not is_cosine:
        coordinates = drawing.coordinates(points)
        data = replace(data, points=coordinates, values=drawing.original_units(points, data.values))
    if fit.centers.projection is not None:
        unit = "in the learned distance, squared"

    def losses(centers: Floats, labels: Ints) -> Floats:
        distances = replace(fit.centers, values=centers).distances(points, labels)
        return distances if is_cosine else np.square(distances)

    return Run(
        data,
        fit.history,
        fit.converged,
        assign=lambda centers: replace(fit.centers, values=centers).nearest(points),
        losses=losses,
        unit=unit,
        measure=drawing.coordinates,
        weights=drawing.weights,
        trim=problem.options.trim,
        filled=filled,
        within_axes=SegmentMap.of(findings, columns).inside,
    )
