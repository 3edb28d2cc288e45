"""Fitting a planned table, and passing the fit's labels on to its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.decisions import Decision
from kentroid.engine import Options
from kentroid.fitting import ColumnSpec, Resources, TableFit, fit_table
from kentroid.io import prefetch
from kentroid.labelling.assignments import Assigned, Assignments
from kentroid.labelling.columns import CategoryColumn, Column, NumberColumn
from kentroid.labelling.outliers import outlier_thresholds
from kentroid.labelling.settings import setting_decisions
from kentroid.labelling.statistics import SegmentStatistics
from kentroid.preprocessing.plan import Plan
from kentroid.preprocessing.preprocessor import Encoded, Preprocessor
from kentroid.preprocessing.reporting import ExtremeValues


@dataclass(frozen=True)
class Problem:
    """A table's encoded rows, as the fit takes them. A row with an extreme value has no weight."""

    plan: Plan
    preprocessor: Preprocessor
    options: Options
    resources: Resources
    profiled: tuple[Column, ...]
    projection: Floats | None = None  # of the model that a refit follows
    is_refit: bool = False

    @property
    def columns(self) -> list[ColumnSpec]:
        return [ColumnSpec(e.name, e.width, e.geometry, e.weight) for e in self.preprocessor.encoders]

    @property
    def learn(self) -> bool:
        """Whether the fit may learn a distance. A named scale, or the textbook's effort, asks for none."""
        return self.plan.options.scale == "auto" and self.options.effort != "plain" and not self.is_refit

    @cached_property
    def sample(self) -> Encoded:
        return self.preprocessor.encode(self.plan.table.sample)

    def encoded(self, stage: str, others: Sequence[Column] = ()) -> Iterator[Encoded]:
        """The table's rows, whose batches also carry the weights and these `others`."""
        if self.plan.table.is_small:
            return iter([self.sample])
        as_numbers = [c.name for c in others if isinstance(c, NumberColumn) and c.encoder.number_columns]
        as_cells = [c.name for c in others if isinstance(c, CategoryColumn) or not c.encoder.number_columns]
        weights = filter(None, [self.plan.options.weights])
        return self.preprocessor.batches(self.plan.table, stage, [*as_numbers, *weights], as_cells)

    def weights(self, rows: Encoded) -> Floats | None:
        weights = self.plan.profile.row_weights(rows.batch)
        limits_count_weight = self.options.limited and self.options.size_by == "weight"  # then no weight may be lost
        if limits_count_weight or not self.plan.may_have_extreme_values:
            return weights
        return np.where(rows.extreme, 0.0, 1.0 if weights is None else weights)

    def fit(self) -> TableFit:
        def batches() -> Iterator[tuple[NDArray[Any], Floats | None]]:
            for rows in prefetch(self.encoded("Clustering")):
                if len(rows):
                    yield rows.points.astype(self.plan.dtype, copy=False), self.weights(rows)

        sample = self.sample.points.astype(self.plan.dtype, copy=False)
        weights = self.weights(self.sample)
        rows = self.plan.table.rows
        repeated = any(decision.code == "repeated_rows" for decision in self.plan.decisions)
        return fit_table(
            batches,
            rows,
            sample,
            weights,
            self.columns,
            self.options,
            self.resources,
            self.learn,
            self.projection,
            repeated,
        )

    def with_history(self) -> "Problem":
        return replace(self, options=replace(self.options, history=True, callback=None))


@dataclass(frozen=True)
class Clustering:
    """A fit, and what it gave each row."""

    problem: Problem
    fit: TableFit
    assignments: Assignments
    statistics: SegmentStatistics
    means: Floats  # (k, features), in original units, without extreme and trimmed rows
    thresholds: tuple[float, ...]  # for each cluster, the distance beyond which a new row is an outlier
    decisions: tuple[Decision, ...]

    @property
    def k(self) -> int:
        return len(self.means)


def label_rows(problem: Problem, fit: TableFit) -> Clustering:
    """One pass over the rows, with the labels that the fit gave them."""
    k = len(fit.centers.values)
    preprocessor = problem.preprocessor
    assignments = Assignments(problem.plan.table, k)
    statistics = SegmentStatistics(problem.profiled, preprocessor, k)
    extreme_values = ExtremeValues(preprocessor.encoders, problem.plan.table)
    end = 0
    for rows in prefetch(problem.encoded("Labelling", problem.profiled)):
        fitted = slice(end, end + len(rows))
        end = fitted.stop
        labels = np.asarray(fit.labels[fitted], np.int32)
        left_out = rows.extreme if fit.outliers is None else rows.extreme | np.asarray(fit.outliers[fitted], bool)
        assignments.add(Assigned(rows.batch.positions, labels, fit.centers.distances(rows.points, labels), left_out))
        statistics.add(rows, labels, problem.plan.profile.row_weights(rows.batch), left_out)
        extreme_values.add(rows)

    sample = assignments.at(problem.sample.batch.positions)
    ordinary = sample.take(~sample.outliers)
    if problem.options.trim:  # the trimmed rows are the outliers
        thresholds = (float(ordinary.distances.max(initial=0)),) * k
    else:
        thresholds = outlier_thresholds(ordinary.labels, ordinary.distances, k)
        assignments.flag_outliers_beyond(thresholds)
    decisions = (
        *problem.plan.decisions,
        *extreme_values.decisions(),
        *statistics.decisions(),
        *setting_decisions(problem.plan.options, problem.options, fit.converged),
        *fit.decisions,
        *assignments.decisions(),
    )
    return Clustering(problem, fit, assignments, statistics, statistics.feature_means(), thresholds, decisions)
