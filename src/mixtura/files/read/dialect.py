"""Delimited text as cells. Arrow splits it; this says where rows end, and keeps uneven ones."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import compute, csv

from mixtura.arrays import Bools, Ints
from mixtura.files import arrow, limits
from mixtura.files.read.layout import Record
from mixtura.files.read.notation import is_amount

ONE_COLUMN = "\x1f"  # a delimiter that text does not contain
_QUOTED = re.compile(rb'"(?:[^"]++|"")*+"')


class Cells(NamedTuple):
    """Consecutive rows as text."""

    batch: pyarrow.RecordBatch  # as wide as the widest row
    widths: Ints  # of the rows as written

    @property
    def is_filled(self) -> Bools:
        filled = arrow.matches(self.batch.column(0), "[^ ]")
        return filled if filled.all() else arrow.matches(arrow.joined(self.batch.columns), "[^ ]")

    @property
    def lines(self) -> Ints:
        """Where each row starts, counted from 0. A quoted cell may take several lines."""
        breaks = compute.count_substring_regex(arrow.joined(self.batch.columns, " "), r"\r\n?|\n")
        return np.cumsum(np.r_[0, 1 + arrow.to_floats(breaks)[:-1]], dtype=np.intp)

    def records(self, rows: Ints, first_line: int) -> list[Record]:
        columns = (column.to_pylist() for column in self.batch.take(arrow.from_numpy(rows)).columns)
        lines, widths = (first_line + self.lines[rows]).tolist(), self.widths[rows].tolist()
        found = zip(lines, widths, zip(*columns, strict=True), strict=True)
        return [Record(line, list(cells[:width])) for line, width, cells in found]


class Dialect:
    def __init__(self, delimiter: str, name: str) -> None:
        self.delimiter, self._name = delimiter, name
        self._separator = delimiter if delimiter.isascii() and delimiter != " " else ONE_COLUMN

    def parse(self, data: bytes, width: int, convert: csv.ConvertOptions) -> pyarrow.RecordBatch:
        """Rows that all have `width` cells, which are named 0, 1, ..."""
        return self._parse(self._separated(data), width, convert)

    def split(self, data: bytes, width: int) -> Cells:
        """Rows of any widths, quickest if most have `width` cells."""
        uneven: list[csv.InvalidRow] = []
        batch = self._parse(self._separated(data), width, _as_text(width), uneven)
        widths = np.full(len(batch) + len(uneven), width)
        if not uneven:
            return Cells(batch, widths)
        widths[[row.number - 1 for row in uneven]] = [row.actual_columns for row in uneven]
        limits.check_width(widest := max(int(widths.max()), width), self._name)
        padded = (row.text + self._separator * (widest - row.actual_columns) for row in uneven)
        rest = self._parse("\n".join([*padded, ""]).encode(), widest, _as_text(widest))
        even = batch.columns + [arrow.from_texts([""] * len(batch))] * (widest - width)
        both = [pyarrow.concat_arrays(pair) for pair in zip(even, rest.columns, strict=True)]
        order = np.argsort(np.argsort(widths != width, kind="stable"))
        return Cells(pyarrow.record_batch(both, rest.schema).take(arrow.from_numpy(order)), widths)

    def _parse(
        self,
        data: bytes,
        width: int,
        convert: csv.ConvertOptions,
        uneven: list[csv.InvalidRow] | None = None,
    ) -> pyarrow.RecordBatch:
        def set_aside(row: csv.InvalidRow) -> str:
            if uneven is None:
                return "error"
            uneven.append(row)
            return "skip"

        table = csv.read_csv(
            pyarrow.py_buffer(data),
            csv.ReadOptions(
                use_threads=False, block_size=len(data), column_names=list(map(str, range(width)))
            ),
            csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            convert,
        )
        empty = [arrow.from_texts([])] * table.num_columns
        batches = table.combine_chunks().to_batches()
        return batches[0] if batches else pyarrow.record_batch(empty, table.column_names)

    def _separated(self, data: bytes) -> bytes:
        """With a last line end, and one byte between cells, which is all that Arrow takes."""
        data = data if data.endswith((b"\r", b"\n")) else data + b"\n"
        if self._separator == self.delimiter:
            return data
        pieces, separator = (b"\n" + data).split(b'"'), self._separator.encode()
        between = rb"[ \t]+" if self.delimiter == " " else re.escape(self.delimiter.encode())
        for at in range(0, len(pieces), 2):  # those outside quotation marks
            pieces[at] = re.sub(between, separator, pieces[at])
            for end in (b"\r", b"\n") if self.delimiter == " " else ():
                pieces[at] = pieces[at].replace(separator + end, end).replace(end + separator, end)
        return b'"'.join(pieces)[1:]

    @cached_property
    def _simple_text(self) -> re.Pattern[bytes]:
        """Text up to a quoted cell that takes several lines or is not properly closed."""
        edge = re.escape(self.delimiter.encode()) + rb"\r\n"
        quoted = rb'"(?:[^"\r\n]++|"")*+"(?= *+(?![^%s]))' % edge
        return re.compile(rb'(?:[^"]++|(?<=[^%s])"|%s)*+' % (edge, quoted))

    def long_cells(self, data: bytes) -> Iterator[tuple[int, int | None]]:
        """Where each quoted cell of several lines starts and ends; None if it is not closed."""
        end = 0 if b'"' in data else len(data)
        while (simple := self._simple_text.match(data, end)) and simple.end() < len(data):
            cell = _QUOTED.match(data, simple.end())
            end = cell.end() if cell else len(data)
            after = data[end : end + 80].lstrip(b" " * (self.delimiter != " ")) + b"\n"
            is_closed = cell and after.startswith((b"\r", b"\n", self.delimiter.encode()))
            yield simple.end(), end if is_closed else None

    def holds_rows(self, cell: bytes, width: int, n_numeric: int) -> bool:
        """Whether a quoted cell of several lines is really rows, between two stray marks."""
        lines = cell[1:-1].decode(errors="replace").splitlines()
        pieces = [piece for line in lines for piece in line.split(self.delimiter)]
        n_rows = max((len(lines) - 1) // 2, 1)
        has_cells = len(pieces) - len(lines) >= n_rows * (width - 1)
        return has_cells and sum(map(is_amount, pieces)) >= n_rows * max(n_numeric, 1)


def _as_text(width: int) -> csv.ConvertOptions:
    types = dict.fromkeys(map(str, range(width)), pyarrow.string())
    return csv.ConvertOptions(column_types=types, check_utf8=False)
