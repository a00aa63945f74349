"""Where the table is in a text file or a sheet: its header and its first row.

A line above the header may be skipped as a title, and is then reported. A line below it is data,
whatever it holds, so a wrong guess ends in an error that names the line and never in a lost row.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from mixtura.files.read.notation import holds_numbers, is_amount, is_missing, is_number
from mixtura.files.read.options import ReadOptions

HEAD_ROWS = 1_000
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}|Err:[0-9]+")
_ROWS_TO_JUDGE = 30
_DIGIT = re.compile("[0-9]")
_DAMAGED_NUMBER = re.compile(  # 1.2.3, <5, 1.5kg, about 1.5
    r"\W*([0-9][\W0-9_]*|[0-9]+[.,]\w*[0-9].*)|[a-z.]+ [0-9]+[.,][0-9]+"
)


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_empty(self) -> bool:
        return not "".join(self.cells).strip(" ")


@dataclass(frozen=True)
class Layout:
    header: list[str]  # as written, one for each column; all empty where there is no header
    header_line: int  # 0 where there is none
    first_line: int  # where the data starts
    numeric: list[int]  # the columns that hold mostly numbers in the first rows
    fewest_cells: int  # of those rows, which may stop after their last number


def find_layout(
    head: list[Record], comments: list[Record], options: ReadOptions, name: str
) -> Layout:
    """The layout shown by a file's first records, and by the comments above them."""
    header_row = options.header_row
    filled = [record for record in head if not record.is_empty]
    body = data_rows([record.cells for record in filled if record.line > (header_row or 0)])
    if not body:
        raise no_rows(name)
    width = usual_width(body)
    columns = [
        [row[j] for row in body if j < len(row) and row[j].strip() not in options.missing]
        for j in range(width)
    ]
    numeric = [j for j in range(width) if holds_numbers(columns[j])]
    filled_width = max(len(row) - _count_blank_at_end(row) for row in body)
    fewest = max(min(map(len, body)), 1 + max(numeric, default=0))
    row_names = filled_width == width and _has_row_names(body)

    if header_row is None:
        # 5% is a value above other percentages, and a name above plain numbers.
        signed = {j for j in numeric if any(not is_number(c) and is_amount(c) for c in columns[j])}
        filled = [_plainly(record, signed, options.missing) for record in filled]
        header = _find_header(filled, filled_width - row_names, numeric, name)
        for comment in reversed(comments):  # numpy.savetxt writes the names as a comment
            if len(comment.cells) == width and not _count_numbers(comment, numeric):
                header = header or comment
        header_row = header.line if header else 0
        start = next((one for one in filled if _count_numbers(one, numeric)), filled[0]).line
    else:
        start = filled[0].line
    if not header_row:
        return Layout([""] * width, 0, start, numeric, fewest)

    header = next((one for one in comments + head if one.line == header_row), None)
    if header is None or header.is_empty:
        raise ValueError(
            f"No row starts on line {header_row} of {name}; give --header-row the line that "
            "holds the column names, or 0 if there is none."
        )
    names = [""] * (row_names and len(header.cells) == width - 1) + header.cells
    later = [record.line for record in head if record.line > header_row]
    if not later:
        raise no_rows(name)
    return Layout(names, header_row, later[0], [j for j in numeric if j < len(names)], fewest)


