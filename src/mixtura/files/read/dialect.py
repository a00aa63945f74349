"""Delimited text as cells. Arrow splits it; this says where rows end, and keeps uneven ones."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import compute, csv

from mixtura.arrays import Bools, Ints
from mixtura.files import arrow, limits
from mixtura.files.read.layout import Record
from mixtura.files.read.notation import is_amount, is_missing

ONE_COLUMN = "\x1f"  # a delimiter that text does not contain
# Repeated groups are atomic: before Python 3.11.5, `(?:...)*+` could end in the wrong place.
_QUOTED = rb'"(?>[^"]++|"")*+"'


class Cells(NamedTuple):
    """Consecutive rows as text."""

    batch: pyarrow.RecordBatch  # as wide as the widest row
    widths: Ints  # of the rows as written
    has_quotes: bool

    @property
    def is_filled(self) -> Bools:
        filled = arrow.matches(self.batch.column(0), "[^ ]")
        return filled if filled.all() else arrow.matches(arrow.joined(self.batch.columns), "[^ ]")

    @property
    def lines(self) -> Ints:
        """Where each row starts, counted from 0. A quoted cell may take several lines."""
        if not self.has_quotes:
            return np.arange(len(self.widths))
        breaks = compute.count_substring_regex(arrow.joined(self.batch.columns, " "), r"\r\n?|\n")
        return np.cumsum(np.r_[0, 1 + arrow.to_floats(breaks)[:-1]], dtype=np.intp)

    def records(self, rows: Ints, first_line: int) -> list[Record]:
        columns = (column.to_pylist() for column in self.batch.take(arrow.from_numpy(rows)).columns)
        lines, widths = (first_line + self.lines[rows]).tolist(), self.widths[rows].tolist()
        found = zip(lines, widths, zip(*columns, strict=True), strict=True)
        return [Record(line, list(cells[:width])) for line, width, cells in found]


class Dialect:
    def __init__(self, delimiter: str, name: str, first_lines: str) -> None:
        self.delimiter, self._name = delimiter, name
        self._is_spaced = f'{delimiter} "' in first_lines  # Arrow sees no quoted cell in a, "b"
        self._separator = delimiter if delimiter.isascii() and delimiter != " " else ONE_COLUMN
        edge = re.escape(delimiter.encode()) + rb"\r\n"
        self._quoted_cell = re.compile(rb"%s(?= *(?![^%s]))" % (_QUOTED, edge))
        one_line = self._quoted_cell.pattern.replace(b'[^"]', rb'[^"\r\n]')
        # Text up to a quoted cell that takes several lines or is not properly closed.
        self._simple_text = re.compile(rb'(?>[^"]++|(?<=[^%s])"|%s)*+' % (edge, one_line))
        self._spaced_quote = re.compile(rb"(?<![^%s])(?: +(?=%s))?(%s)" % (edge, one_line, _QUOTED))

    def split(self, data: bytes, width: int) -> Cells:
        """Rows of any widths, quickest if most have `width` cells."""
        uneven: list[csv.InvalidRow] = []
        batch = self.parse(self.separated(data), width, _as_text(width), uneven)
        widths, has_quotes = np.full(len(batch) + len(uneven), width), b'"' in data
        if not uneven:
            return Cells(batch, widths, has_quotes)
        widths[[row.number - 1 for row in uneven]] = [row.actual_columns for row in uneven]
        limits.check_width(widest := max(int(widths.max()), width), self._name)
        padded = (row.text + self._separator * (widest - row.actual_columns) for row in uneven)
        rest = self.parse("\n".join([*padded, ""]).encode(), widest, _as_text(widest))
        even = batch.columns + [arrow.from_texts([""] * len(batch))] * (widest - width)
        both = [pyarrow.concat_arrays(pair) for pair in zip(even, rest.columns, strict=True)]
        order = arrow.from_numpy(np.argsort(np.argsort(widths != width, kind="stable")))
        return Cells(pyarrow.record_batch(both, rest.schema).take(order), widths, has_quotes)

    def parse(
        self, data: bytes, width: int, convert: csv.ConvertOptions,
        uneven: list[csv.InvalidRow] | None = None,
    ) -> pyarrow.RecordBatch:  # fmt: skip
        """The `separated` rows of `width` cells. Others go to `uneven`, or are an error."""
        names = list(map(str, range(width)))
        reading = csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names)
        parsing = csv.ParseOptions(
            delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False
        )
        if uneven is not None:
            parsing.invalid_row_handler = lambda row: uneven.append(row) or "skip"  # type: ignore[func-returns-value]
        table = csv.read_csv(pyarrow.py_buffer(data), reading, parsing, convert)
        empty = [arrow.from_texts([])] * table.num_columns
        batches = table.combine_chunks().to_batches()
        return batches[0] if batches else pyarrow.record_batch(empty, table.column_names)

    def separated(self, data: bytes) -> bytes:
        """With a last line end, and one byte between cells, which is all that Arrow takes."""
        data = data if data.endswith((b"\r", b"\n")) else data + b"\n"
        if self._separator == self.delimiter:
            return self._spaced_quote.sub(rb"\1", data) if self._is_spaced else data
        pieces, separator = (b"\n" + data).split(b'"'), self._separator.encode()
        between = rb"[ \t]+" if self.delimiter == " " else re.escape(self.delimiter.encode())
        for at in range(0, len(pieces), 2):  # those outside quotation marks
            pieces[at] = re.sub(between, separator, pieces[at])
            for end in (b"\r", b"\n") if self.delimiter == " " else ():
                pieces[at] = pieces[at].replace(separator + end, end).replace(end + separator, end)
        return b'"'.join(pieces)[1:]

    def long_cells(self, data: bytes) -> Iterator[tuple[int, int | None]]:
        """Where each quoted cell of several lines starts and ends; None if it is not closed."""
        end = 0 if b'"' in data else len(data)
        while (simple := self._simple_text.match(data, end)) and simple.end() < len(data):
            cell = self._quoted_cell.match(data, simple.end())
            end = cell.end() if cell else len(data)
            yield simple.end(), end if cell else None

    def are_rows(self, text: bytes, width: int, numeric: list[int]) -> bool:
        """Whether most lines are rows of the table, as they are between two stray marks."""
        lines = self._quoted_cell.sub(b"0", text).decode(errors="replace").splitlines()
        rows = [line.split(self.delimiter.strip(" ") or None) for line in lines if line]
        # A row may stop after its last number, but a few such lines are likelier part of a note.
        last = max(numeric, default=0) if len(rows) > 3 else width - 1
        fitting = [[row[j] for j in numeric] for row in rows if last < len(row) <= width]
        filled = [[cell for cell in row if not is_missing(cell)] for row in fitting]
        n_rows = sum(all(map(is_amount, row)) for row in filled if row)
        return 2 * n_rows > max(len(rows), 2)


def _as_text(width: int) -> csv.ConvertOptions:
    types = dict.fromkeys(map(str, range(width)), pyarrow.string())
    return csv.ConvertOptions(column_types=types, check_utf8=False)
