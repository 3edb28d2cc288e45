"""One suite that checks any source of rows, under any way to assign them, against `naive`.

Subclass `Conformance`. Say how to make the source, and for another rule than the nearest centre, how to constrain it.
"""

from dataclasses import dataclass, field
from itertools import islice

import naive
import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from kentroid.algorithms.lloyd import LloydSettings, lloyd
from kentroid.core.metric import COSINE, EUCLIDEAN
from kentroid.engine import Model

EPS = np.finfo(float).eps
SHAPES = ("blobs", "cloud", "grid", "repeats", "offset", "outliers", "uneven", "tiny", "vast", "holes")


def examples(count):
    """Seeded settings for a property. Shrinking is left out: a problem is a seed and a few sizes already."""
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count, derandomize=True, phases=[Phase.explicit, Phase.generate], **quiet)


def points(shape, n, d, rng):
    """Rows of a kind that troubles some shortcut."""
    X = rng.normal(size=(n, d))
    if shape != "cloud":
        X += 3 * rng.normal(size=(7, d))[rng.integers(7, size=n)]
    match shape:
        case "grid":
            X = rng.integers(-2, 3, (n, d)) / rng.choice([1, 10])
        case "repeats":
            X = X[rng.integers(min(n, rng.integers(1, 12)), size=n)]
        case "offset":
            X += rng.choice([0, 1e5, -1.7e9], d)
        case "outliers":
            X[rng.integers(n, size=3)] *= 10.0 ** rng.uniform(3, 12, (3, 1))
        case "uneven":
            X *= 10.0 ** rng.uniform(-6, 6, d)
        case "tiny" | "vast":
            X *= 10.0 ** (rng.uniform(15, 30) * (1 if shape == "vast" else -1))
        case "holes":
            X *= rng.random((n, d)) < rng.uniform(0.05, 0.5)
    return X


@dataclass
class Problem:
    """Rows, weights and first centres, all made from the seed."""

    seed: int
    n: int
    d: int
    k: int
    shape: str = "blobs"
    dtype: str = "float64"
    weighting: str = "none"
    space: str = "plain"
    rng: np.random.Generator = field(init=False, repr=False)

    def __post_init__(self):
        rng = self.rng = np.random.default_rng([self.seed, self.n, self.d, self.k])
        self.standardize, self.cosine = self.space == "standardize", self.space == "cosine"
        self.trim = 0.0  # a suite that constrains its source records the constraint here
        self.limits = None  # (2, k)
        self.metric = COSINE if self.cosine else EUCLIDEAN
        self.X = points(self.shape, self.n, self.d, rng).astype(self.dtype)
        self.weights = {
            "none": None,
            "whole": rng.integers(4, size=self.n).astype(float),
            "wild": 10.0 ** rng.uniform(-6, 6, self.n),
        }[self.weighting]
        if self.weights is not None:
            self.weights[0] = 1
        if self.cosine and not self.X[0].any():
            self.X[0, 0] = 1
        self.rows, self.counted = naive.seen(self.X, self.weights, self.cosine)

    def some_rows(self, count):
        return self.rows[self.rng.choice(np.flatnonzero(self.rows.any(axis=1) | (not self.cosine)), count)]

    def disturbed(self, centers):
        """The centres after a change that bounds must survive: drifts of any size, leaps, twins and near twins."""
        rng, k = self.rng, len(centers)
        chosen = rng.random(k) < rng.choice([0.1, 0.5, 1])
        match rng.integers(5):
            case 0 | 1:
                changed = centers + (self.some_rows(k) - centers) * 10.0 ** rng.uniform(-9, -0.5)
            case 2:
                changed = self.some_rows(k)
            case 3:
                changed = centers[rng.integers(k, size=k)]
            case _:
                nudges = (self.some_rows(k) - self.some_rows(k)) * 10.0 ** rng.uniform(-10, -2)
                changed = centers[rng.integers(k, size=k)] + nudges
        centers = np.where(chosen[:, None], changed, centers)
        return naive.seen(centers, cosine=self.cosine)[0]


