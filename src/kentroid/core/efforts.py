"""What each value of `effort` does, as a table.

The numbers were tuned on the public data sets of `benchmarks/search.py`, those for size limits on
`benchmarks/limits.py`, and those for training on `benchmarks/indexes.py`. Budgets are in sweeps or in the work units
of `core.work`, never in seconds, so that a seed gives the same clusters on a fast machine and a slow one.
"""

from dataclasses import dataclass
from typing import NamedTuple


class SampleSize(NamedTuple):
    """A number of rows that grows with the number of clusters."""

    base: int
    per_cluster: int

    def for_clusters(self, k: int) -> int:
        return self.base + self.per_cluster * k


@dataclass(frozen=True)
class SearchEffort:
    """How hard to look for better centres once Lloyd's algorithm has converged."""

    narrow_sample: SampleSize  # the rows to search on, if they have few columns
    wide_sample: SampleSize  # the same, for many columns
    work: float  # the budget, in work units
    plain_fits: float  # the budget is at least this many times the work of the plain fit
    min_sweeps: int  # limits on the budget, once it is turned into sweeps
    max_sweeps: int
    genetic: bool  # whether a genetic algorithm follows breathing k-means
    final_gain: float  # back on all rows, over-relaxed iterations stop at this share of the inertia
    runs_to_fixed_point: bool  # whether the last run ignores `tol`, and goes on until no label changes
    size_limit_work: float  # with size limits: multiplies the search's budget
    size_limit_always: bool  # with size limits: whether to search even where a trial is dear, or clusters are many
    size_limit_patience: int  # with size limits: multiplies the failed trials that it takes to give up


class Pass(NamedTuple):
    """One pass of `algorithms.inverted_file`."""

    share: float  # of the centres, that the average row is compared with
    min_gain: float | None = None  # before it, centres move where they gain this many times what they lose
    exhaustive: float = 0.0  # the share of the rows, those that fit worst, that are then compared with all centres


@dataclass(frozen=True)
class TrainingEffort:
    """How to find centres when every row is labelled only at the end. See `algorithms.training`."""

    sample: SampleSize  # for few centres
    tree_sample: SampleSize  # for many
    seeds_as_plain: bool  # for few centres and too few rows to sample: whether to spend as much on seeding as plain
    max_iter: int | None  # of Lloyd's algorithm, besides the user's limit
    min_gain: float  # it also stops once an iteration gains less than this share of the inertia
    passes: tuple[Pass, ...]
    max_probes: int  # cells that a row is compared with in a pass, at most
    border_iter: int  # iterations on all the rows, if they had to be trained on piece by piece


ROUGH_TRAINING = TrainingEffort(
    sample=SampleSize(1000, 64),
    tree_sample=SampleSize(0, 128),
    seeds_as_plain=False,
    max_iter=5,
    min_gain=1e-3,
    passes=(Pass(0.04), Pass(0.06, 1.0)),
    max_probes=4,
    border_iter=0,
)
QUICK_TRAINING = TrainingEffort(
    sample=SampleSize(2000, 256),  # faiss also trains on 256 rows for each centre
    tree_sample=SampleSize(0, 400),
    seeds_as_plain=True,
    max_iter=None,
    min_gain=4e-5,
    passes=(
        Pass(0.06, None, 0.1),
        Pass(0.1, 0.6, 0.05),
        Pass(0.15, 0.7, 0.05),
        Pass(0.15, 0.8, 0.05),
        Pass(0.15, 1.0, 0.03),
    ),
    max_probes=16,
    border_iter=2,
)


@dataclass(frozen=True)
class Effort:
    training: TrainingEffort | None = None  # in place of seeding and converging on all the rows
    exact_1d: bool = False  # solve one column exactly, in place of seeding and searching
    search: SearchEffort | None = None
    size_limit_warmup: float = 0.0  # with size limits: the share of the search's budget for improving the seeds
    size_limit_trusts_sample: bool = False  # with size limits: whether many rows get only one iteration after a sample
    rows_to_choose_k: int = 6000  # the sample for an automatic k; tuned on benchmarks/choosing.py


EFFORTS = {
    "plain": Effort(),
    "rough": Effort(training=ROUGH_TRAINING, size_limit_trusts_sample=True),
    "quick": Effort(training=QUICK_TRAINING, size_limit_warmup=0.05, size_limit_trusts_sample=True),
    "standard": Effort(
        exact_1d=True,
        search=SearchEffort(
            narrow_sample=SampleSize(2500, 100),
            wide_sample=SampleSize(1500, 100),
            work=1.5e8,
            plain_fits=1.5,
            min_sweeps=40,
            max_sweeps=300,
            genetic=False,
            final_gain=4e-5,
            runs_to_fixed_point=False,
            size_limit_work=1,
            size_limit_always=False,
            size_limit_patience=1,
        ),
        size_limit_warmup=0.25,
    ),
    "thorough": Effort(
        exact_1d=True,
        search=SearchEffort(
            narrow_sample=SampleSize(200_000, 2000),
            wide_sample=SampleSize(200_000, 2000),
            work=5e10,
            plain_fits=0,
            min_sweeps=2000,
            max_sweeps=200_000,
            genetic=True,
            final_gain=1e-6,
            runs_to_fixed_point=True,
            size_limit_work=30,
            size_limit_always=True,
            size_limit_patience=10,
        ),
        size_limit_warmup=0.25,
        rows_to_choose_k=24_000,
    ),
}
