"""The formatted sheets of segments.xlsx: a summary, the profiles, and native charts of them.

The user's text is only ever written with `write_string`, so none can become a formula. Charts refer to cells for the
segments' names, so a name stands only in `NAME_CELLS`.
"""

import re
from itertools import chain
from typing import Any

from kentroid.text import EXCEL_1970, counted, shortened
from kentroid.views import palette
from kentroid.views.findings import Average, ColumnFinding, Findings, Measure

_HEADER_ROW = 3  # from 0, under a title and a line of explanation
NAME_CELLS = {"sheet1.xml": r"B[0-9]+", "sheet2.xml": rf"(?![ABC][0-9])[A-Z]+{_HEADER_ROW + 1}"}
_FIRST_SEGMENT_COLUMN = 3  # in the profiles
_MOST_CHARTS = 12
_MOST_CHARTED_SEGMENTS = 30
_ROW_PIXELS = 20
_ROWS_ON_A_PAGE = 34
_LEVEL_COLOURS = {-2: "#9ec9e8", -1: "#dcecf7", 1: "#fdecd2", 2: "#f7c77f"}


def add_sheets(book: Any, findings: Findings, remark: str = "") -> None:
    """Add the sheets to an XlsxWriter workbook. They are written row by row, as its constant-memory mode needs."""
    styles = _Styles(book)
    _summary(book.add_worksheet("Summary"), styles, findings, remark)
    charted = _profiles(book.add_worksheet("Profiles"), styles, findings)
    if len(findings.segments) <= _MOST_CHARTED_SEGMENTS:
        _charts(book, styles, findings, charted[:_MOST_CHARTS])


class _Styles:
    def __init__(self, book: Any) -> None:
        self._book = book
        self.title = book.add_format({"bold": True, "font_size": 16, "font_color": palette.INK})
        self.remark = book.add_format({"font_color": palette.MUTED})
        self._formats: dict[object, Any] = {}

    def cell(self, **properties: object) -> Any:
        key = tuple(properties.items())
        if key not in self._formats:
            common = {"valign": "top", "text_wrap": True, "bottom": 1, "bottom_color": palette.RULE}
            self._formats[key] = self._book.add_format(common | properties)
        return self._formats[key]

    def heading(self, align: str = "left", colour: str = palette.INK, indent: int = 0) -> Any:
        return self.cell(
            bold=True, bg_color="#f1f3f6", align=align, indent=indent, valign="bottom", bottom=5, bottom_color=colour
        )


def _start(sheet: Any, styles: _Styles, title: str, remark: str, widths: list[int]) -> None:
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.set_paper(9)  # A4
    sheet.fit_to_pages(1, 0)
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)
    sheet.write_string(0, 0, title, styles.title)
    sheet.write_string(1, 0, remark, styles.remark)