def problems(rows=(1, 2, 7, 16, 33, 150, 700), columns=(1, 2, 3, 7, 8, 9, 17, 40), clusters=(1, 2, 3, 5, 16, 17, 40)):
    return st.builds(
        Problem,
        seed=st.integers(0, 999),
        n=st.sampled_from(rows),
        d=st.sampled_from(columns),
        k=st.sampled_from(clusters),
        shape=st.sampled_from(SHAPES),
        dtype=st.sampled_from(["float64", "float32"]),
        weighting=st.sampled_from(["none", "whole", "wild"]),
        space=st.sampled_from(["plain", "standardize", "cosine"]),
    )


def assert_nearest(labels, rows, centers, scale=1.0, cosine=False):
    """The labels are those of a direct float64 calculation.

    Past 128 columns the order of adding is NumPy's own affair, and under cosine so is the rounding of a row's length.
    There a label may be any centre that ties in the last digits.
    """
    table = naive.squares(rows, centers, scale)
    if cosine:
        table[~rows.any(axis=1)] = np.arange(len(centers))
    if cosine or rows.shape[1] > 128:
        own = np.sqrt(table[np.arange(len(rows)), labels])
        np.testing.assert_allclose(own, np.sqrt(table.min(axis=1)), rtol=16 * EPS, atol=16 * EPS * cosine)
    else:
        np.testing.assert_array_equal(labels, table.argmin(axis=1))


def assert_cheapest(labels, costs, limits):
    """The sizes are within the limits, and no chain of rows moving between clusters could lower the cost."""
    sizes = np.bincount(labels, minlength=costs.shape[1])
    assert (limits[0] <= sizes).all()
    assert (sizes <= limits[1]).all()
    assert not naive.has_cheaper_assignment(costs, labels, limits, tolerance=1e-10 * costs.max() + 1e-28)


def assert_trimmed(outliers, squares, weights, trim, cosine):
    """The outliers are the farthest rows, and their weight is as near to the share as whole rows allow."""
    kept, dropped = ~outliers & (weights > 0), outliers & (weights > 0)
    if kept.any() and dropped.any():
        assert squares[dropped].min() >= squares[kept].max() * (1 - 1e-9) - 1e-20 * cosine
    assert abs(weights[dropped].sum() - trim * weights.sum()) <= 0.5 * weights.max() * (1 + 1e-9)


def assert_assigned(problem, source, centers):
    """Check the labels and outliers of the last sweep. Return the labels, with -1 for an outlier."""
    labels, scale = np.array(source.labels()), source.space.scale
    squares = naive.squares(problem.rows, centers, scale)
    if problem.limits is None:
        assert_nearest(labels, problem.rows, centers, scale, problem.cosine)
    else:
        assert_cheapest(labels, squares * problem.counted[:, None], problem.limits)
    if not problem.trim:
        assert source.outliers() is None
        return labels
    outliers = source.outliers()
    assert_trimmed(outliers, squares[np.arange(problem.n), labels], problem.counted, problem.trim, problem.cosine)
    return np.where(outliers, -1, labels)


