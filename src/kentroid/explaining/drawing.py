"""The rows and centres of a clustering in coordinates that can be drawn: one for each feature."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.metric import METRICS
from kentroid.core.types import Floats, Indices
from kentroid.explaining.evidence import Evidence
from kentroid.labelling.clustering import Clustering
from kentroid.preprocessing.encoders import LocationEncoder
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.views.findings import MapSample

_NEAR_THE_DATE_LINE = 135  # degrees of longitude


class Drawing:
    """An encoded coordinate is drawn as it is. A place is drawn as on an equirectangular map around its middle."""

    def __init__(self, clustering: Clustering, evidence: Evidence, rows: Indices) -> None:
        self._clustering = clustering
        self._preprocessor = clustering.problem.preprocessor
        self._evidence = evidence
        self._rows = rows
        self.encoded = evidence.rows.points[rows].astype(np.float64)  # with NaN for missing values
        weights = clustering.problem.weights(evidence.rows)
        self.weights = None if weights is None else weights[rows]

    def coordinates(self, points: Floats) -> Floats:
        """(n, features), from complete encoded points."""
        blocks = []
        for encoder, place in zip(self._preprocessor.encoders, self._preprocessor.slices, strict=True):
            block = points[:, place]
            if isinstance(encoder, LocationEncoder):
                latitude = np.radians(_middle(encoder)[0])
                block = np.radians(_unwrapped(encoder, encoder.degrees(block))) * (1, np.cos(latitude))
                block *= encoder.weight / encoder.spread
            blocks.append(block)
        return np.hstack(blocks)

    def sample(self) -> MapSample:
        centers = self._clustering.fit.centers
        encoders = self._preprocessor.encoders
        labels = self._evidence.assigned.labels[self._rows]
        outliers = self._evidence.assigned.outliers[self._rows]
        complete = centers.complete(self.encoded, labels)
        points = self.coordinates(complete)
        values = np.hstack([block[self._rows] for block in self._evidence.rows.values])
        values = np.where(np.isnan(values), self.original_units(complete, self._clustering.means[labels]), values)
        means = self._clustering.means.copy()
        place = None
        for encoder, share in zip(encoders, self._clustering.fit.shares, strict=True):
            if isinstance(encoder, LocationEncoder):
                first = self._preprocessor.feature_names.index(encoder.name)
                for array in (values, means):
                    array[:, first : first + 2] = _unwrapped(encoder, array[:, first : first + 2])
                place = (first + 1, first) if share >= 0.5 or len(encoders) == 1 else place
        projection = centers.projection
        if points.shape != complete.shape:  # a place has three coordinates, and is drawn with two
            ordinary = ~outliers | outliers.all()
            projection = _linear_fit(points[ordinary], centers.project(complete[ordinary]))
        logarithmic = [isinstance(e, ScalarEncoder) and e.log_shift is not None for e in encoders]
        return MapSample(
            features=tuple(self._preprocessor.feature_names),
            points=points,
            values=values,
            labels=labels,
            outliers=outliers,
            centers=self.coordinates(centers.values),
            center_values=means,
            logarithmic=tuple(np.repeat(logarithmic, [len(e.feature_names) for e in encoders]).tolist()),
            cosine=METRICS[centers.metric].normalizes_rows,
            projection=projection,
            place=place,
        )

    def original_units(self, complete: Floats, others: Floats) -> Floats:
        """(n, features): the numbers and dates of complete encoded points, and `others` for the other features."""
        values = others.copy()
        names = {name: i for i, name in enumerate(self._preprocessor.feature_names)}
        for encoder, place in zip(self._preprocessor.encoders, self._preprocessor.slices, strict=True):
            if isinstance(encoder, ScalarEncoder):
                values[:, names[encoder.name]] = encoder.decode(complete[:, place.start])
        return values


def _unwrapped(encoder: LocationEncoder, degrees: Floats) -> Floats:
    """Longitudes that run on past 180°, where the places lie around the date line."""
    middle = _middle(encoder)[1]
    longitudes = degrees[:, 1] % 360 if abs(middle) > _NEAR_THE_DATE_LINE else degrees[:, 1]
    return np.column_stack([degrees[:, 0], longitudes])


def _middle(encoder: LocationEncoder) -> Floats:
    return np.asarray(encoder.degrees(np.zeros((1, 3)))[0])


def _linear_fit(inputs: Floats, outputs: NDArray[Any]) -> Floats:
    return np.asarray(np.linalg.lstsq(inputs - inputs.mean(axis=0), outputs - outputs.mean(axis=0))[0], np.float64)
