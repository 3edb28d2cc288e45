"""Default segments of tables

Everything goes through `kentroid.cluster`. The script is the usual recipe: z-scores, the mean for missing values, 0/1
columns for text, and scikit-learn with ten starts. With no k it takes the best silhouette from 2 to 10, on at most
10,000 rows. Agreement is the adjusted Rand index with the groups that a table's authors recorded.

These tables, the point sets and generated tables of the same kinds were all used in tuning.
Agreement is lower on tables that were not. The choice of k uses no
seed, so its steadiness shows when the rows are shuffled.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans as TheirKMeans
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score, silhouette_score

from benchmarks.data import labelled_tables, public
from benchmarks.timing import best_of, heading, ms, row
from kentroid import FitWarning, cluster

SEEDS = 0, 1, 2
CLEAR_SETS = {"s1": 15, "s3": 15, "a1": 20, "a3": 50, "unbalance": 8, "birch1": 100, "d31": 31, "r15": 15, "hepta": 7}
CLEAR_SETS |= {"twodiamonds": 2, "g2mg_2_30": 2, "ruspini": 4}
SILHOUETTE_ROWS = 10_000  # the script samples no more; the exact score is quadratic


def script_matrix(table):
    """The usual preparation: z-scores with the mean for missing values, and 0/1 columns for text."""
    numbers = table.select_dtypes("number")
    scores = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    text = table.drop(columns=numbers.columns)
    return (pd.concat([scores, pd.get_dummies(text)], axis=1) if text.shape[1] else scores).to_numpy(float)


def script(table, k=None, n_init=10):
    """scikit-learn on that matrix. With no k, the best silhouette from 2 to 10."""
    X = script_matrix(table)
    fits = [TheirKMeans(each, n_init=n_init, random_state=0).fit_predict(X) for each in ([k] if k else range(2, 11))]
    if k:
        return fits[0]
    sampled = SILHOUETTE_ROWS if len(X) > SILHOUETTE_ROWS else None
    return max(fits, key=lambda labels: silhouette_score(X, labels, sample_size=sampled, random_state=0))


def agreement():
    heading(
        "Adjusted Rand index with the known groups; Kentroid's is the mean of three seeds",
        *("table", "rows", "groups", "script at that k", "Kentroid", "script, no k", "Kentroid", "its k"),
    )
    results, same_by_seed, same_by_order = [], [], []
    for name, table, truth in labelled_tables():
        k = truth.nunique()
        free = [cluster(table, seed=seed) for seed in SEEDS]
        shuffled = {cluster(table.sample(frac=1, random_state=seed), seed=seed).k for seed in SEEDS}
        labellings = (
            [script(table, k)],
            [cluster(table, k, seed=seed).labels for seed in SEEDS],
            [script(table)],
            [result.labels for result in free],
        )
        results.append([np.mean([adjusted_rand_score(truth, each) for each in some]) for some in labellings])
        same_by_seed.append(len({result.k for result in free}) == 1)
        same_by_order.append(len(shuffled) == 1)
        row(name, len(table), k, *(f"{value:.2f}" for value in results[-1]), free[0].k)
    if results:
        row("mean", "", "", *(f"{value:.3f}" for value in np.mean(results, axis=0)), "")
        print(f"\nThe same k on three seeds: {np.mean(same_by_seed):.0%} of the tables.")
        print(f"The same k on three shuffles of the rows: {np.mean(same_by_order):.0%}.")


def missing_cells():
    heading("Adjusted Rand index at the known k, with 30% of cells missing at random", "table", "script", "Kentroid")
    wine = load_wine(as_frame=True)
    tables = [each for each in labelled_tables() if each[0] in ("biopsies", "ecoli", "iris", "penguins", "thyroid")]
    results = []
    for name, table, truth in [*tables, ("wine", wine.data, wine.target)]:
        k = truth.nunique()
        trials = []
        for seed in range(5):
            gapped = table.mask(np.random.default_rng(seed).random(table.shape) < 0.3)
            trials.append([adjusted_rand_score(truth, each) for each in (script(gapped, k), cluster(gapped, k).labels)])
        results.append(np.mean(trials, axis=0))
        row(name, *(f"{value:.2f}" for value in results[-1]))
    row("mean", *(f"{value:.3f}" for value in np.mean(results, axis=0)))


def clear_sets():
    heading("Clear point sets, with no k", "set", "groups", "Kentroid")
    for name, k in CLEAR_SETS.items():
        if (X := public(name, float)) is not None:
            row(name, k, cluster(X).k)


def one_factor(rng, n, d, correlation):
    return correlation**0.5 * rng.normal(size=(n, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(n, d))


LIKERT = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
COLOURS = np.array(["red", "green", "blue", "grey", "white", "black"])
ONE_KIND = {
    "a tilted normal cloud": lambda rng, n, d: rng.normal(size=(n, d)) @ rng.normal(size=(d, d)),
    "a box": lambda rng, n, d: rng.random((n, d)),
    "wide noise": lambda rng, n, d: rng.normal(size=(min(n, 200), 10 * d)),
    "a skewed cloud": lambda rng, n, d: np.exp(rng.uniform(0.4, 1.5) * one_factor(rng, n, d, 0.4)),
    "coin flips": lambda rng, n, d: np.where(rng.random((n, d)) < rng.uniform(0.2, 0.8, d), "Yes", "No"),
    "categories": lambda rng, n, d: COLOURS[rng.integers(rng.integers(3, 7, d), size=(n, d))],
    "Likert words": lambda rng, n, d: LIKERT[rng.integers(5, size=(n, d))],
    "rounded ratings": lambda rng, n, d: np.round(3 + one_factor(rng, n, d, 1 - 0.5 * rng.random() ** 3)).clip(1, 5),
    "counts": lambda rng, n, d: rng.poisson(np.exp(rng.uniform(-1, 1.5, d) + 0.8 * one_factor(rng, n, d, 0.3))),
    "amounts that are often zero": lambda rng, n, d: rng.lognormal(size=(n, d)) * (rng.random((n, d)) < 0.5),
    "missing cells": lambda rng, n, d: np.where(rng.random((n, d)) < 0.3, np.nan, one_factor(rng, n, d, 0.5)),
}


def no_groups(kind, rng):
    n, d = rng.choice([60, 150, 400, 1500]), rng.choice([2, 3, 5, 10, 20])
    if kind != "mixed, with a place":
        return pd.DataFrame(ONE_KIND[kind](rng, n, d)).add_prefix("q")
    makers = [ONE_KIND[name] for name in ("a skewed cloud", "coin flips", "categories", "Likert words", "counts")]
    columns = {f"q{j}": makers[j % len(makers)](rng, n, 1)[:, 0] for j in range(d)}
    return pd.DataFrame({**columns, "latitude": rng.normal(45, 2, n), "longitude": rng.normal(7, 2, n)})


def false_separation(each=20):
    heading('"Separated" on tables with no groups, at k = 2, 4 or automatic', "columns", "tables", "yes", "partly")
    rng = np.random.default_rng(2027)
    everything = []
    for kind in [*ONE_KIND, "mixed, with a place"]:
        results = (cluster(no_groups(kind, rng), ("auto", 2, "auto", 4)[trial % 4]) for trial in range(each))
        answers = [result.findings.separated.answer for result in results]
        everything += answers
        row(kind, each, answers.count("yes"), answers.count("partly"))
    row("all", len(everything), everything.count("yes"), everything.count("partly"))


def customers(n, seed=0):
    """Six numbers and three categories, from five groups that overlap."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(5, size=n)
    table = pd.DataFrame(1.5 * rng.normal(size=(5, 6))[groups] + rng.normal(size=(n, 6))).add_prefix("x")
    for name, count in ("plan", 3), ("region", 6), ("member", 2):
        table[name] = COLOURS[np.where(rng.random(n) < 0.5, groups % count, rng.integers(count, size=n))]
    return table


