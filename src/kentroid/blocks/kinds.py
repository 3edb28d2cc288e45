"""The right kind of block for a matrix."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.dense import DenseBlock
from kentroid.core.types import Floats, Matrix


def block_of(X: Matrix, weights: Floats | None, cosine: bool, threads: int, first_row: int = 0) -> Block:
    """`first_row` is where these rows start among all the rows, for messages and for seeding samples."""
    if isinstance(X, np.ndarray):
        return DenseBlock(X, weights, cosine, threads, first_row)
    from kentroid.blocks.sparse import SparseBlock

    return SparseBlock(X, weights, cosine, threads, first_row)


def stacked(pieces: list[Matrix]) -> Matrix:
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    from scipy.sparse import vstack

    return vstack(pieces, format="csr")
