"""Reading a Parquet file, or a folder of them with Hive partitions such as `year=2024/`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from kentroid.errors import InputError
from kentroid.io.arrow import column_from_arrow
from kentroid.io.input_file import InputFile
from kentroid.io.names import unique_names
from kentroid.io.reader import Batch, Reader, batch_rows, check_width, frame_of, numbered, reporting_damage

_SAMPLE_ROWS = 16


class ParquetReader(Reader):
    suffix = ".parquet"

    def __init__(self, source: InputFile | Path) -> None:
        self.name = source.name
        with self._reporting_damage():
            # For each file, the values of the partition columns.
            self._files = _partitions(source) if isinstance(source, Path) else {source: {}}
            self._int96_unit = "ns" if all(map(_int96_fits_nanoseconds, self._files)) else "us"
            self.schema = self._unified_schema()
            check_width(self.name, len(self.schema))
            super().__init__(self.name, unique_names(self.schema.names))
            self._positions = {name: position for position, name in enumerate(self.headings)}
            index = json.loads((self.schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
        self.index_columns = [name for name, heading in self.headings.items() if heading in index]
        sample = next(self._tables(list(self.headings), _SAMPLE_ROWS), None)
        self._batch_rows = 1 if sample is None else batch_rows(self._cells(sample, list(self.headings)))

    def _reporting_damage(self) -> AbstractContextManager[None]:
        errors = OSError, ValueError, pa.ArrowException, pl.exceptions.PolarsError
        return reporting_damage(self.name, "Parquet", *errors)

    def _unified_schema(self) -> Any:
        schemas = []
        for file, partition in self._files.items():
            with _open(file, self._int96_unit) as parquet:
                schema = parquet.schema_arrow
            for name, value in partition.items():
                if name not in schema.names:
                    schema = schema.append(pa.field(name, value.type))
            schemas.append(schema)
        if all(schema.equals(schemas[0]) for schema in schemas):
            return schemas[0]
        try:
            return pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The files in {self.name} are not parts of one table ({error}).") from None

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        return numbered(self._cells(table, columns) for table in self._tables(columns, self._batch_rows))

    def originals(self) -> Iterator[Batch]:
        """`original` is an Arrow table with the file's own types."""
        tables = self._tables(list(self.headings), self._batch_rows)
        for batch, table in zip(self.read([]), tables, strict=True):
            yield replace(batch, original=table)

    def _cells(self, table: Any, columns: Sequence[str]) -> pl.DataFrame:
        with self._reporting_damage():
            cells = {name: column_from_arrow(table[i], table.field(i)) for i, name in enumerate(columns)}
        return frame_of(cells, table.num_rows)

    def _tables(self, columns: Sequence[str], n_rows: int) -> Iterator[Any]:
        """Tables of `n_rows` rows, wherever the files and their row groups end."""
        held = []
        n_held = 0
        for part in self._record_batches(columns, n_rows):
            held.append(part)
            n_held += part.num_rows
            if n_held >= n_rows:
                table = pa.Table.from_batches(held)
                yield table.slice(0, n_rows)
                held = table.slice(n_rows).to_batches()
                n_held -= n_rows
        if n_held:
            yield pa.Table.from_batches(held)

    def _record_batches(self, columns: Sequence[str], n_rows: int) -> Iterator[Any]:
        """Polars' own reader would hold a whole row group, which can be the whole file."""
        positions = [self._positions[name] for name in columns]
        schema = pa.schema([self.schema.field(position) for position in positions])
        for file, partition in self._files.items():
            with self._reporting_damage(), _open(file, self._int96_unit) as parquet:
                n_read = 0
                for part in parquet.iter_batches(n_rows, columns=list(dict.fromkeys(schema.names))):
                    n_read += part.num_rows
                    part.validate(full=True)  # Polars trusts that text is UTF-8
                    arrays = [self._array(part, position, partition) for position in positions]
                    if arrays:
                        yield pa.RecordBatch.from_arrays(arrays, schema=schema)
                    else:
                        yield pa.record_batch({"rows": pa.nulls(part.num_rows)})  # only its length is of use
                if n_read != parquet.metadata.num_rows:
                    raise ValueError(f"{n_read:,} rows were found, not {parquet.metadata.num_rows:,}")

    def _array(self, part: Any, position: int, partition: dict[str, Any]) -> Any:
        """A column that a file lacks is a partition column, or else empty."""
        field = self.schema.field(position)
        if found := part.schema.get_all_field_indices(field.name):
            copy = sorted(self.schema.get_all_field_indices(field.name)).index(position)  # names may repeat
            array = part.column(sorted(found)[copy])
        else:
            array = pa.repeat(partition.get(field.name), part.num_rows)
        return array if array.type == field.type else array.cast(field.type)


@contextmanager
def _open(file: InputFile, int96_unit: str) -> Iterator[Any]:
    with file.open() as stream:
        yield ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit)


def _int96_fits_nanoseconds(file: InputFile) -> bool:
    """Whether the file's INT96 timestamps lie between 1678 and 2262. Outside those years nanoseconds wrap around."""
    with _open(file, "ms") as parquet:
        for leaf in parquet.schema:
            if leaf.physical_type == "INT96":
                for table in parquet.iter_batches(columns=[leaf.path]):
                    if not pa.types.is_timestamp(table[0].type):
                        return False
                    if (pl.Series(table[0].cast(pa.int64())).abs() > 2**63 // 10**6).any():
                        return False
    return True


def _partitions(folder: Path) -> dict[InputFile, dict[str, Any]]:
    from pyarrow import dataset

    # Writers leave files such as _SUCCESS and .crc beside the data.
    inner = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    paths = [folder / path for path in inner if not any(part.startswith(("_", ".")) for part in path.parts)]
    files = [InputFile(path, snapshot=False) for path in paths]
    if not files or not all(file.first_bytes.startswith(b"PAR1") for file in files):
        raise InputError(f"{folder} is a folder, and holds other things than Parquet files. Name the files to read.")
    found = dataset.dataset(
        [file.path.as_posix() for file in files], partitioning="hive", partition_base_dir=folder.absolute().as_posix()
    )
    partitions = {}
    for file, fragment in zip(files, found.get_fragments(), strict=True):
        keys = dataset.get_partition_keys(fragment.partition_expression)
        names = [name for name in found.schema.names if name in keys]
        partitions[file] = {name: pa.scalar(keys[name], found.schema.field(name).type) for name in names}
    return partitions
