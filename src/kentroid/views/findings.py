"""What a clustering of a table found, as plain data. The report, the workbook and the terminal all print from it.

Every string that comes from the table (names, cells, and sentences that quote them) is the user's text.

The one kind of typical value is the mean, called "average" for readers. It covers the whole table, leaves out missing
values, and is weighted if the rows are.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

# A share is a fraction, shown as a percentage. A date is in days since 1970. A step is a place on a scale, from 1.
Unit = Literal["number", "share", "date", "step"]


@dataclass(frozen=True)
class Average:
    """The mean of a measure, in one segment or overall."""

    value: float | None  # in original units; None where no row has a value
    text: str  # ready to show: "3,700", "97%", "2021-03-04", "4.2 of 5"
    contrast: float = 0.0  # how far it lies from the overall mean, in standard deviations
    level: int = 0  # that distance in words: -2 is very low, -1 low, 0 near the overall mean, up to 2


@dataclass(frozen=True)
class Measure:
    """One line of a profile: a column of numbers or dates, or the share of rows that have one category."""

    label: str  # "Age", "Region: North"
    category: str  # "" unless the column is categorical
    unit: Unit
    overall: Average
    segments: tuple[Average, ...]
    total_shares: tuple[float, ...] = ()  # of an outcome that can be added up: each segment's share of the total


@dataclass(frozen=True)
class ColumnFinding:
    """The profile of one column. A Yes/No column has one measure, the share of Yes."""

    name: str
    kind: Literal["number", "text", "date"]
    used: bool  # whether the segments were made from it
    explained: float  # roughly the share of its variance that lies between segments; it orders the columns
    missing: int  # rows that have a segment but no value here
    measures: tuple[Measure, ...]  # of categories, the commonest first


@dataclass(frozen=True)
class ShownRow:
    """One row of the table, shown as an example or an outlier."""

    number: int  # as the sheet shows it
    cluster: int
    distance: float
    cells: tuple[str, ...]  # under `Findings.row_columns`
    reason: str = ""  # for an outlier, its most unusual value: "CPI is 4,584, against an average of 125 in its segment"


@dataclass(frozen=True)
class Headline:
    """A segment's figure for one outcome, such as "50%", "of all Spend", "average 1,200, against 530 overall"."""

    figure: str
    label: str
    detail: str

    def __str__(self) -> str:
        return f"{self.figure} {self.label} ({self.detail})"


@dataclass(frozen=True)
class Segment:
    """One cluster, in words."""

    cluster: int  # as in the output table
    name: str  # "High income, low age"; no two are alike
    size: int
    share: float  # of the rows that have a cluster
    weight_share: float | None  # of their total weight, if the rows are weighted
    outcomes: tuple[Headline, ...]
    traits: tuple[str, ...]  # what sets it apart, strongest first: "Income is high: 86,000 against 61,500 overall"
    descriptions: tuple[str, ...]  # likewise, from columns that the segments were not made from
    neighbour: int | None  # the segment with the nearest centre; None when k is 1
    difference: str  # how it differs most from that neighbour: "Income (86,000 against 70,100)"
    examples: tuple[ShownRow, ...]  # a few rows near the centre


@dataclass(frozen=True)
class Verdict:
    """A plain answer to a plain question."""

    answer: Literal["yes", "partly", "no", "not applicable"]
    headline: str  # "The segments are well separated."
    evidence: str  # a sentence with the figure behind it


@dataclass(frozen=True)
class WhyK:
    """How the number of segments came about. All but `reason` are empty when the user gave it."""

    reason: str
    runners_up: tuple[int, ...]
    scores: dict[int, float]  # higher is better
    inertia: dict[int, float]


@dataclass(frozen=True)
class Alternative:
    """The segments that one value of k gives, on the rows that are compared."""

    k: int
    names: tuple[str, ...]
    shares: tuple[float, ...]
    explained: float  # the share of the variance that lies between segments
    labels: NDArray[np.int32] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Change:
    """How a refit differs from the model that it follows."""

    earlier_shares: tuple[float, ...]  # of the rows that the earlier model was fitted to; empty if it does not say
    gained: tuple[int, ...]  # for each segment, its rows that the earlier model puts in another
    lost: tuple[int, ...]  # and the other way round
    shifts: tuple[str, ...]  # for each segment, the averages that moved most: "Age 41 → 43"

    @property
    def moved(self) -> int:
        return sum(self.gained)


@dataclass(frozen=True)
class MapSample:
    """A bounded random sample of the rows that have a cluster, for maps."""

    features: tuple[str, ...]  # d names
    points: NDArray[np.float64]  # (m, d), encoded, with a coordinate for each feature
    values: NDArray[np.float64]  # (m, d), the same rows in original units, missing values filled
    labels: NDArray[np.int32]  # (m,)
    outliers: NDArray[np.bool_]  # (m,)
    centers: NDArray[np.float64]  # (k, d), prepared
    center_values: NDArray[np.float64]  # (k, d), each cluster's mean in original units
    logarithmic: tuple[bool, ...]  # (d,), whether the feature was prepared with a logarithm
    cosine: bool  # only the points' directions count, and the centres have length 1
    projection: NDArray[np.float64] | None = None  # (d, m): distances are measured after it
    place: tuple[int, int] | None = None  # the longitude and the latitude, where the segments are mainly regions


@dataclass(frozen=True)
class Findings:
    """The whole explanation of one result."""

    title: str  # the input's file name, or "Table"
    rows: int  # data rows
    unlabelled: int  # rows with no usable value, and so no cluster
    segments: tuple[Segment, ...]
    outcomes: tuple[ColumnFinding, ...]  # in the order given; their averages leave out no row
    columns: tuple[ColumnFinding, ...]  # used ones first, by their say; then those that only describe the segments
    used: int  # how many of the table's columns the segments were made from
    unprofiled: int  # further columns of a very wide table, which had least say
    averages: str  # a sentence or two on what the averages cover
    shares: dict[str, float]  # how much say each used column had, largest first; they add up to 1
    explained: float  # the share of the prepared data's variance that lies between segments
    judged_rows: int  # the random rows behind `explained`, the verdicts and the alternatives; 0 if that is all
    why_k: WhyK
    separated: Verdict
    repeatable: Verdict
    outlier_count: int
    outliers: tuple[ShownRow, ...]  # the farthest few
    row_columns: tuple[str, ...]  # the columns that each `ShownRow` shows: at most a dozen
    notes: tuple[str, ...]  # each decision taken about the data, with the option that reverses it
    sample: MapSample
    alternatives: tuple[Alternative, ...] = ()  # nearby values of k and the chosen one, rising
    change: Change | None = None  # after a fit with `like`

    @property
    def labelled(self) -> int:
        return self.rows - self.unlabelled
