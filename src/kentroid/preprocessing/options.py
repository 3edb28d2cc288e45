"""What the user said about the columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, get_args

from kentroid.decisions import OptionError, Remedy
from kentroid.io import Table
from kentroid.preprocessing.aggregates import Aggregation
from kentroid.preprocessing.encoders.base import Scale
from kentroid.text import listed, quoted

Names = Sequence[str | int] | str | int | None


@dataclass(frozen=True)
class ColumnOptions:
    """The arguments of `cluster` that concern columns, with each name as the table has it."""

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    scale: Scale = "auto"
    weights: str | None = None
    missing: tuple[float, ...] | None = None  # numbers that stand for a missing value; None to recognise them
    dashes_missing: bool = False  # whether a dash or "none" is never zero
    id: str | None = None
    column_weights: dict[str, float] = field(default_factory=dict)
    outcome: tuple[str, ...] = ()
    per: Aggregation | None = None  # how the table was summed up from a log

    @classmethod
    def resolve(
        cls,
        table: Table,
        columns: Names = None,
        exclude: Names = None,
        scale: Any = "auto",
        weights: str | int | None = None,
        missing: Sequence[float] | None = None,
        id: str | int | None = None,
        column_weights: Mapping[Any, float] | None = None,
        outcome: Names = None,
    ) -> "ColumnOptions":
        """Check the arguments, and find the columns that they name."""
        if scale not in get_args(Scale):
            raise OptionError(f"There is no scale {quoted(scale)}.", Remedy("choose one", "scale", *get_args(Scale)))
        options = cls(
            _find(table, columns, "columns"),
            _find(table, exclude, "exclude"),
            scale,
            _find_one(table, weights, "weights"),
            *_codes(missing),
            _find_one(table, id, "id"),
            _column_weights(table, column_weights),
            _find(table, outcome, "outcome"),
        )
        if options.id in options.exclude:
            problem = f"{quoted(options.id)} is excluded, so it cannot also name the rows."
            raise OptionError(problem, Remedy("show it without clustering on it", "id", options.id))
        others = {"exclude": options.exclude, "columns": options.columns, "id": (options.id,)}
        for option, names in others.items():
            if both := [name for name in options.outcome if name in names]:
                problem = (
                    f"An outcome is shown for each segment and never clustered on, so {listed(both)} cannot be one."
                )
                raise OptionError(problem, Remedy("name other columns there", option))
        return options

    @property
    def needed(self) -> tuple[str, ...]:
        """The columns that must be read, if the user chose them; else none are named, and all are read."""
        if not self.columns:
            return ()
        return (*self.columns, *self.column_weights, *self.outcome, *filter(None, (self.weights, self.id)))


def _find(table: Table, names: Names, option: str) -> tuple[str, ...]:
    if isinstance(names, Mapping):
        remedy = Remedy("give a column more or less say", "column_weights", dict(names))
        raise OptionError(f"{option} takes a list of names, and not a dict.", remedy)
    if names is None:
        return ()
    return tuple(table.find([names] if isinstance(names, str | int) else list(names), option))


def _find_one(table: Table, name: Any, option: str) -> str | None:
    if name is None:
        return None
    found = _find(table, name, option) if isinstance(name, str | int) else ()
    if not found and isinstance(name, str | int):
        problem = f"The column {name!r} was left out when the rows were summed up."
        raise OptionError(problem, Remedy("name another", option, "NAME"))
    if len(found) != 1:
        got = listed(found) if found else f"a {type(name).__name__}"
        raise OptionError(f"The name of one column is needed, and not {got}.", Remedy("name it", option, "NAME"))
    return found[0]


def _codes(missing: Any) -> tuple[tuple[float, ...] | None, bool]:
    """The numbers that stand for a missing value, and whether a dash does. A dash alone leaves the numbers open."""
    if missing is None:
        return None, False
    try:
        codes = [missing] if isinstance(missing, Real | str) else list(missing)
        numbers = tuple(float(code) for code in codes if code != "-")
        return (numbers or None, True) if "-" in codes else (numbers, False)
    except (TypeError, ValueError):
        problem = f"The codes for missing values must be numbers, and not {missing!r}."
        raise OptionError(problem, Remedy("name some, or none", "missing", [-999, -1], [])) from None


def _column_weights(table: Table, weights: Any) -> dict[str, float]:
    remedy = Remedy("give a column twice the say", "column_weights", {"Spend": 2})
    if weights is None:
        return {}
    if not isinstance(weights, Mapping):
        raise OptionError("Column weights pair each name with a number.", remedy)
    found: dict[str, float] = {}
    for name, weight in weights.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) <= 1e6):
            raise OptionError(f"The weight of {quoted(name)} must be from 0 to a million, not {weight!r}.", remedy)
        found |= dict.fromkeys(_find(table, name, "column_weights"), float(weight))
    return found
