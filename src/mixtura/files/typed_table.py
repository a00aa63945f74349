"""Parquet and .npy: tables whose columns already have types."""

from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from mixtura.files.notation import Notation, find_notation
from mixtura.files.options import ReadOptions
from mixtura.files.sql import exact_file
from mixtura.files.table import Table, check_width


class TypedTable(Table):
    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        name: str,
        relation: str,
        options: ReadOptions,
        header: list[str] | None = None,
    ) -> None:
        if options.header_row or options.footer_rows:
            raise ValueError(f"{name} has no lines; leave out --header-row and --footer-rows.")
        schema = database.execute(f"DESCRIBE SELECT * FROM {relation}").fetchall()
        header = header or [column[0] for column in schema]
        super().__init__(database, name, header, [column[1] for column in schema])
        self._source = f"{relation} AS source({', '.join(f'c{j}' for j in range(len(header)))})"
        texts = filter(self.is_text, range(len(header)))
        cells = map(self.first_cells, texts)
        mark = options.decimal
        self.use_notation(Notation(mark) if mark else find_notation(cells, self.delimiter))

    @property
    def source(self) -> str:
        return self._source


def open_parquet(
    database: duckdb.DuckDBPyConnection, path: Path, name: str, options: ReadOptions, scratch: Path
) -> Table:
    relation = f"read_parquet({exact_file(path)}, hive_partitioning = false)"
    return TypedTable(database, name, relation, options)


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
        columns = [array[field] for field in header]
    elif array.ndim in (1, 2) and array.size:
        columns = np.atleast_2d(array.T)  # type: ignore[assignment]
        check_width(len(columns), name)
        header = [""] * len(columns)
    else:
        raise ValueError(f"{name} has shape {array.shape}; save a table of rows and columns.")
    if any(column.dtype.kind not in "biufU" or column.ndim > 1 for column in columns):
        raise ValueError(f"{name} holds values of type {array.dtype}; save real numbers.")
    database.register("npy", {f"a{j}": _native(column) for j, column in enumerate(columns)})
    return TypedTable(database, name, "npy", options, header)


def _native(column: Any) -> Any:
    """The column in a form that DuckDB scans."""
    kind = {"f": np.float64, "U": object}.get(column.dtype.kind, column.dtype.newbyteorder("="))
    return np.ascontiguousarray(column, dtype=kind)
