"""What every kind of block does, whatever its rows look like."""

import math
from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.ledger import Ledger
from kentroid.blocks.parts import NO_INTS, new_record, part_size
from kentroid.core.loop import Strays
from kentroid.core.space import Space, Summary
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.errors import InputError
from kentroid.kernels import selection
from kentroid.kernels.rows import NO_VALUES
from kentroid.kernels.screening import LabelBuffers, Quantization


class Screen(Protocol):
    """Finds each row's nearest centre exactly, skipping what its bounds allow."""

    frame: Quantization

    def rearrange(self, origins: Indices) -> None: ...

    def prepare(self, centers: Floats, every_row: bool = False) -> None: ...

    def assign(self, rows: Any, centers: Floats, record: LabelBuffers, threads: int) -> int: ...


class Block(ABC):
    """Some rows, with their labels, bounds and sums. All of that state can be dropped, and a sweep rebuilds it.

    Under the cosine metric a block sees each row at length 1, and a row of zeros as having no weight.
    """

    rows: Any  # as the kernels take them
    space: Space
    once = False  # whether only one set of centres will come, so that nothing is worth keeping for the next
    trades = False  # whether it has `trade`

    def __init__(self, X: Matrix, weights: Floats | None, threads: int, first_row: int) -> None:
        self.X, self.threads, self.first_row = X, threads, first_row
        self.n: int = X.shape[0]
        self.d: int = X.shape[1]
        self.weights = NO_VALUES if weights is None else weights  # empty when every row counts once
        self.blank: Indices = NO_INTS  # rows with no direction, whose label is 0
        self.forget()

    @abstractmethod
    def describe(self) -> Summary:
        """Summarise the columns, and refuse anything that is not a finite number."""

    @abstractmethod
    def take(self, index: Indices) -> Floats:
        """Some rows, dense."""

    @abstractmethod
    def stored(self, row: int) -> NDArray[Any]:
        """The values that one row holds, as they lie."""

    @abstractmethod
    def measure(self, centers: Floats, scale: Floats, labels: Ints, each: Floats = NO_VALUES) -> float:
        """The weighted sum of squares from rows to the centres that `labels` name; each row's goes to `each`."""

    @abstractmethod
    def distances(self, centers: Floats, frame: Quantization, out: NDArray[Any], rough: bool) -> None:
        """Fill `out` (n, k) with distances; or if `rough`, with float32 squares in the frame's units, to 3 digits."""

    @abstractmethod
    def frame(self) -> Quantization:
        """A frame that suits these rows in the open space."""

    @abstractmethod
    def new_screen(self, frame: Quantization, centers: Floats, bounded_rows: int) -> Screen: ...

    @abstractmethod
    def row_cost(self, k: int) -> float:
        """Rough nanoseconds for a row to meet `k` centres."""

    @abstractmethod
    def transfer(self, table: Floats, labels: Ints, moves: Ints, counts: Ints, size: int) -> None:
        """See `ledger.Transfer`."""

    def trade(self, means: Floats, sizes: Floats, runners: Ints, enough: float) -> float:
        """Move single rows to their runners-up until a pass gains no more than `enough`, and return the whole gain.

        Only the arguments change: the `means` and `sizes` of the last sweep's clusters, and its `runners`.
        """
        raise NotImplementedError

    def see_directions(self) -> None:
        """From now on, read each row at length 1."""
        factors = np.empty(self.n)
        self.measure(np.zeros((1, self.d)), np.ones(self.d), np.zeros(self.n, np.int32), factors)
        np.sqrt(factors, out=factors)
        for row in np.flatnonzero(~((factors > 1e-140) & (factors < 1e140))).tolist():  # squares may leave float64
            values = self.stored(row)
            factors[row] = math.hypot(*values[values != 0])
            if not math.isfinite(factors[row]):
                self.refuse(row)
        directed = factors > 1e-300
        np.divide(1, factors, out=factors, where=directed)
        if not directed.all():
            self.weights = np.where(directed, self.weights if len(self.weights) else 1.0, 0.0)
            self.blank = np.flatnonzero(~directed)
        self.rows = self.rows._replace(factors=factors)

    def screen_kind(self, k: int, bounded: bool) -> str:
        """What `new_screen` would make. Blocks that give the same answer can share a screen without bounds."""
        return type(self).__name__

    def open(self, space: Space) -> None:
        self.space = space

    def make_room(self, rows: int) -> None:  # noqa: B027
        """Before that many `rows` are copied, free what is large and can be made again. Labels and sums stay."""

    def forget(self) -> None:
        self._state: tuple[Screen, LabelBuffers, Ledger] | None = None
        self._k = 0
        self._noted: Ints | None = None

    @property
    def labels(self) -> Ints:
        """Each row's nearest centre at the last sweep. The next sweep overwrites it."""
        assert self._state is not None
        return self._state[1].labels[: self.n]

    def sweep(self, centers: Floats, runners: Ints | None = None) -> Tally:
        """Assign each row to its nearest centre. `runners`, if given, receives a near second for each."""
        k = len(centers)
        if self._state is None or k != self._k:
            self._state = None
            record = new_record(self.n, part_size(self.n, self.row_cost(k) / 2), lasting=True)
            screen = self.new_screen(self.frame(), centers, len(record.labels))
            self._state, self._k = (screen, record, Ledger(k, self.n, self.d)), k
        screen, record, ledger = self._state
        screen.prepare(centers, every_row=runners is not None)
        distances = self._assign(screen, centers, record if runners is None else record._replace(runners=runners))
        return ledger.update(self.transfer, record.labels, record.moves, record.counts, record.size, distances)

    def label(self, screen: Screen, centers: Floats) -> Ints:
        """Each row's nearest centre, by a prepared screen without bounds, keeping nothing."""
        record = new_record(self.n, part_size(self.n, self.row_cost(len(centers))), lasting=False)
        self._assign(screen, centers, record)
        return record.labels[: self.n]

    def _assign(self, screen: Screen, centers: Floats, record: LabelBuffers) -> int:
        distances = screen.assign(self.rows, centers, record, self.threads)
        if record.bad_row[0] >= 0:
            row, record.bad_row[0] = int(np.argmin(record.labels[: self.n] >= 0)), -1
            self.refuse(row)
        if len(self.blank):
            record.labels[self.blank] = 0
        return distances

    def refuse(self, row: int) -> None:
        """Raise the error for a row whose distances are not finite."""
        values = self.X[[row]]
        values = (values if isinstance(values, np.ndarray) else values.toarray())[0].astype(float)
        column = int(np.where(np.isnan(values), np.inf, abs(values)).argmax())
        place, value = f"row {self.first_row + row}, column {column}", values[column]
        if np.isfinite(value):
            raise InputError(
                f"At the scale of {place} ({value:.3g}) and the centres, squared distances overflow. "
                "Divide the data by a large number."
            )
        what = "NaN" if np.isnan(value) else "infinity"
        raise InputError(f"The input contains {what} at {place} (counting from 0). Fill that cell or drop the row.")

    def rearrange(self, origins: Indices) -> None:
        """Keep labels and bounds for a sweep whose centre `j` was `origins[j]` in the last, or is new if that is -1."""
        if self._state is not None:
            screen, record, ledger = self._state
            renamed = np.full(self._k + 1, -1, np.int32)
            renamed[origins] = np.arange(len(origins))
            renamed[-1] = -1
            selection.relabel(record.labels, renamed)
            screen.rearrange(origins)
            ledger.rearrange(origins)
            self._k = len(origins)

    def inertia(self, centers: Floats) -> float:
        return self.measure(centers, self.space.scale, self.labels)

    def squares(self, centers: Floats, labels: Ints | None = None) -> Floats:
        """Each row's squared distance to its centre, or to the one that `labels` names."""
        each = np.empty(self.n)
        self.measure(centers, self.space.scale, self.labels if labels is None else labels, each)
        return each

    def weigh(self, values: Floats) -> Floats:
        """Multiply each row's value by its weight, in place."""
        if len(self.weights):
            values[self.weights == 0] = 0  # its value may be infinite
            values *= self.weights
        return values

    def strays(self, centers: Floats, count: int) -> Strays:
        squares = self.squares(centers)
        if len(self.weights):
            squares[self.weights == 0] = -1
        index = np.empty(min(count, self.n), np.int32)
        selection.arg_largest(squares, index)
        index = index[np.lexsort((index, -squares[index]))]
        index = index[squares[index] >= 0]
        weights = self.weights[index] if len(self.weights) else np.ones(len(index))
        return Strays(self.take(index), self.labels[index], weights, squares[index])

    def sample(
        self, seed: int, rate: float, centers: Floats | None = None, floors: Floats | None = None
    ) -> tuple[Matrix, Floats]:
        """Draw rows, and weigh them to stand for all.

        A row is drawn `rate * weight` times on average; or, given the `centers` of the last sweep,
        `weight * (rate * squared distance + floors[label])` times.
        """
        rng = np.random.default_rng([seed, self.first_row])
        if centers is None or floors is None:
            mass = np.full(self.n, rate)
        else:
            mass = self.squares(centers)
            selection.sampling_mass(mass, rate, floors, self.labels)
        certain = np.flatnonzero(self.weigh(mass) >= 1)
        mass[certain] = 0
        whole = float(mass.sum())
        count = int(whole + rng.random())
        index = np.empty(count, np.int32)
        if count:
            selection.sample_by_mass(mass, (np.arange(count) + rng.random(count)) / count, index)
        mass[certain] = 1
        index, times = np.unique(np.concatenate([index, certain]), return_counts=True)
        self.make_room(len(index))
        return self.X[index], times / mass[index] * (self.weights[index] if len(self.weights) else 1)

    def changes(self) -> int:
        """How many rows have changed cluster since this was last asked."""
        changed = np.ones(self.n, bool) if self._noted is None else self.labels != self._noted
        self._noted = self.labels.copy()
        return int(np.count_nonzero(changed & (self.weights > 0) if len(self.weights) else changed))
