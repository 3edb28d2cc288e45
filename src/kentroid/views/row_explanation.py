"""Why one row is in its segment, as data and as text."""

from dataclasses import dataclass
from textwrap import fill

from kentroid.text import counted, grid, joined, short_headings, shortened
from kentroid.views.wording import figure, share_text

_MOST_FOR = 10  # columns listed that favour the row's segment
_MOST_AGAINST = 4
_MOST_DECIDING = 3
_DECIDING_SHARE = 0.75  # of all that favours the row's segment
_SLIGHT = 0.03  # of all the columns' parts
_WIDTH = 100


@dataclass(frozen=True)
class Candidate:
    """A segment, as seen from the row."""

    cluster: int
    name: str
    distance: float
    confidence: float


@dataclass(frozen=True)
class ColumnPart:
    """One used column. The texts are in original units."""

    column: str
    value: str
    segment_average: str
    next_average: str
    margin: float  # what it adds to the squared distance to the next segment, less what it adds to the row's own
    indirect: bool  # the value alone would favour the other segment: a learned distance reads it beside other columns


@dataclass(frozen=True, repr=False)
class RowExplanation:
    """`print` it, or read its fields."""

    row: int  # as the sheet shows it
    id: str  # "Customer C-17"; "" if no column names the rows
    segment: Candidate
    next_nearest: Candidate | None  # None when k is 1
    is_nearest: bool  # size limits can put a row in another segment than the nearest
    columns: tuple[ColumnPart, ...]  # those that most favour the row's segment come first

    @property
    def deciding(self) -> list[str]:
        """The few columns that give most of the lead to the row's segment."""
        in_favour = [part for part in self.columns if part.margin > 0]
        enough = _DECIDING_SHARE * sum(part.margin for part in in_favour)
        names = []
        for part in in_favour[:_MOST_DECIDING]:
            if enough > 0:
                names.append(part.column)
                enough -= part.margin
        return names

    def __repr__(self) -> str:
        own, rival = self.segment, self.next_nearest
        who = f"Row {self.row:,} ({self.id})" if self.id else f"Row {self.row:,}"
        lines = [f"{who} is in {_described(own)}"]
        if rival is None:
            return lines[0]
        headings = short_headings([part.column for part in self.columns], 36)
        if self.is_nearest:
            lines.append(f"The next nearest is {_described(rival)}")
            deciding = joined([shortened(headings[name]) for name in self.deciding])
            lines.append(f"Decided mainly by {deciding}." if deciding else "It is a tie, which the lower number wins.")
        else:
            lines.append(f"Size limits put it there. The nearest is {_described(rival)}")
        lines = [fill(line, _WIDTH, subsequent_indent="  ") for line in lines]
        return "\n".join([*lines, "", *self._table(rival, headings)])

    def _table(self, rival: Candidate, headings: dict[str, str]) -> list[str]:
        in_favour = [part for part in self.columns if part.margin >= 0][:_MOST_FOR]
        against = [part for part in self.columns if part.margin < 0][-_MOST_AGAINST:]
        total = sum(abs(part.margin) for part in self.columns)
        puzzling = [part for part in in_favour + against if part.indirect and abs(part.margin) > _SLIGHT * total]
        rows = [["", "this row", f"average in {self.segment.cluster}", f"average in {rival.cluster}", "favours", "by"]]
        for part in in_favour + against:
            favoured = self.segment if part.margin > 0 else rival
            verdict = [f"{favoured.cluster}", share_text(abs(part.margin) / total)] if part.margin else ["", ""]
            texts = [shortened(text, 28) for text in (part.value, part.segment_average, part.next_average)]
            heading = shortened(headings[part.column], 44)
            rows.append([f"{heading} *" if part in puzzling else heading, *texts, *verdict])
        lines = grid(rows)
        if more := len(self.columns) - len(in_favour + against):
            lines.append(f"  Not shown: {counted(more, 'column')} that counted for less.")
        if puzzling:
            lines.append("  * Alone, this value would favour the other segment. It is read beside related columns.")
        return lines


def _described(candidate: Candidate) -> str:
    return (
        f"segment {candidate.cluster}, {shortened(candidate.name, 200)} "
        f"(confidence {share_text(candidate.confidence)}, distance {figure(candidate.distance)})."
    )
