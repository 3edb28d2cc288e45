"""Other ways to assign rows, `trim` and size limits: which source does it, and what is refused."""

import math
from dataclasses import replace

import numpy as np

from kentroid.core.options import Options
from kentroid.core.types import Floats, Indices
from kentroid.engine.choosing import Choice, choose
from kentroid.engine.seeding import first_centers, plus_plus
from kentroid.errors import InputError
from kentroid.sources.base import Source
from kentroid.sources.limited import Limited
from kentroid.sources.trimmed import Trimmed

MOST_LIMITED = 4096  # clusters with size limits; the solver keeps a few numbers for each pair of them


def refuse_misfits(source: Source, options: Options) -> None:
    """Refuse size limits that these rows cannot have, before any row is read."""
    whole = source.whole()
    if whole is None:
        options.check_streamable()
    elif options.limited and options.automatic:
        _possible_counts(whole.block.n, options)
    elif options.limited:
        _limits(whole.block.n, int(options.n_clusters), options)


def choose_within(source: Source, options: Options, rng: np.random.Generator) -> Choice:
    """Choose k with the far rows left out, among the numbers that the size limits allow."""
    rows = Trimmed(source, options.trim, _pivots(source, 32, options.trim, rng)) if options.trim else source
    choice, whole = choose(rows, options, rng), source.whole()
    if not (options.limited and whole):
        return choice
    counts = _possible_counts(whole.block.n, options)
    ranked = [k for k in sorted(choice.scores, key=lambda k: -choice.scores[k]) if k in counts]
    if choice.k in counts:
        return replace(choice, runners_up=tuple(k for k in choice.runners_up if k in counts))
    k, *others = ranked or [counts.start]
    allowed = f"only {k}" if len(counts) == 1 else f"{counts.start} to {counts.stop - 1}"
    reason = (
        f"The size limits allow {allowed} clusters, and {k} is the {'best' if ranked else 'fewest'} of those. "
        f"Without them the choice would be {choice.k}."
    )
    centers = plus_plus(rows, k, rng)
    return replace(choice, k=k, runners_up=tuple(others[:3]), reason=reason, centers=centers)


def _possible_counts(n: int, options: Options) -> range:
    """The numbers of clusters into which `n` rows can go, given one `size_min` and `size_max` for all."""
    low, high = int(options.size_min or 1), int(options.size_max or n)
    counts = range(-(-n // high), min(n // low, MOST_LIMITED) + 1)
    if not counts:
        raise InputError(
            f"No number of clusters suits {n:,} rows: at most {high:,} rows each takes {counts.start:,} clusters or "
            f"more, and at least {low:,} rows each allows {counts.stop - 1:,} or fewer. Widen the size limits."
        )
    return counts


def ruled(source: Source, k: int, options: Options, rng: np.random.Generator) -> Source:
    """An opened source, with its rows assigned to `k` clusters as the options ask."""
    free = source
    if options.limited:
        whole = source.whole()
        assert whole is not None
        source = Limited(whole, _limits(whole.block.n, k, options))
    if options.trim:
        rows = free.space.summary.rows
        if k > (kept := rows - int(options.trim * rows + 0.5)):
            raise InputError(
                f"trim={options.trim} keeps {kept:,} of the {rows:,} rows, too few for {k:,} clusters. "
                "Lower trim, or ask for fewer clusters."
            )
        given = options.given_centers
        pivots = first_centers(free, k, options.init, rng) if given else _pivots(free, k, options.trim, rng)
        source = Trimmed(source, options.trim, pivots)
    return source


def _limits(n: int, k: int, options: Options) -> Indices:
    """The lowest and highest sizes, (2, k)."""
    if k > MOST_LIMITED:
        raise InputError(
            f"Size limits take at most {MOST_LIMITED:,} clusters, not {k:,}. Split the rows into a few clusters with "
            "limits first, and then each of those."
        )
    low, high = (
        [int(size) for size in np.broadcast_to(np.array(default if limit is None else limit, object), k)]
        for limit, default in ((options.size_min, 0), (options.size_max, n))
    )
    if sum(low) > n:
        raise InputError(
            f"size_min asks for {_sum_of(low)} rows, but there are only {n:,}. "
            f"Lower it (with {k:,} clusters, to {n // k:,} each or less), or ask for fewer clusters."
        )
    if sum(high) < n:
        raise InputError(
            f"size_max leaves room for {_sum_of(high)} rows, but there are {n:,}. "
            f"Raise it (with {k:,} clusters, to {-(-n // k):,} each or more), or ask for more clusters."
        )
    for j in range(k):
        if low[j] > high[j]:
            raise InputError(f"Cluster {j} has size_min={low[j]:,}, above its size_max={high[j]:,}. Change one.")
    return np.array([low, [min(size, n) for size in high]], np.int64)


def _sum_of(sizes: list[int]) -> str:
    if len(set(sizes)) == 1:
        return f"{len(sizes):,} x {sizes[0]:,} = {sum(sizes):,}"
    terms = [f"{size:,}" for size in sizes]
    return f"{' + '.join(terms if len(terms) <= 8 else [*terms[:6], '...', terms[-1]])} = {sum(sizes):,}"


def _pivots(source: Source, k: int, share: float, rng: np.random.Generator) -> Floats:
    """A few rows for each cluster, none of them noise: of a random draw, those that have neighbours close by."""
    affordable = max((1 << 23) // len(source.space.scale), 32 + 2 * k)  # they are made dense
    block = source.sample(min(120 + 4 * k, 1500, affordable), rng).block
    n, rows = block.n, block.take(np.arange(block.n))
    distances = np.empty((n, n))
    block.distances(rows, block.frame(), distances, rough=False)
    distances.sort()
    noise = min(math.ceil(share * n + 3 * math.sqrt(share * n)), n * 3 // 4)
    near = distances[:, min(max(int(n * min(2 * share, 0.7 / k)), 3), n - 1)]
    trusted = np.argsort(near, kind="stable")[: n - noise]
    beyond = distances[:, min(noise + 1, n - 1)]  # far for a row in a clump of noise too
    trusted = trusted[beyond[trusted] <= 2.5 * np.sort(beyond)[n - noise - 1]]
    return rows.take(np.append(trusted[: -16 : len(trusted) // (3 * k) + 1], trusted[-16:]), axis=0)
