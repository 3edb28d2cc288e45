"""A model's segments in original units, and as text, for when the rows that were fitted are not at hand."""

import numpy as np
from numpy.typing import ArrayLike

from kentroid.core.types import Floats
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.encoders import CategoricalEncoder, Encoder, LocationEncoder, OrdinalEncoder
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.text import rounded
from kentroid.views.wording import share_text


class SegmentMeans:
    """Each segment's mean of each used column. A model that stores no `means` (k, features) gives its centres."""

    def __init__(
        self, table: ParsedTable, preprocessor: Preprocessor, centers: Floats, means: ArrayLike | None
    ) -> None:
        self.preprocessor = preprocessor
        self._percentages = {name for name in table.numeric_columns if table.is_percent(name)}
        encoders = preprocessor.encoders
        if means is None:
            blocks = [_decoded(e, centers[:, place]) for e, place in zip(encoders, preprocessor.slices, strict=True)]
        else:
            ends = np.cumsum([len(encoder.feature_names) for encoder in encoders])
            blocks = np.split(np.asarray(means, np.float64), ends[:-1], axis=1)
        self._blocks = {encoder.name: block for encoder, block in zip(encoders, blocks, strict=True)}

    def of(self, encoder: Encoder, cluster: int) -> Floats:
        return np.asarray(self._blocks[encoder.name][cluster])

    def text(self, encoder: Encoder, values: Floats, category: int = 0) -> str:
        """One mean, for reading. Of a categorical column, it is the share of the category at this place."""
        if isinstance(encoder, CategoricalEncoder):
            return share_text(category_shares(encoder, values)[category])
        if isinstance(encoder, OrdinalEncoder):
            return f"{values[0]:.1f} of {len(encoder.levels)}"
        if isinstance(encoder, LocationEncoder):
            return ", ".join(rounded(degrees, spread=np.degrees(encoder.spread)) for degrees in values)
        if encoder.name in self._percentages:
            return rounded(100 * values[0]) + "%"
        return encoder.show(values[0]) if isinstance(encoder, ScalarEncoder) else ""


def category_shares(encoder: CategoricalEncoder, values: Floats) -> Floats:
    """The share of each of the encoder's categories, also of one that it has no feature for."""
    return np.append(1 - values.sum(), values) if encoder.drop_first else values


def _decoded(encoder: Encoder, coordinates: Floats) -> Floats:
    if isinstance(encoder, ScalarEncoder):
        return encoder.decode(coordinates)
    if isinstance(encoder, LocationEncoder):
        return encoder.degrees(coordinates)
    if isinstance(encoder, CategoricalEncoder):
        return coordinates / (encoder.weight * encoder.height)
    return coordinates
