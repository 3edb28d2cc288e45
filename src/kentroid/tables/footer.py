"""Finding the rows that are not data on a page that a person laid out: totals and footnotes."""

import re

import numpy as np
import polars as pl

from kentroid.tables.cells import Numbers

_LAST_ROWS = 12
_SUM = (
    r"(?:grand |sub-?)?(?:totals?|totale|totaal|totalt|sum|summe|suma|somme|gesamt\w*|insgesamt"
    r"|итого|всего|合計|合计|总计)"
)
_SUMMARY = re.compile(rf"(?i)(?:{_SUM}|average|mean|median|overall|all)\b[\s:]*(?P<rest>.*)")
_TOTAL = rf"(?i)\b{_SUM}\b"
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?|quelle|generated|exported|copyright|end of)\b|[*#©`†]|\(?\d+ rows")


class Footer:
    """Keeps each column's running total, to know a totals row by its figures as well as by its label."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._rows = 0

    def add(self, cells: pl.DataFrame, numbers: dict[str, Numbers]) -> None:
        self._rows += cells.height
        with np.errstate(over="ignore", invalid="ignore"):
            for name, column in numbers.items():
                self._sums[name] = self._sums.get(name, 0.0) + float(np.nansum(column.values))

    def length(self, cells: pl.DataFrame, numbers: dict[str, Numbers], after_gap: np.ndarray) -> int:
        """How many of the last rows are not data. All of the file, with these last `cells`, has been added."""
        numeric = [name for name, column in numbers.items() if np.isfinite(column.values).sum() > len(column.strays)]
        values = np.array([numbers[name].values[-_LAST_ROWS:] for name in numeric]).T
        above = np.array([self._sums[name] for name in numeric])
        length = 0
        for back in range(1, min(_LAST_ROWS, cells.height - 1) + 1 if numeric else 0):
            row = {name: str(cell).strip() for name, cell in cells.row(-back, named=True).items() if cell is not None}
            texts = [text for name, text in row.items() if text and name not in numeric]
            figures = values[-back]
            above = above - np.nan_to_num(figures)
            filled = {name: text for name, text in row.items() if text}
            if np.isnan(figures).all() and len(filled) <= max(1, cells.width // 2) < cells.width:
                name, text = next(iter(filled.items()), ("", ""))
                misplaced = name in numeric and len(text) > 12
                if _FOOTNOTE.match(text) or misplaced or after_gap[-back] or length == back - 1 > 0 < len(text) - 30:
                    length = back
                continue
            labels = texts + [text for name, text in filled.items() if name in numeric and text[0].isalpha()]
            if not self._is_summary(labels, figures, above, self._rows - back, cells.width - len(numeric)):
                break
            length = back
        return length

    @staticmethod
    def _is_summary(labels: list[str], figures: np.ndarray, above: np.ndarray, rows: int, text_columns: int) -> bool:
        present = np.isfinite(figures) & (figures != 0)
        with np.errstate(all="ignore"):
            sums = int(np.isclose(figures, above, rtol=1e-3, atol=0)[present].sum())
            means = int(np.isclose(figures, above / rows, rtol=0.02, atol=0)[present].sum())
        label = next(filter(None, map(_SUMMARY.match, labels)), None)
        if label is None:
            return rows >= 5 and sums == present.sum() >= 2
        # A firm may be called Total: the label counts alone only where the row's other text cells are empty.
        return sums + means > 0 or (not label["rest"] and len(labels) == 1 != text_columns) or not present.any()


def inner_totals(cells: pl.DataFrame, numbers: dict[str, Numbers]) -> dict[int, str]:
    """The rows, anywhere in a whole table, that are labelled as totals and do add up those above them, or all."""
    labels: dict[int, str] = {}
    for name, column in numbers.items():
        if len(column.strays) and cells[name].dtype == pl.String:
            found = cells[name].str.contains(_TOTAL).fill_null(False)
            labels = dict(zip(found.arg_true(), cells[name].filter(found), strict=True)) | labels
    numeric = [column.values for column in numbers.values() if np.isfinite(column.values).sum() > len(column.strays)]
    if not (labels and numeric):
        return {}
    rows, values = np.array(sorted(labels)), np.nan_to_num(np.column_stack(numeric))
    figures, values[rows] = values[rows], 0
    with np.errstate(all="ignore"):
        running = values.cumsum(axis=0)
        sections = np.diff(running[rows], axis=0, prepend=0)
        sums = np.isclose(figures, sections, rtol=1e-3, atol=0) | np.isclose(figures, running[-1], rtol=1e-3, atol=0)
    present = figures != 0
    return {
        row: labels[row]
        for row in rows[2 * (sums & present).sum(axis=1) >= np.maximum(present.sum(axis=1), 1)].tolist()
    }
