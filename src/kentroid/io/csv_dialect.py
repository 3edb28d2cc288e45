"""Working out a delimited file's delimiter, and whether its quotation marks are quoting or text."""

import re
from collections import Counter

from kentroid.io.csv_records import Dialect, split_lines
from kentroid.io.input_file import TextFile

_DELIMITERS = "\t;|,"  # on a tie the comma loses, since it also turns up inside numbers


def find_delimiter(lines: list[str]) -> str:
    """The delimiter that gives most lines one and the same number of cells."""
    unquoted = re.sub(r'"[^"]*"', "0", "\n".join(lines))
    bare = [line.strip(" ") for line in unquoted.split("\n") if line.strip(" ")]

    def agreement(delimiter: str) -> float:
        counts = Counter(line.count(delimiter) for line in bare)
        alike = max((n_lines for count, n_lines in counts.items() if count), default=0)
        return (len(bare) - counts[0] + alike) / (2 * len(bare) or 1)

    best = max(_DELIMITERS, key=agreement)
    if agreement(best) >= 0.5:
        return best
    # Spaces delimit columns only between figures that are not groups of thousands.
    spaced = [line.split() for line in bare[len(bare) // 2 :] if re.search(r"\d +[-.\d]", line)]
    if 4 * len(spaced) <= len(bare):
        return ","
    thousands = all(re.fullmatch(r"\d{3}([.,]\d+)?", cell) for cells in spaced for cell in cells[1:])
    return "," if thousands and " " not in bare[0] else " "


def find_dialect(file: TextFile, delimiter: str, lines: list[str]) -> Dialect:
    """Quotation marks are text if some break the rules of quoting, and every line that has one is a whole row.

    Most programs write TSV without quoting, so there any stray mark counts. Elsewhere only a ditto mark does: a cell
    that is one quotation mark, which would swallow the rows up to the next. A quoted header settles it at once.
    """
    quoting = Dialect(delimiter)
    strict = f"^{quoting.strict_pattern}$"
    ditto = f'(?:^|{quoting.escaped})"(?:{quoting.escaped}|$)'
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    if not counts or delimiter == " " or not file.may_have_quotes:
        return quoting
    n_delimiters = counts.most_common(1)[0][0]
    header = next(line for line in lines if line.count(delimiter) == n_delimiters)
    if '"' in header and re.match(strict, header):
        return quoting
    stray = False
    for block in file.blocks(1 << 20):
        if b'"' not in block:
            continue
        marked = split_lines(block)
        marked = marked.filter(marked.str.contains('"', literal=True))
        n_found = marked.str.count_matches(delimiter, literal=True)
        is_title = (n_found == 0) & (marked.str.count_matches('"', literal=True) % 2 == 0)
        if not ((n_found == n_delimiters) | is_title).all():
            return quoting
        broken = marked.filter(~is_title & ~marked.str.contains(strict))
        stray |= len(broken) > 0 if delimiter == "\t" else broken.str.contains(ditto).any()
    return Dialect(delimiter, quoted=not stray)
