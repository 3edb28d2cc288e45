"""Recognising a block of delimited text that Polars can parse as it stands. That is several times faster."""

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Indices

_LF, _CR, _QUOTE = b'\n\r"'
_PIECE_BYTES = 1 << 20  # checked at a time, so that the arrays stay in the processor's cache


def count_plain_rows(block: bytes, delimiter: str, quoted: bool, width: int, longest: int) -> int:
    """The number of lines, if each is a row of `width` cells that is neither empty nor over `longest` bytes; else 0."""
    if width < 2 or delimiter == " " or not block.endswith(b"\n"):
        return 0
    n_rows = 0
    start = 0
    while start < len(block):
        stop = block.find(b"\n", start + _PIECE_BYTES) + 1 or len(block)
        if not (count := _count_in_piece(block[start:stop], delimiter, quoted, width, longest)):
            return 0
        n_rows += count
        start = stop
    return n_rows


def _count_in_piece(block: bytes, delimiter: str, quoted: bool, width: int, longest: int) -> int:
    text = np.frombuffer(block, np.uint8)
    is_end = text == _LF
    n_lines = int(np.count_nonzero(is_end))
    is_end |= text == ord(delimiter)
    cell_ends = np.flatnonzero(is_end)
    line_ends = cell_ends[width - 1 :: width]
    if len(cell_ends) != width * n_lines or (text[line_ends] != _LF).any():
        return 0
    if b"\r" in block and np.count_nonzero(text == _CR) != np.count_nonzero(text[line_ends - 1] == _CR):
        return 0
    if quoted and b'"' in block and not _quotes_enclose_cells(text, cell_ends):
        return 0
    line_starts = _starts(line_ends)
    if (line_ends - line_starts).max() > longest:
        return 0
    # A row is not empty if it has a visible character. One of these three places nearly always shows that.
    is_visible = np.zeros(256, bool)
    is_visible[ord("!") : ord("~") + 1] = True
    is_visible[[_QUOTE, ord(delimiter)]] = False
    has_value = np.zeros(n_lines, bool)
    for places in (line_starts, line_starts + 1, line_ends - 2):
        has_value |= is_visible.take(text[places])
        if has_value.all():
            return n_lines
    return 0


def _quotes_enclose_cells(text: NDArray[np.uint8], cell_ends: Indices) -> bool:
    """Whether each quotation mark is one of a pair around a whole cell, which then hides no delimiter or line break."""
    firsts = _starts(cell_ends)
    opens = text[firsts] == _QUOTE
    lasts = cell_ends[opens] - 1
    lasts -= text[lasts] == _CR
    closes = (text[lasts] == _QUOTE) & (lasts > firsts[opens])
    return bool(2 * np.count_nonzero(closes) == np.count_nonzero(text == _QUOTE))


def _starts(ends: Indices) -> Indices:
    return np.append(0, ends[:-1] + 1)
