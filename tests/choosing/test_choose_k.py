"""The number of clusters is found, and so is their absence."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.figure import Figure
from scipy import sparse
from scipy.linalg import hadamard

from kentroid import InputError, KMeans, choose_k


def blobs(centers, sizes, spreads=1.0, seed=0):
    centers, rng = np.array(centers, float), np.random.default_rng(seed)
    owners = np.repeat(np.arange(len(centers)), sizes)
    noise = rng.normal(size=(len(owners), centers.shape[1]))
    return centers[owners] + np.broadcast_to(spreads, len(centers))[owners, None] * noise


def grid(across, down, step):
    return step * np.array([(x, y) for x in range(across) for y in range(down)])


def topics(k, n, seed=0):
    """Word counts: each document takes a fifth of its words from its topic's own."""
    rng = np.random.default_rng(seed)
    words = rng.integers(600, size=(n, 45))
    words[:, :9] = rng.integers(20, size=(n, 9)) + 20 * rng.integers(k, size=(n, 1))
    return sparse.csr_array((np.ones(words.size), (np.repeat(np.arange(n), 45), words.ravel())), (n, 600))


FOUR = blobs(grid(2, 2, 8), 60)

KNOWN = {
    "overlapping": (6, blobs(grid(3, 2, 3.5), 300)),
    "unequal sizes": (5, blobs(grid(5, 1, 9), [2000, 30, 1000, 60, 100])),
    "unequal spreads": (3, blobs([[0, 0], [5, 0], [3, 16]], 150, [0.5, 0.7, 2.5])),
    "groups of groups": (6, blobs(np.concatenate([grid(3, 1, 7), grid(3, 1, 7) + 300]), 50)),
    "fifty": (50, blobs(grid(10, 5, 8), 20)),
    "a hundred": (100, blobs(grid(10, 10, 7), 40)),
    "wide": (4, blobs(8 * np.eye(4, 200), 80)),
    "one column": (3, blobs([[0], [6], [13]], 100)),
    "a handful of rows": (2, [[0], [1], [10], [11]]),
    "with two far rows": (6, np.concatenate([FOUR, [[500, 0], [0, -900]]])),
    "each row five times": (4, np.repeat(FOUR, 5, axis=0)),
    "copies of a few rows": (3, np.repeat([[0.1, 0.7], [1.1, 1.7], [2.1, 2.7]], 30, axis=0)),
}

FORMLESS = {
    "box": lambda rng: rng.random((1000, 2)),
    "oblong": lambda rng: rng.random((1000, 3)) * [2, 1, 1],
    "tilted blob": lambda rng: rng.normal(size=(1000, 2)) @ [[3, 2], [0, 0.4]],
    "tilted in many columns": lambda rng: rng.normal(size=(1000, 12)) @ rng.normal(size=(12, 12)),
    "heavy tails": lambda rng: rng.standard_t(2, (1000, 3)),
    "skewed": lambda rng: rng.lognormal(size=(1000, 3)),
    "wide noise": lambda rng: rng.normal(size=(200, 300)),
    "each row five times": lambda rng: np.repeat(rng.normal(size=(200, 3)), 5, axis=0),
    "ratings": lambda rng: rng.integers(1, 6, (1500, 2)),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_number_is_found(name):
    k, X = KNOWN[name]
    assert [choose_k(X, random_state=seed).k for seed in range(2)] == [k, k]


@pytest.mark.parametrize("name", FORMLESS)
def test_no_structure_is_one_cluster(name):
    choices = [choose_k(FORMLESS[name](np.random.default_rng(seed))) for seed in range(10)]
    ones = [choice for choice in choices if choice.k == 1]
    assert len(ones) >= 9  # chance leaves gaps in about one box in forty
    assert f"k = {ones[0].runners_up[0]} fits best" in ones[0].reason


def test_a_division_without_a_gap_counts_when_many_columns_share_it():
    along = blobs([[0] * 16, [2.5] + [0] * 15], 400)
    assert choose_k(along * ([4] + [1] * 15)).k == 1
    across = choose_k(along * ([4] + [1] * 15) @ hadamard(16) / 4)
    assert across.k == 2
    assert "though weakly" in across.reason


def test_sampling_keeps_a_small_distant_group():
    X = blobs([[0, 0], [9, 0], [0, 9], [400, 400]], [100_000, 100_000, 100_000, 20])
    choice = choose_k(X)
    assert choice.k == 4
    assert np.linalg.norm(choice.centers - 400, axis=1).min() < 1
    assert choice.inertia[4] == pytest.approx(2 * len(X), rel=0.1)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    arrays(float, st.tuples(st.integers(1, 40), st.integers(1, 3)), elements=st.integers(-9, 9) | st.just(10**9)),
    st.none() | st.integers(1, 50),
)
def test_the_evidence_is_whole_and_true(X, k_max):
    choice, different = choose_k(X, k_max), len(np.unique(X, axis=0))
    tried = list(range(1, len(choice.scores) + 1))
    assert list(choice.scores) == list(choice.inertia) == tried
    assert len(tried) == min(k_max or len(tried), different)
    assert np.isfinite(list(choice.scores.values())).all()
    assert choice.k == max(tried, key=choice.scores.get)
    assert set(choice.runners_up) <= set(tried) - {choice.k}
    assert (np.diff(list(choice.inertia.values())) <= 0).all()
    nearest = np.square(X[:, None] - choice.centers).sum(axis=2).min(axis=1)
    assert choice.inertia[choice.k] == pytest.approx(nearest.sum(), rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_inertia_never_rises_with_k(seed):
    X = np.random.default_rng(seed).normal(size=(300, 8))
    assert (np.diff(list(choose_k(X, 60, random_state=seed).inertia.values())) < 0).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e120, 0), (1e-120, 0), (1, 1.7e9)])
