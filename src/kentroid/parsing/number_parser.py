"""Reading cells of text as numbers, however they are spelt, and tallying the spellings that each column uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.io.cells import DIGITS, MISSING, NUMBER, SYMBOL, VALID_WITH, digits_of, normalized
from kentroid.parsing.dictionary import Dictionary
from kentroid.parsing.numbers import Flag, Numbers

MAX_WORDS = 30  # a column with more different words after its numbers, and no bare number, is text: addresses, say
MAGNITUDE = "k, M or bn"  # stands for all of them among a column's words
MAGNITUDES = {"k": 1e3, "K": 1e3, "M": 1e6, " million": 1e6, " Mio.": 1e6, "bn": 1e9, " billion": 1e9, " Mrd.": 1e9}
MAGNITUDES_OF_MONEY = {"m": 1e6, "B": 1e9, "b": 1e9}  # without a currency they are metres, sizes or flags

_OTHER_MARK = {".": ",", ",": "."}
_DOUBTFUL = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_PAIR_OF_OPTIONS = r"^(?:10|[1-9]),(?:10|[1-9])$"  # "1,2" may list two ticked boxes
_ZERO_WORD = r"^(?i:none|nil|(?:\p{Sc} ?)?[-–—]+(?: ?\p{Sc})?)$"  # noqa: RUF001
_WORD_AFTER = rf"^(?<number>{NUMBER})(?<after>[^0-9.,][^0-9]*(?:\p{{L}}[23])?|\.\s[^0-9]+)$"
_WORD_BEFORE = rf"^(?:[<>≤≥~≈]=?|[^0-9]*[ (])(?<number>-?(?:{SYMBOL})?{DIGITS}%?)(?<after>[^0-9]*)$"
_MAY_BE_NUMBER = rf"^\s*(?:[-+('.,0-9]|{SYMBOL}|{MISSING}\s*$|[^\x00-\x7f])"
_SOUTH_OR_WEST = r"^°?\s*[SW]$"
_THREE_DIGITS = r"^-?[1-9][0-9]{2}$"
_SURE_POINT = re.compile(r"\.(?:[0-9]{1,2}|[0-9]{4,})$|^-?0\.")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_PROBED_CELLS = 32  # of a plain column; one sure decimal point among them spares a look at the rest


@dataclass
class MarkVotes:
    """What one column of one file shows of its decimal mark."""

    sure: Counter[str] = field(default_factory=Counter)  # cells that make sense with one mark only
    pairs: int = 0  # those with a comma that could also be a list of two options
    three_digits: int = 0  # different whole numbers from 100 to 999
    doubtful: dict[str, str] = field(default_factory=dict)  # for each mark, a cell that makes sense either way

    @property
    def shows_a_mark(self) -> bool:
        return bool(self.sure.total() or self.doubtful)


@dataclass
class Spellings:
    """How the cells of one column are spelt, over the whole table."""

    bare: int = 0  # cells that hold a number, with no word
    worded: int = 0
    unreadable: int = 0
    zero_words: int = 0
    percents: int = 0
    lowest: float = np.inf
    symbols: set[str] = field(default_factory=set)
    words: dict[str, set[float]] = field(default_factory=dict)  # each word after a number, and some of its numbers
    examples: dict[int, str] = field(default_factory=dict)  # some unreadable cells, by position in the table
    marks: defaultdict[int, MarkVotes] = field(default_factory=lambda: defaultdict(MarkVotes))  # by file

    def add_plain(self, values: NDArray[np.float64]) -> int:
        """Count these numbers, and return how many they are."""
        count = len(values) - int(np.count_nonzero(np.isnan(values)))
        self.bare += count
        self.lowest = float(np.fmin.reduce(values, initial=self.lowest))
        return count


def parse_plain(columns: Iterable[pl.Series], spellings: dict[str, Spellings], file: int) -> dict[str, Numbers]:
    """Those of a batch's text columns that hold only plain numbers, with no doubtful mark. This is the fast path.

    Until a column proves that its point is a decimal mark, only whole numbers are plain.
    """
    by_type: dict[type[pl.DataType], list[pl.Series]] = defaultdict(list)
    for text in columns:
        if dtype := _plain_type(text, spellings[text.name].marks[file]):
            by_type[dtype].append(text)
    parsed = {}
    for dtype, texts in by_type.items():
        for text, numbers in zip(texts, pl.DataFrame(texts).cast(dtype, strict=False), strict=True):
            if text.null_count() != numbers.null_count():
                continue
            figures = numbers.to_numpy().astype(np.float64, copy=False)
            if not np.isinf(figures).any():
                tally = spellings[text.name]
                count = tally.add_plain(figures)
                tally.marks[file].sure["."] += count if dtype is pl.Float64 else 0
                parsed[text.name] = Numbers(figures)
    return parsed


def _plain_type(text: pl.Series, votes: MarkVotes) -> type[pl.DataType] | None:
    """The type that a column's cells would have if all were plain; None if its first cells rule that out."""
    if votes.sure["."] > votes.sure[","]:
        return pl.Float64
    probed = list(filter(None, text.head(_PROBED_CELLS).to_list()))
    if any(map(_SURE_POINT.search, probed)):
        return pl.Float64
    return pl.Int64 if all(map(_INTEGER.fullmatch, probed)) else None


