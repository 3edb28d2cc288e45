"""A range of k that ends past 500."""

import numpy as np
import pytest

import kentroid


def groups(k, size, d=16):
    rng = np.random.default_rng(k)
    return np.repeat(rng.normal(size=(k, d)), size, axis=0) + 0.1 * rng.normal(size=(k * size, d))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_hundreds_of_groups_are_counted_to_within_two_percent(metric):
    model = kentroid.KMeans((300, 2000), metric=metric, effort="quick", random_state=0).fit(groups(830, 6))
    assert model.n_clusters_ == pytest.approx(830, rel=0.02)
    assert len(model.choice_.scores) < 30
    assert "best silhouette" in model.choice_.reason


def test_a_few_groups_are_found_in_a_wide_range():
    assert kentroid.choose_k(groups(9, 100), k_max=5000).k == 9


def test_the_end_of_the_range_is_pointed_out():
    model = kentroid.KMeans((400, 520), effort="rough", random_state=0).fit(groups(830, 4))
    assert model.n_clusters_ > 510
    assert ("end of the range" in model.choice_.reason) == (model.n_clusters_ == 520)


def test_a_range_beyond_the_rows_is_refused():
    with pytest.raises(kentroid.InputError, match="n_samples=600"):
        kentroid.KMeans((700, 900)).fit(groups(100, 6))


def test_a_table_can_have_such_a_range():
    X = groups(600, 5, d=8)
    result = kentroid.cluster({f"x{i}": column for i, column in enumerate(X.T)}, k=(400, 900), effort="quick")
    assert result.k == pytest.approx(600, rel=0.02)
