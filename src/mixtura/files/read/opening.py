"""Open a file of any supported format as a `Table`."""

import gzip
import io
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from mixtura.files.read import faults
from mixtura.files.read.array_table import ArrayTable, open_npy
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.parquet_table import ParquetTable
from mixtura.files.read.parts import STANDARD_INPUT, Parts, find_files
from mixtura.files.read.sql import connect
from mixtura.files.read.table import Table
from mixtura.files.read.text_table import open_sheet, open_text
from mixtura.files.wording import listed

# Formats go by a file's first bytes, because a pipe has no name.
_OPENERS: dict[bytes, Callable[..., Table]] = {
    b"PAR1\x15": ParquetTable,
    b"\x93NUMPY": open_npy,
    b"PK\x03\x04": open_sheet,
    b"\xd0\xcf\x11\xe0": open_sheet,
}
_GZIP = b"\x1f\x8b"


@contextmanager
def open_table(paths: Path | Sequence[Path], options: ReadOptions | None = None) -> Iterator[Table]:
    """The table in a file, in the files of folders and patterns, or on standard input for "-".

    Every fault is a one-line ValueError.
    """
    options = options or ReadOptions()
    paths = [paths] if isinstance(paths, Path) else paths
    files, name = find_files(paths), listed(list(map(str, paths)), 2) + " files" * (len(paths) > 2)
    with _workplace() as (database, folder):
        parts = [
            _open_file(database, file, options, folder / str(number))
            for number, file in enumerate(files)
        ]
        with faults.reading(parts[0].name if len(parts) == 1 else name, options.encoding):
            table = parts[0] if len(parts) == 1 else Parts(name, parts)
            table.files = [file.absolute() for file in files if file != STANDARD_INPUT]
            yield table


@contextmanager
def open_columns(header: list[str], columns: list[Any]) -> Iterator[Table]:
    """The table of some arrays."""
    with _workplace() as (database, folder), faults.reading("the array"):
        yield ArrayTable(database, "the array", header, columns, ReadOptions(), folder)


@contextmanager
def _workplace() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    with (
        TemporaryDirectory(prefix="mixtura-") as folder,
        closing(connect(Path(folder))) as database,
    ):
        yield database, Path(folder)


def _open_file(
    database: duckdb.DuckDBPyConnection, file: Path, options: ReadOptions, scratch: Path
) -> Table:
    name = "standard input" if file == STANDARD_INPUT else str(file)
    scratch.mkdir()
    with faults.reading(name, options.encoding):
        path = _plain_file(file, name, scratch).absolute()
        start = _first_bytes(path)
        opener = next((_OPENERS[key] for key in _OPENERS if start.startswith(key)), open_text)
        if opener is open_text and options.encoding:
            path = _as_utf8(path, options.encoding, scratch)
        table = opener(database, path, name, options, scratch)
    table.watch(path)
    return table


def _plain_file(path: Path, name: str, scratch: Path) -> Path:
    """The input as an uncompressed file that can be read more than once."""
    try:
        if path == STANDARD_INPUT:
            path = _copy(sys.stdin.buffer, scratch / "piped")
        elif not path.is_file():
            with path.open("rb") as pipe:
                path = _copy(pipe, scratch / "piped")
        if _first_bytes(path).startswith(_GZIP):
            with gzip.open(path) as packed:
                return _copy(packed, scratch / "unpacked")
    except FileNotFoundError:
        raise ValueError(f"There is no such file as {name}; check its name and folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{name} is a damaged or truncated gzip file; copy it again.") from None
    except OSError as error:
        raise ValueError(f"Cannot read {name} ({error.strerror}); name a readable file.") from None
    return path


def _as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    try:
        with path.open(encoding=encoding, newline="") as text:
            return _copy(text, scratch / "utf8")
    except LookupError:
        raise ValueError(
            f"There is no encoding called {encoding!r}; try cp1252, utf-16 or shift_jis."
        ) from None


def _copy(stream: Any, target: Path) -> Path:
    is_text = isinstance(stream, io.TextIOBase)
    with target.open("w", encoding="utf-8", newline="") if is_text else target.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return target


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)
