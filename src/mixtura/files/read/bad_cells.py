"""The refusal of a cell that is no number: where it is, the likely cause, and the remedy."""

from dataclasses import replace

from mixtura.files.read.categories import holds_categories
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.notation import Notation, is_amount, is_number
from mixtura.files.read.profile import ColumnProfile
from mixtura.files.read.table import Table


def first_unreadable(table: Table, column: int, notation: Notation) -> tuple[int, str]:
    """The row and the text of a column's first cell that is neither a number nor missing."""
    row = 0
    for cells in (batch.column(0) for batch in table.batches([column])):
        if (unreadable := notation.read(cells)[1]) is not None and unreadable.any():
            row += int(unreadable.argmax())
            break
        row += len(cells)
    return row, table.cells([row], column)[0]


def bad_cell(table: Table, column: ColumnProfile, notation: Notation) -> ValueError:
    row, cell = first_unreadable(table, j := column.index, notation)
    if not column.n_numbers and holds_categories(table, j):
        return ValueError(
            f"Column {table.names[j]!r} of {table.name} holds text, such as {cell[:60]!r}, where "
            "numbers are needed; use other columns, or fit categories with Mixture, or cluster "
            "without --components."
        )
    if any(replace(notation, mark=mark, unsettled="").grammar.match(cell) for mark in (".", ",")):
        fault = (
            "leaves it unclear which sign is the decimal mark; pass --decimal comma or --decimal "
            "point, and use that one throughout the file"
        )
    elif is_amount(cell) and (notation.unit or not is_number(cell)):
        fault = "is not written like the rest; write all alike, or drop the column with --exclude"
    else:
        remedy = _other_remedy(*table.locate(row))
        fault = f"is not a number; correct it, name it with --missing if it is missing, or {remedy}"
    return ValueError(f"Column {table.names[j]!r}, {table.where(row)}: {cell[:60]!r} {fault}.")


def _other_remedy(part: Table, row: int) -> str:
    """A line without numbers may be no row at all."""
    if isinstance(part, LinedTable):
        n_after = part.n_rows - 1 - row
        own, *below = part.records(range(row, row + 1 + min(n_after, 10)))
        if not any(map(is_amount, own.cells)):
            start = next((line for line, cells in below if any(map(is_amount, cells))), 0)
            if row < 10 and start:
                return (
                    f"pass --first-row {start} to start below that line, or --header-row "
                    f"{own.line} if it holds the column names"
                )
            if n_after < 3:
                return f"skip it with --footer-rows {1 + n_after + (part.options.footer_rows or 0)}"
            return "delete that line"
    return "use other columns, as with --exclude"
