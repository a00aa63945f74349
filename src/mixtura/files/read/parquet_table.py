"""Parquet files."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow

from mixtura.files import sizes
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.table import Table, unreadable

_SETTINGS = {
    "buffer_size": 2**16,  # for each column, so that no row group is read whole
    "pre_buffer": False,
    "coerce_int96_timestamp_unit": "us",  # nanoseconds would overflow on Spark's year 9999
    "page_checksum_verification": True,
}


class ParquetTable(Table):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self._path, self.name = path, name
        with self._opened() as file:
            schema, n_rows = file.schema_arrow, file.metadata.num_rows
        super().__init__(name, schema.names, schema.types, options)
        self.n_rows = n_rows
        # pandas stores its index, periods and categories as plain numbers, and says so here.
        if pandas := schema.pandas_metadata or {}:  # but the names of results are text
            self.metadata = {"pandas": json.dumps(pandas | {"column_indexes": []})}
        kinds = {one: "a row index" for one in pandas.get("index_columns", []) if type(one) is str}
        for one in pandas.get("columns", []):
            if one["pandas_type"] == "categorical":
                kinds.setdefault(one.get("field_name"), "categories")
            elif one["numpy_type"].startswith("period"):
                kinds.setdefault(one.get("field_name"), "dates")
        self.declared = {j: kinds[one] for j, one in enumerate(self.header) if one in kinds}

    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        names = [self.header[j] for j in columns]
        by_name = len(set(self.header)) == len(self.header)  # the only way to read fewer than all
        size = sizes.decoded_rows(len(columns if by_name else self.header))
        with self._opened() as file:
            if not (n_left := self.n_rows):  # Arrow 18 fails on a file of no row groups
                return
            for batch in file.iter_batches(size, columns=sorted(set(names)) if by_name else None):
                n_left -= len(batch)
                yield batch.select(names if by_name else columns)
            if n_left:
                raise OSError("it does not hold as many rows as it declares")

    @contextmanager
    def _opened(self) -> Iterator["pyarrow.parquet.ParquetFile"]:
        from pyarrow.parquet import ParquetFile

        try:
            with ParquetFile(self._path, **_SETTINGS) as file:
                yield file
        except (OSError, UnicodeError, pyarrow.ArrowException) as error:
            raise unreadable(self.name, error) from None
