"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow
from pyarrow.parquet import ParquetFile

from mixtura.files.read import faults
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.sql import read_parquet
from mixtura.files.read.typed_table import TypedTable

_SETTINGS = {
    "buffer_size": 2**16,  # for each column, so that no row group is read whole
    "pre_buffer": False,
    "coerce_int96_timestamp_unit": "us",  # nanoseconds would overflow on Spark's year 9999
    "page_checksum_verification": True,
}


class ParquetTable(TypedTable):
    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        path: Path,
        name: str,
        options: ReadOptions,
        scratch: Path,
    ) -> None:
        self._path, self.name = path, name
        types = list(map(str, database.sql(f"FROM {read_parquet(path)}").types))
        with self._opened() as file:
            self.schema, n_rows = file.schema_arrow.remove_metadata(), file.metadata.num_rows
        super().__init__(database, name, self.schema.names, types, options, scratch)
        self.n_rows = n_rows

    @property
    def parquet(self) -> Path:
        return self._path

    def batches(self, size: int, columns: Sequence[int] | None = None) -> Iterator[Any]:
        names = None if columns is None else [self.header[j] for j in columns]
        with self._opened() as file:
            if not (n_left := file.metadata.num_rows):  # Arrow 18 fails on a file of no row groups
                return
            for batch in file.iter_batches(size, columns=names and list(dict.fromkeys(names))):
                n_left -= len(batch)
                yield batch.select(names) if names else batch
            if n_left:
                raise OSError("it does not hold as many rows as it declares")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with ParquetFile(self._path, **_SETTINGS) as file:
                yield file
        except (OSError, UnicodeError, pyarrow.ArrowException) as error:
            raise faults.unreadable(self.name, error) from None
