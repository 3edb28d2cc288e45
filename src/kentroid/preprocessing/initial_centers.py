"""Encoding the first centres that a user gives in original units."""

from typing import Any

import numpy as np

from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.text import counted, listed, quoted

_LARGEST_ZSCORE = 10


def encode_centers(centers: Floats, preprocessor: Preprocessor) -> Floats:
    names = preprocessor.feature_names
    if centers.shape[1] != len(names):
        raise InputError(
            f"init has {counted(centers.shape[1], 'column')}, but {len(names):,} are clustered on: {listed(names)}. "
            "Give centres in their original units, as in result.centers."
        )
    ends = np.cumsum([len(encoder.feature_names) for encoder in preprocessor.encoders])
    blocks = np.split(centers, ends[:-1], axis=1)
    if abs(centers).max() <= _LARGEST_ZSCORE:
        for encoder, block in zip(preprocessor.encoders, blocks, strict=True):
            _refuse_zscores(encoder, block)
    return np.asarray(preprocessor.points(blocks), np.float64)


def _refuse_zscores(encoder: Any, values: Floats) -> None:
    """A model file's centres are scaled already. Scaled again, they would lie nowhere near the rows."""
    if not (isinstance(encoder, ScalarEncoder) and encoder.usual and encoder.center):
        return
    low, _, high = encoder.usual
    outside = (values < low) | (values > high)
    if values.min() < 0 <= low and 2 * outside.sum() >= len(values):
        raise InputError(
            f"init looks like scaled centres, as in a model file: {quoted(encoder.name)} runs from {encoder.show(low)} "
            f"to {encoder.show(high)}, and init has {values.min():.3g}. Give centres in original units, as in "
            "result.centers."
        )
