"""The report of a clustering, and its short form for notebooks."""

from kentroid.core.findings import ColumnFinding, Findings, Typical
from kentroid.views.atlas import SegmentMap
from kentroid.views.curve import Curve
from kentroid.views.pages import render

# Columns come strongest first, so those past these counts say least about the segments.
USED_COLUMNS = 30
OTHER_COLUMNS = 12
SEGMENTS_ACROSS = 6  # what a printed page holds side by side


def render_report(findings: Findings) -> str:
    """One offline HTML page."""
    used = [column for column in findings.columns if column.used]
    others = [column for column in findings.columns if not column.used]
    segments = findings.segments
    tables = -(-len(segments) // SEGMENTS_ACROSS)
    across = -(-len(segments) // tables)
    return render(
        "report.html",
        findings=findings,
        used=used[:USED_COLUMNS],
        others=others[:OTHER_COLUMNS],
        unshown=len(used[USED_COLUMNS:]) + len(others[OTHER_COLUMNS:]),
        blocks=[segments[first : first + across] for first in range(0, len(segments), across)],
        lean=_lean,
        map=SegmentMap.of(findings),
        scores=Curve.of(findings.why_k.scores, "Number of segments", "Score (higher is better)"),
        inertia=Curve.of(findings.why_k.inertia, "Number of segments", "Spread left within segments", from_zero=True),
    )


def render_summary(findings: Findings) -> str:
    """A fragment of HTML that takes its font and colours from the notebook around it."""
    return render("summary.html", findings=findings)


def _lean(column: ColumnFinding, typical: Typical) -> int:
    """How far a segment departs from everyone in a column: from -2, far below, to 2, far above."""
    some, much = (0.15, 0.35) if column.kind == "text" else (0.35, 0.9)
    size = int(abs(typical.contrast) >= some) + int(abs(typical.contrast) >= much)
    return size if typical.contrast > 0 else -size
