"""The segments that nearby values of k give, to be set beside the chosen ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from kentroid.core.types import Ints
from kentroid.explaining.naming import Namer, nearest_neighbours
from kentroid.explaining.profiles import Profiler, Spreads
from kentroid.explaining.variance import explained_variance
from kentroid.fitting import nearby_labels
from kentroid.labelling.clustering import Clustering
from kentroid.labelling.columns import Column
from kentroid.labelling.means import Sums
from kentroid.labelling.statistics import SegmentStatistics
from kentroid.preprocessing.preprocessor import Encoded
from kentroid.views.findings import Alternative

_MOST_SEGMENTS = 12  # more cannot be read side by side
_MOST_COMPARED = 9  # values of k, from a range
_REACH = 2  # on each side of the chosen k, where no range was given


def other_counts(clustering: Clustering) -> list[int]:
    """The values of k to compare. There are none where the user fixed the centres or the sizes."""
    options = clustering.problem.options
    k = clustering.k
    if options.limited or options.given_centers or k > _MOST_SEGMENTS:
        return []
    around = options.k_range or range(k - _REACH, k + _REACH + 1)
    allowed = range(max(around.start, 2), min(around.stop, _MOST_SEGMENTS + 1))
    nearest = sorted(allowed, key=lambda count: abs(count - k))[:_MOST_COMPARED]
    return sorted(set(nearest) - {k})


def alternatives(
    clustering: Clustering, rows: Encoded, columns: Sequence[Column], spreads: Spreads
) -> Iterator[Alternative]:
    """Fit these sampled `rows` again for each other k, and name the segments after these `columns`."""
    problem = clustering.problem
    points = rows.points.astype(problem.plan.dtype, copy=False)
    weights = problem.weights(rows)
    found = nearby_labels(points, weights, problem.columns, problem.options, problem.learn, other_counts(clustering))
    for k, labels in found.items():
        sizes = np.bincount(labels, minlength=k)
        if not sizes.all():  # the rows are too much alike to fill k segments
            continue
        yield Alternative(
            k=k,
            names=_names(clustering, rows, labels, columns, spreads),
            shares=tuple((sizes / sizes.sum()).tolist()),
            explained=explained_variance(points, labels, weights, problem.options.metric),
            labels=labels,
        )


def _names(
    clustering: Clustering, rows: Encoded, labels: Ints, columns: Sequence[Column], spreads: Spreads
) -> tuple[str, ...]:
    problem = clustering.problem
    sizes = np.bincount(labels)
    statistics = SegmentStatistics(columns, problem.preprocessor, len(sizes))
    statistics.add(rows, labels, problem.plan.profile.row_weights(rows.batch), rows.extreme)
    profiled = Profiler(problem.plan, spreads, statistics, sizes).profiles(columns)
    if not profiled:
        return ("",) * len(sizes)
    coordinates = Sums.zeros(len(sizes), rows.points.shape[1])
    coordinates.add([rows.points], labels.astype(np.intp), problem.weights(rows))
    neighbours = nearest_neighbours(clustering.fit.centers.project(np.nan_to_num(coordinates.means)))
    return tuple(Namer([profile for column in profiled for profile in column.profiles], sizes, neighbours).names())
