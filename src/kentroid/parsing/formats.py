"""Deciding, from all of a column's cells, what kind of values it holds and how its numbers are written."""

import re
from dataclasses import dataclass, field
from typing import Literal, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.decisions import OptionError, Remedy
from kentroid.io import is_vector
from kentroid.parsing.dates import DateOrder, date_orders, is_date_type
from kentroid.parsing.number_parser import MAGNITUDE, MAX_WORDS, MarkVotes, Spellings
from kentroid.parsing.numbers import Conventions, Flag, Numbers
from kentroid.parsing.scan import Scan
from kentroid.text import quoted

Kind = Literal["number", "text", "date", "vector"]

_FLAG_OR_HEMISPHERE = re.compile(r"°?\s*[NSEW]|\s+\(?[a-z]\)?|\W*")


@dataclass
class ColumnFormat:
    """How one column is read."""

    kind: Kind = "number"
    conventions: Conventions = field(default_factory=Conventions)
    decimal_marks: list[str] = field(default_factory=list)  # for each file
    date_order: DateOrder = "dmy"
    doubt: OptionError | None = None  # to be raised if the column is clustered on

    @property
    def thousands_flags(self) -> NDArray[np.uint8]:
        """For each file, the doubtful mark that separates thousands."""
        flags = [Flag.DOUBTFUL_POINT if mark == "," else Flag.DOUBTFUL_COMMA for mark in self.decimal_marks]
        return np.array(flags, np.uint8)


def decide_formats(scan: Scan, columns: list[str]) -> dict[str, ColumnFormat]:
    # A saved model may read any column of text as numbers, so each is given its decimal mark.
    decided = {name: _format_of(scan, scan.sample.cells[name]) for name in columns}
    numeric = [name for name, form in decided.items() if form.kind == "number"]
    for index, file in enumerate(scan.source.files):
        votes = {name: scan.spellings[name].marks[index] for name in decided}
        given = scan.source.options.decimal
        marks_in_file = {given} if given else set(filter(None, (sure_mark(votes[n]) for n in numeric)))
        for name, form in decided.items():
            mark = given or _decimal_mark(votes[name], file.delimiter, marks_in_file)
            form.decimal_marks.append(mark or ".")
            if mark is None and form.kind == "number":
                form.doubt = _doubtful_mark_error(file.name, name, votes[name])
            if form.kind == "number" and _lists_options(votes[name], file.delimiter, marks_in_file):
                form.kind = "text"
    return decided


def _format_of(scan: Scan, cells: pl.Series) -> ColumnFormat:
    if not scan.other_cells[cells.name] and _holds_numbers(scan.spellings[cells.name]):
        return ColumnFormat("number")
    if is_vector(cells.dtype):
        return ColumnFormat("vector")
    orders = date_orders(cells)
    if not orders:
        return ColumnFormat("text")
    given = None if is_date_type(cells.dtype) else scan.source.options.dates
    form = ColumnFormat("date", date_order=cast(DateOrder, given or orders[0]))
    if len(orders) > 1 and not given:
        problem = f"The dates in {quoted(cells.name)} could have the day or the month first."
        form.doubt = OptionError(problem, Remedy("say which", "dates", "dmy", "mdy"))
    return form


def _holds_numbers(spellings: Spellings) -> bool:
    """Whether a column is one of numbers. It may hold a few stray cells, or a few words for "no answer"."""
    numbers = spellings.bare + spellings.worded
    strays = {cell.casefold() for cell in spellings.examples.values()}
    no_answer = 0 < len(strays) <= 3 and not re.search("[0-9]", "".join(strays))  # "3-5" is an answer
    few_strays = 10 * spellings.unreadable <= numbers or (no_answer and spellings.unreadable < numbers)
    return few_strays and (spellings.bare > spellings.worded or _has_one_unit(spellings))


