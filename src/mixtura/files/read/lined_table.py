"""What delimited text and sheets share: cells of text on numbered lines, below any titles."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import zip_longest

import pyarrow

from mixtura.files import limits
from mixtura.files.read.layout import Record, find_layout
from mixtura.files.read.notation import is_amount
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.table import Table
from mixtura.files.wording import count


class LinedTable(Table):
    has_types = False

    def __init__(
        self, name: str, head: list[Record], comments: list[Record], options: ReadOptions
    ) -> None:
        limits.check_width(max((len(record.cells) for record in head), default=0), name)
        self.layout = layout = find_layout(head, comments, options, name)
        super().__init__(name, layout.header, [pyarrow.string()] * len(layout.header), options)
        self.has_header = bool(layout.header_line)
        filled = [record for record in comments + head if not record.is_empty]
        rows = [record.cells for record in filled if record.line >= layout.first_line]
        columns = zip_longest(self.header, *rows, fillvalue="")
        self.head = {j: list(cells[1:]) for j, cells in enumerate(columns)}
        above = filled[: len(filled) - len(rows)]
        self._titles = [record for record in above if record.line != layout.header_line]
        self._n_empty_rows = 0
        self.notation = self._notation_of(
            [cells[j] for j in layout.numeric if j < len(cells)] for cells in rows
        )

    @abstractmethod
    def records(self, rows: Sequence[int], with_lines: bool = True) -> list[Record]:
        """Some rows as written, once the table has been read. Counting lines takes a pass."""

    def cells(self, rows: list[int], column: int) -> list[str]:
        return ["".join(record.cells[column : column + 1]) for record in self.records(rows, False)]

    def place(self, row: int) -> str:
        return f"line {self.records([row])[0].line}"

    def remarks(self) -> list[str]:
        notes = []
        if self._titles:
            text, lines = " ".join(self._titles[0].cells).strip(), count(len(self._titles), "line")
            notes.append(f"Skipped {lines} above the table, starting with {text[:60]!r}.")
        if not self.has_header:
            notes.append("There is no header, so columns are named by position.")
        if self.notation.mark == ",":
            notes.append("Numbers have decimal commas.")
        if n_footer := self.options.footer_rows:
            notes.append(f"Skipped {count(n_footer, 'row')} at the end, as asked.")
        if self._n_empty_rows:
            notes.append(f"Skipped {count(self._n_empty_rows, 'empty row')}.")
        return notes

    def remedy(self, row: int) -> str:
        (record,), n_after = self.records([row]), self.n_rows - 1 - row
        if not any(map(is_amount, record.cells)):
            either = "correct that line, name its value with --missing, or"
            if row < 10 and n_after:
                return f"{either} pass --header-row {record.line} if it holds the column names"
            if n_after < 3:
                n_footer = 1 + n_after + (self.options.footer_rows or 0)
                return f"{either} skip it with --footer-rows {n_footer}"
        return super().remedy(row)
