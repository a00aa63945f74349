"""Delimited text as cells. Arrow splits it; this says where rows end, and keeps uneven ones."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import compute, csv

from mixtura.arrays import Bools, Cut, Ints
from mixtura.files import arrow, limits
from mixtura.files.read.layout import Layout, Record
from mixtura.files.read.notation import Notation, is_amount, is_missing

ONE_COLUMN = "\x1f"  # a delimiter that text does not contain
_USUAL_MISSING = ["", "NA", "N/A", "#N/A", "null", "NULL", "None", "\\N", "?", "."]
# Repeated groups are atomic: before Python 3.11.5, `(?:...)*+` could end in the wrong place.
_QUOTED = rb'"(?>[^"]++|"")*+"'
_REST_OF_LINE = re.compile(rb"[^\r\n]*")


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
        return np.cumsum(np.r_[0, 1 + np.asarray(breaks)[:-1]], dtype=np.intp)

    def records(self, rows: "Ints | Cut", first_line: int) -> list[Record]:
        rows = np.arange(len(self.widths))[rows]
        cells = zip(*(column.to_pylist() for column in self.batch.take(rows).columns), strict=True)
        found = zip((first_line + self.lines[rows]).tolist(), self.widths[rows], cells, strict=True)
        return [Record(line, list(row[:width])) for line, width, row in found]


class Dialect:
    def __init__(self, delimiter: str, name: str, first_lines: str) -> None:
        self._delimiter, self._name = delimiter, name
        self._has_spaced_quotes = f'{delimiter} "' in first_lines  # which Arrow takes for text
        self._has_spaces = f"{delimiter} ".encode() in re.sub(_QUOTED, b"", first_lines.encode())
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
        batch = self.parse(self.separated(data), width, conversion(range(width)), uneven)
        widths = np.full(len(batch) + len(uneven), width)
        if not uneven:
            return Cells(batch, widths)
        widths[[row.number - 1 for row in uneven]] = [row.actual_columns for row in uneven]
        limits.check_width(widest := max(int(widths.max()), width), self._name)
        padded = (row.text + self._separator * (widest - row.actual_columns) for row in uneven)
        rest = self.parse("\n".join([*padded, ""]).encode(), widest, conversion(range(widest)))
        even = batch.columns + [pyarrow.repeat("", len(batch))] * (widest - width)
        both = [pyarrow.concat_arrays(pair) for pair in zip(even, rest.columns, strict=True)]
        order = np.argsort(np.argsort(widths != width, kind="stable"))
        return Cells(pyarrow.record_batch(both, rest.schema).take(order), widths)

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
        table = csv.read_csv(pyarrow.py_buffer(data), reading, parsing, convert).combine_chunks()
        return table.to_batches()[0] if table else pyarrow.RecordBatch.from_pylist([], table.schema)

    def separated(self, data: bytes) -> bytes:
        """With a last line end, and one byte between cells, which is all that Arrow takes."""
        data = data if data.endswith((b"\r", b"\n")) else data + b"\n"
        if self._separator == self._delimiter:
            return self._spaced_quote.sub(rb"\1", data) if self._has_spaced_quotes else data
        pieces, separator = (b"\n" + data).split(b'"'), self._separator.encode()
        between = rb"[ \t]+" if self._delimiter == " " else re.escape(self._delimiter.encode())
        for at in range(0, len(pieces), 2):  # those outside quotation marks
            pieces[at] = re.sub(between, separator, pieces[at])
            for end in (b"\r", b"\n") if self._delimiter == " " else ():
                pieces[at] = pieces[at].replace(separator + end, end).replace(end + separator, end)
        return b'"'.join(pieces)[1:]

    def long_cells(self, data: bytes) -> Iterator[tuple[int, int | None]]:
        """Where each quoted cell of several lines starts and ends; None if it is not closed."""
        end = 0 if b'"' in data else len(data)
        while (simple := self._simple_text.match(data, end)) and simple.end() < len(data):
            cell = self._quoted_cell.match(data, simple.end())
            end = cell.end() if cell else len(data)
            yield simple.end(), end if cell else None

    def hides_rows(self, data: bytes, cell: tuple[int, int, int], layout: Layout) -> bool:
        """Whether a row would be several without the quotation marks of one cell.

        `cell` tells where in `data` the row starts, and where the cell starts and ends.
        """
        row, start, end = cell
        rest = next(_REST_OF_LINE.finditer(data, end))[0]
        bare = self._quoted_cell.sub(b"0", data[row:start] + data[start + 1 : end - 1] + rest)
        lines = list(filter(None, bare.decode(errors="replace").splitlines()))
        rows = [line.split(self._delimiter.strip(" ") or None) for line in lines]
        if not self._has_spaces:  # then a space after the delimiter is a sign of prose
            rows = [row for row in rows if not any(one.startswith(" ") for one in row)]
        fitting = [row for row in rows if layout.fewest_cells <= len(row) <= len(layout.header)]
        filled = [[row[j] for j in layout.numeric if not is_missing(row[j])] for row in fitting]
        return 2 * sum(all(map(is_amount, row)) for row in filled if row) > max(len(lines), 2)


def conversion(
    columns: Sequence[int], floats: Collection[int] = (), notation: Notation | None = None
) -> csv.ConvertOptions:
    """For `parse` to give some columns as text or, those among `floats`, as numbers."""
    types = {str(j): pyarrow.float64() if j in floats else pyarrow.string() for j in columns}
    notation = notation or Notation()
    return csv.ConvertOptions(
        column_types=types, include_columns=list(map(str, columns)), check_utf8=False,
        null_values=[*_USUAL_MISSING, *notation.missing], decimal_point=notation.mark,
    )  # fmt: skip
