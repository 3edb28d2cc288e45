"""The built-in examples of `kentroid animate`: three that show how k-means works, and five that show how it fails."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kentroid import datasets, engine, fitted
from kentroid.core.options import Options
from kentroid.core.types import Floats
from kentroid.errors import FitWarning, InputError
from kentroid.views.animation import Animation
from kentroid.views.projection import Columns, PlotData
from kentroid.views.storyboard import Storyboard

# Centres anywhere in the data's range, then assign and move until no point switches. An empty cluster keeps its centre.
TEXTBOOK: dict[str, Any] = {"init": "uniform", "effort": "plain", "n_init": 1, "empty": "keep", "tol": 0.0}
DATA_SEED = 1957  # the points stay the same, so the user's seed changes only the first centres


@dataclass(frozen=True)
class Variant:
    """One run to show."""

    X: Floats
    title: str = ""
    options: dict[str, Any] = field(default_factory=dict)  # where it departs from the textbook
    names: tuple[str, str] = ("x", "y")


@dataclass(frozen=True)
class Example:
    k: int
    variants: Callable[[], list[Variant]]
    lesson: str = ""  # shown only if the user changed no option, since it may then be untrue


def _three_groups() -> Floats:
    return datasets.boxes([(40, (0, 0), (22, 22)), (40, (8, 45), (30, 67)), (50, (70, 15), (100, 50))], DATA_SEED)


def _bad_start() -> list[Variant]:
    X = _three_groups()
    return [
        Variant(
            X,
            "A bad start",
            {"init": np.array([[40.0, 44], [66, 62], [96, 4]]), "standardize": False, "effort": "standard"},
        ),
        Variant(X, "A good start", {"init": np.array([[40.0, 44], [66, 62], [56, 4]]), "standardize": False}),
    ]


def _unscaled() -> list[Variant]:
    X = datasets.boxes([(60, (20_000, 22), (90_000, 32)), (60, (20_000, 56), (90_000, 66))], DATA_SEED)
    start = {"init": np.array([[50_000.0, 34], [60_000, 52]])}
    names = ("Income", "Age")
    return [Variant(X, "Raw units", start | {"standardize": False}, names), Variant(X, "Z-scores", start, names)]


def _outlier() -> list[Variant]:
    X = datasets.boxes([(15, (0, 0), (12, 20)), (15, (26, 0), (38, 20)), (1, (140, 70), (145, 75))], DATA_SEED)
    start = {"init": np.array([[16.0, 26], [60, 20]]), "standardize": False}
    return [Variant(X, "With one far point", start), Variant(X[:-1], "Without it", start)]


def _no_structure() -> list[Variant]:
    X = datasets.uniform(150, DATA_SEED)
    return [
        Variant(X, "One start", {"init": np.array([[10.0, 30], [30, 55], [12, 85]])}),
        Variant(X, "Another start", {"init": np.array([[90.0, 20], [70, 50], [85, 75]])}),
    ]


EXAMPLES = {
    "uniform": Example(5, lambda: [Variant(datasets.uniform(seed=DATA_SEED))]),
    "boxes": Example(3, lambda: [Variant(datasets.three_boxes(DATA_SEED))]),
    "k-means++": Example(
        3,
        lambda: [Variant(_three_groups(), options={"init": "k-means++", "standardize": False})],
        "k-means++ spreads the first centres out: a point's chance of being the next grows with its squared distance "
        "from the centres so far. That makes a bad start rare.",
    ),
    "bad-start": Example(
        3,
        _bad_start,
        "The same points from two starts. The bad one gets stuck: it splits a group and merges two others. Then "
        "Kentroid's search moves the least useful centre into the cluster with the largest error.",
    ),
    "unscaled": Example(
        2,
        _unscaled,
        "Incomes differ by thousands and ages by tens, so in raw units age counts for nothing and the two age groups "
        "are missed. Z-scores give each column an equal say.",
    ),
    "outlier": Example(
        2,
        _outlier,
        "One far point drags a centre away and ends up alone under its star, so two real groups must share the "
        "other. Remove such points, or let the trim option set them aside.",
    ),
    "rings": Example(
        2,
        lambda: [Variant(datasets.rings(DATA_SEED))],
        "The border between two centres is always straight, so k-means cuts both rings in half. Shapes like these "
        "need other columns, such as the radius, or another method.",
    ),
    "no-structure": Example(
        3,
        _no_structure,
        "These points are spread evenly, yet k-means returns tidy clusters, and other ones from another start. "
        "Getting clusters is no evidence that the data has any.",
    ),
}


def animate_example(
    name: str, seed: int = 0, seconds: float = 0.5, columns: Columns = None, **overrides: Any
) -> Animation:
    """Run an example with the textbook's options, except for the user's `overrides` of the engine's `Options`."""
    if name not in EXAMPLES:
        raise InputError(f"There is no example named {name!r}. Name a file, or one of {', '.join(EXAMPLES)}.")
    example = EXAMPLES[name]
    defaults = {**TEXTBOOK, "n_clusters": example.k, "standardize": True, "random_state": seed, "history": True}
    defaults["max_iter"] = Options.max_iter
    variants = example.variants()
    changed = False
    runs = []
    for variant in variants:
        planned = defaults | variant.options
        changes = {option for option, value in overrides.items() if not np.array_equal(value, planned.get(option, ""))}
        has_fixed_centers = not isinstance(planned["init"], str)
        if has_fixed_centers and (seed or changes & {"n_clusters", "init"}):
            raise InputError(f"The {name} lesson places its own {example.k} centres. Leave out -k, --init and --seed.")
        changed = changed or bool(changes)
        options = planned | overrides
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # the captions tell of empty clusters and early stops
            fit = engine.fit(variant.X, Options(**options))
        assert fit.history is not None
        data = PlotData(variant.names, variant.X, variant.X, len(variant.X))
        runs.append(fitted.run_of(fit.model, fit.history, fit.converged, data))
    everything = np.vstack([variant.X for variant in variants])
    boards = [
        Storyboard.of(run, columns, variant.title, [run.measure(everything)])
        for variant, run in zip(variants, runs, strict=True)
    ]
    return Animation(boards, seconds, "" if changed else example.lesson)
