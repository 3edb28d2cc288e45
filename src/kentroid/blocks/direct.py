"""No screen at all, for jobs so small that preparing one, or compiling it, would cost more than it saves."""

import numpy as np

from kentroid.core.types import Floats, Indices
from kentroid.kernels import direct
from kentroid.kernels.frame import Frame, Record
from kentroid.kernels.rows import BATCH, Rows


class DirectScreen:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def rearrange(self, origins: Indices) -> None:
        """It keeps nothing."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        """It needs nothing."""

    def assign(self, rows: Rows, centers: Floats, record: Record, threads: int) -> int:
        direct.assign(np.empty(8 * BATCH * rows.padded + 64, np.uint8), rows, centers, self.frame.scale, record)
        return rows.n * len(centers)