def assert_swept(problem, source, centers, tally, before):
    """Check all that a sweep leaves behind. Return a copy of its labels, with -1 for an outlier."""
    space, k = source.space, len(centers)
    labels = assert_assigned(problem, source, centers)
    if before is not None:
        assert tally.n_moved == np.count_nonzero((labels != before)[problem.counted > 0])
    counts = (problem.counted > 0) & (labels >= 0)
    rows, weights, own = problem.rows[counts], problem.counted[counts], labels[counts]
    np.testing.assert_array_equal(tally.counts, np.bincount(own, minlength=k))
    np.testing.assert_allclose(tally.weights, np.bincount(own, weights, k), rtol=1e-9)
    for j in range(k):
        offsets, weight = (rows[own == j] - space.origin) * space.scale, weights[own == j]
        square = weight @ (offsets**2).sum(axis=1)
        np.testing.assert_allclose(tally.squared_norms[j], square, rtol=1e-9)
        assert abs(tally.sums[j] * space.scale - weight @ offsets).max() <= 1e-9 * np.sqrt(square * weight.sum())
    inertia = weights @ (((rows - centers[own]) * space.scale) ** 2).sum(axis=1)
    np.testing.assert_allclose(
        source.inertia(centers), inertia, rtol=1e-10, atol=1e-20 * weights.sum() * problem.cosine
    )
    errors = np.bincount(own, weights * (((rows - centers[own]) * space.scale) ** 2).sum(axis=1), k)
    np.testing.assert_allclose(source.cluster_errors(centers), errors, 1e-10, 1e-20 * weights.sum() * problem.cosine)
    return labels


def check_any_sweeps(problem, source, rounds=6):
    """Sweeps stay exact however the centres move, swap places, come and go."""
    rng, centers, labels = problem.rng, problem.some_rows(problem.k), np.full(problem.n, -1)
    for _ in range(rounds):
        labels = assert_swept(problem, source, centers, source.sweep(centers), labels)
        if rng.random() < 0.3:
            origins = rng.permutation(len(centers))
            if problem.limits is None:  # limits fix the number of centres
                kept = origins[: max(1, len(centers) - rng.integers(3))]
                origins = rng.permutation(np.concatenate([kept, np.full(rng.integers(3), -1)]))
            centers, labels = np.where(origins[:, None] < 0, problem.some_rows(len(origins)), centers[origins]), None
            source.reindex(origins)
        if rng.random() < 0.8:
            centers = problem.disturbed(centers)


def check_lloyd(problem, source, steps=12):
    """Each step of the loop is the textbook's step from the one before, and it stops when no row moves."""
    labels, expected = np.full(problem.n, -1), problem.some_rows(problem.k)
    reach = np.zeros(problem.k)
    for state in islice(lloyd(source, expected, LloydSettings(relocate=False)), steps):
        scale = source.space.scale
        rounding = 1e-9 * reach[:, None] + 4 * EPS * abs(expected) * scale
        assert (abs(state.centers - expected) * scale <= rounding).all()
        labels = assert_swept(problem, source, state.centers, state.tally, labels)
        assert state.converged == (state.iteration > 0 and state.tally.n_moved == 0)
        expected = naive.move(problem.rows, problem.counted * (labels >= 0), labels, state.centers, problem.cosine)
        weights = np.maximum(state.tally.weights, 1e-300)
        reach = np.sqrt(state.tally.squared_norms / weights)
        if problem.cosine:  # rows that nearly cancel leave their direction few digits
            reach /= np.maximum(np.linalg.norm(state.tally.sums, axis=1) / weights, 1e-300)


def check_model(problem, X, count):
    """`predict`, `inertia`, `transform` and `nearest` on `X`, which holds the problem's rows."""
    rows, cosine = problem.rows, problem.cosine
    scale = naive.z_scale(rows, problem.counted) if problem.standardize else None
    model = Model(problem.disturbed(problem.some_rows(problem.k)), scale, "cosine" if cosine else "euclidean")
    scale = 1.0 if scale is None else scale
    labels = model.predict(X)
    assert_nearest(labels, rows, model.centers, scale, cosine)
    inertia = naive.inertia(rows, model.centers, problem.counted, scale) / (1 + cosine)
    floor = 1e-15 * cosine
    np.testing.assert_allclose(model.inertia(X, problem.weights), inertia, 1e-10, floor * problem.counted.sum())

    table = naive.squares(rows, model.centers, scale)
    table = np.where(rows.any(axis=1)[:, None], table / 2, 1) if cosine else np.sqrt(table)
    if table.max() < 1e38:
        single = X.dtype == np.float32
        np.testing.assert_allclose(model.transform(X), table, 1e-4 if single else 1e-10, floor + 2e-38 * single)
    count = min(count, problem.k)
    nearest, distances = model.nearest(X, count)
    np.testing.assert_array_equal(nearest[:, 0], labels)
    np.testing.assert_allclose(distances, np.sort(table, axis=1)[:, :count], 1e-12, floor)
    np.testing.assert_allclose(distances, np.take_along_axis(table, nearest, axis=1), 1e-12, floor)
    assert (np.diff(np.sort(nearest, axis=1)) > 0).all()


