"""A fixed model of work, for the budgets of searches.

A budget decides when a search stops, and so which clusters a user gets. These formulas therefore depend only on the
shape of the problem: not on the CPU, the number of threads or the kernel in use. Changing one changes results. The
timing estimates in `blocks/`, which choose kernels and divide work among threads, may be tuned freely, and no budget
may read them.

The coefficients are rounded from timings of version 0.1.0's kernels on one core of an AMD Zen 5.
"""


def sweep_work(n: int, k: int, d: int) -> float:
    """The work of assigning `n` rows of `d` columns to `k` centres without bounds. A unit is about one CPU cycle."""
    return n * (20 + k * (2 + d) / 16)


def assignment_share(n: int, k: int, d: int, values_per_row: float) -> float:
    """The share of a Lloyd iteration that goes into assigning rows. The rest goes into updating the dense centres.

    It is near 1 for many dense rows. For sparse rows, with few stored `values_per_row`, it can be small.
    """
    dense_row = 2 + 0.15 * d + k * (0.025 + 0.01 * d)
    per_row = _sparse_row(k, values_per_row) if values_per_row < d else dense_row
    update = 5 * k * d
    return n * per_row / (n * per_row + update)


# With size limits, a unit of work is about one nanosecond.


def flow_round(n: int, k: int, d: int, values_per_row: float, n_visited: int, n_arcs: int, n_steps: int) -> float:
    """The work of one round of the minimum-cost flow, which visited some of the `n` rows and took `n_steps`."""
    dense_row = 20 + (k + 4) * (0.3 + 0.02 * d)
    per_visit = _sparse_row(k, values_per_row) if values_per_row < d else dense_row
    fixed = 65_000 + n / 4 + k * k * (8 + d / 4)
    return fixed + n_visited * per_visit + 10 * n_arcs + n_steps * (25 + k / 4)


def stratified_sample(n: int) -> float:
    """The work of drawing a stratified sample from `n` rows."""
    return 10 * n


def least_flow_trial(n: int, k: int, d: int) -> float:
    """The least work that one trial of the search within size limits takes: about 20 sweeps."""
    return 20 * n * (5 + k * d / 100)


def _sparse_row(k: int, values_per_row: float) -> float:
    return 30 + k + values_per_row * (1 + k / 16)


def list_candidates(n: int, k: int, d: int) -> float:
    """The work of finding the cheapest few of `k` clusters for `n` rows."""
    return 50_000 + n * (100 + k * (0.2 + 0.01 * d))


def candidate_flow(n_arcs: int, k: int, values_per_row: float, n_settled: int) -> float:
    """The work of one flow on lists of candidates, whose searches settled that many clusters."""
    return 100_000 + n_arcs * (10 + values_per_row / 4) + 3 * n_settled * n_arcs / k
