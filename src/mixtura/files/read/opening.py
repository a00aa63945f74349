"""Open a file of any supported format as a `Table`."""

import gzip
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from mixtura.files.read.array_table import open_npy
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.parquet_table import ParquetTable
from mixtura.files.read.parts import Parts
from mixtura.files.read.paths import STANDARD_INPUT, find_files
from mixtura.files.read.scratch import Scratch
from mixtura.files.read.sheet_table import SheetTable
from mixtura.files.read.table import Table, naming_faults
from mixtura.files.read.text_table import TextTable
from mixtura.files.wording import listed

# Formats go by a file's first bytes, because a pipe has no name.
_OPENERS: dict[bytes, Callable[[Path, str, ReadOptions], Table]] = {
    b"PAR1\x15": ParquetTable,
    b"\x93NUMPY": open_npy,
    b"PK\x03\x04": SheetTable,
    b"\xd0\xcf\x11\xe0": SheetTable,
}
_GZIP = b"\x1f\x8b"


def open_table(paths: Path | Sequence[Path], options: ReadOptions | None = None) -> Table:
    """The table in a file, in the files of folders and patterns, or on standard input for "-".

    Every fault is a one-line ValueError.
    """
    options, scratch = options or ReadOptions(), Scratch()
    paths = [paths] if isinstance(paths, Path) else paths
    files, name = find_files(paths), listed(list(map(str, paths)), 2) + " files" * (len(paths) > 2)
    try:
        parts = [_open(file, options, scratch) for file in files]
        table = parts[0] if len(parts) == 1 else Parts(name, parts)
    except BaseException:
        scratch.close()
        raise
    table.files = [file.absolute() for file in files if file != STANDARD_INPUT]
    table.scratch = scratch
    return table


def _open(path: Path, options: ReadOptions, scratch: Scratch) -> Table:
    """Pipes, gzip and other encodings are copied, to a plain file that can be read again."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    with naming_faults(name, options.encoding):
        if path == STANDARD_INPUT:
            path = scratch.copy(sys.stdin.buffer.read)
        elif not path.is_file():
            with path.open("rb") as pipe:
                path = scratch.copy(pipe.read)
        if _first_bytes(path).startswith(_GZIP):
            with gzip.open(path) as packed:
                path = scratch.copy(packed.read)
        start = _first_bytes(path)
        opener = next((_OPENERS[key] for key in _OPENERS if start.startswith(key)), TextTable)
        if opener is TextTable and options.encoding:
            with path.open(encoding=options.encoding, newline="") as text:
                path = scratch.copy(lambda size: text.read(size).encode())
        table = opener(path.absolute(), name, options)
        table.check_unchanged = partial(_check_version, path.absolute(), table.name, path.stat())
    return table


def _check_version(path: Path, name: str, first: os.stat_result) -> None:
    now = path.is_file() and path.stat()
    if not now or (now.st_size, now.st_mtime_ns) != (first.st_size, first.st_mtime_ns):
        raise ValueError(f"{name} has changed since it was opened; start again.")


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)
