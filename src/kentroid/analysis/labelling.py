"""Giving each row of a piece its cluster, its distance, and whether it is an outlier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Floats, Ints
from kentroid.engine import Model
from kentroid.tables.features import Prepared
from kentroid.tables.piece import Piece

NO_CLUSTER = -1


@dataclass(frozen=True)
class Labelled:
    """The last three cover only the piece's usable rows."""

    piece: Piece
    prepared: Prepared
    labels: Ints
    distances: Floats
    outliers: NDArray[np.bool_]

    def columns(self) -> tuple[Ints, Floats, NDArray[np.bool_]]:
        """The same three, for every row."""
        usable = self.prepared.usable
        if usable.all():
            return self.labels, self.distances, self.outliers
        labels, distances = np.full(len(usable), NO_CLUSTER, np.int32), np.full(len(usable), np.nan)
        outliers = np.zeros(len(usable), bool)
        labels[usable], distances[usable], outliers[usable] = self.labels, self.distances, self.outliers
        return labels, distances, outliers

    def frame(self) -> pl.DataFrame:
        """The columns that the output gains, empty where a row has no cluster."""
        frame = pl.DataFrame(dict(zip(("cluster", "distance", "outlier"), self.columns(), strict=True)))
        return frame if self.prepared.usable.all() else frame.select(pl.when(pl.col("cluster") >= 0).then(pl.all()))


def nearest(model: Model, points: Floats, n_jobs: int | None = None) -> tuple[Ints, Floats]:
    if not len(points):
        return np.empty(0, np.int32), np.empty(0)
    labels, distances = model.nearest(points, 1, n_jobs)
    return labels[:, 0], distances[:, 0]


def distances_to(centers: Floats, points: Floats, metric: str) -> Floats:
    """From each point to the centre in the same row."""
    if metric == "cosine":
        lengths = np.linalg.norm(points.astype(np.float64), axis=1)
        return np.asarray(1 - np.vecdot(points, centers) / np.where(lengths > 0, lengths, 1))
    return np.asarray(np.linalg.norm(points - centers, axis=1))


def flag(prepared: Prepared, labels: Ints, distances: Floats, reach: Sequence[float] | None) -> NDArray[np.bool_]:
    return prepared.wild if reach is None else prepared.wild | (distances > np.asarray(reach)[labels])


def usual_reach(labels: Ints, distances: Floats, k: int) -> tuple[float, ...]:
    """For each cluster, Tukey's outer fence on its rows' distances; never less than that of all the rows."""

    def fence(values: Floats) -> float:
        low, high, most = np.quantile(values, [0.25, 0.75, 0.95]) if len(values) else (0, 0, 0)
        return float(max(high + 3 * (high - low), 1.25 * most))  # repeated rows can leave the quartiles alike

    groups = np.split(distances[np.argsort(labels)], np.bincount(labels, minlength=k).cumsum()[:-1])
    overall = fence(distances) + 1e-9
    return tuple(max(overall, fence(group)) if len(group) > 1 else overall for group in groups)
