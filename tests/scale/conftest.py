import numpy as np
import pytest


@pytest.fixture(scope="session")
def groups():
    """`groups(n, d, k)`: rows sorted by group, `apart` deviations from each other or so."""

    def make(n, d, k, apart=1.5, dtype=np.float64, seed=0):
        rng = np.random.default_rng(seed)
        centers = apart * rng.normal(size=(k, d))
        return (centers[np.sort(rng.integers(k, size=n))] + rng.normal(size=(n, d))).astype(dtype)

    return make
