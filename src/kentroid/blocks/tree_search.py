"""Labelling rows by a binary tree of centres, as `kernels.tree_search` describes it."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.parts import count_parts, part_size
from kentroid.core.types import Floats, Ints
from kentroid.kernels import tree_search
from kentroid.kernels.rows import DenseRows, batch_bytes
from kentroid.kernels.runtime.threadpool import parallel_for


class TreeSearch:
    def __init__(self, centers: Floats, children: Ints) -> None:
        self._centers = centers
        self._scale = np.ones(centers.shape[1])
        self._children = children

    def labels(self, block: Block) -> Ints:
        """The label (n,) of the leaf that each row reaches."""
        labels = np.empty(block.n, np.int32)
        row_ns = math.log2(len(self._centers)) * (5 + 0.2 * block.values_per_row)
        size = part_size(block.n, row_ns)
        if isinstance(block.rows, DenseRows):
            kernel, scratch_bytes, measure = tree_search.descend, batch_bytes(block.rows.padded), self._scale
        else:
            from kentroid.kernels.sparse_rows import descend

            kernel, scratch_bytes, measure = descend, 8 * (block.d + block.rows.max_row_length), self._sparse_norms
        arguments = block.rows, size, self._centers, measure, self._children, labels
        parallel_for(kernel, block.threads, count_parts(block.n, size), block.n * row_ns, scratch_bytes, *arguments)
        if labels.max() == ~tree_search.NO_LEAF:
            block.raise_not_finite(int(labels.argmax()))
        return labels

    @cached_property
    def _sparse_norms(self) -> Any:
        from kentroid.blocks.screens.sparse import center_norms

        return center_norms(self._centers, self._scale, threads=1)
