"""Rows in memory whose clusters have size limits."""

import copy

import numpy as np

from kentroid.blocks.base import Screen
from kentroid.blocks.parts import NO_INTS
from kentroid.blocks.priced import PricedScreen
from kentroid.core.types import Floats, Indices
from kentroid.kernels.screening import Quantization
from kentroid.sources.base import Memory, Source


class Limited(Memory):
    """Each sweep gives the cheapest assignment within `limits`: the lowest and highest numbers of rows, (2, k).

    A sweep with any other number of centres has no limits, and neither has `whole()`.
    """

    screen: PricedScreen

    def __init__(self, free: Memory, limits: Indices) -> None:
        Source.__init__(self, free.dtype, free.cosine, free.threads)
        self.numbered = bool((limits != limits[:, :1]).any())
        (low, high), n = limits, free.block.n
        self.limits = limits = np.stack([np.maximum(low, n - high.sum() + high), np.minimum(high, n - low.sum() + low)])
        self.free, self.space = free, free.space
        self.refills = not limits[0].any()  # else the row given to an empty cluster may not be free to join it
        self.block = copy.copy(free.block)
        self.block.forget()
        self.block.blank = NO_INTS  # rows with no direction count too, and go wherever there is room
        self.block.new_screen = self._new_screen  # type: ignore[method-assign]

    def _new_screen(self, frame: Quantization, centers: Floats, bounded_rows: int) -> Screen:
        if len(centers) != self.limits.shape[1]:
            return self.free.block.new_screen(frame, centers, bounded_rows)
        self.screen = PricedScreen(self.free.block, self.limits)
        return self.screen

    def rearrange(self, origins: Indices) -> None:
        if not self.numbered and np.array_equal(np.sort(origins), np.arange(self.limits.shape[1])):
            super().rearrange(origins)
        else:
            self.block.forget()

    def whole(self) -> Memory:
        return self.free

    def prices(self) -> Floats:
        """What each cluster charged a row in the last sweep, in units of the inertia."""
        weights, unit = self.block.weights, self.screen.frame.unit
        return self.screen.prices / unit / unit * (float(weights.mean()) if len(weights) else 1)