def data_rows(rows: list[list[str]]) -> list[list[str]]:
    """Rows that have digits and are far enough down to be data."""
    rows = [row for row in rows if any(map(_DIGIT.search, row))] or rows
    return rows[len(rows) // 2 :][-_ROWS_TO_JUDGE:]


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _plainly(record: Record, signed: set[int], missing: tuple[str, ...]) -> Record:
    """With the user's codes as NA, and a plain number for each amount in the `signed` columns."""
    if not signed and not missing:
        return record
    cells = [
        "0.5" if j in signed and is_amount(cell) else cell for j, cell in enumerate(record.cells)
    ]
    return Record(
        record.line, ["NA" if c.strip() in missing and not is_number(c) else c for c in cells]
    )


def no_rows(name: str) -> ValueError:
    return ValueError(f"{name} has no rows of data; give a table with at least one row.")


def _above(records: list[Record], line: int) -> list[Record]:
    return [record for record in records if record.line < line and not record.is_empty]


def _count_blank_at_end(cells: list[str]) -> int:
    return next((n for n, cell in enumerate(reversed(cells)) if cell.strip()), len(cells))


def _has_row_names(body: list[list[str]]) -> bool:
    """Whether the first column is what R's write.table leaves without a name."""
    firsts = [row[0] for row in body]
    if all(cell.isdecimal() for cell in firsts):
        return all(int(a) < int(b) for a, b in pairwise(firsts))
    return not any(map(is_number, firsts))


def _cells_in(record: Record, columns: list[int]) -> list[str]:
    return [record.cells[column] for column in columns if column < len(record.cells)]


def _count_numbers(record: Record, numeric: list[int]) -> int:
    return sum(map(is_number, _cells_in(record, numeric)))


def _find_header(filled: list[Record], width: int, numeric: list[int], name: str) -> Record | None:
    """The line of names, which has at least `width` cells, above the first row of numbers."""
    if not numeric:
        return filled[0]

    def is_data(record: Record) -> bool:
        cells = _cells_in(record, numeric)
        is_clean = all(is_number(cell) or is_missing(cell) for cell in cells)
        return len(cells) == len(numeric) and is_clean and any(map(is_number, cells))

    numbered = next((record for record in filled if _count_numbers(record, numeric)), filled[0])
    first = next(filter(is_data, filled), numbered)
    candidates: list[Record] = []
    for record in _above(filled, first.line):
        words = [cell for cell in _cells_in(record, numeric) if cell.strip()]
        words = [cell for cell in words if not is_number(cell)]
        if 2 * len(words) >= len(numeric) and len(record.cells) >= width:
            candidates.append(record)
    if not candidates:
        return first if _numbers_are_names(first, filled, numeric, name) else None

    # What an empty line parts from a later row of words is a title.
    for record, following in reversed(list(pairwise(_above(filled, first.line)))):
        is_words = following in candidates and not _count_numbers(following, numeric)
        if is_words and following.line > record.line + 1:
            candidates = candidates[candidates.index(following) :]
            break

    def merit(record: Record) -> tuple[int, bool, int]:
        is_title = _reads_as_title(record, candidates[-1])
        named = len({cell for cell in record.cells[: width + 1] if cell.strip()})
        return named, not is_title, record.line if is_title else 0

    header = max(candidates, key=merit)
    # A damaged first row must not vanish as a header.
    is_half_numbers = 2 * _count_numbers(header, numeric) >= len(numeric)
    if (is_half_numbers and header is numbered) or _are_values(_cells_in(header, numeric)):
        raise _unclear_header(header, name)
    return header


def _are_values(names: list[str]) -> bool:
    """Whether the would-be names of the numeric columns read as missing or mistyped values."""
    cells = [name.strip() for name in names]
    if all(is_missing(cell) or _SPREADSHEET_ERROR.fullmatch(cell) for cell in cells):
        return True
    # Several names such as 2020-21 or 18-24 are no accident.
    return len(cells) == 1 and bool(_DAMAGED_NUMBER.fullmatch(cells[0]))


def _reads_as_title(record: Record, last: Record) -> bool:
    first, *others = record.cells
    if re.search(r"(:|=\W?)\s*$", first):
        return True
    if record is last:
        return False
    if not others:
        return " " in first.strip() and not re.search(r"(^|\s)[0-9]", last.cells[0])
    return others[0].startswith(" ") and not last.cells[-1].startswith(" ")  # a comma in prose


def _numbers_are_names(first: Record, filled: list[Record], numeric: list[int], name: str) -> bool:
    """Whether the first row is a header such as 0,1,2 (from pandas), 2020,2021 or wavelengths."""
    columns = [column for column in numeric if first.cells[column : column + 1] != [""]]
    later = [record for record in filled if record.line > first.line][:_ROWS_TO_JUDGE]
    cells, *below = ([c.strip() for c in _cells_in(one, columns)] for one in (first, *later))
    counts_columns = cells == list(map(str, range(len(cells))))
    if counts_columns and len(cells) < len(first.cells) and first.cells[0] == "":
        return True

    whole_below = [cell.strip("-").isdecimal() for row in below for cell in row]
    is_oddly_whole = "".join(cells).isdecimal() and 10 * sum(whole_below) <= len(whole_below) > 0
    if is_oddly_whole and counts_columns and len(cells) > 1:
        return True
    if (is_oddly_whole and (counts_columns or _is_series(cells, 2))) or any(
        below and test(cells) and not any(map(test, below)) for test in (_is_series, _are_years)
    ):
        raise _unclear_header(first, name)
    return False


def _is_series(cells: list[str], fewest: int = 6) -> bool:
    """Whether the cells rise or fall all the way, as six do by chance once in 360 times."""
    plain = [re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell.replace(",", ".")) for cell in cells]
    values = [float(cell[0]) for cell in plain if cell]
    in_order = sorted(set(values))
    return len(values) == len(cells) >= fewest and in_order in (values, values[::-1])


def _are_years(cells: list[str]) -> bool:
    return _is_series(cells, 2) and all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in cells)


def _unclear_header(record: Record, name: str) -> ValueError:
    shown = ", ".join(record.cells[:5])[:60]
    return ValueError(
        f"Line {record.line} of {name} ({shown!r}) could be column names or data; "
        f"pass --header-row {record.line} for names, or --header-row 0 for data."
    )
