"""Reading cells as numbers, however they are spelt."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.tables.words import quoted

_BLANK = (
    r"(?i:|n/?a|n\.a\.?|n\.?d\.?|k\.a\.|-?nan|nat|null|none|nil|missing|unknown|<na>|\\n|\?+|[-–—]+|\.+|:"  # noqa: RUF001
    r"|#(?:n/[av]|[a-z/0]+[!?]|#+))"
)
_SIGN = r"(?:[A-Z]{0,2}\p{Sc}|%|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|[Kk]r\.?|Rs\.?|zł|Kč|円|元)"
_DIGITS = r"(?:[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]*)?|[.,]?[0-9][0-9.,]*)(?:[eE][+-]?[0-9]+)?"  # noqa: RUF001
_SIGNED = rf"(?:{_SIGN} ?)?{_DIGITS}(?: ?{_SIGN})?"
_NUMBER = rf"'?(?:[+-]? ?{_SIGNED}|{_SIGN} ?[+-] ?{_DIGITS}|{_SIGNED}-|\({_SIGNED}\)|{_SIGN} ?\({_DIGITS}\))"
_HOPEFUL = rf"^[\s\x00]*(?:{_BLANK}|{_NUMBER})[\s\x00]*$|[^\x00-\x7f]"  # any other cell is plainly text
# Digits and marks that make sense with each decimal mark. Groups of two are the Indian way.
_VALID = {
    ".": r"^[+-]?(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?$",
    ",": r"^[+-]?(?:[0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]*)?(?:[eE][+-]?[0-9]+)?$",
}
_EITHER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_OTHER = {".": ",", ",": "."}
_NOWHERE = np.empty(0, np.intp)


@dataclass(frozen=True)
class Numbers:
    """One column of cells, read as numbers."""

    values: NDArray[np.float64]  # NaN where a cell holds no number
    strays: NDArray[np.intp] = field(default_factory=_NOWHERE.copy)  # cells that are neither a number nor blank
    signs: frozenset[str] = frozenset()  # currency and percent signs that were dropped

    def take(self, rows: NDArray[np.intp]) -> "Numbers":
        strays = np.flatnonzero(np.isin(rows, self.strays)) if len(self.strays) else self.strays
        return Numbers(self.values[rows], strays, self.signs)


@dataclass
class Marks:
    """The decimal mark of each column of one file, learnt as its pieces are read."""

    source: str
    separator: str = ","
    given: str | None = None
    known: dict[str, str] = field(default_factory=dict)
    grouped: dict[str, str] = field(default_factory=dict)  # for a column that rests on other evidence, one of its cells

    @property
    def usual(self) -> str:
        """The mark that this file mostly uses."""
        marks = list(self.known.values())
        return self.given or ("," if 2 * marks.count(",") > len(marks) else ".")

    def learn(self, digits: dict[str, pl.Series]) -> None:
        """Settle each column by its own cells, else by the file's other columns, else by the separator."""
        unsure = {}
        for name, cells in digits.items():
            if self.given or (name in self.known and name not in self.grouped):
                continue
            marked = cells.filter(cells.str.contains("[.,]"))
            either = marked.str.contains(_EITHER)
            plain = marked.filter(~either)
            votes = {mark: int(plain.str.contains(valid).sum()) for mark, valid in _VALID.items()}
            if any(votes.values()):
                mark = max(votes, key=votes.__getitem__)
                if self.known.setdefault(name, mark) != mark:
                    raise self._ambiguous(name, self.grouped[name])
                self.grouped.pop(name, None)
            elif either.any() and name not in self.known:
                unsure[name] = marked.filter(either)
        evidence = set(self.known.values())
        for name, cells in unsure.items():
            commas = cells.filter(cells.str.contains(",", literal=True))
            example = (commas if len(commas) else cells)[0]
            if len(evidence) == 1:
                self.known[name] = next(iter(evidence))
            elif self.separator == "," or (self.separator != ";" and commas.is_empty()):
                self.known[name] = "."
            else:
                raise self._ambiguous(name, example)
            self.grouped[name] = example

    def _ambiguous(self, name: str, cell: str) -> InputError:
        return InputError(
            f"In {self.source}, column {quoted(name)}, {cell} could have a decimal mark or a thousands mark. "
            "Say which mark is the decimal one, with --decimal . or --decimal ,"
        )


