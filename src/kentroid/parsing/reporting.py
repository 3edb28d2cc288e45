"""The wording of the decisions about how numbers are written."""

from collections.abc import Iterator

from kentroid.decisions import Decision, Remedy
from kentroid.parsing.formats import ColumnFormat, sure_mark
from kentroid.parsing.number_parser import MAGNITUDE, Spellings
from kentroid.text import counted, listed, quoted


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
