"""How a refit differs from the model that it follows: the rows that moved, and the averages that shifted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kentroid.core.types import Floats
from kentroid.decisions import Decision
from kentroid.explaining.means_text import SegmentMeans, category_shares
from kentroid.labelling.clustering import Clustering
from kentroid.preprocessing.encoders import CategoricalEncoder, Encoder
from kentroid.segments.drift import Drift
from kentroid.segments.model_file import ModelFile
from kentroid.text import counted, short_headings, shortened
from kentroid.views.findings import Change

_MOST_SHIFTS = 3  # that are told for each segment
_LEAST_SHIFT = 0.02  # in encoded units, which are about a standard deviation


def compare_with_earlier(model: ModelFile, clustering: Clustering) -> tuple[Change, list[Decision]]:
    """One more pass over the rows. The decisions tell of the refit, and of any values that are unlike the model's."""
    problem = clustering.problem
    earlier = model.to_centers()
    drift = Drift(problem.preprocessor.encoders)
    gained, lost = np.zeros((2, clustering.k), np.int64)
    for rows, assigned in zip(problem.encoded("Comparing"), clustering.assignments, strict=True):
        before = earlier.nearest(rows.points, problem.options.n_jobs)
        moved = before != assigned.labels
        gained += np.bincount(assigned.labels[moved], minlength=clustering.k)
        lost += np.bincount(before[moved], minlength=clustering.k)
        drift.add(rows.batch, rows)
    change = Change(tuple(model.shares or ()), tuple(gained.tolist()), tuple(lost.tolist()), _shifts(model, clustering))
    message = (
        "Kept the earlier model's columns, scaling, distance, segment numbers and names, and fitted from its centres. "
        f"That moved {counted(change.moved, 'row')} from where the earlier model puts them."
    )
    doubts = [replace(d, sets_aside=True) for d in drift.warnings(outliers=0) if d.code != "unreadable_numbers"]
    return change, [Decision("refit", message, count=change.moved), *doubts]


def _shifts(model: ModelFile, clustering: Clustering) -> tuple[str, ...]:
    """For each segment, the columns in which its centre moved farthest, with their averages then and now."""
    preprocessor = clustering.problem.preprocessor
    table = clustering.problem.plan.table
    centers = clustering.fit.centers.values
    then = SegmentMeans(table, preprocessor, model.centers, model.means)
    now = SegmentMeans(table, preprocessor, centers, None if model.means is None else clustering.means)
    steps = centers - model.centers
    lengths = np.sqrt(np.add.reduceat(np.square(steps), [place.start for place in preprocessor.slices], axis=1))
    headings = short_headings([", ".join(encoder.columns) for encoder in preprocessor.encoders], 40)

    def shifts_of(cluster: int) -> Iterator[str]:
        for index in np.argsort(-lengths[cluster], kind="stable")[:_MOST_SHIFTS]:
            encoder = preprocessor.encoders[index]
            old, new = then.of(encoder, cluster), now.of(encoder, cluster)
            category, suffix = _most_changed_category(encoder, old, new)
            old_text, new_text = then.text(encoder, old, category), now.text(encoder, new, category)
            heading = shortened(headings[", ".join(encoder.columns)]) + suffix
            if lengths[cluster, index] < _LEAST_SHIFT or not clustering.assignments.sizes[cluster]:
                return
            if not old_text:  # a vector
                yield f"{heading} moved by {lengths[cluster, index]:.3g}"
            elif old_text != new_text:
                yield f"{heading} {old_text} → {new_text}"

    return tuple("; ".join(shifts_of(cluster)) for cluster in range(clustering.k))


def _most_changed_category(encoder: Encoder, old: Floats, new: Floats) -> tuple[int, str]:
    """Its place, and the words to put after the column's name."""
    if not isinstance(encoder, CategoricalEncoder):
        return 0, ""
    changes = abs(category_shares(encoder, new) - category_shares(encoder, old))
    place = len(changes) - 1 if encoder.drop_first else int(changes.argmax())
    return place, f": {shortened(encoder.categories[place], 30)}"
