"""NumPy arrays, which may be mapped, and .npy files."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow
from pyarrow.parquet import ParquetWriter

from mixtura.data.sources.mapped import release
from mixtura.files import sizes
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.table import Table, check_width
from mixtura.files.read.typed_table import TypedTable


class ArrayTable(TypedTable):
    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        name: str,
        header: list[str],
        columns: list[Any],
        options: ReadOptions,
        scratch: Path,
    ) -> None:
        for column in columns:
            if column.dtype.kind not in "biufU" or column.ndim > 1:
                raise ValueError(f"{name} holds values of type {column.dtype}; save real numbers.")
        self._columns = columns
        self.schema = self._batch(slice(0), range(len(columns))).schema
        types = list(map(str, database.from_arrow(self.schema.empty_table()).types))
        super().__init__(database, name, header, types, options, scratch)
        self.n_rows = len(columns[0])

    @cached_property
    def parquet(self) -> Path:
        """A copy, made only once SQL needs one: DuckDB would load the arrays whole."""
        path = self.scratch / "copy.parquet"
        with ParquetWriter(path, self.schema, compression="none", use_dictionary=False) as writer:
            for batch in self.batches(sizes.written_rows(len(self._columns))):
                writer.write_batch(batch)
        return path

    def batches(self, size: int, columns: Sequence[int] | None = None) -> Iterator[Any]:
        for start in range(0, len(self._columns[0]), size):
            yield self._batch(slice(start, start + size), columns or range(len(self._columns)))

    def _batch(self, cut: slice, columns: Sequence[int]) -> Any:
        parts = [self._columns[j][cut] for j in columns]
        batch = pyarrow.record_batch(list(map(_copy, parts)), [f"c{j}" for j in columns])
        for part in filter(len, parts):
            release(part)
        return batch


def _copy(column: Any) -> Any:
    """The column in a form that Arrow takes."""
    kind = np.float64 if column.dtype.kind == "f" else column.dtype.newbyteorder("=")
    return pyarrow.array(np.array(column, dtype=kind))


def open_npy(
    database: duckdb.DuckDBPyConnection, path: Path, name: str, options: ReadOptions, scratch: Path
) -> Table:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{name} cannot be read as an array ({error}); save an array of numbers again."
        ) from None
    if array.dtype.names and array.ndim == 1:
        header = list(array.dtype.names)
    elif array.ndim in (1, 2) and array.size:
        header = [""] * array[0].size
        check_width(len(header), name)
    else:
        raise ValueError(f"{name} has shape {array.shape}; save a table of rows and columns.")
    columns = [array[field] for field in header] if array.dtype.names else np.atleast_2d(array.T)
    return ArrayTable(database, name, header, list(columns), options, scratch)
