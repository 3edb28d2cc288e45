"""The report of a clustering, and its short form for notebooks."""

import re
from collections.abc import Sequence
from itertools import accumulate

from markupsafe import escape

from kentroid.errors import InputError
from kentroid.views import palette
from kentroid.views.curve import Curve
from kentroid.views.findings import Findings, Segment, ShownRow
from kentroid.views.flows import BAR_WIDTH, Flows
from kentroid.views.pages import render
from kentroid.views.profile_table import profile_parts
from kentroid.views.segment_map import SegmentMap, label_positions
from kentroid.views.wording import cell

_MOST_CARDS = 500
_MOST_PROFILED_SEGMENTS = 60
_SEGMENTS_ACROSS = 6  # that a printed page holds side by side
_LETTERS_ACROSS = 90  # that it holds in a table of rows
_REASON_LETTERS = 30  # of those, for an outlier's most unusual value
_LABEL_DIAMETER = 0.068  # a centre's label on the map, as a share of the map's width on a phone

# The template writes every segment's name in such an element. The user's text is escaped, and so cannot imitate one.
_NAME_ELEMENT = re.compile(r'<span data-name="(\d+)">[^<]*</span>')


def render_report(findings: Findings) -> str:
    """One offline HTML page."""
    k = len(findings.segments)
    profiled = findings.segments[:_MOST_PROFILED_SEGMENTS]
    parts, unshown = profile_parts(findings, used=30, others=12, categories=6)
    segment_map = SegmentMap.of(findings)
    centers = segment_map.chart.place(findings.sample.centers)
    labels = label_positions(centers[: palette.MOST_NUMBERED], _LABEL_DIAMETER, segment_map.chart.aspect)
    scores, inertia = _curves(findings)
    return render(
        "report.html",
        findings=findings,
        cards=findings.segments[:_MOST_CARDS],
        parts=parts,
        unshown=unshown,
        profiled=profiled,
        blocks=_blocks(profiled),
        map=segment_map,
        centers=centers.tolist(),
        labels=labels.tolist(),
        flows=Flows(findings.alternatives, k) if findings.alternatives else None,
        bar_width=BAR_WIDTH,
        scores=scores,
        inertia=inertia,
        examples=[row for segment in profiled for row in segment.examples],
        printable_columns=_printable_columns,
    )


def render_summary(findings: Findings) -> str:
    """A fragment of HTML that takes its font and colours from the notebook around it."""
    parts, unshown = profile_parts(findings, used=10, others=3, categories=3)
    return render("summary.html", findings=findings, parts=parts, unshown=unshown)


def rename_in_report(page: bytes, names: Sequence[str]) -> bytes:
    """A report with other names for its segments."""
    text = page.decode(errors="replace")
    clusters = set(map(int, _NAME_ELEMENT.findall(text)))
    if clusters != set(range(min(len(names), _MOST_CARDS))):
        raise InputError("report.html is not of the same fit as model.json. Delete it, or run `kentroid fit` again.")
    return _NAME_ELEMENT.sub(
        lambda old: f'<span data-name="{old[1]}">{escape(names[int(old[1])])}</span>', text
    ).encode()


def _blocks(segments: Sequence[Segment]) -> list[Sequence[Segment]]:
    """The segments in as few tables as fit across a page, of even width."""
    tables = -(-len(segments) // _SEGMENTS_ACROSS)
    across = -(-len(segments) // tables)
    return [segments[first : first + across] for first in range(0, len(segments), across)]


def _curves(findings: Findings) -> tuple[Curve | None, Curve | None]:
    """The score and the inertia by k. A long tail is cut, since it would squeeze the values around the choice."""
    why = findings.why_k
    last = max(12, 2 * len(findings.segments), *(k + 2 for k in why.runners_up))
    scores = {k: score for k, score in why.scores.items() if k <= last}
    inertia = {k: value for k, value in why.inertia.items() if k <= last}
    return (
        Curve.of(scores, "Number of segments", "Score (higher is better)"),
        Curve.of(inertia, "Number of segments", "Inertia: the spread left within segments", from_zero=True),
    )


def _printable_columns(headings: Sequence[str], rows: Sequence[ShownRow]) -> int:
    """How many of the rows' columns fit across paper, which cannot scroll. A column is as wide as its longest word."""
    widths = []
    for texts in zip(headings, *(map(cell, row.cells) for row in rows), strict=True):
        longest_word = max(map(len, " ".join(texts).split()), default=0)
        widths.append(2 + min(max(longest_word, len(texts[0]) // 5), 20))
    room = _LETTERS_ACROSS - _REASON_LETTERS * any(row.reason for row in rows)
    return sum(total <= room for total in accumulate(widths))
