"""Each kind of encoder as SQL. These functions mirror `read` and `encode` in `kentroid.preprocessing.encoders`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from kentroid.parsing.numbers import Conventions
from kentroid.preprocessing.encoders import (
    CategoricalEncoder,
    DateEncoder,
    Encoder,
    LocationEncoder,
    NumericEncoder,
    OrdinalEncoder,
    VectorEncoder,
)
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.sql import categories, dates, numbers
from kentroid.sql.dialects import literal, quote_list, quote_name
from kentroid.sql.steps import Steps


@dataclass(frozen=True)
class SourceColumns:
    """How the model's columns stood in the fitted table."""

    headings: Mapping[str, str]  # those that differ from the column's name
    decimal_marks: Mapping[str, str]  # of the columns whose text may be more than a plain number

    def reference(self, name: str) -> str:
        return "t." + quote_name(self.headings.get(name, name))

    def number(self, steps: Steps, name: str, conventions: Conventions) -> str:
        return numbers.number(steps, self.reference(name), self.decimal_marks.get(name), conventions)


def coordinates(steps: Steps, encoder: Encoder, source: SourceColumns) -> tuple[list[str], str]:
    """An expression for each of a column's coordinates, and one that is NULL where the column has no value."""
    if isinstance(encoder, ScalarEncoder):
        points = [_scalar(steps, encoder, source)]
    elif isinstance(encoder, CategoricalEncoder):
        points = _categorical(steps, encoder, source)
    elif isinstance(encoder, LocationEncoder):
        points = _location(steps, encoder, source)
    else:
        assert isinstance(encoder, VectorEncoder)
        points = _vector(steps, encoder, source)
    value = points[0]
    if encoder.fill is not None:
        fill = encoder.fill * (len(points) // len(encoder.fill))
        points = [f"COALESCE({point}, {literal(filler)})" for point, filler in zip(points, fill, strict=True)]
    if encoder.weight != 1:
        points = [f"{point} * {literal(encoder.weight)}" for point in points]
    return points, value


def _scaled(value: str, center: float, spread: float) -> str:
    return value if (center, spread) == (0, 1) else f"({value} - {literal(center)}) / {literal(spread)}"


def _scalar(steps: Steps, encoder: ScalarEncoder, source: SourceColumns) -> str:
    if isinstance(encoder, NumericEncoder):
        value = source.number(steps, encoder.name, encoder.conventions)
        for code in encoder.missing:
            value = f"NULLIF({value}, {literal(code)})"
    elif isinstance(encoder, DateEncoder):
        value = dates.days(steps, source.reference(encoder.name), encoder.order)
    else:
        assert isinstance(encoder, OrdinalEncoder)
        value = categories.category_code(
            steps, categories.category_key(steps, source.reference(encoder.name)), encoder.levels
        )
    if encoder.fences and encoder.clip:
        low, high = map(literal, encoder.fences)
        value = f"CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} ELSE {value} END"
    if encoder.log_shift is not None:
        shifted = steps.let("shifted", f"{value} + {literal(encoder.log_shift)}")
        floor = max(encoder.fences[0] + encoder.log_shift, 1e-300) if encoder.fences else 1e-300
        below = literal(math.log(floor))
        if encoder.fences:
            below += f" + ({shifted} - {literal(floor)}) / {literal(floor)}"
        value = f"CASE WHEN {shifted} < {literal(floor)} THEN {below} ELSE LN({shifted}) END"
    return steps.let("x", _scaled(value, encoder.center, encoder.spread))


def _categorical(steps: Steps, encoder: CategoricalEncoder, source: SourceColumns) -> list[str]:
    key = categories.category_key(steps, source.reference(encoder.name))
    code = categories.category_code(steps, key, encoder.categories)
    if "zeros" in (encoder.empty, encoder.unknown):
        is_empty = f"COALESCE({key}, '') IN {quote_list(categories.MISSING_WORDS)}"
        empty, unknown = ("0" if how == "zeros" else "NULL" for how in (encoder.empty, encoder.unknown))
        code = steps.let("code", f"COALESCE({code}, CASE WHEN {is_empty} THEN {empty} ELSE {unknown} END)")
    codes = range(1 + encoder.drop_first, 1 + len(encoder.categories))
    return [f"CASE WHEN {code} = {one} THEN {literal(encoder.height)} ELSE 0 * {code} END" for one in codes]


def _location(steps: Steps, encoder: LocationEncoder, source: SourceColumns) -> list[str]:
    north, east = (source.number(steps, name, Conventions()) for name in encoder.columns)
    on_globe = f"ABS({north}) <= 90 AND ABS({east}) <= 360"
    latitude = steps.let("latitude", f"CASE WHEN {on_globe} THEN RADIANS({north}) END")
    longitude = steps.let("longitude", f"CASE WHEN {on_globe} THEN RADIANS({east}) END")
    unit_vector = f"COS({latitude}) * COS({longitude})", f"COS({latitude}) * SIN({longitude})", f"SIN({latitude})"
    pairs = zip(unit_vector, encoder.center, strict=True)
    return [steps.let("x", _scaled(value, center, encoder.spread)) for value, center in pairs]


def _vector(steps: Steps, encoder: VectorEncoder, source: SourceColumns) -> list[str]:
    vector = steps.let("vector", steps.dialect.vector.format(source.reference(encoder.name)))
    centers = encoder.center or (0.0,) * encoder.length
    spreads = encoder.spread or (1.0,) * encoder.length
    elements = (steps.dialect.element.format(vector, i) for i in range(encoder.length))
    return [steps.let("x", _scaled(*parts)) for parts in zip(elements, centers, spreads, strict=True)]
