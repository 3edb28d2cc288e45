"""The columns that a report profiles, and how each is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kentroid.decisions import OptionError, Remedy
from kentroid.errors import InputError
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.numbers import EMPTY, UNKNOWN
from kentroid.preprocessing import building
from kentroid.preprocessing.encoders import CategoricalEncoder, DateEncoder, Encoder, NumericEncoder
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.preprocessing.plan import Plan
from kentroid.text import quoted

YES = ("yes", "true", "y", "1", "ja", "oui", "si", "sí", "sim")
NO = ("no", "false", "n", "0", "nein", "non")
Purpose = Literal["used", "outcome", "describes"]


@dataclass(frozen=True)
class NumberColumn:
    """A column that has a mean: numbers, dates or ordered answers, and if it is used also a place or a vector."""

    name: str
    purpose: Purpose
    encoder: Encoder


@dataclass(frozen=True)
class CategoryColumn:
    """A column whose values have shares."""

    name: str
    purpose: Purpose
    categories: tuple[str, ...]  # those that may be shown, commonest first
    is_tick_box: bool  # an empty cell then means "no"

    def codes(self, batch: ParsedBatch) -> NDArray[np.int32]:
        codes = batch.category_codes(self.name, self.categories)
        return np.where(codes == EMPTY, np.int32(UNKNOWN), codes) if self.is_tick_box else codes


Column = NumberColumn | CategoryColumn


def profiled_columns(plan: Plan) -> Iterator[Column]:
    """The used columns, in the order of their encoders; the outcomes; and those that only describe the segments."""
    for encoder in plan.encoders:
        if isinstance(encoder, CategoricalEncoder):
            yield _category_column(plan, encoder.name, "used", plan.public_values(encoder.name))
        else:
            yield NumberColumn(encoder.name, "used", encoder)
    for name in plan.options.outcome:
        yield _outcome(plan, name)
    for name, role in plan.roles.items():
        if role.used or not role.describes or name in plan.options.outcome or name in plan.profile.vectors:
            continue
        if not role.categorical:
            yield NumberColumn(name, "describes", _encoder(plan, name))
        elif categories := plan.public_values(name):
            yield _category_column(plan, name, "describes", categories)


def _outcome(plan: Plan, name: str) -> Column:
    kind = plan.table.formats[name].kind
    remedy = Remedy("name a column of numbers, or of a few values such as Yes and No", "outcome")
    if plan.missing(name) == plan.table.rows:
        raise OptionError(f"The outcome {quoted(name)} has no values.", remedy)
    if kind == "vector":
        raise OptionError(f"The outcome {quoted(name)} holds lists.", remedy)
    if not plan.roles[name].categorical:
        return NumberColumn(name, "outcome", _encoder(plan, name))
    values = plan.categories_of(name).values
    if len(values) == 1 and values[0].casefold() in NO:  # the rate of Yes is then 0
        yes = "true" if values[0].casefold() == "false" else "Yes"
        return CategoryColumn(name, "outcome", (values[0], yes), is_tick_box=False)
    if len(values) <= 2:  # a rare Yes is what is asked for, and nobody's own words
        return _category_column(plan, name, "outcome", values)
    if plan.guessed[name].names_rows and not plan.guessed[name].describes:
        raise OptionError(f"The outcome {quoted(name)} holds names or free text, which have no rate.", remedy)
    return _category_column(plan, name, "outcome", plan.public_values(name))


def _category_column(plan: Plan, name: str, purpose: Purpose, categories: list[str]) -> CategoryColumn:
    return CategoryColumn(name, purpose, tuple(categories), is_tick_box=len(plan.categories_of(name).values) == 1)


def _encoder(plan: Plan, name: str) -> ScalarEncoder:
    """The encoder that the column would have if it were used. It knows the column's extreme values and its skew."""
    form = plan.table.formats[name]
    if form.kind == "date":
        plain = DateEncoder(name=name, order=form.date_order)
        in_sample = not np.isnan(plain.read(plan.table.sample)).all()
        return building.fit_date(plan.profile, name, plan.options.scale) if in_sample else plain
    codes = plan.codes.get(name, ())
    try:
        return building.fit_numeric(plan.profile, name, plan.values[name], codes, plan.options.scale)
    except InputError:  # values too large to scale can still be averaged
        return NumericEncoder(name=name, conventions=form.conventions, missing=codes)
