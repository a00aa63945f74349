"""DuckDB, offline, and the quoting that keeps users' text from becoming SQL."""

import glob
from pathlib import Path

import duckdb

from mixtura.data.threads import thread_count


def connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    """A private database that downloads nothing, prints nothing and spills only to `scratch`."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,  # it would keep what was read in memory
            "python_enable_replacements": False,
            "temp_directory": str(scratch / "spill"),
            "threads": thread_count(),
        }
    )
    database.execute("SET enable_progress_bar = false")
    database.execute("SET GLOBAL disable_parquet_prefetching = true")  # it holds whole row groups
    return database


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def exact_file(path: Path) -> str:
    """A literal for this one file: DuckDB would take `[`, `*` and `?` as a pattern."""
    return literal(glob.escape(str(path.absolute())))


def read_parquet(path: Path) -> str:
    return f"read_parquet({exact_file(path)}, hive_partitioning = false)"
