"""Whether each cluster stands apart from its neighbours, or is a piece cut from something continuous."""

import numpy as np

from kentroid.core.types import Floats
from kentroid.engine.ladder import Rung
from kentroid.kernels import valleys
from kentroid.sources.base import Memory

_WINDOW, _MIDDLE = 6, 13


class Gauge:
    def __init__(self, rows: Memory, rng: np.random.Generator) -> None:
        self.rows = rows
        block = rows.block
        weights = block.weigh(np.ones(block.n))
        self.weights, self.noise = weights / weights.max(), rng.standard_normal(block.n)
        few = np.sort(block.take(np.flatnonzero(weights)[: max(2, min(512, (1 << 21) // block.d))]), axis=0)
        gaps = np.sort(np.diff(few, axis=0, prepend=few[:1]), axis=0)
        middle = len(gaps) - 1 - np.count_nonzero(gaps, axis=0) // 2
        self.steps = gaps[middle, np.arange(block.d)] * rows.space.scale**2

    def depths(self, rung: Rung) -> Floats:
        """For the centres of the last sweep: each one's shallowest valley, in standard errors."""
        block, k = self.rows.block, len(rung.centers)
        frame, squares = block.frame(), np.empty((block.n, k), np.float32)
        block.distances(rung.centers, frame, squares, rough=True)
        masses = np.bincount(block.labels, self.weights, k)
        linked = np.zeros((k, k), bool)
        linked[np.arange(k)[:, None], np.argsort(rung.apart)[:, :2]] = True
        pairs = np.ascontiguousarray(np.argwhere(np.triu(linked | linked.T, 1)), np.int32)
        i, j = pairs.T
        lengths = rung.apart[i, j] + 1e-300
        blurs = 0.5 * np.linalg.norm((rung.centers[i] - rung.centers[j]) * self.steps / lengths[:, None], axis=1)
        room, counts = np.zeros((len(pairs), 2, 2)), np.zeros((len(pairs), 2, valleys.BINS))
        arguments = pairs, lengths * frame.unit**2, blurs, room, counts
        valleys.profiles(squares, block.labels, self.weights, self.noise, masses, *arguments)
        totals = counts.sum(axis=2) + 1e-300
        passed = np.cumulative_sum(counts[:, 0], axis=1, include_initial=True) * (totals[:, :1] / totals[:, 1:])
        roots = np.sqrt(2 * (passed[:, _WINDOW:] - passed[:, :-_WINDOW]) + 0.75)
        valley = roots[:, _MIDDLE - 2 : _MIDDLE + 3].min(axis=1)
        depths = np.full(k, np.inf)
        np.minimum.at(depths, i, roots[:, _MIDDLE - 10 : _MIDDLE - 5].max(axis=1) - valley)
        np.minimum.at(depths, j, roots[:, _MIDDLE + 6 : _MIDDLE + 11].max(axis=1) - valley)
        return depths
