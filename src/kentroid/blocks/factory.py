"""Making the right kind of block for a matrix."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.dense import DenseBlock
from kentroid.blocks.screens import Keep, keep_in_memory
from kentroid.core.metric import Metric
from kentroid.core.types import Floats, Matrix


def block_of(
    X: Matrix, weights: Floats | None, metric: Metric, threads: int, first_row: int = 0, keep: Keep = keep_in_memory
) -> Block:
    """A block for a validated NumPy array or CSR matrix (n, d)."""
    if isinstance(X, np.ndarray):
        return DenseBlock(X, weights, metric, threads, first_row, keep)
    from kentroid.blocks.sparse import SparseBlock  # dense data never loads the sparse kernels

    return SparseBlock(X, weights, metric, threads, first_row, keep)