def _fit_row(sheet: Any, row: int, texts: list[tuple[str, int]]) -> None:
    """Make a row tall enough for its texts in columns of these widths. Spreadsheets do not do so on opening."""
    lines = max(sum(len(line) // (width - 3) + 1 for line in text.split("\n")) for text, width in texts)
    sheet.set_row(row, min(15 * lines + 4, 409))


def _summary(sheet: Any, styles: _Styles, findings: Findings, remark: str) -> None:
    headings = {"Cluster": 9, "Segment": 36, "Rows": 11, "Share": 9}
    if findings.segments[0].weight_share is not None:
        headings["Share of weight"] = 11
    if findings.outcomes:
        headings["Outcomes"] = 52
    headings["What sets it apart"] = 72
    count = f"{counted(len(findings.segments), 'segment')} in {counted(findings.labelled, 'row')}."
    verdicts = f"{findings.separated.headline} {findings.repeatable.headline}"
    _start(sheet, styles, f"Segments of {findings.title}", f"{count} {verdicts}", list(headings.values()))
    for column, heading in enumerate(headings):
        align = "right" if heading.startswith(("Rows", "Share")) else "left"
        indent = 2 * (heading in ("Outcomes", "What sets it apart"))
        sheet.write_string(_HEADER_ROW, column, heading, styles.heading(align, indent=indent))

    for row, segment in enumerate(findings.segments, _HEADER_ROW + 1):
        texts = {"Segment": segment.name, "What sets it apart": "\n".join(segment.traits)}
        if findings.outcomes:
            texts["Outcomes"] = "\n".join(map(str, segment.outcomes))
        _fit_row(sheet, row, [(text, headings[heading]) for heading, text in texts.items()])
        colour = palette.colour(segment.cluster)
        sheet.write_number(row, 0, segment.cluster, styles.cell(align="center", left=5, left_color=colour))
        sheet.write_number(row, 2, segment.size, styles.cell(num_format="#,##0"))
        sheet.write_number(row, 3, segment.share, styles.cell(num_format="0.0%"))
        if segment.weight_share is not None:
            sheet.write_number(row, 4, segment.weight_share, styles.cell(num_format="0.0%"))
        for heading, text in texts.items():
            style = styles.cell(bold=True) if heading == "Segment" else styles.cell(align="left", indent=2)
            sheet.write_string(row, list(headings).index(heading), text, style)
    unlabelled = f"{counted(findings.unlabelled, 'row')} had no usable value." if findings.unlabelled else ""
    sheet.write_string(_HEADER_ROW + len(findings.segments) + 2, 0, f"{unlabelled} {remark}".strip(), styles.remark)


def _profiles(sheet: Any, styles: _Styles, findings: Findings) -> list[tuple[int, Measure]]:
    """Returns the lines that are worth a chart, with their rows."""
    widths = [32, 14, *[22] * (1 + len(findings.segments))]
    remark = "Averages. Orange is above the average of all rows, and blue below; the darker, the farther."
    _start(sheet, styles, "Profiles", remark, widths)
    sheet.freeze_panes(_HEADER_ROW + 1, 1)
    sheet.repeat_rows(_HEADER_ROW)
    _fit_row(sheet, _HEADER_ROW, [(segment.name, widths[-1]) for segment in findings.segments] + [("\n", 9)])
    for column, (heading, align) in enumerate([("Column", "left"), ("Role", "left"), ("All rows", "right")]):
        sheet.write_string(_HEADER_ROW, column, heading, styles.heading(align))
    for column, segment in enumerate(findings.segments, _FIRST_SEGMENT_COLUMN):
        sheet.write_string(_HEADER_ROW, column, segment.name, styles.heading("right", palette.colour(segment.cluster)))

    charted = []
    row = _HEADER_ROW
    roles = [(column, "Outcome") for column in findings.outcomes]
    roles += [(column, "Clustered on" if column.used else "Describes") for column in findings.columns]
    for finding, role in roles:
        for measure in chain.from_iterable(map(_with_total, finding.measures)):
            row += 1
            number_format = _number_format(measure)
            _fit_row(sheet, row, [(measure.label, widths[0])])
            sheet.write_string(row, 0, measure.label, styles.cell())
            sheet.write_string(row, 1, role, styles.cell(font_color=palette.MUTED))
            for column, average in enumerate([measure.overall, *measure.segments], _FIRST_SEGMENT_COLUMN - 1):
                shade = {"bg_color": _LEVEL_COLOURS[average.level]} if average.level else {}
                style = styles.cell(num_format=number_format, align="right", **shade)
                if average.value is None:
                    sheet.write_blank(row, column, None, style)
                else:
                    offset = EXCEL_1970 if measure.unit == "date" else 0
                    sheet.write_number(row, column, average.value + offset, style)
            differs = role == "Outcome" or any(average.level for average in measure.segments)
            if differs and measure is _most_telling(finding) and measure.unit != "date":
                charted.append((row, measure))
    sheet.write_string(row + 2, 0, findings.averages, styles.remark)
    return charted


def _with_total(measure: Measure) -> list[Measure]:
    """An outcome that adds up has a second line, for each segment's share of the total."""
    if not measure.total_shares:
        return [measure]
    shares = tuple(Average(share, "") for share in measure.total_shares)
    return [measure, Measure(f"{measure.label}: share of the total", "", "share", Average(1.0, ""), shares)]


def _most_telling(finding: ColumnFinding) -> Measure:
    return max(finding.measures, key=lambda measure: max(abs(average.contrast) for average in measure.segments))


def _number_format(measure: Measure) -> str:
    """With as many decimals as the report shows."""
    if measure.unit in ("date", "step"):
        return "yyyy-mm-dd" if measure.unit == "date" else "0.0"
    texts = "\n".join(average.text for average in [measure.overall, *measure.segments])
    if re.search("e[+-]", texts):
        return "0.000E+00"
    decimals = max(map(len, re.findall(r"(?m)\.([0-9]+)%?$", texts)), default=0)
    fraction = "." + "0" * decimals if decimals else ""
    return f"0{fraction}%" if measure.unit == "share" else f"#,##0{fraction}"


def _label_format(measure: Measure) -> str:
    """Large numbers in the report's units, since LibreOffice breaks a long label in the middle of its digits."""
    texts = [average.text for average in measure.segments]
    for unit, thousands in ("tn", 4), ("bn", 3), ("M", 2):
        if any(text.endswith(unit) for text in texts):
            return f'0.00{"," * thousands}"{unit}"'
    return _number_format(measure)


def _charts(book: Any, styles: _Styles, findings: Findings, charted: list[tuple[int, Measure]]) -> None:
    sheet = book.add_worksheet("Charts")
    _start(sheet, styles, "Charts", "The size of each segment, and the averages that matter most.", [80, 80])
    k = len(findings.segments)
    charts = [_bar_chart(book, k, "Rows", ["Summary", _HEADER_ROW + 1, 2, _HEADER_ROW + k, 2], "#,##0")]
    for row, measure in charted:
        cells = ["Profiles", row, _FIRST_SEGMENT_COLUMN, row, _FIRST_SEGMENT_COLUMN + k - 1]
        negative = any((average.value or 0) < 0 for average in measure.segments)
        charts.append(_bar_chart(book, k, measure.label, cells, _label_format(measure), negative))
    n_rows = 4 + 2 * k  # that a chart covers
    for place, chart in enumerate(charts):
        chart.set_size({"width": 560, "height": _ROW_PIXELS * n_rows - 10})
        sheet.insert_chart(_HEADER_ROW + place // 2 * n_rows, place % 2, chart)
    step = n_rows * max(1, _ROWS_ON_A_PAGE // n_rows)
    sheet.set_h_pagebreaks(list(range(_HEADER_ROW + step, _HEADER_ROW + (len(charts) + 1) // 2 * n_rows, step)))


def _bar_chart(book: Any, k: int, title: str, cells: list[Any], number_format: str, negative: bool = False) -> Any:
    chart = book.add_chart({"type": "bar"})
    chart.add_series(
        {
            "categories": ["Summary", _HEADER_ROW + 1, 1, _HEADER_ROW + k, 1],
            "values": cells,
            "points": [{"fill": {"color": palette.colour(cluster)}} for cluster in range(k)],
            "data_labels": {"value": True, "num_format": number_format},
            "gap": 45,
        }
    )
    # XlsxWriter takes a title such as "Yes!A1" for a reference to a cell.
    chart.set_title({"name": shortened(title.replace("!", "\u01c3")), "name_font": {"size": 12}})
    chart.set_y_axis({"reverse": True, "label_position": "low"})
    chart.set_x_axis({"visible": False, "major_gridlines": {"visible": False}, "min": None if negative else 0})
    chart.set_legend({"none": True})
    chart.set_chartarea({"border": {"color": palette.RULE}})
    return chart
