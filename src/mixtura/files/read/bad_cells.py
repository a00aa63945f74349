"""The refusal of a cell that is no number: where it is, the likely cause, and the remedy."""

from dataclasses import replace

from mixtura.files import arrow
from mixtura.files.read.categories import holds_categories
from mixtura.files.read.lined_table import LinedTable
from mixtura.files.read.notation import Notation, is_amount, is_number
from mixtura.files.read.profile import ColumnProfile
from mixtura.files.read.table import Table


def bad_cell(table: Table, column: ColumnProfile, notation: Notation) -> ValueError:
    """For the column's first unreadable cell."""
    j, row = column.index, 0
    for cells in (batch.column(0) for batch in table.batches([j])):
        if (unreadable := notation.read(cells)[1]) is not None and unreadable.any():
            row, cell = (
                row + int(unreadable.argmax()),
                arrow.as_text(cells).filter(unreadable)[0].as_py(),
            )
            break
        row += len(cells)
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
        fault = "is not written like the rest; write them all alike"
    else:
        remedy = _other_remedy(*table.locate(row))
        fault = f"is not a number; correct it, name it with --missing if it is missing, or {remedy}"
    return ValueError(f"Column {table.names[j]!r}, {table.where(row)}: {cell[:60]!r} {fault}.")


def _other_remedy(part: Table, row: int) -> str:
    """A line without numbers near either end of a file may be no row at all."""
    if isinstance(part, LinedTable):
        ((line, cells),), n_after = part.records([row]), part.n_rows - 1 - row
        if row < 10 and n_after and not any(map(is_amount, cells)):
            return f"pass --header-row {line} if that line holds the column names"
        if n_after < 3 and not any(map(is_amount, cells)):
            return f"skip it with --footer-rows {1 + n_after + (part.options.footer_rows or 0)}"
    return "use other columns"
