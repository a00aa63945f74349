"""A table of any format as one SQL query, and the reading of its columns as numbers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import duckdb

from mixtura.arrays import Bools, Floats
from mixtura.files import limits, sizes
from mixtura.files.names import unique_names
from mixtura.files.read import faults, streams
from mixtura.files.read.notation import Notation, is_number
from mixtura.files.wording import count

_SEPARATE_COLUMNS = 64  # up to here, columns arrive sooner one by one than as a list


class Numbers(NamedTuple):
    values: Floats  # (n, columns), NaN where a cell is missing or unreadable
    unreadable: Bools | None  # the cells that hold something other than a number, if any do


class Table(ABC):
    """Rows whose columns are c0, c1, ... in SQL, so that users' names never reach a query."""

    has_types = True  # false where every cell is text, numbers included
    ends_its_last_line = True

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        name: str,
        header: list[str],
        types: list[str],
        scratch: Path,
    ) -> None:
        check_width(len(header), name)
        self.database = database
        self.name = name
        self.scratch = scratch
        self.header = header  # as written
        self.names = unique_names([" ".join(cell.split()) for cell in header])
        self.types = types  # DuckDB's
        self.notation = Notation()
        self.delimiter = ","
        self.has_header = any(header)
        self.notes: list[str] = []
        self.measurements: set[int] = set()  # the columns selected for use, all numbers
        self.n_rows = self._n_empty_rows = 0  # as of the last reading
        self.files: list[Path] = []  # as the user named them
        self._parts: list[Table] = []
        self._watched: tuple[Path, tuple[int, int] | None] | None = None

    @property
    def parts(self) -> list["Table"]:
        """The table of each file."""
        return self._parts or [self]

    @property
    @abstractmethod
    def source(self) -> str:
        """SQL for every row, in order, as it stands in the file."""

    @property
    def is_empty_row(self) -> str:
        """SQL for whether a row of `source` is mere spacing."""
        return "false"

    @property
    def filled_rows(self) -> str:
        """SQL for the rows that count."""
        return f"(FROM {self.source} WHERE NOT ({self.is_empty_row}))"

    def watch(self, path: Path) -> None:
        """Refuse to go on if this file changes between one reading and the next."""
        self._watched = path, _version(path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around any pass over the file, so that its faults name it."""
        self.check_unchanged()
        with faults.reading(self.name):
            yield
        self.check_unchanged()

    def check_unchanged(self) -> None:
        if self._watched and _version(self._watched[0]) != self._watched[1]:
            raise ValueError(f"{self.name} has changed since it was opened; start again.")

    def remarks(self) -> list[str]:
        """What was skipped or assumed."""
        skipped = f"Skipped {count(self._n_empty_rows, 'empty row')}."
        return [*self.notes, skipped] if self._n_empty_rows else self.notes

    def where(self, row: int) -> str:
        """`place`, and in which file."""
        return f"{self.place(row)} of {self.name}"

    def place(self, row: int) -> str:
        """Where the user finds a row."""
        return f"row {row + 1}"

    def cells(self, rows: list[int], column: int) -> list[str]:
        """Some cells of a column, as written."""
        numbered = (
            f"SELECT row_number() OVER () - 1 AS n, c{column} AS cell FROM {self.filled_rows}"
        )
        query = f"SELECT n, coalesce(cell::VARCHAR, '') FROM ({numbered}) WHERE n IN {rows}"
        found = dict(self.database.execute(query).fetchall())
        return [found[row] for row in rows]

    def first_cells(self, column: int) -> list[str]:
        """The first cells of a column, as written."""
        query = (
            f"SELECT c{column}::VARCHAR FROM {self.source} WHERE c{column} IS NOT NULL LIMIT 100"
        )
        return [cell for (cell,) in self.database.execute(query).fetchall()]

    def is_text(self, column: int) -> bool:
        return self.types[column] == "VARCHAR"

    def may_hold_numbers(self, column: int) -> bool:
        kind = self.types[column].partition("(")[0]
        is_whole = kind.endswith(("INT", "INTEGER"))
        return is_whole or kind in ("VARCHAR", "FLOAT", "DOUBLE", "DECIMAL")

    def numbers_sql(self, columns: Sequence[int]) -> tuple[str, list[str]]:
        """SQL to select, and then for each column's value: NaN if missing, NULL if unreadable."""
        if len(columns) <= _SEPARATE_COLUMNS:
            named = (f"{self._number_sql(j)} AS n{at}" for at, j in enumerate(columns))
            return ", ".join(named), [f"n{at}" for at in range(len(columns))]
        if all(map(self.is_text, columns)):  # one expression, as thousands take minutes to plan
            numbers = f"list_transform({cells_sql(columns)}, lambda cell: as_number(cell))"
        else:
            numbers = f"[{', '.join(map(self._number_sql, columns))}]"
        return f"{numbers} AS numbers", [f"numbers[{at + 1}]" for at in range(len(columns))]

    def _number_sql(self, column: int) -> str:
        if self.is_text(column):
            return f"as_number(c{column})"
        if self.may_hold_numbers(column):
            return f"coalesce(c{column}::DOUBLE, 'NaN')"
        return f"CASE WHEN c{column} IS NULL THEN 'NaN'::DOUBLE END"

    def use_notation(self, notation: Notation) -> None:
        for table in (self, *self.parts):
            table.notation = notation
        self.database.execute(f"CREATE OR REPLACE MACRO as_number(cell) AS {notation.sql('cell')}")

    def blocks(self, columns: Sequence[int]) -> Iterator[Numbers]:
        """The given columns as numbers, in one pass over the file."""
        n_rows = 0
        with self.reading():
            for block in self._blocks(columns, sizes.block_rows(len(columns))):
                n_rows += len(block.values)
                yield block
        self.n_rows = n_rows

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[Numbers]:
        query = f"SELECT {self.is_empty_row}, {self.numbers_sql(columns)[0]} FROM {self.source}"
        n_empty = 0
        for rows in streams.Queue(streams.batches(self.database, query, size)).tables(size):
            spacing, cells = rows.column(0).to_numpy(), rows.remove_column(0)
            if spacing.any():
                n_empty += int(spacing.sum())
                cells = cells.filter(~spacing)
            if len(cells):
                yield Numbers(streams.values_of(cells), streams.nulls_of(cells))
        self._n_empty_rows = n_empty

    def bad_cell(self, row: int, column: int) -> ValueError:
        (cell,) = self.cells([row], column)
        where = f"Column {self.names[column]!r}, {self.where(row)}: {cell[:60]!r}"
        if is_number(cell) and self.is_text(column):
            return ValueError(
                f"{where} leaves it unclear which sign is the decimal mark; pass --decimal comma "
                "or --decimal point, and use that one throughout the file."
            )
        return ValueError(f"{where} is not a number; {self.remedy(row)}.")

    def remedy(self, row: int) -> str:
        return "correct or empty the cell, or use other columns"


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def cells_sql(columns: Sequence[int]) -> str:
    return f"[{', '.join(f'c{column}' for column in columns)}]"


def check_width(n_columns: int, name: str) -> None:
    if n_columns > limits.FILE_COLUMNS:
        raise ValueError(
            f"{name} has {n_columns:,} columns and the limit is {limits.FILE_COLUMNS:,}; "
            "put observations in rows, or remove the columns you do not need."
        )
