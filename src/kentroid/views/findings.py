"""What a clustering of a table found, as plain data for people to read.

Every string that comes from the table (names, cells, and sentences that quote them) is the user's text.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Typical:
    """What is usual in one column, for one segment or for everyone."""

    text: str  # ready to show: "3,700", "Adelie (97%)", "2021-03-04"; "" where there is no value
    value: float | None = None  # a number column's median, in original units; a date's, in days since 1970
    contrast: float = 0.0  # number or date: mean minus everyone's, in deviations; text: share minus everyone's


@dataclass(frozen=True)
class ColumnFinding:
    """One column that describes the segments, whether or not they were made from it."""

    name: str
    kind: Literal["number", "text", "date"]
    used: bool
    explained: float  # the share of the column's variance that lies between segments, 0 to 1
    everyone: Typical
    segments: tuple[Typical, ...]  # one a segment


@dataclass(frozen=True)
class Row:
    """One row of the table, shown as an example or an outlier."""

    number: int  # as the sheet shows it
    cluster: int
    distance: float
    cells: tuple[str, ...]  # under `Findings.row_columns`
    reason: str = ""  # for an outlier, its most unusual value: "CPI is 4,584, against 125 in its segment"


@dataclass(frozen=True)
class Segment:
    """One cluster, in words."""

    cluster: int  # as in the output table: from 0, largest first
    name: str  # "High income, low age"; no two are alike
    size: int
    share: float  # of the rows that have a cluster
    traits: tuple[str, ...]  # what sets it apart, strongest first: "income is high: 86,000 against 61,500 overall"
    neighbour: int | None  # the segment with the nearest centre; None when k is 1
    difference: str  # how it differs most from that neighbour: "higher income"; "" when k is 1
    examples: tuple[Row, ...]  # a few rows nearest to the centre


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
class Sample:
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
    columns: tuple[ColumnFinding, ...]  # used ones first, each part by falling `explained`; ids are left out
    explained: float  # the share of the prepared data's variance that lies between segments
    why_k: WhyK
    separated: Verdict
    repeatable: Verdict
    outlier_count: int
    outliers: tuple[Row, ...]  # the farthest few
    row_columns: tuple[str, ...]  # the columns that each `Row` shows: at most a dozen
    notes: tuple[str, ...]  # each decision taken about the data, with the option that reverses it
    sample: Sample
    shares: dict[str, float] = field(default_factory=dict)  # how much say each column had; they add up to 1