def parse_column(cells: pl.Series, tally: Spellings, start: int, file: int) -> Numbers | None:
    """Any column of text, String or Enum, whose first cell is at position `start`. None if it holds no numbers."""
    texts = cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else cells
    if not tally.bare and not texts.str.contains(_MAY_BE_NUMBER).any():
        tally.unreadable += cells.count()
        return None
    dictionary = Dictionary.of(cells)
    counts = np.bincount(dictionary.codes, minlength=len(dictionary.distinct) + 1)[:-1]
    figures, flags = _parse_cells(normalized(dictionary.distinct), counts, tally, tally.marks[file])
    if len(tally.examples) < MAX_WORDS:
        for place in np.flatnonzero(flags & int(Flag.UNREADABLE))[:MAX_WORDS].tolist():
            tally.examples[start + int((dictionary.codes == place).argmax())] = dictionary.distinct[place]
    if not (tally.bare or tally.worded or tally.zero_words):
        return None
    return Numbers(dictionary.spread(figures, np.nan), dictionary.spread(flags, 0))


def _parse_cells(
    text: pl.Series, counts: NDArray[np.intp], tally: Spellings, votes: MarkVotes
) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """The figures and flags of different cells, which occur `counts` times each."""
    text = text.str.replace("[\u2212\u2013]", "-")
    is_bare = _matches(text, f"^{NUMBER}$")
    among_numbers = bool(tally.bare or is_bare.any())
    number, words = _split_words(text, is_bare, among_numbers, len(tally.words))
    figures, flags = _parse_digits(digits_of(number), counts, votes)
    readable = np.isfinite(figures)
    figures[~readable] = np.nan
    worded = readable & ~is_bare
    if worded.any():
        _apply_words(text, words, worded, figures, flags, tally)

    zero_words = _matches(text, _ZERO_WORD)
    unreadable = ~(readable | zero_words | _matches(text, f"^{MISSING}$"))
    percents = readable & _matches(number, "%")
    for flag, where in (
        (Flag.WORD, worded),
        (Flag.ZERO_WORD, zero_words),
        (Flag.UNREADABLE, unreadable),
        (Flag.PERCENT, percents),
    ):
        flags[where] |= np.uint8(flag)
    tally.bare += int(counts[readable & is_bare].sum())
    tally.worded += int(counts[worded].sum())
    tally.zero_words += int(counts[zero_words].sum())
    tally.unreadable += int(counts[unreadable].sum())
    tally.percents += int(counts[percents].sum())
    tally.lowest = float(np.fmin.reduce(figures, initial=tally.lowest))
    tally.symbols.update(number.filter(readable).str.extract(SYMBOL, 0).drop_nulls().unique())
    return figures, flags


