"""Open a file of any supported format as a `Table`."""

import gzip
import io
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from mixtura.files.options import ReadOptions
from mixtura.files.sql import connect
from mixtura.files.table import Table
from mixtura.files.text_table import open_sheet, open_text
from mixtura.files.typed_table import open_npy, open_parquet

STANDARD_INPUT = Path("-")

# Formats go by a file's first bytes, because a pipe has no name.
_OPENERS = {
    b"PAR1\x15": open_parquet,
    b"\x93NUMPY": open_npy,
    b"PK\x03\x04": open_sheet,
    b"\xd0\xcf\x11\xe0": open_sheet,
}
_GZIP = b"\x1f\x8b"


@contextmanager
def open_table(path: Path, options: ReadOptions | None = None) -> Iterator[Table]:
    """The table in a file, or on standard input for "-". Every fault is a one-line ValueError."""
    options = options or ReadOptions()
    name = "standard input" if path == STANDARD_INPUT else str(path)
    with (
        TemporaryDirectory(prefix="mixtura-") as folder,
        closing(connect(Path(folder))) as database,
    ):
        scratch = Path(folder)
        try:
            path = _plain_file(path, name, scratch)
            start = _first_bytes(path)
            opener = next((_OPENERS[key] for key in _OPENERS if start.startswith(key)), open_text)
            if opener is open_text and options.encoding:
                path = _as_utf8(path, options.encoding, scratch)
            yield opener(database, path, name, options, scratch)
        except UnicodeError:
            raise ValueError(
                f"{name} is not {options.encoding or 'UTF-8'} text; name its encoding, such as "
                "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)."
            ) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"{name} cannot be read ({cause}); export or copy it again.") from None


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
