"""No screen at all, for jobs so small that preparing one, or compiling it, would cost more than it saves."""

import numpy as np

from kentroid.core.types import Floats, Indices
from kentroid.kernels import brute_force
from kentroid.kernels.rows import BATCH, DenseRows
from kentroid.kernels.screening import LabelBuffers, Quantization


class BruteForceScreen:
    def __init__(self, frame: Quantization) -> None:
        self.frame = frame

    def reindex(self, origins: Indices) -> None:
        """It keeps nothing."""

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing large."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        """It needs nothing."""

    def assign(self, rows: DenseRows, centers: Floats, record: LabelBuffers, threads: int) -> int:
        brute_force.assign(np.empty(8 * BATCH * rows.padded + 64, np.uint8), rows, centers, self.frame.scale, record)
        return rows.n * len(centers)
