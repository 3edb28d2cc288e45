"""Deciding what to do with each column of a table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from kentroid.decisions import Decision, OptionError, Remedy, decisions_json
from kentroid.errors import InputError
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing import building, reporting
from kentroid.preprocessing.encoders import (
    AnyEncoder,
    CategoricalEncoder,
    NumericEncoder,
    OrdinalEncoder,
    VectorEncoder,
)
from kentroid.preprocessing.options import ColumnOptions
from kentroid.preprocessing.selection import CHOOSE, by_reason, choose_columns, unused_columns
from kentroid.profiling import roles
from kentroid.profiling.categories import Categories
from kentroid.profiling.identifiers import comes_in_blocks
from kentroid.profiling.missing_codes import find_missing_codes
from kentroid.profiling.profile import profile_table
from kentroid.text import counted, listed, quoted

_LEAST_ENTITIES = 10  # different values, for a column to name customers or firms rather than kinds
_COMMONEST = 5


class Plan:
    """A table's profile, the role of each column, the encoders of those that are used, and the decisions taken.

    `given_features` is the width of any first centres that the user gave. With `fill_missing`, a missing value
    takes its column's mean. `encoders` are those of an earlier model, to be kept in place of new ones.
    """

    @np.errstate(over="ignore", invalid="ignore")  # values too large to scale are refused, if they are used
    def __init__(
        self,
        table: ParsedTable,
        options: ColumnOptions,
        given_features: int | None = None,
        fill_missing: bool = False,
        encoders: Sequence[AnyEncoder] = (),
    ) -> None:
        self.table = table
        self.options = options
        self._kept = {name: encoder for encoder in encoders for name in encoder.columns}
        if options.dashes_missing:
            for name, form in table.formats.items():
                table.use_conventions(name, msgspec.structs.replace(form.conventions, zero_words=False))
        self.profile = profile_table(table, options.weights, vector_statistics=options.scale in ("zscore", "minmax"))
        self._visible = dict.fromkeys(name for name in table.columns if name not in options.exclude)
        self.decisions = table.decisions(self._visible)
        if options.scale != "auto":  # these tell what the default scale does with a bare array
            self.decisions = [decision for decision in self.decisions if not decision.code.startswith("array_as")]
        self.decisions += self._unreadable_cells()

        self.codes = self._missing_codes() | {e.name: e.missing for e in encoders if isinstance(e, NumericEncoder)}
        self.values = {name: self.profile.values(name, self.codes.get(name, ())) for name in self.profile.numbers}
        self._categories: dict[str, Categories] = {}
        key = options.per.key if options.per else None
        self.guessed = roles.assign_roles(self.profile, self.values, self.categories_of, key)
        self.roles = choose_columns(table, self.guessed, options, given_features)
        self.decisions += unused_columns(self.roles, options)
        self.decisions += self._doubts()
        self.decisions += self._repeated_rows()

        if encoders:
            self.encoders = list(encoders)
            self._check_kept_columns()
            return
        self.encoders = list(self._fit_encoders())
        if fill_missing:
            self.encoders = [building.with_mean_fill(encoder, table.sample) for encoder in self.encoders]
        self.decisions += reporting.encoder_decisions(self.encoders, options.scale)

    @property
    def used(self) -> list[str]:
        return [name for name, role in self.roles.items() if role.used]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of the encoded rows. Vectors that are used as they are keep their own, often narrow, type."""
        first, *others = self.encoders
        if isinstance(first, VectorEncoder) and not others and first.center is None and first.weight == 1:
            return self.profile.vectors[first.name].dtype
        return np.dtype(np.float64)

    @cached_property
    def may_have_extreme_values(self) -> bool:
        """It is known for columns of numbers. Dates and places are known only from the sample."""
        for encoder in self.encoders:
            if isinstance(encoder, CategoricalEncoder | OrdinalEncoder | VectorEncoder):
                continue
            is_number = isinstance(encoder, NumericEncoder)
            values = self.values[encoder.name].tails[:, None] if is_number else encoder.read(self.table.sample)
            extreme = encoder.is_extreme(values)
            if extreme is not None and (extreme.any() or (not is_number and len(values) < self.table.rows)):
                return True
        return False

    def shown_columns(self) -> tuple[list[str], list[str]]:
        """The columns whose numbers, and whose cells, an explanation may show."""
        shown = [name for name, role in self.roles.items() if role.describes or name == self.options.id]
        as_cells = [
            name for name in shown if name not in self.values or self.roles[name].categorical or name == self.options.id
        ]
        return [*shown, *filter(None, [self.options.weights])], as_cells

    def public_values(self, name: str) -> list[str]:
        """The values of a categorical column that may be shown: the common ones, or all if the user asked for it."""
        categories = self.categories_of(name)
        is_asked_for = self.roles[name].used and not self.guessed[name].used and name not in self._kept
        return categories.values if is_asked_for else categories.common()

    def missing(self, name: str) -> int:
        """How many of a column's cells have no value."""
        present = self.values[name].count if name in self.values else self.table.filled(name)
        return max(self.table.rows - present, 0)

    def require_columns(self) -> None:
        if not self.encoders:
            reasons = "; ".join(f"{listed(names, 4)}: {reason}" for reason, names in by_reason(self.roles).items())
            causes = [decision.message for decision in self.table.source.decisions if decision.sets_aside]
            problem = f"{self.table.source.name} has no column to cluster on ({reasons})."
            raise OptionError(" ".join([problem, *causes]), CHOOSE)

    def to_json(self) -> dict[str, Any]:
        """What `kentroid inspect --json` prints."""
        columns = [
            {
                "name": name,
                "kind": "number" if form.kind == "vector" else form.kind,
                "used": self.roles[name].used,
                "reason": self.roles[name].reason,
                "missing": self.missing(name),
                "mean": self.values[name].mean if name in self.values and name in self._visible else None,
            }
            for name, form in self.table.formats.items()
        ]
        return {"rows": self.table.rows, "columns": columns, **decisions_json(self.decisions)}

    def _unreadable_cells(self) -> Iterator[Decision]:
        for name, column in self.profile.numbers.items():
            if column.unreadable and name in self._visible:
                position, line = column.first_unreadable
                yield reporting.unreadable_cells(self.table, name, column.unreadable, position, line)

    def _missing_codes(self) -> dict[str, tuple[float, ...]]:
        numbers = self.profile.numbers
        if self.options.missing is not None:
            return dict.fromkeys(numbers, self.options.missing)
        tails = {name: column.tails for name, column in numbers.items() if not self.table.spellings[name].symbols}
        codes = find_missing_codes(tails)
        columns_of = defaultdict(list)
        for name in (name for name in self._visible if name not in self._kept):
            for code in codes.get(name, ()):
                columns_of[code].append(name)
        for code, names in columns_of.items():
            count = sum(int(tails[name].counts[tails[name].values == code].sum()) for name in names)
            self.decisions.append(reporting.missing_code(code, names, count, self.options.scale))
        return codes if self.options.scale == "auto" else {}

    def _doubts(self) -> Iterator[Decision]:
        """What could be read in two ways stops the fit if it is clustered on, and is noted if it only describes."""
        for name, role in self.roles.items():
            doubt = self.table.formats[name].doubt
            if doubt and (role.used or name == self.options.weights):
                raise doubt
            if doubt and role.describes:
                reading = "day first" if self.table.formats[name].kind == "date" else "with a decimal point"
                message = f"{quoted(name)} can be read in two ways, and was read {reading}."
                yield Decision("ambiguous_column", message, doubt.remedy, (name,))
            if role is roles.MEASUREMENT and name in self.values and comes_in_blocks(self.values[name]):
                message = f"The rows are sorted by {quoted(name)}, which has few values. Does it label known groups?"
                yield Decision("sorted_column", message, Remedy("leave it out", "exclude", [name]), (name,))
        if unread := len(self.table.unread):
            yield Decision("columns_not_read", f"Did not read {counted(unread, 'more column')}.", CHOOSE, count=unread)

    def _repeated_rows(self) -> Iterator[Decision]:
        """Point out a table with several rows for each customer or firm."""
        if self.options.per:
            return
        for name, role in self.roles.items():
            counts = self.categories_of(name).counts if role.names_rows and name in self._visible else []
            if len(counts) < _LEAST_ENTITIES:
                continue
            # How many rows share a row's value, from the pairs in the sample. The commonest may be a placeholder.
            others = np.array(counts[1:])
            pairs = (others * (others - 1)).sum() / others.sum()
            repeats = 1 + pairs * self.table.rows / len(self.table.sample)
            # Languages or brands are a few common values and many single ones. No few customers have so many rows.
            is_long_tailed = np.median(others) == 1 and 4 * others[:_COMMONEST].sum() > others.sum()
            if repeats >= 2 and pairs <= 5 * len(counts) and not is_long_tailed:
                message = f"Rows repeat by {quoted(name)}, about {repeats:,.0f} for each value. Each row counts alone."
                yield Decision("repeated_rows", message, Remedy("cluster one row for each", "per", name), (name,))
                return

    def categories_of(self, name: str) -> Categories:
        if name not in self._categories:
            self._categories[name] = Categories.of(self.table.sample, name)
        return self._categories[name]

    def _check_kept_columns(self) -> None:
        """An earlier model's encoder, and not this table's cells, says what kind a column is."""
        for name, encoder in self._kept.items():
            if encoder.number_columns and not (name in self.values and self.values[name].count):
                raise InputError(f"Column {quoted(name)} must hold numbers, as it did for the model. Check its cells.")
            if isinstance(encoder, VectorEncoder) and name not in self.profile.vectors:
                raise InputError(f"Column {quoted(name)} must hold vectors, as it did for the model.")
            self.roles[name] = replace(
                self.roles[name], categorical=isinstance(encoder, CategoricalEncoder | OrdinalEncoder)
            )

    def _fit_encoders(self) -> Iterator[AnyEncoder]:
        used = dict.fromkeys(self.used)
        names = list(dict.fromkeys([*(name for name in self.options.columns if name in used), *used]))
        for name in names:
            if self.missing(name) == self.table.rows:
                raise OptionError(f"Column {quoted(name)} has no values.", CHOOSE)
        numbers = {name: self.values[name] for name in names if name in self.values}
        locations = building.find_locations(numbers) if self.options.scale == "auto" else {}
        for name in names:
            if name in locations:
                yield self._weighted(building.fit_location(self.profile, name, locations[name]))
            elif name not in locations.values():
                yield self._weighted(self._fit_encoder(name))

    def _fit_encoder(self, name: str) -> AnyEncoder:
        scale = self.options.scale
        kind = self.table.formats[name].kind
        if self.roles[name].categorical:
            categories = self.categories_of(name)
            if scale == "auto" and (levels := categories.order()):
                return building.fit_ordinal(self.profile, name, levels)
            return building.fit_categorical(name, categories, scale, named=not self.guessed[name].used)
        if kind == "vector":
            return building.fit_vector(self.profile, name, scale)
        if kind == "date":
            return building.fit_date(self.profile, name, scale)
        return building.fit_numeric(self.profile, name, self.values[name], self.codes.get(name, ()), scale)

    def _weighted(self, encoder: AnyEncoder) -> AnyEncoder:
        weights = [self.options.column_weights[name] for name in encoder.columns if name in self.options.column_weights]
        return msgspec.structs.replace(encoder, weight=float(np.mean(weights))) if weights else encoder
