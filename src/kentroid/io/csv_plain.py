"""Recognising a block of delimited text that Polars can parse as it stands. That is several times faster."""

from collections.abc import Sequence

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
    if quoted and b'"' in block:
        quotes = np.flatnonzero(text == _QUOTE)
        if not _enclose_cells(quotes, text, delimiter):
            return 0
        lengths = np.diff(quotes, prepend=0, append=len(text))
        is_end &= np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)  # only those outside the quotes
    cell_ends = np.flatnonzero(is_end)
    line_ends = cell_ends[width - 1 :: width]
    if len(cell_ends) != width * n_lines or (text[line_ends] != _LF).any():
        return 0
    if b"\r" in block and np.count_nonzero(text == _CR) != np.count_nonzero(text[line_ends - 1] == _CR):
        return 0
    line_starts = np.append(0, line_ends[:-1] + 1)
    if (line_ends - line_starts).max() > longest:
        return 0
    # A row is not empty if it has a visible character. One of these three places nearly always shows that.
    is_visible = _byte_set(range(ord("!"), ord("~") + 1)) & ~_byte_set([_QUOTE, ord(delimiter)])
    has_value = np.zeros(n_lines, bool)
    for places in (line_starts, line_starts + 1, line_ends - 2):
        has_value |= is_visible.take(text[places])
        if has_value.all():
            return n_lines
    return 0


def _enclose_cells(quotes: Indices, text: NDArray[np.uint8], delimiter: str) -> bool:
    """Whether the quotation marks pair up around whole cells. A doubled one closes a pair, and opens the next."""
    is_border = _byte_set([ord(delimiter), _LF, _CR, _QUOTE])
    before = text[quotes[0::2] - 1]  # before the first byte comes the last, which is a line feed
    after = text[quotes[1::2] + 1]
    return len(quotes) % 2 == 0 and bool(is_border.take(before).all() and is_border.take(after).all())


def _byte_set(members: Sequence[int]) -> NDArray[np.bool_]:
    table = np.zeros(256, bool)
    table[members] = True
    return table
