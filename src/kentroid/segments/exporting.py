"""A model as SQL, and what a model records about its table for that purpose."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from kentroid.errors import FitWarning, InputError
from kentroid.files import PathLike, write_text
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.segments.matching import encoders_of
from kentroid.segments.model_file import ModelFile
from kentroid.sql.features import SourceColumns
from kentroid.sql.query import to_sql
from kentroid.text import listed, quoted

# With more columns, only those that were formatted in the fit get the long expressions that parse text such as $1,200.
_MOST_PARSED_COLUMNS = 100


def export_sql(model: ModelFile, path: PathLike | None, dialect: str, table: str) -> str:
    """The model's rule as one SELECT, which is also written to `path` if there is one."""
    if path is not None and Path(path).suffix.lower() not in ("", ".sql", ".txt"):
        raise InputError(f"The rule is exported as SQL, so end the name of {path} with .sql.")
    encoders = encoders_of(model)
    preprocessor = Preprocessor(encoders)
    marks: dict[str, str] = dict(model.formatted or {})
    if len(preprocessor.number_columns) <= _MOST_PARSED_COLUMNS:
        marks = dict.fromkeys(preprocessor.number_columns, ".") | marks
    source = SourceColumns(model.headings, marks)
    columns = model.columns or preprocessor.columns
    if model.per:
        message = (
            f"The query needs a table that is summed up by {quoted(model.per.key)}, with "
            f"{listed(preprocessor.columns)}. It does not run on the log itself."
        )
        warnings.warn(message, FitWarning, stacklevel=3)
    query = to_sql(encoders, model.to_centers(), source, columns, dialect, table)
    if path is not None:
        write_text(path, query)
    return query


def changed_headings(table: ParsedTable) -> dict[str, str]:
    """The headings that a database would keep, where they differ from the columns' names in spacing."""
    headings = table.source.headings
    distinct = {heading: name for name, heading in reversed(headings.items()) if heading.strip()}
    return {name: heading for heading, name in distinct.items() if heading != name}


def formatted_numbers(table: ParsedTable, names: Sequence[str]) -> dict[str, str]:
    """The decimal mark of each of these columns whose text is more than plain numbers and missing values."""
    formatted = {}
    for name in names:
        cells = table.sample.cells[name]
        tally = table.spellings[name]
        mark = table.formats[name].decimal_marks[0]
        if cells.dtype.is_numeric() or (table.sample.column(name).flags is None and not tally.marks[0].doubtful):
            continue
        plain = cells.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
        read = table.sample.values(name, table.formats[name].conventions)
        rare = tally.worded or tally.symbols or tally.zero_words or "," in tally.marks[0].doubtful
        if rare or mark == "," or not np.array_equal(plain, read, equal_nan=True):
            formatted[name] = mark
    return formatted
