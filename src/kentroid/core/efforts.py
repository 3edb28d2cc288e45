"""What each value of `effort` does, as a table.

The numbers were tuned on the public data sets of `benchmarks/search.py`, and those for size limits on
`benchmarks/limits.py`. Budgets are in sweeps or in the work units of `core.work`, never in seconds, so that a seed
gives the same clusters on a fast machine and a slow one.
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
    size_limit_patience: int  # with size limits: multiplies the failed trials that it takes to give up


@dataclass(frozen=True)
class Effort:
    training_sample: SampleSize | None = None  # train on a sample of this size, then only label all the rows
    exact_1d: bool = False  # solve one column exactly, in place of seeding and searching
    search: SearchEffort | None = None
    size_limit_warmup: float = 0.0  # with size limits: the share of the search's budget for improving the seeds
    rows_to_choose_k: int = 6000  # the sample for an automatic k; tuned on benchmarks/choosing.py


EFFORTS = {
    "plain": Effort(),
    "quick": Effort(
        training_sample=SampleSize(2000, 256),  # faiss also trains on 256 rows for each centre
        size_limit_warmup=0.05,
    ),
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
            size_limit_patience=10,
        ),
        size_limit_warmup=0.25,
        rows_to_choose_k=24_000,
    ),
}
