"""Finding a model's columns in new data: by name, or else by position."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from kentroid.aggregation.summing import sum_up_again
from kentroid.errors import InputError
from kentroid.io import VECTOR, Table, find_names
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.numbers import Conventions, Numbers
from kentroid.parsing.scan import Progress
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.encoders import AnyEncoder, DateEncoder, Encoder, NumericEncoder, VectorEncoder
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.segments.model_file import ModelFile
from kentroid.text import counted, listed

_AS_TYPED = Conventions(percent_as_fraction=False)  # a model from KMeans knows nothing of its columns


class Match:
    """A table, parsed for a model, and the model's encoders under the table's names."""

    def __init__(self, model: ModelFile, table: Table, progress: Progress, parsed: ParsedTable | None = None) -> None:
        """The table is parsed here, unless the caller has `parsed` it."""
        if model.per and parsed is None:
            table, _ = sum_up_again(model.per, table, progress)
        encoders = encoders_of(model)
        wanted = Preprocessor(encoders).columns
        found = _find(wanted, table)
        self.table = parsed or ParsedTable(table, columns_by_name(model, table), progress)
        self._packed: list[str] = []  # columns of numbers that together are the model's vector
        self._unpacked: str | None = None  # a column of vectors that holds the model's numbers

        both_have_names = model.columns is not None and table.has_header
        vectors = [name for name, form in self.table.formats.items() if form.kind == "vector"]
        needs_a_vector = len(encoders) == 1 and isinstance(encoders[0], VectorEncoder)
        if needs_a_vector and not (both_have_names and found):
            sources = [self._find_vector(vectors, encoders[0])]
        elif both_have_names:
            sources = self._by_name(wanted, found)
        elif vectors and len(self.table.all_columns) == 1:
            self._unpacked = vectors[0]
            sources = wanted
        else:
            sources = self._by_position(wanted, found, model.columns)
        names = dict(zip(wanted, sources, strict=True))
        self.encoders = [self._adapted(encoder.renamed(names)) for encoder in encoders]

    @property
    def is_reshaped(self) -> bool:
        """Whether columns are packed into a vector, or a vector is taken apart, to suit the model."""
        return bool(self._packed or self._unpacked)

    def _find_vector(self, vectors: list[str], encoder: Encoder) -> str:
        """The table's one column of vectors; failing that, its columns are packed into one."""
        if len(vectors) == 1:
            return vectors[0]
        if vectors or len(self.table.all_columns) != encoder.width:
            raise self._wrong_count(encoder.width)
        self._packed = self.table.all_columns
        return encoder.name

    def _by_name(self, wanted: list[str], found: dict[str, str]) -> list[str]:
        if lacking := [name for name in wanted if name not in found]:
            present = listed(self.table.all_columns)
            raise InputError(
                f"{self.table.source.name} lacks {listed(lacking)}, which the model needs. It has {present}."
            )
        return list(found.values())

    def _by_position(self, wanted: list[str], found: dict[str, str], fitted: tuple[str, ...] | None) -> list[str]:
        """The table has either all the columns that were fitted, or just those that the model uses."""
        present = self.table.all_columns
        if len(found) == len(wanted):  # such as "column 2", on both sides
            return list(found.values())
        if fitted and len(present) == len(fitted) and set(wanted) <= set(fitted):
            return [present[fitted.index(name)] for name in wanted]
        if len(present) != len(wanted):
            raise self._wrong_count(len(wanted))
        return present

    def _wrong_count(self, needed: int) -> InputError:
        return InputError(
            f"{self.table.source.name} has {counted(len(self.table.all_columns), 'column')}, and the model needs "
            f"{needed:,}. Where either has no column names, give just the model's columns, in its order."
        )

    def batches(self) -> Iterator[ParsedBatch]:
        """The table's rows, in the form that the encoders read."""
        preprocessor = Preprocessor(self.encoders)
        if self._packed:
            for batch in self.table.batches("Labelling", self._packed):
                matrix = np.column_stack([batch.values(name, _AS_TYPED) for name in self._packed])
                yield replace(batch, cells=pl.Series(self.encoders[0].name, matrix).to_frame())
        elif self._unpacked:
            for batch in self.table.batches("Labelling", (), [self._unpacked]):
                matrix = batch.vectors(self._unpacked, len(preprocessor.columns)).astype(np.float64)
                columns = dict(zip(preprocessor.columns, matrix.T, strict=True))
                yield replace(batch, cells=pl.DataFrame(columns), numbers={n: Numbers(v) for n, v in columns.items()})
        else:
            yield from self.table.batches("Labelling", preprocessor.number_columns, preprocessor.cell_columns)

    def _adapted(self, encoder: AnyEncoder) -> AnyEncoder:
        """Dates are read in the order that the new table shows, if it does. Numbers are read as the model's were."""
        form = self.table.formats.get(encoder.name)
        if form and isinstance(encoder, DateEncoder) and form.kind == "date" and not form.doubt:
            return msgspec.structs.replace(encoder, order=form.date_order)
        if form and isinstance(encoder, NumericEncoder):
            self.table.use_conventions(encoder.name, encoder.conventions)
            if encoder.usual:
                self.table.expect(encoder.name, max(abs(encoder.usual[1]), (encoder.usual[2] - encoder.usual[0]) / 10))
        for name in encoder.number_columns:
            if name in self.table.formats and (doubt := self.table.formats[name].doubt):
                raise doubt
        return encoder


def encoders_of(model: ModelFile) -> list[AnyEncoder]:
    if model.features is not None:
        return list(model.features)
    if model.columns is None:
        return [VectorEncoder(name=VECTOR, length=len(model.centers[0]))]
    return [NumericEncoder(name=name, conventions=_AS_TYPED) for name in model.columns]


def columns_by_name(model: ModelFile, table: Table) -> tuple[str, ...]:
    """The table's names for the model's columns; none unless it has them all."""
    wanted = Preprocessor(encoders_of(model)).columns
    found = _find(wanted, table)
    return tuple(found.values()) if len(found) == len(wanted) else ()


def _find(wanted: list[str], table: Table) -> dict[str, str]:
    """The table's name for each of these columns that it has."""
    matches = find_names(wanted, [*table.columns, *table.index_columns])
    found = {name: match or table.aliases.get(name) for name, match in matches.items()}
    return {name: match for name, match in found.items() if match}
