"""A table of any format as Arrow record batches, and the reading of its columns as numbers."""

import gzip
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow

from mixtura.arrays import Bools, Floats
from mixtura.files import arrow, limits
from mixtura.files.names import name_key, unique_names
from mixtura.files.read.layout import HEAD_ROWS
from mixtura.files.read.notation import Notation, find_mark, is_amount, is_number
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.scratch import Scratch


class CellReader(Protocol):
    def read(self, cells: pyarrow.Array) -> tuple[Floats, Bools | None]:
        """The value of each cell, NaN if it has none; and which cells cannot be read."""


class Numbers(NamedTuple):
    values: Floats  # (n, columns), NaN where a cell is missing or unreadable
    unreadable: Bools | None  # the cells that hold something other than a number, if any do


class Table(ABC):
    has_types = True  # false where every cell is text, numbers included
    ends_its_last_line = True
    delimiter = ","
    metadata: dict[str, str] | None = None  # pandas' record of its index and types

    def __init__(
        self, name: str, header: list[str], types: list[pyarrow.DataType], options: ReadOptions
    ) -> None:
        limits.check_width(len(header), name)
        if self.has_types and (options.header_row or options.footer_rows):
            raise ValueError(f"{name} has no lines; leave out --header-row and --footer-rows.")
        self.name, self.types, self.options = name, types, options
        self.header = header  # as written
        self.names = unique_names([" ".join(cell.split()) for cell in header])
        self.keys = list(map(name_key, header))
        self.has_header = any(header)
        self.declared: dict[int, str] = {}  # what the file says a column is, if no measurement
        self.measurements: set[int] = set()  # the columns selected for use as numbers
        self.n_rows = 0  # for text, as of the last reading
        self.files: list[Path] = []  # as the user named them
        self.scratch = Scratch()
        self._watched: tuple[Path, tuple[int, int] | None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.scratch.close()

    @property
    def parts(self) -> list["Table"]:
        """The table of each file."""
        return [self]

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        """Every row of some columns, in order and in their own types."""

    @cached_property
    def notation(self) -> Notation:
        """What all columns' notations share."""
        return self._notation_of(zip(*self.head.values(), strict=True))

    def _notation_of(self, rows: Iterable[Iterable[str]]) -> Notation:
        mark = self.options.decimal
        found = (mark, "") if mark else find_mark(rows, self.delimiter)
        return Notation(*found, self.options.missing)

    def notation_of(self, column: int) -> Notation:
        return self.notation.for_column(self.first_cells(column))

    @cached_property
    def head(self) -> dict[int, list[str]]:
        """The first cells of each column of text, as written."""
        texts = [j for j, kind in enumerate(self.types) if arrow.is_text(kind)]
        with self.reading():
            batch = next(self.batches(texts), None) if texts else None
        cells = [
            arrow.as_text(one[:HEAD_ROWS]).to_pylist() for one in (batch.columns if batch else [])
        ]
        return dict(zip(texts, cells, strict=False))

    def first_cells(self, column: int) -> list[str]:
        """Empty unless the column holds text."""
        return self.head.get(column, [])

    def find(self, name: str) -> int:
        """A column's position. Letter case and spacing matter only where they tell two apart."""
        key = name_key(name)
        alike = [j for j, other in enumerate(self.keys) if other == key]
        if len(alike) > 1:
            alike = [j for j in alike if self.header[j].strip() == name.strip()] or alike
        if len(alike) > 1:
            raise ValueError(
                f"{self.name} has {len(alike)} columns called {name!r}; rename all but one."
            )
        if alike:
            return alike[0]
        if name in self.names:
            return self.names.index(name)
        close = get_close_matches(name, self.names, n=1)
        choices = ", ".join(map(repr, self.names[:12])) + ", ..." * (len(self.names) > 12)
        advice = (
            f"did you mean {close[0]!r}? It has {choices}" if close else f"choose from {choices}"
        )
        raise ValueError(f"{self.name} has no column {name!r}; {advice}.")

    def may_hold_numbers(self, column: int) -> bool:
        return arrow.is_numeric(self.types[column]) or arrow.is_text(self.types[column])

    def numbers(self, columns: Sequence[int], readers: Sequence[CellReader]) -> Iterator[Numbers]:
        """Some columns as numbers, in one pass over the file."""
        return (self._read(batch, readers) for batch in self.batches(columns))

    def _read(self, batch: pyarrow.RecordBatch, readers: Sequence[CellReader]) -> Numbers:
        """Columns that are alike are read as one, so that thousands cost no more than a few."""
        alike: dict[tuple[CellReader, pyarrow.DataType], list[int]] = {}
        for j, key in enumerate(zip(readers, batch.schema.types, strict=True)):
            alike.setdefault(key, []).append(j)
        columns, values, unreadable = batch.columns, np.empty((len(readers), len(batch))), None
        for (reader, _), group in alike.items():
            found, bad = reader.read(pyarrow.concat_arrays([columns[j] for j in group]))
            if isinstance(reader, Notation) and self._codes:
                found = np.where(np.isin(found, self._codes), np.nan, found)
            if len(alike) == 1:
                values = found.reshape(values.shape)
            else:
                values[group] = found.reshape(len(group), -1)
            if bad is not None and bad.any():
                unreadable = np.zeros(values.shape, bool) if unreadable is None else unreadable
                unreadable[group] = bad.reshape(len(group), -1)
        return Numbers(values.T, None if unreadable is None else unreadable.T)

    @cached_property
    def _codes(self) -> list[float]:
        """The missing-value codes that are numbers, so that -999 stands for -999.0 as well."""
        spellings = arrow.from_texts([code.replace(",", ".") for code in self.options.missing])
        codes: list[float] = Notation().read(spellings)[0].tolist()
        return [*codes, *np.array(codes, np.float32).tolist()] if self.has_types else codes

    def watch(self, path: Path) -> None:
        """Refuse to go on if this file changes between one reading and the next."""
        self._watched = path, _version(path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around any pass over the file, so that its faults name it."""
        self._check_unchanged()
        try:
            with naming_faults(self.name, self.options.encoding):
                yield
        except Exception:
            self._check_unchanged()  # the likelier cause
            raise
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if self._watched and _version(self._watched[0]) != self._watched[1]:
            raise ValueError(f"{self.name} has changed since it was opened; start again.")

    def remarks(self) -> list[str]:
        """What was skipped or assumed."""
        return []

    def locate(self, row: int) -> tuple["Table", int]:
        """The part that has a row, and its number there."""
        for part in self.parts[:-1]:
            if row < part.n_rows:
                return part, row
            row -= part.n_rows
        return self.parts[-1], row

    def where(self, row: int) -> str:
        """`place`, and in which file."""
        part, row = self.locate(row)
        return f"{part.place(row)} of {part.name}"

    def place(self, row: int) -> str:
        """Where the user finds a row."""
        return f"row {row + 1}"

    def cells(self, rows: list[int], column: int) -> list[str]:
        """Some cells of a column, as written."""
        found, start = {}, 0
        for batch in self.batches([column]):
            for row in [row for row in rows if start <= row < start + len(batch)]:
                found[row] = arrow.as_text(batch.column(0).slice(row - start, 1))[0].as_py()
            if (start := start + len(batch)) > max(rows):
                break
        return [found[row] for row in rows]

    def bad_cell(self, row: int, column: int, notation: Notation) -> ValueError:
        (cell,) = self.cells([row], column)
        where = f"Column {self.names[column]!r}, {self.where(row)}: {cell[:60]!r}"
        marks = (replace(notation, mark=mark, unsettled="") for mark in (".", ","))
        if arrow.is_text(self.types[column]) and any(one.grammar.match(cell) for one in marks):
            return ValueError(
                f"{where} leaves it unclear which sign is the decimal mark; pass --decimal comma "
                "or --decimal point, and use that one throughout the file."
            )
        if is_amount(cell) and (notation.unit or not is_number(cell)):
            return ValueError(f"{where} is not written like the rest; write them all alike.")
        return ValueError(f"{where} is not a number; {self.remedy(row)}.")

    def remedy(self, row: int) -> str:
        return (
            "correct the cell, name it with --missing if it stands for a missing value, or use "
            "other columns"
        )


@contextmanager
def naming_faults(name: str, encoding: str | None = None) -> Iterator[None]:
    """What goes wrong while a file is read, as one line that names the file."""
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{name} is not {encoding or 'UTF-8'} text; name its encoding, such as "
            "--encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text), or if "
            "it is not text, save it as CSV, Parquet or xlsx."
        ) from None
    except FileNotFoundError:
        raise ValueError(f"There is no such file as {name}; check its name and folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{name} is a damaged or truncated gzip file; copy it again.") from None
    except MemoryError:
        raise
    except pyarrow.ArrowException as error:
        raise unreadable(name, error) from None
    except OSError as error:
        if error.errno is None:  # not the system's, and already explained
            raise
        raise ValueError(f"Cannot read {name} ({error.strerror}); name a readable one.") from None


def unreadable(name: str, error: Exception) -> ValueError:
    cause = str(error).partition("\n")[0]
    return ValueError(f"{name} cannot be read ({cause}); export or copy it again.")


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
