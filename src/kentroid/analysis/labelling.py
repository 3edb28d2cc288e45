"""Giving each row of a piece its cluster, its distance, and whether it is an outlier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    """The arrays cover only the piece's usable rows."""

    piece: Piece
    prepared: Prepared
    labels: Ints
    distances: Floats
    outliers: NDArray[np.bool_]
    idle: NDArray[np.bool_]  # those outliers that pull on no centre

    def within(self, reach: Sequence[float]) -> "Labelled":
        """With the rows flagged that lie beyond their cluster's reach."""
        return replace(self, outliers=self.outliers | (self.distances > np.asarray(reach)[self.labels]))

    def columns(self) -> tuple[Ints, Floats, NDArray[np.bool_]]:
        """The labels, distances and outliers of every row."""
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


def label(
    piece: Piece, prepared: Prepared, model: Model, reach: Sequence[float] | None, n_jobs: int | None
) -> Labelled:
    labels, distances = np.empty((0, 1), np.int32), np.empty((0, 1))
    if len(prepared.points):
        labels, distances = model.nearest(prepared.points, 1, n_jobs)
    done = Labelled(piece, prepared, labels[:, 0], distances[:, 0], prepared.wild, prepared.wild)
    return done if reach is None else done.within(reach)


def distances_to(model: Model, points: Floats, labels: Ints) -> Floats:
    """From each point to the centre of its label, which need not be the nearest."""
    if model.metric == "cosine":
        lengths = np.linalg.norm(points.astype(np.float64), axis=1)
        return np.asarray(1 - np.vecdot(points, model.centers[labels]) / np.where(lengths > 0, lengths, 1))
    return np.asarray(np.linalg.norm(points - model.centers[labels], axis=1))


def usual_reach(sample: Labelled, k: int, trim: float) -> tuple[float, ...]:
    """For each cluster, Tukey's outer fence on its rows' distances, and no less than that of all the rows.

    With trimming, it is the distance at which the trimmed rows begin.
    """
    labels, distances = sample.labels[~sample.idle], sample.distances[~sample.idle]
    if trim and len(distances):
        return (float(np.quantile(distances, 1 - trim)),) * k

    def fence(values: Floats) -> float:
        low, high, most = np.quantile(values, [0.25, 0.75, 0.95]) if len(values) else (0, 0, 0)
        return float(max(high + 3 * (high - low), 1.25 * most))  # repeated rows can leave the quartiles alike

    groups = np.split(distances[np.argsort(labels)], np.bincount(labels, minlength=k).cumsum()[:-1])
    overall = fence(distances) + 1e-9
    return tuple(max(overall, fence(group)) if len(group) > 1 else overall for group in groups)
