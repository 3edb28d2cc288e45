"""The per-row state of greedy k-means++: each row's squared distance to the nearest centre chosen so far."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.sampling import stratified_draw
from kentroid.core.types import Floats, Ints, Singles
from kentroid.kernels import kmeans_plusplus
from kentroid.kernels.quantization import Quantization

_CANDIDATE_MULTIPLE = 16  # candidates fill whole SIMD vectors on any CPU, so 16 cost no more than one
_MAX_SQUARED = 1e37  # within the range of float32
_TABLE_CELLS = 1 << 19  # distances that the table may always hold (2 MB), besides a quarter of the rows' own size


class SeedingState:
    """Draws candidates by squared distance (D^2 sampling), and keeps those that lower the inertia most."""

    def __init__(self, block: Block, quantization: Quantization) -> None:
        self._block = block
        self._quantization = quantization
        self._mass = block.row_weights()  # each row's weight times its squared distance; at first its weight alone
        self._weights = (self._mass / self._mass.max()).astype(np.float32)
        self._closest = np.empty(0, np.float32)  # each row's squared distance, once there is a centre
        self._table = np.empty(0, np.float32)
        affordable = _TABLE_CELLS / block.n + block.d * block.X.dtype.itemsize / 16
        self.max_candidates = int(min(max(affordable, _CANDIDATE_MULTIPLE), kmeans_plusplus.MAX_CANDIDATES))

    @property
    def exhausted(self) -> bool:
        """Whether every row of positive weight coincides with a centre."""
        return not self._mass.any()

    def first_center(self, rng: np.random.Generator) -> Floats:
        """Draw one row by weight, (d,)."""
        _, candidates, squared = self._draw(_CANDIDATE_MULTIPLE, rng)
        chosen = rng.integers(_CANDIDATE_MULTIPLE)
        self._closest = np.where(self._weights > 0, squared[:, chosen], 0)
        np.multiply(self._closest, self._weights, out=self._mass)
        return candidates[chosen]  # type: ignore[no-any-return]

    def resume(self, squared_distances: Floats) -> None:
        """Start from existing centres instead, given each row's squared distance (n,) to the nearest."""
        unit = self._quantization.unit
        with np.errstate(over="ignore"):  # a row of no weight may be at any distance
            scaled = np.minimum(squared_distances * unit * unit, _MAX_SQUARED)
        self._closest = np.where(self._weights > 0, scaled, 0).astype(np.float32)
        np.multiply(self._closest, self._weights, out=self._mass)

    def next_centers(self, count: int, n_candidates: int, rng: np.random.Generator, count_own_gain: bool) -> Floats:
        """Draw about `n_candidates` rows, and greedily choose from 1 to `count` of them, (m, d).

        Unless `count_own_gain`, a candidate gets no credit for the fall in its own row's error.
        """
        n_candidates = max(n_candidates // _CANDIDATE_MULTIPLE, 1) * _CANDIDATE_MULTIPLE
        drawn, candidates, squared = self._draw(n_candidates, rng)
        if not count_own_gain:
            squared[drawn, np.arange(n_candidates)] = self._closest[drawn]
        chosen = np.empty(count, np.int32)
        n_chosen = kmeans_plusplus.choose_candidates(squared, self._weights, self._closest, self._mass, chosen)
        chosen = chosen[:n_chosen]
        if not count_own_gain:
            self._closest[drawn[chosen]] = 0
            self._mass[drawn[chosen]] = 0
        return candidates[chosen]

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[Ints, Floats, Singles]:
        """The candidates' row numbers, their values (count, d), and every row's squared distance to each (n, count)."""
        block = self._block
        if len(self._table) < block.n * count:
            self._table = np.empty(block.n * max(count, self.max_candidates), np.float32)
        drawn = stratified_draw(self._mass, count, rng)
        candidates = block.take(drawn)
        squared = self._table[: block.n * count].reshape(block.n, count)
        block.pairwise_distances(candidates, self._quantization, squared, rough=True)
        return drawn, candidates, squared
