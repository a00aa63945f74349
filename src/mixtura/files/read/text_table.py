"""Delimited text, read in sections of whole rows that threads can share."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import csv

from mixtura.files import arrow, limits, sizes
from mixtura.files.pipeline import pipelined
from mixtura.files.read.delimiters import find_delimiter
from mixtura.files.read.dialect import ONE_COLUMN, Cells, Dialect
from mixtura.files.read.layout import HEAD_ROWS, Record
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.notation import Notation
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.table import CellReader, Numbers
from mixtura.files.wording import count

_HEAD_MIN_ROWS, _HEAD_BYTES = 60, 100_000
_HEADER_COMMENTS = 20  # the last ones, of which one may hold the names
# Not "#1", "#DIV/0!", or a row such as "#ff0000,1.5".
_COMMENT = re.compile(r"#(?![0-9,;\t|]|N/A|[A-Z/0]+[!?]|\w.*[,;\t|]-?[0-9.]+\s*$)|\s*$")
_REST_OF_LINE = re.compile(rb"[^\r\n]*")
_USUAL_MISSING = ["", "NA", "N/A", "#N/A", "null", "NULL", "None", "\\N", "?", "."]


class Section(NamedTuple):
    start: int  # in the file
    data: bytes


class TextTable(LinedTable):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self._path, self.name, self._end = path, name, path.stat().st_size
        with path.open("rb") as file:
            start = 3 * (file.read(3) == "\ufeff".encode())
            file.seek(max(self._end - 1, 0))
            self.ends_its_last_line = file.read() in b"\r\n"
        comments, lines = self._first_lines()
        text, start = "".join(lines), start + len("".join(comments).encode())
        delimiter = options.delimiter or find_delimiter(text, options.decimal, name)
        self._dialect = Dialect(delimiter, name, text)
        self.delimiter = delimiter.replace(ONE_COLUMN, ",")

        self._width = 0  # unknown so far
        data, n_lines = b"", len(lines)
        for section in self._sections(start, _HEAD_BYTES):
            if len(data := data + section.data) >= len(text):
                break
        width = min(1 + "".join(lines[n_lines // 2 :][:1]).count(delimiter), limits.FILE_COLUMNS)
        cells = self._dialect.split(data, width)
        head = cells.records(np.arange(len(cells.widths))[:n_lines], len(comments) + 1)
        super().__init__(name, head, self._split_comments(comments), options)

        above = data.splitlines(keepends=True)[: self.layout.first_line - len(comments) - 1]
        self._start, self._width = start + sum(map(len, above)), len(self.header)
        self._size = sizes.PARSED_BYTES * (1 + min(self._width // 64, 7))
        self._index: list[tuple[int, int, int]] = []  # each section's start, bytes and rows
        if options.footer_rows:
            self._end = self._footer_start(options.footer_rows)

    def _first_lines(self) -> tuple[list[str], list[str]]:
        """The comments at the top; then enough lines to show the layout, however wide they are."""
        comments: list[str] = []
        lines: list[str] = []
        length = 0
        with self._path.open(encoding="utf-8-sig", newline="") as text:
            while len(lines) < (_HEAD_MIN_ROWS if length > _HEAD_BYTES else HEAD_ROWS):
                if not (line := text.readline(limits.LINE_LENGTH)):
                    break
                if lines or not _COMMENT.match(line):
                    lines.append(line)
                    length += len(line)
                else:
                    comments.append(line)
        if lines and lines[0].count("\0") > 1:  # valid UTF-8, but no text file starts like this
            raise UnicodeError
        return (comments, lines) if lines else ([], comments[:HEAD_ROWS])

    def _split_comments(self, comments: list[str]) -> list[Record]:
        records = [Record(line, [text.strip("\r\n")]) for line, text in enumerate(comments, 1)]
        for line, (text,) in records[-_HEADER_COMMENTS:]:
            data = (text.removeprefix("# ") if self.delimiter == " " else text).encode()
            if not any(self._dialect.long_cells(data)):
                (records[line - 1],) = self._dialect.split(data, 1).records(np.arange(1), line)
        return records

    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        sections = self._sections(self._start, self._size)
        return pipelined(lambda section: self._rows(section)[0].select(columns), sections)

    def numbers(self, columns: Sequence[int], readers: Sequence[CellReader]) -> Iterator[Numbers]:
        types = dict.fromkeys(map(str, columns), pyarrow.float64())
        for j, reader in zip(columns, readers, strict=True):
            if not (isinstance(reader, Notation) and reader.is_plain and j in self.layout.numeric):
                types[str(j)] = pyarrow.string()
        convert = csv.ConvertOptions(
            column_types=types, include_columns=list(map(str, columns)), check_utf8=False,
            null_values=[*_USUAL_MISSING, *self.options.missing], decimal_point=self.notation.mark,
        )  # fmt: skip

        def read(section: Section) -> tuple[Section, Numbers, int]:
            """Arrow reads even rows of plain numbers by itself. Any others need their text."""
            with suppress(pyarrow.ArrowInvalid):
                data = self._dialect.separated(section.data)
                found = self._read(self._dialect.parse(data, self._width, convert), readers)
                if not np.isnan(found.values[np.isnan(found.values[:, 0])]).all(axis=1).any():
                    return section, found, 0
            batch, n_empty = self._rows(section)
            return section, self._read(batch.select(columns), readers), n_empty

        index, n_empty = [], 0
        for section, numbers, n_skipped in pipelined(read, self._sections(self._start, self._size)):
            index.append((section.start, len(section.data), len(numbers.values)))
            n_empty += n_skipped
            yield numbers
        self._index, self._n_empty_rows = index, n_empty
        self.n_rows = sum(n_rows for *_, n_rows in index)

    def _rows(self, section: Section) -> tuple[pyarrow.RecordBatch, int]:
        """The rows as text, and how many empty ones were left out."""
        cells = self._dialect.split(section.data, self._width)
        is_filled, beyond = cells.is_filled, cells.batch.columns[self._width :]
        is_wrong = is_filled & (cells.widths <= max(self.layout.numeric, default=0))
        if beyond:
            is_wrong |= arrow.matches(arrow.joined(beyond), r"\S")
        if is_wrong.any():
            ((line, row),) = cells.records(is_wrong.nonzero()[0][:1], self._line_at(section.start))
            raise ValueError(
                f"Line {line} of {self.name} has {count(len(row), 'cell')} where the table has "
                f"{self._width} ({self.delimiter.join(row)[:60]!r}); correct the line, quote cells "
                f"that hold {self.delimiter!r}, or skip lines below the table with --footer-rows."
            )
        batch = cells.batch if is_filled.all() else cells.batch.filter(arrow.from_numpy(is_filled))
        return batch.select(range(self._width)), len(is_filled) - len(batch)

    def records(self, rows: Sequence[int], with_lines: bool = True) -> list[Record]:
        found: dict[int, Record] = {}
        first = 0
        for start, size, n_rows in self._index:
            if own := [row for row in rows if first <= row < first + n_rows]:
                cells = self._cells(start, size)
                places = np.flatnonzero(cells.is_filled)[np.subtract(own, first)]
                line = self._line_at(start) if with_lines else 0
                found.update(zip(own, cells.records(places, line), strict=True))
            first += n_rows
        return [found[row] for row in rows]

    def _footer_start(self, n_rows: int) -> int:
        extents = [(start, len(data)) for start, data in self._sections(self._start, self._size)]
        for start, size in reversed(extents):
            cells = self._cells(start, size)
            if len(lines := cells.lines[cells.is_filled]) >= n_rows:
                above = self._bytes(start, size).splitlines(keepends=True)[: lines[-n_rows]]
                return start + sum(map(len, above))
            n_rows -= len(lines)
        return self._start

    def _cells(self, start: int, size: int) -> Cells:
        return self._dialect.split(self._bytes(start, size), self._width)

    def _bytes(self, start: int, size: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def _sections(self, start: int, size: int) -> Iterator[Section]:
        wanted = size
        while start < self._end:
            data = self._bytes(start, min(wanted, self._end - start))
            is_last = len(data) < wanted or start + wanted == self._end
            if wanted > size:  # as no row fitted
                self._check_lengths(Section(start, data))
            if not is_last:  # a last \r may be half of \r\n
                data = data[: _after_last_line(data, 0, len(data) - data.endswith(b"\r"))]
            data = data[: self._whole_rows(Section(start, data), is_last)]
            if not data.isascii():
                data.decode()  # which refuses anything but UTF-8
            if data:
                yield Section(start, data)
            start, wanted = start + len(data), size if data else 2 * wanted

    def _whole_rows(self, section: Section, is_last: bool) -> int:
        """How many bytes come before a row whose quoted cell goes on in the next section."""
        data, row_start, previous = section.data, 0, 0
        for start, end in self._dialect.long_cells(data):
            row_start = _after_last_line(data, previous, start) or row_start
            if end is None and not is_last and (row_start or len(data) < 4 * limits.LINE_LENGTH):
                return row_start
            if end is None or self._hides_rows(data, row_start, start, end):
                raise ValueError(
                    f"Line {self._line_at(section.start + start)} of {self.name} has a quotation "
                    "mark that is not closed at the end of its cell; close or remove it."
                )
            previous = end
        return len(data)

    def _hides_rows(self, data: bytes, row_start: int, start: int, end: int) -> bool:
        """Whether a row would be several without the quotation marks of one cell."""
        rest = next(_REST_OF_LINE.finditer(data, end))[0]
        bare = data[row_start:start] + data[start:end].replace(b'"', b"") + rest
        return self._width > 0 and self._dialect.are_rows(bare, self._width, self.layout.numeric)

    def _line_at(self, position: int) -> int:
        line, step = 1, 2**22
        for start in range(0, position, step):
            data = self._bytes(start, min(step, position - start) + 1)  # one more, to see \r\n
            line += data.count(b"\n", 0, -1) + data.count(b"\r", 0, -1) - data.count(b"\r\n")
        return line

    def _check_lengths(self, section: Section) -> None:
        for number, line in enumerate(section.data.splitlines()):
            if len(line.decode(errors="ignore")) > limits.LINE_LENGTH:
                raise ValueError(
                    f"Line {self._line_at(section.start) + number} of {self.name} is longer than "
                    f"the limit of {limits.LINE_LENGTH:,} characters; put one row on each line."
                )


def _after_last_line(data: bytes, start: int, end: int) -> int:
    """The position after the last line end in a stretch of bytes, or 0 if it has none."""
    newline = data.rfind(b"\n", start, end)
    return max(newline, data.rfind(b"\r", max(newline, start), end)) + 1
