"""The wording of the decisions that preprocessing takes."""

from collections.abc import Iterator, Sequence

from kentroid.decisions import Decision, Remedy
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.encoders import (
    CategoricalEncoder,
    Encoder,
    LocationEncoder,
    OrdinalEncoder,
    VectorEncoder,
)
from kentroid.preprocessing.encoders.base import Scale
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.preprocessing.preprocessor import Encoded
from kentroid.text import counted, joined, listed, quoted, rounded

PLAIN_ZSCORES = Remedy("use plain z-scores of all values", "scale", "zscore")


def unreadable_cells(table: ParsedTable, name: str, count: int, position: int, line: int) -> Decision:
    """`position` and `line` are those of the first such cell."""
    cell = table.spellings[name].examples.get(position)
    return Decision(
        "unreadable_numbers",
        f"In {quoted(name)}, {counted(count, 'cell')} with no readable number counted as missing, "
        f"the first in row {line:,}.",
        columns=(name,),
        count=count,
        rows=(line,),
        example=quoted(cell) if cell else "",
        sets_aside=True,
    )


def missing_code(code: float, names: list[str], count: int, scale: Scale) -> Decision:
    where = f"{counted(count, 'cell')} of {listed(names, 4)}"
    if scale == "auto":
        remedy = Remedy("keep it as a number", "missing", [])
        message = f"Took {code:g} for a missing value in {where}."
        return Decision("missing_code", message, remedy, tuple(names), count, sets_aside=True)
    message = f"{code:g} may stand for a missing value in {where}, but this scale takes numbers as they are."
    remedy = Remedy("count it as missing", "missing", [int(code) if code.is_integer() else code])
    return Decision("possible_missing_code", message, remedy, tuple(names), count)


def encoder_decisions(encoders: Sequence[Encoder], scale: Scale) -> Iterator[Decision]:
    """How each kind of column was encoded."""

    def about(code: str, chosen: Sequence[Encoder], message: str, remedy: Remedy | None) -> Iterator[Decision]:
        names = tuple(name for encoder in chosen for name in encoder.columns)
        if names:
            yield Decision(code, message.replace("COLUMNS", listed(names, 6)), remedy, names, len(names))

    def of_kind(*kinds: type) -> list[Encoder]:
        return [encoder for encoder in encoders if isinstance(encoder, kinds)]

    scalars = [encoder for encoder in encoders if isinstance(encoder, ScalarEncoder)]
    own_units = Remedy("keep their units", "scale", "none")
    leave_out = Remedy("leave a column out", "exclude")
    if scale == "auto":
        scaled = [encoder for encoder in scalars if not encoder.indicator]
        yield from about("scaling", scaled, "Scaled COLUMNS to z-scores, so that units do not matter.", own_units)
        logged = [encoder for encoder in scalars if encoder.log_shift is not None]
        message = "Took logarithms of COLUMNS, where a few values dwarf the rest."
        yield from about("logarithm", logged, message, PLAIN_ZSCORES)
        indicators = [encoder for encoder in scalars if encoder.indicator]
        message = "Scaled COLUMNS by the range, since z-scores would inflate rare values."
        yield from about("indicator", indicators, message, PLAIN_ZSCORES)
    if scale in ("zscore", "minmax"):
        how = "to z-scores" if scale == "zscore" else "from 0 to 1"
        yield from about("scaling", of_kind(ScalarEncoder, VectorEncoder), f"Scaled COLUMNS {how}.", own_units)
    else:
        unscaled = of_kind(VectorEncoder) if scale == "auto" else of_kind(ScalarEncoder, VectorEncoder)
        message = "Used the numbers of COLUMNS as they are, with no scaling."
        yield from about("no_scaling", unscaled, message, Remedy("standardize them", "scale", "zscore"))
    message = "Clustered on the categories of COLUMNS, one-hot encoded."
    yield from about("categories", of_kind(CategoricalEncoder), message, leave_out)
    message = "Clustered on the answers of COLUMNS as steps of an ordered scale."
    yield from about("ordinal", of_kind(OrdinalEncoder), message, leave_out)
    message = "Took COLUMNS for places on the globe, with true distances."
    yield from about("location", of_kind(LocationEncoder), message, Remedy("treat them apart", "scale", "zscore"))
    filled = [encoder for encoder in encoders if encoder.fill is not None]
    yield from about("mean_fill", filled, "A missing value in COLUMNS takes the column's mean.", None)
    if weighted := [encoder for encoder in encoders if encoder.weight != 1]:
        weights = joined([f"{quoted(encoder.name)} by {encoder.weight:g}" for encoder in weighted])
        yield Decision("column_weights", f"Weighted {weights}.", columns=tuple(encoder.name for encoder in weighted))


class ExtremeValues:
    """Counts the rows that hold an extreme value, as the batches go by."""

    def __init__(self, encoders: Sequence[Encoder], table: ParsedTable) -> None:
        self._encoders = encoders
        self._table = table
        self._count = 0
        self._lines: list[int] = []
        self._examples: dict[str, str] = {}  # by column

    def add(self, rows: Encoded) -> None:
        if not rows.extreme.any():
            return
        self._count += int(rows.extreme.sum())
        self._lines = [*self._lines, *rows.batch.lines[rows.extreme][:10].tolist()][:10]
        for encoder, values in zip(self._encoders, rows.values, strict=True):
            beyond = encoder.is_extreme(values)
            if beyond is not None and beyond.any():
                example = _extreme_example(encoder, values[beyond.argmax(), 0], self._table.is_percent(encoder.name))
                self._examples.setdefault(encoder.name, example)

    def decisions(self) -> Iterator[Decision]:
        if self._count:
            message = (
                f"Found a value far beyond the rest in {counted(self._count, 'row')}, in {listed(self._examples, 4)}. "
                "Such a row is labelled and flagged as an outlier, but is left out of the means."
            )
            example = joined([example for example in self._examples.values() if example][:3])
            columns = tuple(self._examples)
            yield Decision("extreme", message, PLAIN_ZSCORES, columns, self._count, tuple(self._lines), example, True)


def _extreme_example(encoder: Encoder, value: float, is_percent: bool) -> str:
    if not (isinstance(encoder, ScalarEncoder) and encoder.usual):
        return ""
    shown, low, _, high = (f"{rounded(100 * x)}%" if is_percent else encoder.show(x) for x in (value, *encoder.usual))
    return f"{shown} in {quoted(encoder.name)} (otherwise {low} to {high})"
