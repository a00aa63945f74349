"""Delimited text and spreadsheets: tables in which every cell starts as text."""

import csv
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import duckdb

from mixtura.files import limits
from mixtura.files.read.delimiters import ONE_COLUMN, find_delimiter
from mixtura.files.read.layout import find_layout
from mixtura.files.read.notation import Notation, find_notation, is_number
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.records import Record, sheet_records, split_lines, text_lines
from mixtura.files.read.sql import exact_file, literal
from mixtura.files.read.table import Numbers, Table, check_width
from mixtura.files.wording import count

Item = TypeVar("Item")
_HEAD_ROWS, _HEAD_MIN_ROWS, _HEAD_CHARACTERS = 1_000, 60, 100_000
_NOTATION_CELLS = 10_000
_FENCE = "```"  # around a table that was copied from Markdown


class TextTable(Table):
    """DuckDB reads the file itself where it can, and otherwise a tidy copy of its records."""

    has_types = False

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        name: str,
        records: Callable[[], Iterable[Record]],
        delimiter: str,
        options: ReadOptions,
        scratch: Path,
        path: Path | None = None,
    ) -> None:
        head = _head(records(), lambda record: sum(map(len, record.cells)) + len(record.cells))
        check_width(max((len(record.cells) for record in head), default=0), name)
        self._layout = layout = find_layout(head, options.header_row, name)
        super().__init__(database, name, layout.header, ["VARCHAR"] * len(layout.header), scratch)
        self.has_header = layout.has_header
        self.delimiter = delimiter
        self._records = records
        self._footer_rows = options.footer_rows or 0
        self._head = [record.cells for record in head if record.line >= layout.first_line]
        depth = max(3, _NOTATION_CELLS // max(len(layout.numeric), 1))
        cells = (self.first_cells(column)[:depth] for column in layout.numeric)
        mark = options.decimal
        self.use_notation(Notation(mark) if mark else find_notation(cells, delimiter))
        self._note_layout()

        above = [record for record in head if record.line < layout.first_line]
        self._is_tidy = False
        # DuckDB counts skipped lines its own way where they hold quotes or line breaks.
        is_plain = not re.search('["\r\n]', "".join("".join(record.cells) for record in above))
        if path and is_plain and delimiter != " " and not self._footer_rows:
            self._source = self._read_csv(
                path, f"delim = {literal(delimiter)}, skip = {len(above)}"
            )
        else:
            self._tidy()

    def _note_layout(self) -> None:
        if titles := self._layout.titles:
            text = " ".join(titles[0].cells).strip()[:60]
            lines = count(len(titles), "line")
            self.notes.append(f"Skipped {lines} above the table, starting with {text!r}.")
        if not self.has_header:
            self.notes.append("There is no header, so columns are named by position.")
        if self.notation.mark == ",":
            self.notes.append("Numbers have decimal commas.")
        if self._footer_rows:
            self.notes.append(f"Skipped {count(self._footer_rows, 'row')} at the end, as asked.")

    @property
    def source(self) -> str:
        return self._source

    @property
    def is_empty_row(self) -> str:
        joined = f"concat({', '.join(f'c{j}' for j in range(len(self.header)))})"
        return f"CASE WHEN ltrim(c0) <> '' THEN false ELSE ltrim({joined}) = '' END"

    def _blocks(self, columns: Sequence[int], size: int) -> Iterator[Numbers]:
        n_given = 0
        try:
            for block in super()._blocks(columns, size):
                n_given += len(block.values)
                yield block
            return
        except duckdb.InvalidInputException:
            if self._is_tidy:
                raise
        self._tidy()
        for values, unreadable in super()._blocks(columns, size):  # on from where it failed
            if n_given < len(values):
                yield Numbers(
                    values[n_given:], None if unreadable is None else unreadable[n_given:]
                )
            n_given = max(n_given - len(values), 0)

    def place(self, row: int) -> str:
        return f"line {next(islice(self._rows(), row, None)).line}"

    def first_cells(self, column: int) -> list[str]:
        return [cells[column] for cells in self._head if column < len(cells)]

    def remedy(self, row: int) -> str:
        record, *after = islice(self._rows(), row, row + 4)
        if not any(map(is_number, record.cells)):
            if row < 10 and after:
                return (
                    f"correct or delete that line, or pass --header-row {record.line} "
                    "if it holds the column names"
                )
            if len(after) < 3:
                return f"correct that line, or skip it with --footer-rows {len(after) + 1}"
        return super().remedy(row)

    def _rows(self) -> Iterator[Record]:
        return (record for record in self._below_header() if not record.is_empty)

    def _below_header(self) -> Iterator[Record]:
        return (record for record in self._records() if record.line >= self._layout.first_line)

    def _read_csv(self, path: Path, dialect: str) -> str:
        columns = ", ".join(f"c{j}: 'VARCHAR'" for j in range(len(self.header)))
        return (
            f"read_csv({exact_file(path)}, auto_detect = false, header = false, {dialect}, "
            f"quote = '\"', escape = '\"', columns = {{{columns}}}, "
            f"strict_mode = true, max_line_size = {limits.LINE_LENGTH}, compression = 'none', "
            "hive_partitioning = false)"
        )

    def _tidy(self) -> None:
        """Copy the rows with one kind of line end and one width, or say which line prevents it."""
        path = self.scratch / "tidy.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["tidy"])  # DuckDB takes the first line end that it sees for the rule
            footer: deque[Record] = deque()
            for record in self._below_header():
                if not record.is_empty:
                    footer.append(record)
                    if len(footer) > self._footer_rows:
                        writer.writerow(self._full_width(footer.popleft()))
                elif record.cells or len(self.header) == 1:
                    writer.writerow([""] * len(self.header))
        self._source = self._read_csv(path, "delim = ',', skip = 1")
        self._is_tidy = True

    def _full_width(self, record: Record) -> list[str]:
        cells, width = record.cells, len(self.header)
        if len(cells) == width:
            return cells
        lacks_numbers = len(cells) <= max(self._layout.numeric, default=0)
        if lacks_numbers or "".join(cells[width:]).strip():
            raise ValueError(
                f"Line {record.line} of {self.name} has {count(len(cells), 'cell')} "
                f"where the table has {width} "
                f"({self.delimiter.join(cells)[:60]!r}); correct the line, quote cells that hold "
                f"{self.delimiter!r}, or skip lines below the table with --footer-rows."
            )
        return (cells + [""] * width)[:width]


def _head(items: Iterable[Item], length: Callable[[Item], int]) -> list[Item]:
    """Enough of a file's start to show its layout, and no more however wide it is."""
    head, total = [], 0
    for item in islice(items, _HEAD_ROWS):
        head.append(item)
        total += length(item)
        if total > _HEAD_CHARACTERS and len(head) >= _HEAD_MIN_ROWS:
            break
    return head


def open_text(
    database: duckdb.DuckDBPyConnection, path: Path, name: str, options: ReadOptions, scratch: Path
) -> Table:
    lines = _head(text_lines(path, name), len)
    if lines and lines[0].count("\0") > 1:  # valid UTF-8, but no text file starts like this
        raise UnicodeError
    delimiter = options.delimiter or find_delimiter(lines, options.decimal)

    is_fenced = bool(lines) and lines[0].startswith(_FENCE)

    def records() -> Iterator[Record]:
        lines = text_lines(path, name)
        if is_fenced:
            lines = ("\n" if line.startswith(_FENCE) else line for line in lines)
        return split_lines(lines, delimiter, name)

    # With two kinds of line end among the first lines, DuckDB skips too many, silently.
    line_ends = {line[len(line.rstrip("\r\n")) :] for line in lines} - {""}
    direct = path if len(line_ends) == 1 and not is_fenced else None
    table = TextTable(database, name, records, delimiter, options, scratch, direct)
    if delimiter == ONE_COLUMN:
        table.delimiter = ","
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        table.ends_its_last_line = file.read() in b"\r\n"
    return table


def open_sheet(
    database: duckdb.DuckDBPyConnection, path: Path, name: str, options: ReadOptions, scratch: Path
) -> Table:
    records, title = sheet_records(path, name, options.sheet, options.decimal or ".")
    return TextTable(database, f"{name} (sheet {title!r})", lambda: records, "\t", options, scratch)
