"""A result, as text for the terminal."""

from collections.abc import Iterator

from kentroid.cli.terminal import bullets, paragraph
from kentroid.decisions import Decision, notes
from kentroid.text import counted, grid, joined, short_headings, shortened
from kentroid.views.findings import Change, Findings, Segment
from kentroid.views.profile_table import stands_out, telling_measures
from kentroid.views.wording import share_text

_MOST_SEGMENTS = 20
_SEGMENTS_ACROSS = 8
_USED_COLUMNS = 12
_OTHER_COLUMNS = 4
_CATEGORIES = 3  # of one column
_TRAITS = 3
_LABEL_WIDTH = 12


def summary(findings: Findings, decisions: list[Decision]) -> str:
    k = len(findings.segments)
    lines = [f"{shortened(findings.title)}: {counted(k, 'segment')} in {counted(findings.labelled, 'row')}"]
    if k > 1:
        for segment in findings.segments[:_MOST_SEGMENTS]:
            lines += ["", *_segment(segment)]
        if k > _MOST_SEGMENTS:
            lines += ["", f"     and {counted(k - _MOST_SEGMENTS, 'more segment')}"]
        lines += _averages(findings)
    if findings.change:
        lines += _change(findings, findings.change)
    lines.append("")
    lines += [paragraph(text, f"{label:{_LABEL_WIDTH}}") for label, text in _answers(findings)]
    return "\n".join(lines + bullets("Decisions about the data", notes(decisions, "command")))


def _segment(segment: Segment) -> list[str]:
    size = f"{counted(segment.size, 'row')}, {share_text(segment.share)}"
    facts = [*map(str, segment.outcomes), *(segment.traits or segment.descriptions)[:_TRAITS]]
    title = paragraph(f"{segment.name} ({size})", f"{segment.cluster:3}  ")
    return [title, *(paragraph(fact, " " * 7) for fact in facts)]


def _averages(findings: Findings) -> list[str]:
    used = [column for column in findings.columns if column.used]
    others = [column for column in findings.columns if not column.used and stands_out(column)]
    shown = [*findings.outcomes, *used[:_USED_COLUMNS], *others[:_OTHER_COLUMNS]]
    if not shown:
        return []
    headings = short_headings([column.name for column in shown], 32)
    # A latitude and a longitude have one share, under both names. It stands beside the first.
    says = {name.rpartition(", ")[0]: share_text(share) for name, share in findings.shares.items()}
    says |= {name: share_text(share) for name, share in findings.shares.items()}
    rows = [["", "say", "overall", *(str(segment.cluster) for segment in findings.segments[:_SEGMENTS_ACROSS])]]
    for column in shown:
        say = says.get(column.name, "") if column.used else "-"
        for measure in telling_measures(column, _CATEGORIES):
            label = shortened(headings[column.name] + measure.label.removeprefix(column.name))
            averages = (measure.overall, *measure.segments[:_SEGMENTS_ACROSS])
            rows.append([label, say, *(average.text for average in averages)])
            say = ""
    remarks = ["Say is a column's part in making the segments."]
    if len(shown) > len(used[:_USED_COLUMNS]):
        remarks.append("A dash marks one that was not used.")
    if more := len(used[_USED_COLUMNS:]) + findings.unprofiled:
        remarks.append(f"Not shown: {counted(more, 'more column')}.")
    return ["", "Averages by segment", *grid(rows), paragraph(" ".join(remarks), "  ")]


def _change(findings: Findings, change: Change) -> list[str]:
    rows = [["", "then", "now", "gained", "lost", "averages that moved most"]]
    for segment in findings.segments[:_MOST_SEGMENTS]:
        cluster = segment.cluster
        then = share_text(change.earlier_shares[cluster], 1) if change.earlier_shares else "?"
        moves = f"{change.gained[cluster]:,}", f"{change.lost[cluster]:,}"
        rows.append([str(cluster), then, share_text(segment.share, 1), *moves, change.shifts[cluster] or "none"])
    moved = f"{change.moved:,} of {counted(findings.labelled, 'row')}"
    title = f"Refitting moved {moved} from where the earlier model puts them"
    return ["", title, *grid(rows, left=(5,))]


def _answers(findings: Findings) -> Iterator[tuple[str, str]]:
    for question, verdict in (("Separated?", findings.separated), ("Repeatable?", findings.repeatable)):
        if verdict.answer != "not applicable":
            yield question, f"{verdict.answer.capitalize()}. {verdict.headline} {verdict.evidence}"
    reason = findings.why_k.reason
    if runners_up := findings.why_k.runners_up:
        reason += f" Runners-up: {joined(list(map(str, runners_up)))}."
    yield f"Why {len(findings.segments)}?", reason
    if findings.outlier_count:
        rows = ", ".join(str(row.number) for row in findings.outliers[:5])
        yield (
            "Outliers",
            f"{counted(findings.outlier_count, 'row')}, flagged in the output. Farthest first: row {rows}.",
        )