def test_units_change_nothing(scale, offset):
    assert choose_k(FOUR * scale + offset).scores[4] == pytest.approx(choose_k(FOUR).scores[4], abs=0.3)


def test_standardize():
    X = np.column_stack([FOUR, np.full(len(FOUR), 7)]) * [1, 1000, 1]
    choice = choose_k(X, standardize=True)
    assert (choose_k(X).k, choice.k) == (2, 4)
    assert choice.centers[:, 1].max() == pytest.approx(8000, rel=0.1)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_rows_without_weight_are_absent(unit):
    X, weights = np.append(FOUR, [[1e30, 0]], axis=0), np.repeat([1.0, 2, 3, 0], [60, 60, 60, 61])
    assert choose_k(X, sample_weight=weights * unit).k == 3


def test_cosine_sees_directions():
    X = blobs(9 * np.eye(3, 10), 100) * np.random.default_rng(0).lognormal(0, 2, (300, 1))
    assert choose_k(np.append(X, np.zeros((5, 10)), axis=0), metric="cosine").k == 3


@pytest.mark.parametrize("k", [1, 5])
def test_sparse_documents(k):
    assert choose_k(topics(k, 500), metric="cosine").k == k


def test_frames_and_dask_arrays():
    da = pytest.importorskip("dask.array")
    assert choose_k(pd.DataFrame(FOUR).astype("Float64")).k == choose_k(da.from_array(FOUR, (70, 2))).k == 4


def test_it_repeats_on_any_number_of_threads():
    X = blobs(grid(3, 3, 4), 1500)
    assert choose_k(X, n_jobs=1).scores == choose_k(X, n_jobs=3).scores


def test_the_estimator_fits_the_choice():
    model = KMeans("auto", random_state=0).fit(FOUR)
    assert model.n_clusters_ == 4
    assert np.bincount(model.labels_).tolist() == [60] * 4


def test_the_reason_admits_doubt():
    assert "may be more" in choose_k(FOUR, 4).reason
    assert "may be more" not in choose_k(FOUR).reason
    assert "close call" not in choose_k(FOUR).reason


def test_the_plot_shows_every_score():
    choice = choose_k(FOUR, 9)
    ax = choice.plot(Figure().subplots())
    assert ax.get_title("left") == "Why k = 4"
    assert list(ax.lines[0].get_ydata()) == list(choice.scores.values())


@pytest.mark.parametrize("k_max", [0, 2.5, "9", True])
def test_a_bad_k_max_is_named(k_max):
    with pytest.raises(InputError, match="k_max"):
        choose_k(np.arange(600.0)[:, None], k_max)


def test_a_gap_in_the_rows_is_named():
    with pytest.raises(InputError, match="row 2, column 1"):
        choose_k([[0, 0], [1, 1], [2, np.nan]])


def test_an_evenly_filled_box_is_one_cluster():
    boxes = [np.random.default_rng(seed).random((300, 3)) * [2 + seed % 3, 1, 1] for seed in range(30)]
    assert sum(choose_k(box).k > 1 for box in boxes) <= 1


def test_reaching_the_cap_is_admitted():
    rng = np.random.default_rng(0)
    tight = np.repeat(rng.normal(size=(300, 4)), 6, axis=0) + rng.normal(0, 0.003, (1800, 4))
    assert "reached its cap of 128" in choose_k(tight).reason
    assert "cap" not in choose_k(KNOWN["a hundred"][1]).reason


@pytest.mark.parametrize(("asked", "k"), [((3, 7), 4), ([6, 9], 6), ((1, 4), 4)])
def test_the_estimator_chooses_within_a_range(asked, k):
    model = KMeans(asked, random_state=0).fit(FOUR)
    assert model.n_clusters_ == model.choice_.k == k
    assert list(model.choice_.scores) == list(range(asked[0], asked[1] + 1))
    assert KMeans(asked, random_state=0).partial_fit(FOUR).choice_.k == k


def test_a_given_number_has_no_choice():
    assert KMeans("auto").fit(FOUR).set_params(n_clusters=3).fit(FOUR).choice_ is None


@pytest.mark.parametrize("asked", [(0, 3), (5, 3), (2, 2**21), (2, 3, 4), (2.0, 3), ()])
def test_a_bad_range_is_named(asked):
    with pytest.raises(InputError, match=r"range \(low, high\)"):
        KMeans(asked).fit(FOUR)


def test_a_range_beyond_the_rows():
    with pytest.raises(InputError, match="n_samples=3 should be >= n_clusters=5"):
        KMeans((5, 8)).fit(FOUR[:3])
