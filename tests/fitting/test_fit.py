"""What `fit_table` promises about labels, centres and decisions."""

import numpy as np
import pytest
from encoded import codes, fit, groups, numbers, standardised, with_gaps

from kentroid import FitWarning, InputError
from kentroid.fitting import ColumnSpec, Resources

X = standardised(groups(3)[0])


def test_labels_are_the_nearest_centres_and_centres_their_means():
    fitted = fit(X, 3)
    assert fitted.labels.tolist() == fitted.centers.nearest(X).tolist()
    np.testing.assert_allclose(fitted.centers.values, [X[fitted.labels == j].mean(axis=0) for j in range(3)])
    assert fitted.inertia == pytest.approx(np.square(fitted.centers.distances(X, fitted.labels)).sum())


def test_rows_without_weight_are_counted_but_move_no_centre():
    rows = np.concatenate([np.zeros(10), np.full(12, 5.0), np.full(4, -40.0)])[:, None]
    fitted = fit(rows, 2, weights=np.repeat([1.0, 0], [22, 4]))
    assert fitted.centers.values.ravel().tolist() == [0, 5]
    assert np.bincount(fitted.labels).tolist() == [14, 12]


def test_weights_that_the_sample_missed():
    weights = np.repeat([0.0, 1], [300, 100])
    assert len(fit(X, 3, weights=weights, sampled=50).centers.values) == 3
    with pytest.raises(InputError, match="any weight"):
        fit(X, 3, weights=np.zeros(400))


def test_empty_clusters_are_dropped():
    with pytest.warns(FitWarning, match="distinct"):
        fitted = fit(np.tile(np.arange(5.0), 20)[:, None], 8)
    assert sorted(fitted.centers.values.ravel()) == [0, 1, 2, 3, 4]
    assert "empty_segments" in codes(fitted)


def test_history_and_callback_are_in_encoded_coordinates():
    seen = []
    fitted = fit(X, 3, history=True, callback=seen.append, init=X[[0, 1, 2]])
    np.testing.assert_allclose(fitted.history[0].centers, X[:3])
    np.testing.assert_allclose(seen[0].centers, X[:3])
    np.testing.assert_allclose(fitted.history[-1].centers, fitted.centers.values)


def test_size_limits_hold_with_missing_cells():
    assert np.bincount(fit(with_gaps(X, 0.1), 4, size_max=100).labels).tolist() == [100] * 4


def test_trimmed_rows_do_not_shape_the_distance():
    rows = np.concatenate([X, [[500, 0], [-400, 0]]])
    fitted = fit(rows, 3, trim=0.005)
    assert np.flatnonzero(fitted.outliers).tolist() == [400, 401]
    np.testing.assert_allclose(fitted.centers.projection, fit(X, 3).centers.projection, atol=0.05)


def test_segments_that_restate_a_category_say_so():
    points, truth = groups(3)
    columns = [*numbers(2), ColumnSpec("kind", 3, "category")]
    fitted = fit(np.column_stack([standardised(points), np.eye(3)[truth] * 0.5**0.5]), 3, columns)
    assert fitted.decisions[-1].text().startswith("The segments mostly restate one column, 'kind'.")
    shuffled = np.eye(3)[np.roll(truth, 1)] * 0.5**0.5
    assert "dominant_column" not in codes(fit(np.column_stack([standardised(points), shuffled]), 3, columns))


def test_too_few_rows():
    with pytest.raises(InputError, match="only 4 usable rows, too few for 5"):
        fit(X[:4], 5)


def test_a_memory_limit_needs_a_unit():
    assert Resources("1.5 GiB").budget() == 3 << 29
    with pytest.raises(InputError, match="memory='800MB'"):
        Resources("8")
