"""The rows that an explanation rests on: the table's sample, more rows of small clusters, and the farthest outliers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Indices
from kentroid.labelling.assignments import Assigned, concatenate
from kentroid.labelling.clustering import Clustering
from kentroid.preprocessing.preprocessor import Encoded

MOST_OUTLIERS = 10
_LEAST_ROWS = 40  # of each cluster, so that a small one has examples too


@dataclass(frozen=True)
class Evidence:
    """All the arrays cover the same rows, in the table's order."""

    rows: Encoded
    assigned: Assigned
    uniform: NDArray[np.bool_]  # the rows of the table's sample, which stand for everyone
    farthest: Indices  # outliers, farthest first


def gather_evidence(clustering: Clustering) -> Evidence:
    problem = clustering.problem
    table = problem.plan.table
    sampled = problem.sample.batch.positions
    drawn, farthest = _more_rows(clustering, clustering.assignments.at(sampled))
    positions = np.unique(np.concatenate([sampled, drawn, farthest]))
    rows = problem.sample
    if len(positions) > len(sampled):
        rows = problem.preprocessor.encode(table.take(positions, *problem.plan.shown_columns()))
    uniform = np.isin(positions, sampled)
    return Evidence(rows, clustering.assignments.at(positions), uniform, np.searchsorted(positions, farthest))


def _more_rows(clustering: Clustering, sample: Assigned) -> tuple[Indices, Indices]:
    """The positions of further random rows of the clusters that the sample has few of, and of the farthest outliers."""
    sizes = clustering.assignments.sizes
    wanted = min(_LEAST_ROWS, len(sample.labels) / len(sizes))
    is_short = np.bincount(sample.labels, minlength=len(sizes)) < np.minimum(wanted / 2, sizes)
    chances = np.where(is_short, wanted / np.maximum(sizes, 1), 0)
    random = np.random.default_rng(0)
    drawn: list[Indices] = [np.empty(0, np.intp)]
    farthest = sample.take(np.empty(0, np.intp))
    for rows in clustering.assignments:
        if is_short.any():
            drawn.append(rows.positions[random.random(len(rows.labels)) < chances[rows.labels]])
        farthest = concatenate([farthest, rows.take(rows.outliers)])
        farthest = farthest.take(np.argsort(-farthest.distances, kind="stable")[:MOST_OUTLIERS])
    return np.concatenate(drawn), farthest.positions