def tidy(cells: pl.Series) -> pl.Series:
    """Text without padding or typographic forms, and null where it means that there is no value."""
    text = cells.str.normalize("NFKC") if cells.str.contains(r"[^\x00-\x7f]").any() else cells
    text = text.str.strip_chars(" \t\r\n\x00\u200b\ufeff")
    return text.set(text.str.contains(f"^{_BLANK}$").fill_null(False), None)


def is_number(cells: pl.Series) -> pl.Series:
    """Which tidy cells spell a number, with either decimal mark."""
    digits = _digits(cells)
    return (digits.str.contains(_VALID["."]) | digits.str.contains(_VALID[","])).fill_null(False)


def read_numbers(cells: pl.DataFrame, marks: Marks) -> dict[str, Numbers]:
    """Read every column of numbers or text as numbers."""
    readable = [name for name, dtype in cells.schema.items() if dtype.is_numeric() or dtype in (pl.String, pl.Null)]
    plain = cells[readable].cast(pl.Float64, strict=False)
    columns = {name: _Column(cells[name], plain[name]) for name in readable}
    # A file of plain numbers needs no study of its marks, unless semicolons hint that a point may part thousands.
    if marks.separator == ";" or marks.known or marks.given or any(column.marked for column in columns.values()):
        marks.learn({name: column.digits for name, column in columns.items() if column.mostly_digits})
    return {name: column.numbers(marks.known.get(name, marks.given or ".")) for name, column in columns.items()}


class _Column:
    """One column on its way from cells to numbers. Only the cells that are not plain numbers take the slow road."""

    def __init__(self, cells: pl.Series, plain: pl.Series) -> None:
        self.digits, self.values = cells, plain
        self.filled = _NOWHERE  # the cells that are neither plain nor blank
        self.signs: frozenset[str] = frozenset()
        self.mostly_digits = cells.dtype == pl.String
        self.marked = False  # whether any cell has a comma, or several points
        if plain.null_count() > cells.null_count():
            self._respell(cells, (plain.is_null() & cells.is_not_null()).arg_true())

    def _respell(self, cells: pl.Series, odd: pl.Series) -> None:
        hopeful = cells.gather(odd).str.contains(_HOPEFUL)
        odd, words = odd.filter(hopeful), odd.filter(~hopeful)
        text = tidy(cells.gather(odd))
        digits = _digits(text)
        self.filled = words.append(odd.filter(text.is_not_null())).sort().to_numpy().astype(np.intp)
        self.digits = pl.select(pl.when(self.values.is_not_null()).then(cells)).to_series().scatter(odd, digits)
        self.mostly_digits = self.digits.count() > len(self.filled) - digits.count()
        if digits.count():
            self.signs = frozenset(text.filter(digits.is_not_null()).str.extract(_SIGN, 0).drop_nulls().unique())
            self.values = self.digits.cast(pl.Float64, strict=False)
            self.marked = self.mostly_digits and self.values.count() < self.digits.count()

    def numbers(self, mark: str) -> Numbers:
        simple = self.digits.dtype != pl.String or (mark == "." and not self.marked)
        values = (self.values if simple else _with_mark(self.digits, mark)).to_numpy()
        strays = self.filled[np.isnan(values[self.filled])]
        if (infinite := np.isinf(values)).any():
            strays = np.union1d(strays, np.flatnonzero(infinite))
            values = np.where(infinite, np.nan, values)
        return Numbers(values, strays, self.signs)


def _digits(text: pl.Series) -> pl.Series:
    """The minus sign, digits and marks of each tidy cell that looks like a number; null for the others."""
    text = text.str.replace("[\u2212\u2013]", "-")
    like = text.str.contains(f"^{_NUMBER}$").fill_null(False)
    if not like.any() or not text.filter(like).str.contains("[^0-9.,-]|-$").any():
        return text.set(~like, None)
    cell = pl.first()
    bare = cell.str.extract(_DIGITS, 0).str.replace_all("[ '\u2019]", "")
    negative = cell.str.contains(r"^[^0-9]*[-(]|-$")
    return text.to_frame().select(pl.when(like & negative).then("-" + bare).when(like).then(bare)).to_series()


def _with_mark(digits: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark. A cell that makes sense only with the other mark is read with that one."""

    def read(decimal: str) -> pl.Expr:
        bare = pl.first().str.replace_all(_OTHER[decimal], "", literal=True).str.replace(",", ".", literal=True)
        return pl.when(pl.first().str.contains(_VALID[decimal])).then(bare.cast(pl.Float64, strict=False))

    if not digits.str.contains(_OTHER[mark], literal=True).any():
        return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return digits.to_frame().select(pl.coalesce(read(mark), read(_OTHER[mark]))).to_series()
