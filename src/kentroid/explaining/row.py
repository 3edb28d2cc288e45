"""Why a row is in its segment and not in the next nearest.

With offsets a and b from the two centres, and the matrix M of the distance, the margin between the squared distances
is b'Mb - a'Ma = (b + a)'M(b - a). That is a sum over coordinates, so it splits exactly among the columns. A column's
part is in proportion to how far its value lies from the midpoint of the two centres. A missing value has no part.
"""

from collections.abc import Sequence

import numpy as np

from kentroid.core.metric import METRICS
from kentroid.core.types import Floats
from kentroid.explaining.means_text import SegmentMeans, category_shares
from kentroid.fitting import Centers
from kentroid.preprocessing.encoders import CategoricalEncoder, Encoder, NumericEncoder, OrdinalEncoder
from kentroid.preprocessing.preprocessor import Encoded
from kentroid.views.row_explanation import Candidate, ColumnPart, RowExplanation


class RowExplainer:
    def __init__(self, centers: Centers, names: Sequence[str], means: SegmentMeans) -> None:
        self._centers = centers
        self._names = names
        self._means = means

    def explain(self, row: Encoded, identity: str, label: int | None = None) -> RowExplanation:
        """`row` holds one row. Its `label` is the nearest centre, unless size limits gave it another."""
        clusters = np.arange(len(self._names), dtype=np.int32)
        distances = self._centers.distances(row.points.repeat(len(clusters), axis=0), clusters)
        memberships = self._centers.memberships(row.points)[0]
        nearest = int(self._centers.nearest(row.points)[0])
        own = nearest if label is None else label
        rival = next((cluster for cluster in np.argsort(distances, kind="stable").tolist() if cluster != own), None)

        def candidate(cluster: int) -> Candidate:
            return Candidate(cluster, self._names[cluster], float(distances[cluster]), float(memberships[cluster]))

        return RowExplanation(
            row=int(row.batch.lines[0]),
            id=identity,
            segment=candidate(own),
            next_nearest=None if rival is None else candidate(rival),
            is_nearest=own == nearest,
            columns=() if rival is None else self._columns(row, own, rival),
        )

    def _columns(self, row: Encoded, own: int, rival: int) -> tuple[ColumnPart, ...]:
        preprocessor = self._means.preprocessor
        margins, plain_margins = self._margins(row.points[0].astype(np.float64), own, rival)
        parts = []
        for encoder, place, values in zip(preprocessor.encoders, preprocessor.slices, row.values, strict=True):
            value, category = self._value(encoder, values[0])
            margin = float(margins[place].sum())
            own_mean, rival_mean = (self._mean(encoder, cluster, category) for cluster in (own, rival))
            indirect = bool(margin * plain_margins[place].sum() < 0)
            parts.append(ColumnPart(", ".join(encoder.columns), value, own_mean, rival_mean, margin, indirect))
        return tuple(sorted(parts, key=lambda part: -part.margin))

    def _margins(self, point: Floats, own: int, rival: int) -> tuple[Floats, Floats]:
        """Each coordinate's part of the margin; and the same if the columns were measured one by one."""
        centers = self._centers
        point = METRICS[centers.metric].project(point[None])[0]
        to_own, to_rival = np.nan_to_num(point - centers.values[[own, rival]])
        step = to_rival - to_own
        plain = (to_rival + to_own) * step * (1 if centers.scale is None else np.square(centers.scale))
        if centers.projection is None:
            return plain, plain
        return (to_rival + to_own) * (centers.projection @ (step @ centers.projection)), plain

    def _value(self, encoder: Encoder, values: Floats) -> tuple[str, int | None]:
        """The row's value as text; and if it is a category, its place among the encoder's."""
        if np.isnan(values).all():
            return ("missing" if encoder.number_columns else "missing or unknown"), None
        if isinstance(encoder, CategoricalEncoder):
            shares = category_shares(encoder, values)
            if not shares.any():  # an empty tick box, or a text that the model does not know
                return (f"not {encoder.categories[0]}", 0) if len(shares) == 1 else ("another value", None)
            return encoder.categories[int(shares.argmax())], int(shares.argmax())
        if isinstance(encoder, OrdinalEncoder):
            return f"{encoder.show(values[0])} ({values[0]:.0f})", None
        text = self._means.text(encoder, values)
        if isinstance(encoder, NumericEncoder) and not text.endswith("%"):
            return f"{values[0]:,.15g}" if values[0] == round(values[0], 4) else f"{values[0]:,.6g}", None
        return text, None

    def _mean(self, encoder: Encoder, cluster: int, category: int | None) -> str:
        """For a categorical column, the share of the row's category in the segment."""
        means = self._means.of(encoder, cluster)
        if not isinstance(encoder, CategoricalEncoder):
            return self._means.text(encoder, means)
        if category is None:
            return ""
        return f"{self._means.text(encoder, means, category)} {encoder.categories[category]}"