class Conformance:
    def source(self, X, weights, metric):
        """A `Source` over these rows, not yet opened."""
        raise NotImplementedError

    def constrain(self, problem, source):
        """Make the opened source use another rule, and record the constraint in the problem."""

    def opened(self, problem):
        source = self.source(problem.X, problem.weights, problem.metric)
        source.open(problem.standardize)
        self.constrain(problem, source)
        return source

    @examples(40)
    @given(problems())
    def test_columns_are_described(self, problem):
        space = self.opened(problem).space
        rows, columns = problem.rows[problem.counted > 0], space.columns
        assert columns.n_rows == len(rows)
        np.testing.assert_allclose(columns.weight, problem.counted.sum())
        np.testing.assert_allclose([columns.low, columns.high], [rows.min(axis=0), rows.max(axis=0)], rtol=1e-14)
        assert (abs(columns.mean - naive.mean(problem.rows, problem.counted)) <= 1e-12 * abs(rows).max(axis=0)).all()
        scale = naive.z_scale(problem.rows, problem.counted) if problem.standardize else 1.0
        np.testing.assert_allclose(space.scale, scale, rtol=1e-7)

    @examples(80)
    @given(problems())
    def test_any_sweep_is_exact(self, problem):
        check_any_sweeps(problem, self.opened(problem))

    @examples(60)
    @given(problems())
    def test_each_step_is_the_textbooks(self, problem):
        check_lloyd(problem, self.opened(problem))

    @examples(4)
    @given(problems(rows=(6000, 9001), columns=(1, 2, 3, 5, 9), clusters=(33, 70, 130)))
    def test_many_rows_and_centres(self, problem):
        source = self.opened(problem)
        check_lloyd(problem, source, steps=5)
        check_any_sweeps(problem, self.opened(problem), rounds=4)

    @examples(30)
    @given(problems(), st.integers(1, 5))
    def test_the_farthest_rows_are_found(self, problem, count):
        source, centers = self.opened(problem), problem.some_rows(problem.k)
        source.sweep(centers)
        found, scale = source.farthest_rows(centers, count), source.space.scale
        labels = assert_assigned(problem, source, centers)
        squares = naive.squares(problem.rows, centers, scale)[np.arange(problem.n), labels]
        farthest = np.sort(squares[(problem.counted > 0) & (labels >= 0)])[::-1]
        close = {"rtol": 1e-9, "atol": 1e-20 * problem.cosine}
        np.testing.assert_allclose(found.squared_distances, farthest[:count], **close)
        np.testing.assert_allclose(
            (((found.rows - centers[found.labels]) * scale) ** 2).sum(axis=1), found.squared_distances, **close
        )

    @examples(20)
    @given(problems(rows=(700, 3000)), st.booleans())
    def test_a_sample_stands_for_all_rows(self, problem, by_distance):
        source, centers = self.opened(problem), problem.some_rows(problem.k)
        weight = source.sweep(centers).weights.sum()
        sample = source.sample(400, problem.rng, guide=centers if by_distance else None)
        assert sample.n_rows <= 450
        np.testing.assert_allclose(sample.sweep(centers).weights.sum(), weight, rtol=0.2)
        drawn = sample.take(np.arange(sample.n_rows))
        kept = (problem.counted > 0) & (assert_assigned(problem, source, centers) >= 0)
        assert naive.squares(problem.rows[kept], drawn[:20]).min(axis=0).max() <= 1e-28 * problem.cosine
