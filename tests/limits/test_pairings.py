"""Every pair of options works, but for size limits on a stream, which are refused before any work."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from kentroid import KMeans
from kentroid.errors import InputError

OPTIONS = ["weights", "cosine", "sparse", "trim", "size limits", "automatic k", "streaming", "Dask"]
SIZES, NOISE, MOST = (240, 150, 100), 10, 200


def rows_for(used):
    """Three groups that lie apart both in place and in direction, and with `trim` some noise: group -1."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(3), SIZES)
    X = 20 * np.eye(4)[groups] + rng.normal(size=(len(groups), 4))
    if "trim" in used:
        X, groups = np.vstack([X, -rng.uniform(100, 5000, (NOISE, 4))]), np.append(groups, [-1] * NOISE)
    order = rng.permutation(len(X))
    X, groups = X[order], groups[order]
    weights = np.where(groups < 0, 2.0, np.where(X[:, 3] > 0, 3.0, 1.0)) if "weights" in used else None
    return X, groups, weights


def fitted(used, X, weights, computed):
    model = KMeans(
        "auto" if "automatic k" in used else 3,
        metric="cosine" if "cosine" in used else "euclidean",
        trim=0.02 if "trim" in used else 0.0,
        size_max=MOST if "size limits" in used else None,
        tol=0,
        random_state=0,
        callback=lambda step: computed.append(step),
    )
    form = sparse.csr_matrix if "sparse" in used else np.asarray
    given = form(X)
    if "Dask" in used:
        da = pytest.importorskip("dask.array")

        def load(chunk):
            computed.append(chunk)
            return form(chunk)

        given = da.from_array(X, chunks=(120, -1)).map_blocks(load, meta=form(X[:0]))
    if "streaming" not in used:
        return model.fit(given, sample_weight=weights), np.asarray(model.labels_)
    for start in range(0, len(X), 120):
        piece = slice(start, start + 120)
        model.partial_fit(given[piece], sample_weight=None if weights is None else weights[piece])
    return model, model.predict(X)


@pytest.mark.parametrize(("one", "other"), list(combinations(OPTIONS, 2)))
def test_pairing(one, other):
    used, computed = {one, other}, []
    X, groups, weights = rows_for(used)
    if used == {"size limits", "streaming"}:
        with pytest.raises(InputError, match="size_max need all the rows"):
            fitted(used, X, weights, computed)
        assert not computed
        return

    model, labels = fitted(used, X, weights, computed)
    assert model.n_clusters_ == 3
    if "size limits" in used:
        assert np.bincount(labels).max() == MOST
    else:
        assert len(set(zip(labels[groups >= 0], groups[groups >= 0], strict=True))) == 3
    if "trim" in used:
        outliers = np.asarray(model.outliers_)
        assert np.array_equal(outliers, groups[-len(outliers) :] < 0)

    seen = X / np.linalg.norm(X, axis=1, keepdims=True) if "cosine" in used else X
    pulls = (groups >= 0) * (1 if weights is None else weights)
    means = np.array([np.average(seen, axis=0, weights=pulls * (labels == j)) for j in range(3)])
    if "cosine" in used:
        means /= np.linalg.norm(means, axis=1, keepdims=True)
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-9)
