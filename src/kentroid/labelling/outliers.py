"""The distance from each centre beyond which a row is an outlier."""

import numpy as np

from kentroid.core.types import Floats, Ints


def outlier_thresholds(labels: Ints, distances: Floats, k: int) -> tuple[float, ...]:
    """For each cluster, Tukey's outer fence on its rows' distances, and no less than that of all the rows."""
    overall = _outer_fence(distances) + 1e-9
    groups = np.split(distances[np.argsort(labels)], np.bincount(labels, minlength=k).cumsum()[:-1])
    return tuple(max(overall, _outer_fence(group)) if len(group) > 1 else overall for group in groups)


def _outer_fence(values: Floats) -> float:
    if not len(values):
        return 0.0
    lower_quartile, upper_quartile, nearly_all = np.quantile(values, [0.25, 0.75, 0.95])
    fence = upper_quartile + 3 * (upper_quartile - lower_quartile)
    return float(max(fence, 1.25 * nearly_all))  # repeated rows can leave the quartiles alike
