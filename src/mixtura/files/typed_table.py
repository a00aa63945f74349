"""Parquet and .npy: tables whose columns already have types."""

import glob
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from mixtura.files import sizes
from mixtura.files.notation import Notation, find_notation
from mixtura.files.options import ReadOptions
from mixtura.files.sql import exact_file, literal
from mixtura.files.table import Table, check_width


class TypedTable(Table):
    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        name: str,
        relation: str,
        options: ReadOptions,
        scratch: Path,
        header: list[str] | None = None,
    ) -> None:
        if options.header_row or options.footer_rows:
            raise ValueError(f"{name} has no lines; leave out --header-row and --footer-rows.")
        schema = database.execute(f"DESCRIBE SELECT * FROM {relation}").fetchall()
        header = header or [column[0] for column in schema]
        super().__init__(database, name, header, [column[1] for column in schema], scratch)
        self._source = f"{relation} AS source({', '.join(f'c{j}' for j in range(len(header)))})"
        self.n_rows = int(self.fetch("SELECT count(*) AS n FROM {source}")["n"][0])
        self.is_streamed = not sizes.fits_in_memory(self.n_rows, len(header))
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
    return TypedTable(database, name, _read_parquet(exact_file(path)), options, scratch)


def _read_parquet(files: str) -> str:
    return f"read_parquet({files}, hive_partitioning = false)"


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
    return open_arrays(database, name, header, list(columns), options, scratch)


def open_arrays(
    database: duckdb.DuckDBPyConnection,
    name: str,
    header: list[str],
    columns: list[Any],
    options: ReadOptions,
    scratch: Path,
) -> Table:
    """Columns that may be mapped, copied a slice at a time, as DuckDB would load them whole."""
    from mixtura.data.sliced import release

    for column in columns:
        if column.dtype.kind not in "biufU" or column.ndim > 1:
            raise ValueError(f"{name} holds values of type {column.dtype}; save real numbers.")
    step = sizes.written_rows(len(header))
    (folder := scratch / "slices").mkdir()
    for start in range(0, max(len(columns[0]), 1), step):
        parts = [column[start : start + step] for column in columns]
        database.register("npy", {f"a{j}": _native(part) for j, part in enumerate(parts)})
        target = literal(str(folder / f"{start:020}"))
        database.execute(f"COPY npy TO {target} (FORMAT parquet, COMPRESSION uncompressed)")
        database.unregister("npy")
        for part in parts:
            release(part)
    slices = literal(f"{glob.escape(str(folder))}/*")
    return TypedTable(database, name, _read_parquet(slices), options, scratch, header)


def _native(column: Any) -> Any:
    """The column in a form that DuckDB scans."""
    kind = {"f": np.float64, "U": object}.get(column.dtype.kind, column.dtype.newbyteorder("="))
    return np.ascontiguousarray(column, dtype=kind)
