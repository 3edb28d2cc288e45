"""How much of the rows' variance lies between their segments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.metric import METRICS
from kentroid.core.types import Floats, Ints
from kentroid.labelling.means import Sums


def explained_variance(points: NDArray[Any], labels: Ints, weights: Floats | None, metric: str) -> float:
    """The between-segment sum of squares of encoded rows (n, d) over the total one, on the values that are present."""
    if not len(points):
        return 0.0
    points = METRICS[metric].project(points.astype(np.float64))
    sums = Sums.zeros(int(labels.max()) + 1, points.shape[1])
    sums.add([points], labels.astype(np.intp), weights)
    between = np.nansum(sums.weights * np.square(sums.means - sums.overall))
    squares = np.nansum(np.square(points - sums.overall), axis=1)
    total = squares.sum() if weights is None else squares @ weights
    return float(min(between / total, 1)) if total else 0.0
