"""A sheet of a workbook."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow

from mixtura.files import sizes
from mixtura.files.read.layout import HEAD_ROWS, Record
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.notation import Notation, find_mark
from mixtura.files.read.options import Mark, ReadOptions
from mixtura.files.wording import quoted

Grid = Sequence[Sequence[object]]


class SheetTable(LinedTable):
    delimiter = "\t"

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        title, grid = _find_sheet(path, name, options.sheet)
        # Only numbers that were typed as text can leave the decimal mark in doubt.
        texts = [[cell if type(cell) is str else "" for cell in row] for row in grid[:HEAD_ROWS]]
        mark, unsettled = find_mark([*zip(*texts, strict=True)], "\t", options.decimal)
        rows = [Record(n, [_as_text(cell, mark) for cell in row]) for n, row in enumerate(grid, 1)]
        super().__init__(f"{name} (sheet {title!r})", rows[:HEAD_ROWS], [], options)
        self.notation = Notation(mark, unsettled, options.missing)
        below = rows[self.layout.first_line - 1 :]
        filled = [record for record in below if not record.is_empty]
        self._rows = filled[: -options.footer_rows if options.footer_rows else None]
        self.n_rows, self.n_empty_rows = len(self._rows), len(below) - len(filled)

    def batches(self, columns: Sequence[int]) -> Iterator[pyarrow.RecordBatch]:
        for start in range(0, self.n_rows, size := sizes.block_rows(len(columns))):
            rows = self._rows[start : start + size]
            cells = [pyarrow.array([row.cells[j] for row in rows], "string") for j in columns]
            yield pyarrow.record_batch(cells, list(map(str, columns)))

    def records(self, rows: Sequence[int]) -> list[Record]:
        return [self._rows[row] for row in rows]


def _find_sheet(path: Path, name: str, sheet: str | None) -> tuple[str, Grid]:
    """The named sheet, or the only one that holds numbers."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            titles = book.sheet_names
            grids = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for title in titles
                if sheet is None or title.casefold() == sheet.casefold()
            }
    except CalamineError as error:
        raise ValueError(
            f"{name} cannot be read as a spreadsheet ({error}); save it again as xlsx or CSV."
        ) from None

    if not grids:
        raise ValueError(f"{name} has no sheet {sheet!r}; choose from {quoted(titles)}.")
    with_numbers = [
        title
        for title, grid in grids.items()
        if any(type(value) in (float, int) for row in grid for value in row)
    ]
    if len(with_numbers) > 1:
        raise ValueError(
            f"{name} has numbers on several sheets ({quoted(with_numbers)}); "
            "choose one with --sheet."
        )
    title = (with_numbers or list(grids))[0]
    return title, grids[title]


def _as_text(value: object, mark: Mark) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return str(value).upper() if isinstance(value, bool) else str(value)
