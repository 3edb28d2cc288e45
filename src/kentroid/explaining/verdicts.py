"""Two plain questions about a clustering: are its segments separated, and are they repeatable?"""

from kentroid.core.types import Floats, Ints
from kentroid.engine import Options
from kentroid.fitting import ColumnSpec, TableFit
from kentroid.fitting.sample import TrainingSample
from kentroid.fitting.validation import REFITS, Separation, separation, stability
from kentroid.text import joined
from kentroid.views.findings import Verdict

_MOST_SEGMENTS = 100
_ROWS_PER_SEGMENT = 4
_REPEATABLE = 0.85  # adjusted Rand indices
_PARTLY_REPEATABLE = 0.6


def verdicts(
    points: Floats, weights: Floats | None, labels: Ints, fit: TableFit, columns: list[ColumnSpec], options: Options
) -> tuple[Verdict, Verdict]:
    """Whether the segments are separated, and whether they are repeatable, by a random sample of their rows."""
    k = len(fit.centers.values)
    rows = TrainingSample(points, weights, columns)
    if k == 1:
        return (Verdict("not applicable", "There is only one segment.", ""),) * 2
    if k > _MOST_SEGMENTS or len(rows) < _ROWS_PER_SEGMENT * k:
        reason = f"It takes four rows or more for each segment, and at most {_MOST_SEGMENTS} segments."
        return (Verdict("not applicable", "Not tested.", reason),) * 2

    separated = _separated(separation(rows.trimmed(k, options), fit.centers, options))
    if options.limited:
        reason = "Size limits tie each row's segment to all the other rows."
        return separated, Verdict("not applicable", "Not tested.", reason)
    counted_labels = labels if weights is None else labels[weights > 0]
    return separated, _repeatable(stability(rows, counted_labels, fit.centers, options))


def _separated(found: Separation) -> Verdict:
    answer = found.answer()
    if answer == "yes":
        fullest = found.densities.max()
        evidence = f"Even the fullest border is only {fullest:.0%} as crowded as the centres beside it."
        if fullest < 0.005:
            evidence = "Next to no rows lie on the borders between them."
        return Verdict(answer, "The segments are separated by real gaps.", evidence)
    if answer == "no":
        evidence = (
            "Their borders are about as crowded as those in one cloud that is cut up. Slices can still be useful."
        )
        return Verdict(answer, "The segments are slices of a continuum.", evidence)

    groups = found.groups()
    if len(groups) == 1:
        evidence = f"The emptiest border is {found.densities.min():.0%} as crowded as the centres beside it."
        return Verdict(answer, "The rows thin out between segments, but too little to be sure of a gap.", evidence)
    first, *rest = (joined(list(map(str, group))) for group in groups if len(group) > 1)
    evidence = f"Segments {first} run into each other" + "".join(f"; so do {names}" for names in rest)
    return Verdict(answer, f"Real gaps divide the segments into {len(groups)} groups.", f"{evidence}.")


def _repeatable(agreement: float) -> Verdict:
    evidence = (
        f"Fitted again on {REFITS} random redraws of the rows, the segments agreed with these to "
        f"{agreement:.2f}, where 1 is the same and 0 is chance."
    )
    if agreement >= _REPEATABLE:
        return Verdict("yes", "The segments are repeatable.", evidence)
    if agreement >= _PARTLY_REPEATABLE:
        return Verdict("partly", "Much the same segments come back, but their borders move.", evidence)
    return Verdict("no", "Other rows of the same kind would give other segments.", evidence)
