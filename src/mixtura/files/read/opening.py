"""Open a file of any supported format as a `Table`."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mixtura.files.read.array_table import ArrayTable, Vectors, open_npy
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.parquet_table import ParquetTable
from mixtura.files.read.parts import Parts
from mixtura.files.read.paths import STANDARD_INPUT, find_files
from mixtura.files.read.sheet_table import SheetTable
from mixtura.files.read.store import append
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
_COPIED_AT_ONCE = 2**20


@contextmanager
def open_table(paths: Path | Sequence[Path], options: ReadOptions | None = None) -> Iterator[Table]:
    """The table in a file, in the files of folders and patterns, or on standard input for "-".

    Every fault is a one-line ValueError.
    """
    options = options or ReadOptions()
    paths = [paths] if isinstance(paths, Path) else paths
    files, name = find_files(paths), listed(list(map(str, paths)), 2) + " files" * (len(paths) > 2)
    with TemporaryDirectory(prefix="mixtura-") as folder:
        parts = [_open(file, options, Path(folder, str(n))) for n, file in enumerate(files)]
        table = parts[0] if len(parts) == 1 else Parts(name, parts)
        table.files = [file.absolute() for file in files if file != STANDARD_INPUT]
        table.scratch = Path(folder)
        yield table


@contextmanager
def open_columns(header: list[str], columns: Vectors) -> Iterator[Table]:
    """The table of some arrays."""
    with TemporaryDirectory(prefix="mixtura-") as folder:
        table = ArrayTable("the array", header, lambda: columns, ReadOptions())
        table.scratch = Path(folder)
        yield table


def _open(file: Path, options: ReadOptions, scratch: Path) -> Table:
    name = "standard input" if file == STANDARD_INPUT else str(file)
    with naming_faults(name, options.encoding):
        path = _plain_file(file, name, scratch).absolute()
        start = _first_bytes(path)
        opener = next((_OPENERS[key] for key in _OPENERS if start.startswith(key)), TextTable)
        if opener is TextTable and options.encoding:
            path = _as_utf8(path, options.encoding, scratch.with_suffix(".utf8"))
        table = opener(path, name, options)
    table.watch(path)
    return table


def _plain_file(path: Path, name: str, scratch: Path) -> Path:
    """The input as an uncompressed file that can be read more than once."""
    try:
        if path == STANDARD_INPUT:
            path = _copy(sys.stdin.buffer.read, scratch)
        elif not path.is_file():
            with path.open("rb") as pipe:
                path = _copy(pipe.read, scratch)
        if _first_bytes(path).startswith(_GZIP):
            with gzip.open(path) as packed:
                return _copy(packed.read, scratch.with_suffix(".unpacked"))
    except FileNotFoundError:
        raise ValueError(f"There is no such file as {name}; check its name and folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{name} is a damaged or truncated gzip file; copy it again.") from None
    except OSError as error:
        if error.errno is None:  # not the system's, and already explained
            raise
        raise ValueError(f"Cannot read {name} ({error.strerror}); name a readable file.") from None
    return path


def _as_utf8(path: Path, encoding: str, target: Path) -> Path:
    try:
        with path.open(encoding=encoding, newline="") as text:
            return _copy(lambda size: text.read(size).encode(), target)
    except LookupError:
        raise ValueError(
            f"There is no encoding called {encoding!r}; try cp1252, utf-16 or shift_jis."
        ) from None


def _copy(read: Callable[[int], bytes], target: Path) -> Path:
    append(target, b"")
    while data := read(_COPIED_AT_ONCE):
        append(target, data)
    return target


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)
