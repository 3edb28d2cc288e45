"""Statistics of the rows that share a key."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.io.cells import clean_text
from kentroid.parsing.dictionary import Dictionary

_LONGEST_MISSING = 7  # bytes; only short text can be a word for a missing value
_TOTAL_DIGITS = 14  # that are sure, counted from the sum of the absolute values
_EXACT_POWERS = 22  # of ten, in float64


class Groups:
    """The rows of each key, in the order in which the keys first occur. A statistic of no values is NaN."""

    def __init__(self, cells: pl.Series) -> None:
        written = Dictionary.of(cells)
        cleaned = _cleaned(written.distinct)
        if cleaned.equals(written.distinct):
            self.keys, codes = written
        else:
            self.keys, merged = Dictionary.of(cleaned)
            codes = written.spread(merged, len(self.keys))
        self._codes = codes.astype(np.intp)  # the rows with no key make one more group, which is dropped
        self._n_codes = len(self.keys) + 1
        self.sizes = np.bincount(self._codes, minlength=self._n_codes)[:-1]

    def count(self, values: Floats) -> NDArray[np.intp]:
        return self.sizes - np.bincount(self._codes[np.isnan(values)], minlength=self._n_codes)[:-1]

    @np.errstate(over="ignore")
    def total(self, values: Floats) -> Floats:
        """The sums as they would be in decimal arithmetic, so that 19.99 + 5.01 - 25 is 0.

        The leading bits of the values add up exactly, and the rest are added apart (Rump, Ogita and Oishi, 2008).
        """
        present = np.where(np.isnan(values), 0, values)
        magnitudes = self._sums(abs(present))
        bound = 4 * magnitudes.sum()
        leading = (present + bound) - bound if np.isfinite(bound) else present
        totals = _rounded(self._sums(leading) + self._sums(present - leading), magnitudes)
        return np.where(self.count(values) > 0, totals, np.nan)

    def _sums(self, values: Floats) -> Floats:
        return np.bincount(self._codes, values, self._n_codes)[:-1].astype(np.float64, copy=False)

    def maximum(self, values: Floats) -> Floats:
        maxima = np.full(self._n_codes, np.nan)
        np.fmax.at(maxima, self._codes, values)
        return maxima[:-1]

    def mode(self, answers: Dictionary) -> pl.Series:
        """The commonest answer; on a tie, the first in the dictionary."""
        width = len(answers.distinct) + 1
        pairs = self._codes * width + answers.codes
        if self._n_codes * width <= len(pairs):  # a table of all pairs is small, and faster than sorting
            table = np.bincount(pairs, minlength=self._n_codes * width).reshape(-1, width)
            table[:, -1] = 0
            best = np.where(table.any(axis=1), table.argmax(axis=1), width - 1)
        else:
            pairs, counts = np.unique(pairs, return_counts=True)
            groups, codes = np.divmod(pairs, width)
            counts[codes == width - 1] = 0
            least = np.full(self._n_codes, width - 1)
            np.minimum.at(least, groups, codes - counts * width)  # by count, and then by code
            best = least % width
        return answers.distinct.extend_constant(None, 1).gather(best[:-1])


@np.errstate(divide="ignore")
def _rounded(totals: Floats, magnitudes: Floats) -> Floats:
    """Totals without the digits that come from storing decimal fractions in binary."""
    decimals = _TOTAL_DIGITS - np.ceil(np.log10(magnitudes))
    scale = 10 ** decimals.clip(0, _EXACT_POWERS)
    return np.where(decimals <= _EXACT_POWERS, np.rint(totals * scale) / scale + 0.0, totals)  # + 0.0 turns -0 into 0


def _cleaned(keys: pl.Series) -> pl.Series:
    """Keys without padding, and null for those that say there is none."""
    if keys.dtype != pl.String:
        return keys.fill_nan(None) if keys.dtype.is_float() else keys
    text = keys.str.strip_chars()
    return text.set((text.str.len_bytes() <= _LONGEST_MISSING) & clean_text(text).is_null(), None)
