"""Generated tables as the fit stage receives them, and a short way to fit one."""

import numpy as np

from kentroid.engine import Options
from kentroid.fitting import ColumnSpec, Resources, fit_table


def standardised(X):
    return (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0)


def groups(k, n=400, seed=0, gap=7.0):
    """Rows in two columns around the corners of a polygon, whose neighbours lie `gap` standard deviations apart."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(k, size=n)
    angles = 2 * np.pi * truth / k + 0.6
    radius = gap / (2 * np.sin(np.pi / k))
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(size=(n, 2)), truth


def numbers(d):
    return [ColumnSpec(f"c{i}") for i in range(d)]


def with_gaps(X, share, seed=0):
    """The rows with cells missing at random, but none empty."""
    missing = np.random.default_rng(seed).random(X.shape) < share
    missing[missing.all(axis=1), 0] = False
    return np.where(missing, np.nan, X)


def fit(X, k, columns=None, weights=None, learn=True, resources=None, sampled=None, **options):
    def batches():
        for start in range(0, len(X), 150):
            yield X[start : start + 150], None if weights is None else weights[start : start + 150]

    sample = slice(sampled)
    options = Options(k, **{"random_state": 0, **options})
    sample_weights = None if weights is None else weights[sample]
    columns = columns or numbers(X.shape[1])
    return fit_table(batches, len(X) + 3, X[sample], sample_weights, columns, options, resources or Resources(), learn)


def codes(fitted):
    return [decision.code for decision in fitted.decisions]
