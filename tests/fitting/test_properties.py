"""Any encoded table, however odd, gets a whole and consistent fit, and verdicts."""

import numpy as np
import pytest
from encoded import fit, with_gaps
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid.engine import Options
from kentroid.explaining.verdicts import verdicts
from kentroid.fitting import ColumnSpec

BLOCKS = {
    "normal": ("number", lambda rng, n: rng.normal(size=(n, 1))),
    "constant": ("number", lambda rng, n: np.ones((n, 1))),
    "scale": ("number", lambda rng, n: rng.integers(3, size=(n, 1))),
    "one far value": ("number", lambda rng, n: np.eye(n, 1) * 1e3),
    "flag": ("category", lambda rng, n: rng.random((n, 1)) < 0.2),
    "category": ("category", lambda rng, n: np.eye(4)[rng.integers(4, size=n)] * 0.5**0.5),
    "many categories": ("category", lambda rng, n: np.eye(70)[rng.integers(70, size=n)] * 0.5**0.5),
    "place": ("place", lambda rng, n: rng.normal(size=(n, 3)) * [1, 1, 0]),
}


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::kentroid.FitWarning")
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    blocks=st.lists(
        st.tuples(st.sampled_from(list(BLOCKS)), st.sampled_from([1, 1, 0.01, 50])), min_size=1, max_size=4
    ),
    n=st.sampled_from([3, 4, 9, 40, 130]),
    k=st.sampled_from(["auto", "auto", 1, 2, 3, (2, 3)]),
    missing=st.sampled_from([0, 0.2, 0.8]),
    weighted=st.booleans(),
    learn=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_table(blocks, n, k, missing, weighted, learn, seed):
    rng = np.random.default_rng(seed)
    parts = [BLOCKS[name][1](rng, n) * float(weight) for name, weight in blocks]
    columns = [
        ColumnSpec(name, part.shape[1], BLOCKS[name][0], weight)
        for (name, weight), part in zip(blocks, parts, strict=True)
    ]
    absent = np.isnan(with_gaps(np.zeros((n, len(parts))), missing, seed))
    X = np.where(np.repeat(absent, [column.width for column in columns], axis=1), np.nan, np.hstack(parts))
    weights = rng.lognormal(0, 3, n) if weighted else None

    fitted = fit(X, k, columns, weights, learn)
    assert np.isfinite(fitted.centers.values).all()
    assert fitted.shares.sum() == pytest.approx(1)
    distances = fitted.centers.distances(X, fitted.labels)
    np.testing.assert_allclose(distances, fitted.centers.distances(X, fitted.centers.nearest(X)), atol=1e-6)
    assert np.bincount(fitted.labels, minlength=len(fitted.centers.values)).all()
    for verdict in verdicts(X, weights, fitted.labels, fitted, columns, Options(k)):
        assert "nan" not in verdict.evidence