def speed():
    heading(
        "Time with no k, from a data frame of six numbers and three categories",
        *("rows", "Kentroid", "script", "ratio", "script with one start", "ratio"),
    )
    cluster(customers(300))
    for n in 300, 1000, 5000, 1_000_000:
        table = customers(n)
        ours, _ = best_of(partial(cluster, table), 15, 2)
        cells = []
        for n_init in 10, 1:
            if n_init > 1 and n > SILHOUETTE_ROWS:  # it would take minutes
                cells += "", ""
                continue
            theirs, _ = best_of(partial(script, table, n_init=n_init), 5, 1)
            cells += ms(theirs), f"{theirs / ours:.1f}x"
        row(f"{n:,}", ms(ours), *cells)


def against_k_prototypes(n=100_000, k=8, iterations=2):
    from kmodes.kprototypes import KPrototypes

    heading(
        f"{n:,} such rows, k = {k}. k-prototypes has one start and is stopped early, so the ratio is a lower bound",
        *(f"kmodes, {iterations} iterations", "Kentroid, whole fit", "ratio"),
    )
    table = customers(n)
    peer = KPrototypes(k, n_init=1, max_iter=iterations, random_state=0)
    theirs, _ = best_of(lambda: peer.fit(table, categorical=[6, 7, 8]), 1)
    ours, _ = best_of(lambda: cluster(table, k))
    row(ms(theirs), ms(ours), f"{theirs / ours:,.0f}x")


def main():
    warnings.simplefilter("ignore", FitWarning)
    agreement()
    missing_cells()
    clear_sets()
    false_separation()
    speed()
    against_k_prototypes()
