"""A result, as text for the terminal."""

from kentroid.cli.terminal import bullets, grid, paragraph
from kentroid.decisions import Decision, notes
from kentroid.text import counted, joined, shortened
from kentroid.views.findings import Findings

_SEGMENTS, _ACROSS, _COLUMNS, _OTHER_COLUMNS = 20, 8, 12, 4


def summary(findings: Findings, decisions: list[Decision]) -> str:
    labelled = findings.rows - findings.unlabelled
    lines = [f"{shortened(findings.title)}: {counted(len(findings.segments), 'segment')} in {counted(labelled, 'row')}"]
    lines += [*_segments(findings), *_typical_values(findings), ""] if len(findings.segments) > 1 else [""]
    for question, verdict in (("Separated", findings.separated), ("Repeatable", findings.repeatable)):
        if verdict.answer != "not applicable":
            lines.append(
                paragraph(
                    f"{verdict.answer.capitalize()}. {verdict.headline} {verdict.evidence}", f"{question + '?':12}"
                )
            )
    others = joined([str(k) for k in findings.why_k.runners_up])
    lines.append(
        paragraph(
            findings.why_k.reason + f" Runners-up: {others}." * bool(others), f"{f'Why {len(findings.segments)}?':12}"
        )
    )
    if findings.outlier_count:
        rows = ", ".join(str(row.number) for row in findings.outliers[:5])
        lines.append(
            paragraph(
                f"{counted(findings.outlier_count, 'row')}, flagged in the output. Farthest first: row {rows}.",
                "Outliers    ",
            )
        )
    return "\n".join(lines + bullets("Decisions about the data", notes(decisions, "command")))


def _segments(findings: Findings) -> list[str]:
    lines: list[str] = []
    for segment in findings.segments[:_SEGMENTS]:
        size = f"{counted(segment.size, 'row')}, {segment.share:.0%}"
        lines += [""] * bool(segment.traits or not lines) + [
            paragraph(f"{segment.name} ({size})", f"{segment.cluster:3}  ")
        ]
        lines += [paragraph(trait, "       ") for trait in segment.traits[:3]]
    more = len(findings.segments) - _SEGMENTS
    return lines + [f"     and {more:,} smaller ones"] * (more > 0)


def _cell(text: str, room: int) -> str:
    """A typical value in about so much room. A text gives way, and not its share; a number stays whole."""
    words, bracket, share = text.rpartition(" (")
    return f"{shortened(words, max(6, room - len(share) - 4))}{bracket}{share}" if bracket else text


def _typical_values(findings: Findings) -> list[str]:
    used = [column for column in findings.columns if column.used]
    others = [column for column in findings.columns if not column.used and column.explained >= 0.05]
    shown = used[:_COLUMNS] + others[:_OTHER_COLUMNS]
    if not shown:
        return []
    segments = findings.segments[:_ACROSS]
    rows = [["", "explained", "everyone", *(str(segment.cluster) for segment in segments)]]
    for column in shown:
        name = shortened(column.name, 28) + " *" * (not column.used)
        values = (column.everyone, *column.segments[:_ACROSS])
        rows.append([name, f"{column.explained:.0%}", *(_cell(value.text, 66 // len(values)) for value in values)])
    remarks = ["* not used to make the segments"] * bool(others)
    remarks += [f"{counted(len(used) - _COLUMNS, 'more column')} used"] * (len(used) > _COLUMNS)
    return ["", "Typical values (medians), by segment", *grid(rows), *[f"  ({'; '.join(remarks)})"] * bool(remarks)]
