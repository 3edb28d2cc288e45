"""Which lines go into a table of profiles, for the report, the notebook and the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from kentroid.views.findings import ColumnFinding, Findings, Measure

_WIDE = 30  # used columns
_LEAST_SHOWN = 10


@dataclass(frozen=True)
class Part:
    """The lines of a table under one heading."""

    title: str
    columns: list[tuple[ColumnFinding, list[Measure]]]


def profile_parts(findings: Findings, used: int, others: int, categories: int) -> tuple[list[Part], int]:
    """The outcomes, and up to so many of the other columns and of their categories; and how many columns are left."""

    def part(title: str, columns: Sequence[ColumnFinding]) -> Part:
        return Part(title, [(column, telling_measures(column, categories)) for column in columns])

    parts = [
        part("Outcomes", findings.outcomes),
        part("Columns that made the segments", _telling_columns(findings)[:used]),
        part("Columns that only describe them", [column for column in findings.columns if not column.used][:others]),
    ]
    shown = len(parts[1].columns) + len(parts[2].columns)
    return [part for part in parts if part.columns], len(findings.columns) - shown + findings.unprofiled


def _telling_columns(findings: Findings) -> list[ColumnFinding]:
    """The used columns. In a wide table, those in which no segment stands out are left out."""
    used = [column for column in findings.columns if column.used]
    if len(used) <= _WIDE:
        return used
    return [column for place, column in enumerate(used) if place < _LEAST_SHOWN or stands_out(column)]


def stands_out(column: ColumnFinding) -> bool:
    """Whether any segment is high or low in it."""
    return any(average.level for measure in column.measures for average in measure.segments)


def telling_measures(column: ColumnFinding, most: int) -> list[Measure]:
    """The categories that are most over-represented in some segment, in their own order."""
    measures = column.measures
    by_excess = sorted(range(len(measures)), key=lambda i: -max(average.contrast for average in measures[i].segments))
    return [measures[i] for i in sorted(by_excess[:most])]
