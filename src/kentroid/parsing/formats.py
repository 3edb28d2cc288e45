"""Deciding, from all of a column's cells, what kind of values it holds and how its numbers are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.parsing.dates import DateOrder
from kentroid.parsing.number_parser import MAGNITUDE, MAX_WORDS, MarkVotes, Spellings
from kentroid.parsing.numbers import Conventions, Flag, Numbers
from kentroid.text import counted, listed, quoted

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


def holds_numbers(spellings: Spellings) -> bool:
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


def lists_options(votes: MarkVotes, delimiter: str | None, marks_in_file: set[str]) -> bool:
    """Whether cells such as "1,2" list ticked options: so they do where nothing else hints at decimal commas."""
    return votes.pairs > votes.sure["."] and delimiter in (",", None) and "," not in marks_in_file


def decimal_mark(votes: MarkVotes, delimiter: str | None, marks_in_file: set[str]) -> str | None:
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


def doubtful_mark_error(file: str, column: str, votes: MarkVotes) -> OptionError:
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
    percent = sample.flagged(Flag.PERCENT)
    sizes = abs(sample.figures)
    bare = sizes[~percent & (sizes > 0)]
    signed = sizes[percent & (sizes > 0)]
    if not len(bare):
        return True
    if not len(signed):
        return bool(bare.max() <= 1.5)  # this matters only for new rows, which may have the sign
    return bool(np.median(bare) < np.median(signed) / 10)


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


def spelling_decisions(
    spellings: dict[str, Spellings], formats: dict[str, ColumnFormat], delimiters: list[str | None]
) -> Iterator[Decision]:
    """What was made of the marks, symbols and words in these columns of numbers."""
    if commas := tuple(name for name in spellings if "," in formats[name].decimal_marks):
        remedy = Remedy("read decimal points", "decimal", ".")
        yield Decision("decimal_comma", f"Read decimal commas in {listed(commas, 4)}.", remedy, commas)
    if signed := tuple(name for name, tally in spellings.items() if tally.symbols - {"%"}):
        symbols = sorted({symbol for name in signed for symbol in spellings[name].symbols} - {"%"})
        yield Decision("currency", f"Read {listed(signed, 4)} as numbers, without {listed(symbols)}.", None, signed)
    fractions = tuple(n for n, t in spellings.items() if t.percents and formats[n].conventions.percent_as_fraction)
    if fractions:
        message = f"Read the percentages in {listed(fractions, 4)} as fractions: 58% is 0.58."
        yield Decision("percent", message, None, fractions)
    if worded := tuple(name for name, tally in spellings.items() if tally.worded):
        count = sum(spellings[name].worded for name in worded)
        message = f"In {listed(worded, 4)}, took the number from {counted(count, 'cell')} with a word or sign attached."
        words = {word.strip() for name in worded for word in spellings[name].words} - {"", MAGNITUDE}
        example = f"before {listed(sorted(words), 4)}" if words else ""
        yield Decision("attached_words", message, Remedy("leave a column out", "exclude"), worded, count, (), example)
    for name, tally in spellings.items():
        yield from _column_decisions(name, tally, formats[name], delimiters)


def _column_decisions(
    name: str, tally: Spellings, form: ColumnFormat, delimiters: list[str | None]
) -> Iterator[Decision]:
    leave_out = Remedy("leave the column out", "exclude", [name])
    for file, votes in tally.marks.items():
        mark = form.decimal_marks[file]
        if not votes.doubtful or sure_mark(votes):
            continue
        found, cell = next(iter(votes.doubtful.items()))
        if found != mark or delimiters[file] == ";":  # elsewhere a decimal point is no surprise
            role = "the decimal mark" if found == mark else "a thousands mark"
            remedy = Remedy("read it the other way", "decimal", "," if mark == "." else ".")
            yield Decision(
                "guessed_mark", f"Read {found!r} in {quoted(name)} as {role}.", remedy, (name,), example=cell
            )
            break
    if MAGNITUDE in tally.words:
        yield Decision(
            "magnitudes", f"In {quoted(name)}, multiplied out {MAGNITUDE}: 1.2k is 1,200.", leave_out, (name,)
        )
    if len(tally.symbols) > 1:
        message = f"{quoted(name)} mixes {listed(sorted(tally.symbols))}, with no conversion."
        yield Decision("mixed_symbols", message, leave_out, (name,))
    if tally.zero_words:
        cells = f"{counted(tally.zero_words, 'cell')} with a dash or 'none'"
        if form.conventions.zero_words:
            message = f"In {quoted(name)}, read {cells} as zero, since the column has no other zero."
            undo = Remedy("read them as missing", "missing", ["-"])
        else:
            message = f"In {quoted(name)}, read {cells} as missing, and not as zero."
            undo = None
        yield Decision("zero_words", message, undo, (name,), tally.zero_words)
