"""Comparing every row with every centre in float64, for jobs so small that preparing a screen would not pay."""

import numpy as np

from kentroid.core.types import Floats, Indices
from kentroid.kernels import brute_force
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import DenseRows, batch_bytes
from kentroid.kernels.screening import LabelBuffers


class BruteForceScreen:
    def __init__(self, quantization: Quantization) -> None:
        self._scale = quantization.scale

    def reindex(self, origins: Indices) -> None:
        """It keeps no bounds."""

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing large."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        """It needs no preparation."""

    def assign(self, rows: DenseRows, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        brute_force.assign(np.empty(batch_bytes(rows.padded), np.uint8), rows, centers, self._scale, buffers)
        return rows.n * len(centers)