def _split_words(
    text: pl.Series, is_bare: NDArray[np.bool_], among_numbers: bool, words_seen: int
) -> tuple[pl.Series, pl.Series]:
    """Each cell's one number, and the word after it; null where there is none.

    A word before a number counts only among bare numbers: "about 5" is 5 there, while "Shop 5" is a name.
    """
    number = text.set(pl.Series(~is_bare), None)
    words = text.clear(len(text))
    patterns = [_WORD_AFTER, _WORD_BEFORE] if among_numbers else [_WORD_AFTER]
    if among_numbers or words_seen <= MAX_WORDS:
        for pattern in patterns:
            found = (number.is_null() & text.str.contains(pattern)).arg_true()
            if len(found):
                parts = text.gather(found).str.extract_groups(pattern).struct
                number.scatter(found, parts["number"])
                words.scatter(found, parts["after"])
    return number, words


def _parse_digits(
    digits: pl.Series, counts: NDArray[np.intp], votes: MarkVotes
) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """Read each cell with the decimal mark that makes sense of it, and flag those that make sense with either."""
    figures = np.full(len(digits), np.nan)
    flags = np.zeros(len(digits), np.uint8)
    if not digits.count():
        return figures, flags
    doubtful = _matches(digits, _DOUBTFUL)
    valid = {mark: _matches(digits, pattern) for mark, pattern in VALID_WITH.items()}
    for mark, flag in ((",", Flag.DOUBTFUL_COMMA), (".", Flag.DOUBTFUL_POINT)):
        only_this = valid[mark] & ~valid[_OTHER_MARK[mark]]
        either = doubtful & _matches(digits, f"[{mark}]")
        readable = (valid[mark] & ~doubtful) | either
        bare = digits.filter(readable).str.replace_all(_OTHER_MARK[mark], "", literal=True)
        figures[readable] = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        flags[either] = flag
        votes.sure[mark] += int(counts[only_this].sum())
        if either.any():
            votes.doubtful.setdefault(mark, digits[int(either.argmax())])
    votes.three_digits += int(_matches(digits, _THREE_DIGITS).sum())
    votes.pairs += int(counts[_matches(digits, _PAIR_OF_OPTIONS)].sum())
    return figures, flags


def _apply_words(
    text: pl.Series,
    words: pl.Series,
    worded: NDArray[np.bool_],
    figures: NDArray[np.float64],
    flags: NDArray[np.uint8],
    tally: Spellings,
) -> None:
    """Apply the words that change a number, as in 2.50° S and 1.2M, and tally all of them."""
    after = words.filter(worded).fill_null("")
    rows = np.flatnonzero(worded)
    factors = after.replace_strict(MAGNITUDES, default=1.0, return_dtype=pl.Float64).to_numpy()
    of_money = after.replace_strict(MAGNITUDES_OF_MONEY, default=1.0, return_dtype=pl.Float64).to_numpy()
    factors = factors * np.where(_matches(text.filter(worded), r"\p{Sc}"), of_money, 1)
    multiplied = (factors > 1) & (abs(figures[rows]) < 1000)  # 2700K is a temperature
    figures[rows[multiplied]] *= factors[multiplied]
    flags[rows[multiplied]] = 0  # nobody puts a thousands mark in 1.234M
    southern = _matches(after, _SOUTH_OR_WEST)
    in_degrees = _matches(after, "°")
    figures[rows[southern & in_degrees]] *= -1
    flags[rows[southern & ~in_degrees]] |= np.uint8(Flag.SOUTH_OR_WEST)
    after = after.set(pl.Series(multiplied), MAGNITUDE)
    if len(tally.words) <= MAX_WORDS:
        pairs = pl.DataFrame({"word": after, "number": figures[worded]}).group_by("word", maintain_order=True)
        for word, numbers in pairs.agg(pl.col("number").unique().head(2)).head(MAX_WORDS + 1).iter_rows():
            tally.words.setdefault(word, set()).update(numbers)


def _matches(text: pl.Series, pattern: str) -> NDArray[np.bool_]:
    return text.str.contains(pattern).fill_null(False).to_numpy()
