"""The report of a clustering, and its short form for notebooks."""

from collections.abc import Sequence
from itertools import accumulate

from kentroid.views.atlas import SegmentMap
from kentroid.views.curve import Curve
from kentroid.views.findings import ColumnFinding, Findings, Row, Typical
from kentroid.views.pages import render
from kentroid.views.wording import cell

# Columns come strongest first, so those past these counts say least about the segments.
USED_COLUMNS = 30
OTHER_COLUMNS = 12
SEGMENTS_ACROSS = 6  # what a printed page holds side by side
LETTERS_ACROSS = 90  # and of a table of rows
MOST_CARDS, MOST_COMPARED = 500, 60  # segments, from the largest


def render_report(findings: Findings) -> str:
    """One offline HTML page."""
    used = [column for column in findings.columns if column.used]
    others = [column for column in findings.columns if not column.used]
    segments = findings.segments[:MOST_COMPARED]
    tables = -(-len(segments) // SEGMENTS_ACROSS)
    across = -(-len(segments) // tables)
    why = findings.why_k
    reach = max(12, 2 * len(findings.segments), *(k + 2 for k in why.runners_up))  # a long tail would crush the choice
    scores, inertia = ({k: y for k, y in curve.items() if k <= reach} for curve in (why.scores, why.inertia))
    return render(
        "report.html",
        findings=findings,
        used=used[:USED_COLUMNS],
        others=others[:OTHER_COLUMNS],
        unshown=len(used[USED_COLUMNS:]) + len(others[OTHER_COLUMNS:]),
        blocks=[segments[first : first + across] for first in range(0, len(segments), across)],
        cards=findings.segments[:MOST_CARDS],
        compared=len(segments),
        examples=[row for segment in segments for row in segment.examples],
        printable=_printable,
        lean=_lean,
        map=SegmentMap.of(findings),
        scores=Curve.of(scores, "Number of segments", "Score (higher is better)"),
        inertia=Curve.of(inertia, "Number of segments", "Spread left within segments", from_zero=True),
    )


def render_summary(findings: Findings) -> str:
    """A fragment of HTML that takes its font and colours from the notebook around it."""
    return render("summary.html", findings=findings)


def _printable(names: Sequence[str], rows: Sequence[Row]) -> int:
    """How many of the rows' columns fit across paper, which cannot scroll."""
    columns = zip(names, *(map(cell, row.cells) for row in rows), strict=True)
    widths = [2 + min(20, max(map(len, " ".join(texts).split()), default=0)) for texts in columns]
    room = LETTERS_ACROSS - 30 * any(row.reason for row in rows)
    return sum(total <= room for total in accumulate(widths))


def _lean(column: ColumnFinding, typical: Typical) -> int:
    """How far a segment departs from everyone in a column: from -2, far below, to 2, far above."""
    some, much = (0.15, 0.35) if column.kind == "text" else (0.35, 0.9)
    own, usual = typical.value, column.everyone.value
    if own is not None and usual is not None and (own - usual) * typical.contrast <= 0:
        return 0  # the mark would contradict the figures beside it
    size = int(abs(typical.contrast) >= some) + int(abs(typical.contrast) >= much)
    return size if typical.contrast > 0 else -size
