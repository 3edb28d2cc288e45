"""The SELECT that gives each row of a table its nearest centre."""

from collections.abc import Sequence

import numpy as np

from kentroid.decisions import OptionError, Remedy
from kentroid.errors import InputError
from kentroid.fitting import Centers
from kentroid.io.names import free_names
from kentroid.preprocessing.encoders import Encoder
from kentroid.sql.dialects import DIALECTS, PORTABLE, combined, literal, quote_name, quote_table
from kentroid.sql.features import SourceColumns, coordinates
from kentroid.sql.steps import Steps
from kentroid.text import quoted

MAX_COORDINATES = 1600  # PostgreSQL allows 1,664 columns in a SELECT, and SQLite 2,000
_ROW = "kentroid_row_number"
_ALIASES = {"postgresql": "postgres", "sqlite3": "sqlite", "sqlserver": "tsql", "mssql": "tsql"}


def to_sql(
    encoders: Sequence[Encoder],
    centers: Centers,
    source: SourceColumns,
    columns: Sequence[str],
    dialect: str,
    table: str,
) -> str:
    """A query for all the columns of `table`, and `cluster`. `columns` are those of the table that was fitted."""
    width = centers.values.shape[1]
    if width > MAX_COORDINATES:
        raise InputError(f"The model has {width:,} coordinates, and SQL can hold {MAX_COORDINATES:,}. Use predict.")
    if not table.strip():
        raise OptionError("The table's name is empty.", Remedy("name it", "table", "customers"))
    dialect = _ALIASES.get(dialect.lower(), dialect.lower())
    rule = _Rule(Steps(DIALECTS.get(dialect, PORTABLE)), encoders, centers, source)
    label = quote_name(free_names(["cluster"], columns)["cluster"])
    if dialect in DIALECTS:
        return rule.as_subquery(dialect, quote_table(table), label) + "\n"
    references = [source.reference(name) for name in columns]
    return _translated(rule.as_join(quote_table(table), references, label), dialect) + "\n"


class _Rule:
    """The steps from a row's cells to its squared distance from each centre. See `Centers` for the distance."""

    def __init__(self, steps: Steps, encoders: Sequence[Encoder], centers: Centers, source: SourceColumns) -> None:
        self._steps = steps
        self._centers = centers
        encoded = [coordinates(steps, encoder, source) for encoder in encoders]
        points = [point for points, _ in encoded for point in points]
        has_value = combined([f"{value} IS NOT NULL" for _, value in encoded], "OR")

        self._join_step = steps.start_step()
        self._cluster = steps.let("cluster", f"CASE WHEN {has_value} THEN c.column1 END")
        center = [f"c.column{i + 2}" for i in range(len(points))]
        if centers.metric == "cosine":  # the centres have length 1, so the largest dot product is the nearest
            products = [f"{x} * {c}" for x, c in zip(points, center, strict=True)]
            self._distance = steps.let("distance", f"-({combined(products, '+')})")
            return
        offsets = [f"COALESCE({x} - {c}, 0)" for x, c in zip(points, center, strict=True)]
        if centers.scale is not None:
            offsets = [f"{offset} * {literal(factor)}" for offset, factor in zip(offsets, centers.scale, strict=True)]
        offsets = [steps.let("offset", offset) for offset in offsets]
        if centers.projection is not None:
            axes = [axis for axis in centers.projection.T if axis.any()]
            terms = ([f"{offsets[i]} * {literal(axis[i])}" for i in np.flatnonzero(axis)] for axis in axes)
            offsets = [steps.let("projected", combined(products, "+")) for products in terms]
        self._distance = steps.let("distance", combined([f"{offset} * {offset}" for offset in offsets], "+"))

    def _center_rows(self) -> list[list[str]]:
        """The cast in the first row gives each column its type."""
        rows = [[str(number), *map(literal, center)] for number, center in enumerate(self._centers.values)]
        rows[0][1:] = [f"CAST({value} AS DOUBLE PRECISION)" for value in rows[0][1:]]
        return rows

    def as_subquery(self, dialect: str, table: str, label: str) -> str:
        """The rule as a correlated subquery, so that `t.*` holds none of its intermediate values."""
        rows = self._center_rows()
        values = ",\n      ".join(f"({', '.join(row)})" for row in rows)
        names = ", ".join(f"column{i + 1}" for i in range(len(rows[0])))
        definitions = [f"k_centers ({names}) AS (\n    VALUES\n      {values}\n  )"]
        for step, (passed, added) in enumerate(self._steps.selects([self._cluster, self._distance])):
            items = ",\n      ".join([", ".join(passed), *added] if passed else added)
            source = f"\n    FROM k_step{step - 1}" if step else ""
            join = " CROSS JOIN k_centers AS c" if step == self._join_step else ""
            definitions.append(
                f"k_step{step} AS (\n    SELECT\n      {items}{source}{join}{self._steps.dialect.fence}\n  )"
            )
        nearest = f"SELECT {self._cluster} FROM k_step{step} ORDER BY {self._distance}, {self._cluster} LIMIT 1"
        subquery = "(\n  WITH " + ",\n  ".join(definitions) + f"\n  {nearest}\n)"
        if dialect != "duckdb":
            return f"SELECT t.*, {subquery} AS {label}\nFROM {table} AS t"
        # DuckDB turns the subquery into a join, which would shuffle the rows.
        numbered = f"(SELECT *, ROW_NUMBER() OVER () AS {_ROW} FROM {table})"
        return f"SELECT t.* EXCLUDE ({_ROW}), {subquery} AS {label}\nFROM {numbered} AS t\nORDER BY {_ROW}"

    def as_join(self, table: str, columns: list[str], label: str) -> str:
        """The rule with a window function, since many warehouses refuse such a subquery. It must list the columns."""
        first, *others = self._center_rows()
        named = [f"{value} AS column{i + 1}" for i, value in enumerate(first)]
        centers = " UNION ALL ".join(f"SELECT {', '.join(row)}" for row in [named, *others])
        query = f"SELECT t.*, ROW_NUMBER() OVER (ORDER BY {columns[0]}) AS {_ROW} FROM {table} AS t"
        for step, (_, added) in enumerate(self._steps.selects([])):
            join = f" CROSS JOIN ({centers}) AS c" if step == self._join_step else ""
            query = f"SELECT t.*, {', '.join(added)} FROM ({query}) AS t{join}"
        rank = f"ROW_NUMBER() OVER (PARTITION BY {_ROW} ORDER BY {self._distance}, {self._cluster})"
        query = f"SELECT t.*, {rank} AS k_rank FROM ({query}) AS t"
        return f"SELECT {', '.join(columns)}, {self._cluster} AS {label} FROM ({query}) AS t WHERE k_rank = 1"


def _translated(query: str, dialect: str) -> str:
    import sqlglot
    from sqlglot.errors import ErrorLevel, UnsupportedError

    known = sorted(filter(None, (member.value for member in sqlglot.dialects.dialect.Dialects)))
    if dialect not in known:
        problem = f"There is no SQL dialect {quoted(dialect)}. The dialects are {', '.join(known)}."
        raise OptionError(problem, Remedy("choose one", "dialect", *DIALECTS))
    try:
        return sqlglot.transpile(query, "duckdb", dialect, pretty=True, unsupported_level=ErrorLevel.RAISE)[0]
    except UnsupportedError as error:
        raise InputError(f"The rule cannot be written for {dialect}: {error}") from None
