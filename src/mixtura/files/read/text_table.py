"""Delimited text, read in sections of whole rows that threads can share."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import compute

from mixtura.data.threads import Result, pipelined
from mixtura.files import arrow, limits, sizes
from mixtura.files.read.delimiters import find_delimiter
from mixtura.files.read.dialect import ONE_COLUMN, Dialect, conversion
from mixtura.files.read.layout import HEAD_ROWS, Record
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.options import ReadOptions
from mixtura.files.wording import count

_HEAD_MIN_ROWS = 60
_END_BYTES = 50_000  # of the first lines and of the last section, which are looked at closely
_HEADER_COMMENTS = 20  # the last ones, of which one may hold the names
# Not "#1", "#DIV/0!", or a row such as "#ff0000,1.5".
_COMMENT = re.compile(r"#(?![0-9,;\t|]|N/A|[A-Z/0]+[!?]|\w.*[,;\t|]-?[0-9.]+\s*$)|\s*$")


class Section(NamedTuple):
    start: int  # in the file
    data: bytes
    n_breaks: int  # of lines, inside its cells


class TextTable(LinedTable):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self._path, self.name, self._end = path, name, path.stat().st_size
        self.ends_its_last_line = self._bytes(max(self._end - 1, 0), 1) in b"\r\n"
        comments, lines = self._first_lines()
        text, mark = "".join(lines), self._bytes(0, 3) == "\ufeff".encode()
        self._start, self._width = 3 * mark + len("".join(comments).encode()), 0  # as yet
        delimiter = options.delimiter or find_delimiter(text, options.decimal, name)
        self._dialect = Dialect(delimiter, name, text)
        self.delimiter = delimiter.replace(ONE_COLUMN, ",")

        data = b""
        for section in self._sections(len(text)):
            if len(data := data + section.data) >= len(text):
                break
        width = min(1 + "".join(lines[len(lines) // 2 :][:1]).count(delimiter), limits.FILE_COLUMNS)
        head = self._dialect.split(data, width).records(slice(len(lines)), len(comments) + 1)
        super().__init__(name, head, self._split_comments(comments), options)
        if delimiter == "," and not options.delimiter and '"' not in text:
            self._refuse_split_numbers(head)

        self._start += _length(data, self.layout.first_line - len(comments) - 1)
        self._width = len(self.header)
        self._index: list[tuple[int, int, int, int]] = []  # sections' starts, sizes, lines and rows
        if options.footer_rows:
            self._end = self._footer_start(options.footer_rows)

    def _first_lines(self) -> tuple[list[str], list[str]]:
        """The comments at the top; then enough lines to show the layout, however wide they are."""
        comments, lines, length = list[str](), list[str](), 0
        with self._path.open(encoding="utf-8-sig", newline="") as text:
            while line := text.readline(limits.LINE_LENGTH):
                (lines if lines or not _COMMENT.match(line) else comments).append(line)
                length += len(line)
                if len(lines) >= (_HEAD_MIN_ROWS if length > 2 * _END_BYTES else HEAD_ROWS):
                    break
        if lines and lines[0].count("\0") > 1:  # valid UTF-8, but no text file starts like this
            raise UnicodeError
        return (comments, lines) if lines else ([], comments[:HEAD_ROWS])

    def _split_comments(self, comments: list[str]) -> list[Record]:
        records = [Record(line, [text.strip("\r\n")]) for line, text in enumerate(comments, 1)]
        for line, (text,) in records[-_HEADER_COMMENTS:]:
            data = (text.removeprefix("# ") if self.delimiter == " " else text).encode()
            if not any(self._dialect.long_cells(data)):
                (records[line - 1],) = self._dialect.split(data, 1).records(slice(1), line)
        return records

    def _refuse_split_numbers(self, head: list[Record]) -> None:
        """Unquoted decimal commas give whole numbers, up to two for each name above them."""
        above = next((one.cells for one in head if one.line == self.layout.first_line - 1), [])
        n_names, width = sum(cell[:1].isalpha() for cell in above), len(self.header)
        is_whole = not any("." in cell for j in self.numeric for cell in self.head[j])
        if is_whole and n_names > 1 and len(above) < width <= 2 * n_names:
            raise ValueError(
                f"{self.name} has {len(above)} names above rows of {width} cells, as if its "
                "numbers were split at decimal commas; save it with semicolons, or pass "
                "--delimiter , if every comma parts two cells."
            )

    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        return self.map(lambda batch: batch, columns)

    def map(
        self, function: Callable[[pyarrow.RecordBatch], Result], columns: Sequence[int],
        floats: Collection[int] = (),
    ) -> Iterator[Result]:  # fmt: skip
        as_numbers = conversion(columns, floats, self.notation)

        def read(section: Section) -> tuple[Section, int, int, Result]:
            """Even rows of plain numbers need no second look. Any others need their text."""
            with suppress(pyarrow.ArrowInvalid):
                data = self._dialect.separated(section.data)
                batch = floats and self._dialect.parse(data, self._width, as_numbers)
                if batch and not _may_have_empty_rows(batch):
                    return section, len(batch), len(batch), function(batch)
            batch, n_records = self._rows(section)
            return section, n_records, len(batch), function(batch.select(columns))

        index, line, n_empty = [], self.layout.first_line, 0
        for section, n_records, n_rows, result in pipelined(read, self._sections()):
            index.append((section.start, len(section.data), line, n_rows))
            line, n_empty = line + n_records + section.n_breaks, n_empty + n_records - n_rows
            yield result
        self._index, self.n_empty_rows, self.n_rows = index, n_empty, sum(one[3] for one in index)

    def _rows(self, section: Section) -> tuple[pyarrow.RecordBatch, int]:
        """The rows as text, and their number before the empty ones were left out."""
        cells = self._dialect.split(section.data, self._width)
        is_filled, beyond = cells.is_filled, cells.batch.columns[self._width :]
        last = max(self.numeric, default=0)
        is_wrong = is_filled & (cells.widths <= last)
        if self.delimiter == " " and self.numeric:  # spaces hide a blank, and later cells move up
            has_moved = ~arrow.matches(cells.batch.column(last), r"^\W*\d")
            is_wrong |= is_filled & (cells.widths < self._width) & has_moved
        if beyond:
            is_wrong |= arrow.matches(arrow.joined(beyond), r"\S")
        if is_wrong.any():
            ((line, row),) = cells.records(is_wrong.nonzero()[0][:1], self._line_at(section.start))
            raise ValueError(
                f"Line {line} of {self.name} has {count(len(row), 'cell')} where the table has "
                f"{self._width} ({self.delimiter.join(row)[:60]!r}); correct the line, quote cells "
                f"that hold {self.delimiter!r}, or skip lines at either end of the table with "
                "--first-row or --footer-rows."
            )
        batch = cells.batch if is_filled.all() else cells.batch.filter(is_filled)
        return batch, len(is_filled)

    def records(self, rows: Sequence[int]) -> list[Record]:
        found, first = dict[int, Record](), 0
        for start, size, line, n_rows in self._index:
            if own := [row for row in rows if first <= row < first + n_rows]:
                cells = self._dialect.split(self._bytes(start, size), self._width)
                places = np.flatnonzero(cells.is_filled)[np.subtract(own, first)]
                found.update(zip(own, cells.records(places, line), strict=True))
            first += n_rows
        return [found[row] for row in rows]

    def _footer_start(self, n_rows: int) -> int:
        for start, size in reversed([(one.start, len(one.data)) for one in self._sections()]):
            cells = self._dialect.split(data := self._bytes(start, size), self._width)
            if len(lines := cells.lines[cells.is_filled]) >= n_rows:
                return start + _length(data, lines[-n_rows])
            n_rows -= len(lines)
        return self._start

    def _bytes(self, start: int, size: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def _sections(self, size: int = 0) -> Iterator[Section]:
        start, wanted = self._start, 0
        while (left := self._end - start) > 0:
            most = left if left < 2 * _END_BYTES else left - _END_BYTES
            wanted = min(2 * wanted, left) or min(size or sizes.PARSED_BYTES, most)
            data = self._bytes(start, wanted)
            self._check_lengths(start, data)
            if not (is_last := len(data) < wanted or wanted == left):  # \r may be half of \r\n
                data = data[: _after_last_line(data, 0, len(data) - data.endswith(b"\r"))]
            if (section := self._whole_rows(start, data, is_last)).data:
                if not section.data.isascii():
                    section.data.decode()  # which refuses anything but UTF-8
                yield section
                start, wanted = start + len(section.data), 0
            elif is_last:  # the file has shrunk
                return

    def _whole_rows(self, start: int, data: bytes, is_last: bool) -> Section:
        """What comes before a row whose quoted cell goes on in the next section."""
        row_start, previous, cells = 0, 0, list[tuple[int, int, int]]()
        for opening, end in self._dialect.long_cells(data):
            row_start = _after_last_line(data, previous, opening) or row_start
            if end is None and (is_last or (not row_start and len(data) > 4 * limits.LINE_LENGTH)):
                raise self._stray(start + opening, "that is not closed at the end of its cell")
            if end is None:
                data, cells = data[:row_start], [one for one in cells if one[0] < row_start]
                break
            cells.append((row_start, opening, previous := end))
        # Where most cells of several lines hold no rows, whatever wrote them quotes properly.
        hides_rows = self._dialect.hides_rows
        strays = [one for one in cells if self._width and hides_rows(data, one, self.layout)]
        if strays and 2 * len(strays) >= len(cells):
            raise self._stray(start + strays[0][1], "that puts whole rows into one cell")
        return Section(start, data, sum(len(data[a:b].splitlines()) - 1 for _, a, b in cells))

    def _stray(self, position: int, fault: str) -> ValueError:
        return ValueError(
            f"Line {self._line_at(position)} of {self.name} has a quotation mark {fault}; close "
            "or remove it, or if the cell is meant so, save the table as xlsx or Parquet."
        )

    def _line_at(self, position: int) -> int:
        line, step = 1, 2**22
        for start in range(0, position, step):
            data = self._bytes(start, min(step, position - start) + 1)  # one more, to see \r\n
            line += data.count(b"\n", 0, -1) + data.count(b"\r", 0, -1) - data.count(b"\r\n")
        return line

    def _check_lengths(self, start: int, data: bytes) -> None:
        half = limits.LINE_LENGTH // 2  # a line that is too long covers one of these stretches
        if all(_after_last_line(data, end - half, end) for end in range(half, len(data), half)):
            return
        for number, line in enumerate(data.splitlines()):
            if len(line.decode(errors="ignore")) > limits.LINE_LENGTH:
                raise ValueError(
                    f"Line {self._line_at(start) + number} of {self.name} is longer than the "
                    f"limit of {limits.LINE_LENGTH:,} characters; put one row on each line."
                )


def _may_have_empty_rows(batch: pyarrow.RecordBatch) -> bool:
    blanks = (one.is_null() for one in batch.columns if one.type == pyarrow.float64())
    return bool(reduce(compute.and_, blanks).true_count)


def _length(data: bytes, n_lines: int) -> int:
    """Of the first lines."""
    return sum(map(len, data.splitlines(keepends=True)[:n_lines]))


def _after_last_line(data: bytes, start: int, end: int) -> int:
    """The position after the last line end in a stretch of bytes, or 0 if it has none."""
    newline = data.rfind(b"\n", start, end)
    return max(newline, data.rfind(b"\r", max(newline, start), end)) + 1
