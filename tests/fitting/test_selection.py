"""The number of segments for a table."""

import numpy as np
import pandas as pd
import pytest
from encoded import fit, groups, numbers, standardised

from kentroid import InputError, cluster
from kentroid.engine import Options
from kentroid.fitting import nearby_labels


def lattice(across, down, each, seed=0):
    centers = 9.0 * np.array([(x, y) for x in range(across) for y in range(down)])
    return np.repeat(centers, each, axis=0) + np.random.default_rng(seed).normal(size=(len(centers) * each, 2))


@pytest.mark.parametrize("k", [2, 3, 5])
@pytest.mark.parametrize("distraction", ["nothing", "noise", "copies"])
def test_plain_groups_are_counted_whatever_lies_beside_them(distraction, k):
    def chosen(seed):
        rng = np.random.default_rng(seed)
        beside = {
            "nothing": np.empty((600, 0)),
            "noise": rng.normal(size=(600, 10)),
            "copies": rng.normal(size=(600, 1)) + 0.2 * rng.normal(size=(600, 5)),
        }[distraction]
        return fit(standardised(np.column_stack([groups(k, 600)[0], beside])), "auto").choice.k

    n_draws, n_misses = (40, 0) if distraction == "copies" else (7, 1)
    assert [chosen(seed) for seed in range(n_draws)].count(k) >= n_draws - n_misses


@pytest.mark.parametrize("seed", range(5))
def test_three_groups_on_a_few_rating_scales(seed):
    rng = np.random.default_rng(seed)
    profiles = np.array([[5, 4, 1], [1, 5, 4], [2, 1, 2]])
    ratings = np.round(np.repeat(profiles, 30, axis=0) + rng.normal(0, 0.5, (90, 3))).clip(1, 5)
    assert cluster(pd.DataFrame(ratings, columns=["taste", "price", "speed"])).k == 3


def test_a_continuum_gets_a_few_slices():
    assert 2 <= fit(np.random.default_rng(0).normal(size=(500, 3)) * [3, 1, 1], "auto").choice.k <= 4


def test_many_segments_only_where_they_are_plainly_there():
    assert fit(standardised(lattice(6, 4, 40)), "auto").choice.k == 24
    assert fit(standardised(lattice(8, 2, 40)), "auto").choice.k == 16
    assert fit(np.random.default_rng(0).random((2000, 2)), "auto").choice.k <= 10


def test_rows_that_repeat_by_firm_give_a_handful():
    rng = np.random.default_rng(0)
    firms = 2 * rng.normal(size=(3, 6))[np.arange(45) % 3] + 0.6 * rng.normal(size=(45, 6))
    table = pd.DataFrame(np.repeat(firms, 12, axis=0) + rng.normal(0, 0.05, (540, 6))).add_prefix("ratio ")
    assert cluster(table).k == 45
    assert cluster(table.assign(firm=[f"Firm {i // 12}" for i in range(540)])).k == 3


def test_a_small_far_group_does_not_hide_the_others():
    far = 40 + np.random.default_rng(1).normal(0, 0.3, (6, 2))
    assert fit(standardised(np.concatenate([groups(3, 500)[0], far])), "auto").choice.k == 4


def test_groups_within_groups_are_all_found():
    X = np.concatenate([lattice(3, 1, 60), lattice(3, 1, 60, seed=1) + 200])
    choice = fit(X, "auto", learn=False).choice
    assert choice.k == 6
    assert choice.reason.startswith("The silhouette score is best at 2")


@pytest.mark.parametrize(("asked", "k"), [((3, 7), 4), ((5, 7), 5), ((2, 2), 2), ((1, 20), 4)])
def test_a_range_is_kept(asked, k):
    choice = fit(standardised(groups(4)[0]), asked).choice
    assert choice.k == k
    assert list(choice.scores) == list(choice.inertia) == list(range(asked[0], asked[1] + 1))


def test_size_limits_narrow_the_choice():
    X = standardised(groups(2)[0])
    assert fit(X, "auto", size_max=100).choice.k >= 4
    assert fit(X, "auto", size_max=20).choice.k >= 20
    with pytest.raises(InputError, match="none from 2 to 3"):
        fit(X, (2, 3), size_max=100)


@pytest.mark.parametrize(
    ("rows", "k"), [([[1, 2]], 1), ([[1, 2]] * 9, 1), ([[1, 2], [3, 5]], 2), ([[0, 0], [1, 1], [9, 9]], 2)]
)
def test_two_segments_wherever_the_rows_differ(rows, k):
    assert len(fit(np.array(rows, float), "auto").centers.values) == k


def test_nearby_labels_are_those_of_a_fit_with_that_k():
    X = standardised(np.random.default_rng(0).normal(size=(300, 4)))
    found = nearby_labels(X, None, numbers(4), Options(random_state=0), True, [2, 3, 301])
    assert {k: labels.tolist() for k, labels in found.items()} == {k: fit(X, k).labels.tolist() for k in (2, 3)}
