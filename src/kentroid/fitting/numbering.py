"""Each row's final label, with the clusters numbered by size."""

import tempfile
from dataclasses import replace
from typing import Any

import numpy as np

from kentroid import engine
from kentroid.core.types import Floats, Indices, Ints
from kentroid.engine import Options
from kentroid.fitting.centers import Centers
from kentroid.fitting.loading import Batches, StoredRows

_LABELS_AT_A_TIME = 1 << 22
_RENUMBERINGS = 3


def final_labels(
    batches: Batches, stored: StoredRows, fit: engine.Fit, centers: Centers, options: Options
) -> tuple[Centers, Any, Floats, Indices]:
    """The centres in their final order, each row's label, the clusters' sizes, and the engine's number for each.

    The engine's labels stand, unless rows have missing cells or the clusters need other numbers. Then the rows are
    placed again, since a new order can tip a tie.
    """
    labels = fit.labels
    order = np.arange(len(centers.values))
    if stored.incomplete and not options.limited:
        labels, sizes = _place(batches, stored, centers, options)
    elif stored.unit_weights:
        starts = range(0, stored.buffer.count, _LABELS_AT_A_TIME)
        counts = [np.bincount(labels[start : start + _LABELS_AT_A_TIME], minlength=len(order)) for start in starts]
        sizes = np.sum(counts, axis=0, dtype=np.float64)
    else:
        assert fit.weights is not None
        sizes = fit.weights
    numbered = options.given_centers or np.ndim(options.size_min) or np.ndim(options.size_max)
    for _ in range(0 if numbered else _RENUMBERINGS):
        by_size = np.argsort(-sizes, kind="stable")
        if options.empty != "keep":
            by_size = by_size[sizes[by_size] > 0]
        if np.array_equal(by_size, np.arange(len(order))):
            break
        centers = replace(centers, values=centers.values[by_size])
        if options.limited:
            numbers = np.zeros(len(order), np.int32)
            numbers[by_size] = np.arange(len(by_size))
            labels, sizes = numbers[labels], sizes[by_size]
        else:
            labels, sizes = _place(batches, stored, centers, options)
        order = order[by_size]
    return centers, labels, sizes, order


def _place(batches: Batches, stored: StoredRows, centers: Centers, options: Options) -> tuple[Ints, Floats]:
    """Every row's nearest centre, and the clusters' sizes."""
    if stored.buffer.on_disk:
        with tempfile.TemporaryFile() as file:
            labels: Ints = np.memmap(file, np.int32, "w+", shape=stored.buffer.count)
    else:
        labels = np.empty(stored.buffer.count, np.int32)
    sizes = np.zeros(len(centers.values))
    end = 0
    for points, weights in batches():
        nearest = centers.nearest(points, options.n_jobs)
        labels[end : end + len(points)] = nearest
        end += len(points)
        sizes += np.bincount(nearest, None if stored.unit_weights else weights, len(sizes))
    return labels, sizes
