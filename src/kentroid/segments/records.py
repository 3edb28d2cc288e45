"""What a model records of its fit for `explain` and `like`, beyond what it takes to label a row."""

import numpy as np

from kentroid.labelling.clustering import Clustering, Problem
from kentroid.preprocessing.encoders import VectorEncoder
from kentroid.segments.model_file import FittedWith


def fitted_with(problem: Problem) -> FittedWith:
    """The options that a model records for its refits."""
    given = problem.plan.options
    return FittedWith(given.scale, given.exclude, given.outcome, given.id, given.weights, float(problem.options.trim))


def stored_means(clustering: Clustering) -> list[list[float]] | None:
    """The means that a model records. Those of vectors are never shown, and would double the size of the file."""
    if any(isinstance(encoder, VectorEncoder) for encoder in clustering.problem.plan.encoders):
        return None
    if not clustering.assignments.sizes.all():  # an empty segment has a centre, but no mean
        return None
    return clustering.means.tolist() if np.isfinite(clustering.means).all() else None
