"""Rows of text cells with their line numbers, from delimited text or a spreadsheet.

This is the slow, exact view of a file. It shows the layout from the first rows, says where a bad
cell is, and tidies what DuckDB's strict reader refuses.
"""

import csv
import datetime
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mixtura.files import limits
from mixtura.files.read.notation import Mark
from mixtura.files.wording import quoted


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_empty(self) -> bool:
        return not "".join(self.cells).strip(" ")


def text_lines(path: Path, name: str) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(limits.LINE_LENGTH + 1), ""), 1):
            if len(line) > limits.LINE_LENGTH:
                raise ValueError(
                    f"Line {number} of {name} is longer than the limit of {limits.LINE_LENGTH:,} "
                    "characters; give a table with one row on each line."
                )
            yield line


def split_lines(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
    if delimiter == " ":
        lines = (line.strip().removeprefix("# ") + "\n" for line in lines)  # as numpy.savetxt
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == " ", strict=True)
    start = 1
    try:
        for cells in reader:
            yield Record(start, cells)
            start = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"Line {start} of {name} has a quotation mark that is not closed at the end of its "
            "cell; close or remove it."
        ) from None


def sheet_records(path: Path, name: str, sheet: str | None, mark: Mark) -> tuple[list[Record], str]:
    """The rows of the named sheet, or of the only one that holds numbers, and the sheet's name."""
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
    rows = ([_as_text(value, mark) for value in row] for row in grids[title])
    return [Record(line, cells) for line, cells in enumerate(rows, 1)], title


def _as_text(value: object, mark: Mark) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, bool):
        return str(value).upper()
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value)
