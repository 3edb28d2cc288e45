"""Recognising sentinels: numbers such as -999 that stand for a missing value.

A typed number is a value unless there is evidence against it. The evidence is either of two things:
the number is of the -999 kind and impossible for its column, or it stands apart in several columns at once.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from kentroid.core.types import Floats
from kentroid.profiling.identifiers import words_of
from kentroid.profiling.statistics import Tails

_NINES = re.compile(r"-(9+[789](\.9+)?|[78]{3,}|32768)|9+[789]|9{3,}\.9")
_FAR_BELOW = 1  # a value is far if it lies so many times the range of the others below them
_FAR_ABOVE = 5  # or above them, where real values do trail off


@dataclass(frozen=True)
class _Suspect:
    """A value at one end of a column, set off from the rest."""

    column: str
    value: float
    count: int
    far: bool  # if not, it is only negative in a column that otherwise never is
    among_prices: bool  # whether many of the column's other values end in 9 too
    bounded: bool  # whether the column cannot hold large values: it is a short scale, or an age


def find_missing_codes(columns: Mapping[str, Tails]) -> dict[str, tuple[float, ...]]:
    """For each column that has any, the numbers that stand for a missing value."""
    by_value = defaultdict(list)
    for name, tails in columns.items():
        for suspect in _suspects(name, tails):
            by_value[suspect.value].append(suspect)
    codes = defaultdict(list)
    for value, suspects in by_value.items():
        shared = _stands_apart_in_several(suspects, sum(value in tails.values for tails in columns.values()))
        for suspect in suspects:
            if shared or _is_conventional(suspect):
                codes[suspect.column].append(value)
    return {name: tuple(values) for name, values in codes.items()}


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.10g}"))


def _suspects(name: str, tails: Tails) -> Iterator[_Suspect]:
    values = tails.values
    if len(values) < 3:
        return
    low = _run_of_nines(values)
    high = _run_of_nines(values[::-1])
    # Each end is judged against the rest, without the nines at the other end.
    for ends, rest in (
        (range(max(low, 1)), values[max(low, 1) : len(values) - high]),
        (range(-max(high, 1), 0), values[low : -max(high, 1)]),
    ):
        if len(rest) < 2:
            continue
        span = rest[-1] - rest[0]
        for end in ends:
            value = float(values[end])
            far = value < rest[0] - _FAR_BELOW * span or value > rest[-1] + _FAR_ABOVE * span
            off_the_scale = rest[0] - value > 1.5 * (rest[1] - rest[0])  # -1 is on the scale -1, 0, 1
            if value != 0 and (far or (value < 0 <= rest[0] and off_the_scale)):
                among_prices = bool(np.mean([f"{other:.10g}".endswith("9") for other in rest[-10:]]) > 0.5)
                bounded = bool(rest[-1] <= 10 and (rest % 1 == 0).all()) or "age" in words_of(name)
                yield _Suspect(name, value, int(tails.counts[end]), bool(far), among_prices, bounded)


def _run_of_nines(values: Floats) -> int:
    """How many of the first values are of the -999 kind. Surveys use up to three: 97, 98 and 99."""
    return next((i for i, value in enumerate(values[:3]) if not _is_nines(value)), 3)


def _is_conventional(suspect: _Suspect) -> bool:
    """A fee can be 99 or 999, however far from the other fees. An answer from 1 to 5 cannot."""
    if not _is_nines(suspect.value) or suspect.among_prices:
        return False
    if suspect.value <= -999 or suspect.value >= 9999:
        return True
    return suspect.bounded or (suspect.value < 0 and suspect.count > 1)


def _stands_apart_in_several(suspects: list[_Suspect], columns_with_value: int) -> bool:
    repeated = [suspect for suspect in suspects if suspect.count > 1 and not suspect.among_prices]
    striking = [s for s in repeated if s.far and (s.value < 0 or _is_nines(s.value))]
    several = len(repeated) >= 3 or len(striking) >= 2
    return several and 2 * len(suspects) > columns_with_value