def _has_one_unit(spellings: Spellings) -> bool:
    """Whether the words after a column's numbers leave them comparable, unlike 500 g and 1.2 kg.

    Words that each go with one number are labels, as in "0 - Never". Single letters are status flags.
    """
    words = spellings.words
    if len(words) > MAX_WORDS:
        return False
    are_labels = MAGNITUDE not in words and all(len(numbers) == 1 for numbers in words.values())
    singulars = {word.strip().casefold().removesuffix("s") for word in words}
    return are_labels or len(singulars) == 1 or all(map(_FLAG_OR_HEMISPHERE.fullmatch, words))


def sure_mark(votes: MarkVotes) -> str | None:
    """The decimal mark that a column's own cells prove. Cells such as "1,2" prove nothing, as they may be lists."""
    if votes.sure[","] > max(votes.sure["."], votes.pairs):
        return ","
    return "." if votes.sure["."] else None


def _lists_options(votes: MarkVotes, delimiter: str | None, marks_in_file: set[str]) -> bool:
    """Whether cells such as "1,2" list ticked options: so they do where nothing else hints at decimal commas."""
    return votes.pairs > votes.sure["."] and delimiter in (",", None) and "," not in marks_in_file


def _decimal_mark(votes: MarkVotes, delimiter: str | None, marks_in_file: set[str]) -> str | None:
    """A column's decimal mark in one file; None if its numbers could be read either way.

    Its own cells decide. Only if they cannot do the file's other columns, and last the delimiter.
    """
    if own := sure_mark(votes):
        return own
    if votes.pairs:
        return ","
    if not votes.doubtful:
        return "."
    if votes.three_digits >= 2 and len(votes.doubtful) == 1:  # 450 and 730 beside 1.125: only the large have a mark
        return "." if "," in votes.doubtful else ","
    if len(marks_in_file) == 1:
        return next(iter(marks_in_file))
    if delimiter in (",", None) or (delimiter != ";" and "," not in votes.doubtful):
        return "."
    return None


def _doubtful_mark_error(file: str, column: str, votes: MarkVotes) -> OptionError:
    cell = next(iter(votes.doubtful.values()))
    problem = f"In {file}, column {quoted(column)}, {cell} could have a decimal mark or a thousands mark."
    return OptionError(problem, Remedy("name the decimal mark", "decimal", ".", ","))


def conventions_of(name: str, spellings: Spellings, sample: Numbers, rows: int) -> Conventions:
    letters = {word.strip() for word in spellings.words}
    return Conventions(
        percent_as_fraction=_percent_is_fraction(sample),
        zero_words=_zero_words_are_zero(spellings, sample, rows),
        hemispheres=letters in ({"N", "S"}, {"E", "W"}) or bool(re.search(r"(?i)\b(lat|lon|lng)", name)),
    )


def _percent_is_fraction(sample: Numbers) -> bool:
    """58% is 0.58, unless the column's bare numbers are themselves percentages: 61 beside 58%."""
    sizes = abs(sample.figures)
    percent = sample.flagged(Flag.PERCENT) & (sizes > 0)
    if not percent.any():
        return not (sizes > 1.5).any()  # this matters only for new rows, which may have the sign
    bare = sizes[~percent & (sizes > 0)]
    return not len(bare) or bool(np.median(bare) < np.median(sizes[percent]) / 10)


def _zero_words_are_zero(spellings: Spellings, sample: Numbers, rows: int) -> bool:
    """A dash or "none" is zero in a count or an amount that has no other way to say so.

    The values must come near zero, or else the dashes must be too many to pass for missing measurements.
    """
    values = sample.figures[~np.isnan(sample.figures)]
    if not (spellings.zero_words and spellings.lowest > 0 and len(values)):
        return False
    share = spellings.zero_words / rows
    is_money = bool(spellings.symbols - {"%"})
    is_count = spellings.lowest == 1 and bool((values % 1 == 0).all())
    comes_near_zero = 15 * values.min() <= values.max()
    return bool(comes_near_zero or share >= (0.1 if is_money or is_count else 0.25))
