"""What delimited text and sheets share: cells of text on numbered lines, below any titles."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import zip_longest

import pyarrow

from mixtura.files.read.layout import Record, find_layout
from mixtura.files.read.options import ReadOptions
from mixtura.files.read.table import Table
from mixtura.files.wording import count


class LinedTable(Table):
    has_types = False
    n_empty_rows = 0

    def __init__(
        self, name: str, head: list[Record], comments: list[Record], options: ReadOptions
    ) -> None:
        self.layout = layout = find_layout(head, comments, options, name)
        super().__init__(name, layout.header, [pyarrow.string()] * len(layout.header), options)
        self.numeric = layout.numeric
        filled = [record for record in comments + head if not record.is_empty]
        rows = [record.cells for record in filled if record.line >= layout.first_line]
        columns = zip_longest(self.header, *rows, fillvalue="")
        self.head = [list(cells[1:]) for cells in columns][: len(self.header)]
        above = filled[: len(filled) - len(rows)]
        self._titles = [record for record in above if record.line != layout.header_line]

    @abstractmethod
    def records(self, rows: Sequence[int]) -> list[Record]:
        """Some rows as written, once the table has been read."""

    def cells(self, rows: Sequence[int], column: int) -> list[str]:
        return ["".join(record.cells[column : column + 1]) for record in self.records(rows)]

    def place(self, row: int) -> str:
        return f"line {self.records([row])[0].line}"

    def remarks(self) -> list[str]:
        notes = []
        if self._titles:
            text, lines = " ".join(self._titles[0].cells).strip(), count(len(self._titles), "line")
            notes.append(f"Skipped {lines} above the table, starting with {text[:60]!r}.")
        if not any(self.header):
            notes.append("There is no header, so columns are named by position.")
        if self.notation.mark == ",":
            notes.append("Numbers have decimal commas.")
        if n_footer := self.options.footer_rows:
            notes.append(f"Skipped {count(n_footer, 'row')} at the end, as asked.")
        if self.n_empty_rows:
            notes.append(f"Skipped {count(self.n_empty_rows, 'empty row')}.")
        return notes
