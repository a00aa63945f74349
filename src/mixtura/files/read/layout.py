"""Where the table is in a text file or a sheet: its header and its first row.

A line above the header may be skipped as a title, and is then reported. A line below it is data,
whatever it holds, so a wrong guess ends in an error that names the line and never in a lost row.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress, islice, pairwise, zip_longest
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


class Layout(NamedTuple):
    header: list[str]  # as written, one for each column; all empty where there is no header
    header_line: int  # 0 where there is none
    first_line: int  # where the data starts
    numeric: list[int]  # the columns that hold mostly numbers in the first rows
    fewest_cells: int  # of those rows, which may stop after their last number


class _Line(NamedTuple):
    """A record, as judged by its cells in the numeric columns."""

    number: int
    cells: list[str]
    values: list[str]  # those cells, with NA for the user's codes for a missing value
    n_numbers: int


def find_layout(
    head: list[Record], comments: list[Record], options: ReadOptions, name: str
) -> Layout:
    """The layout shown by a file's first records, and by the comments above them."""
    header_row, first_row = options.header_row, options.first_row
    filled = [record for record in head if not record.is_empty]
    start = max(first_row, 1 + (header_row or 0))
    body = data_rows([record.cells for record in filled if record.line >= start])
    if not body:
        raise no_rows(name)
    width = usual_width(body)
    codes, every = options.missing, list(zip_longest(*body, fillvalue=""))
    columns = [[cell for cell in cells if cell.strip() not in codes] for cells in every[:width]]
    numeric = [j for j in range(width) if holds_numbers(columns[j])]
    fewest = max(min(map(len, body)), 1 + max(numeric, default=0))
    n_used = max(1 + j for j, cells in enumerate(every) if not j or "".join(cells).strip())
    row_names = n_used == width and _are_row_names(every[0])
    # 5% is a value above other percentages, and a name above plain numbers.
    signed = {j for j in numeric if any(not is_number(c) and is_amount(c) for c in columns[j])}

    def judged(record: Record) -> _Line:
        cells = {j: record.cells[j].strip() for j in numeric if j < len(record.cells)}
        n_numbers = sum((is_amount if j in signed else is_number)(cells[j]) for j in cells)
        values = ["NA" if one in codes and not is_number(one) else one for one in cells.values()]
        return _Line(*record, values, n_numbers)

    if header_row is None:
        start = next((one.number for one in map(judged, filled) if one.n_numbers), start)
        header_row = _find_header(map(judged, filled), n_used - row_names, len(numeric), name)
        # Where there is no header, a comment may hold the names, as numpy.savetxt writes them.
        named = (one for one in reversed(comments) if len(one.cells) == width and not one.is_empty)
        header_row = header_row or next((c.line for c in named if not judged(c).n_numbers), 0)
    after = max(first_row, header_row + 1 if header_row else max(start, filled[0].line))
    if not (start := next((one.line for one in head if one.line >= after), 0)):
        raise no_rows(name)
    if not header_row:
        return Layout([""] * width, 0, start, numeric, fewest)

    header = next((one for one in comments + head if one.line == header_row), None)
    if header is None or header.is_empty:
        raise ValueError(
            f"No row starts on line {header_row} of {name}; give --header-row the line that "
            "holds the column names, or 0 if there is none."
        )
    names = [""] * (row_names and len(header.cells) == width - 1) + header.cells
    return Layout(names, header_row, start, [j for j in numeric if j < len(names)], fewest)


def data_rows(rows: list[list[str]]) -> list[list[str]]:
    """Rows that have digits and are far enough down to be data."""
    rows = [row for row in rows if any(map(_DIGIT.search, row))] or rows
    return rows[len(rows) // 2 :][-_ROWS_TO_JUDGE:]


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def no_rows(name: str) -> ValueError:
    return ValueError(f"{name} has no rows of data; give a table with at least one row.")


def _are_row_names(cells: tuple[str, ...]) -> bool:
    """Whether a first column is what R's write.table leaves without a name."""
    if all(cell.isdecimal() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return not any(map(is_number, cells))


def _find_header(lines: Iterator[_Line], width: int, n_numeric: int, name: str) -> int:
    """The line of names, which has at least `width` cells, above the first row of numbers; or 0."""
    seen: list[_Line] = []
    for first in lines:
        seen.append(first)
        if not n_numeric:
            return first.number
        if first.n_numbers and first.n_numbers + sum(map(is_missing, first.values)) == n_numeric:
            break
    else:  # no row is whole and clean
        first = next((line for line in seen if line.n_numbers), seen[0])
    above = seen[: seen.index(first)]
    wordy = [one for one in above if 2 * (sum(map(bool, one.values)) - one.n_numbers) >= n_numeric]
    if not (candidates := [one for one in wordy if len(one.cells) >= width]):
        return first.number * _numbers_are_names(first, [*islice(lines, _ROWS_TO_JUDGE)], name)

    # What an empty line parts from a later row of words is a title.
    for line, following in pairwise(above):
        if (
            following in candidates
            and not following.n_numbers
            and following.number > line.number + 1
        ):
            candidates = candidates[candidates.index(following) :]

    def merit(line: _Line) -> tuple[int, bool, int]:
        is_title = _reads_as_title(line, candidates[-1])
        named = len({cell for cell in line.cells[: width + 1] if cell.strip()})
        return named, not is_title, line.number if is_title else 0

    header = max(candidates, key=merit)
    # A damaged first row must not vanish as a header.
    is_first_with_numbers = not any(line.n_numbers for line in above[: above.index(header)])
    if (is_first_with_numbers and 2 * header.n_numbers >= n_numeric) or _are_values(header.values):
        raise _unclear_header(header, name)
    return header.number


def _are_values(cells: list[str]) -> bool:
    """Whether the would-be names of the numeric columns read as missing or mistyped values."""
    if all(is_missing(cell) or _SPREADSHEET_ERROR.fullmatch(cell) for cell in cells):
        return True
    # Several names such as 2020-21 or 18-24 are no accident.
    return len(cells) == 1 and bool(_DAMAGED_NUMBER.fullmatch(cells[0]))


def _reads_as_title(line: _Line, last: _Line) -> bool:
    first, *others = line.cells
    if re.search(r"(:|=\W?)\s*$", first):
        return True
    if line is last:
        return False
    if not others:
        return " " in first.strip() and not re.search(r"(^|\s)[0-9]", last.cells[0])
    return others[0].startswith(" ") and not last.cells[-1].startswith(" ")  # a comma in prose


def _numbers_are_names(first: _Line, later: list[_Line], name: str) -> bool:
    """Whether the first row is a header such as 0,1,2 (from pandas), 2020,2021 or wavelengths."""
    cells, *below = (list(compress(line.values, first.values)) for line in (first, *later))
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


def _unclear_header(line: _Line, name: str) -> ValueError:
    return ValueError(
        f"Line {line.number} of {name} ({', '.join(line.cells[:5])[:60]!r}) could be column names "
        f"or data; pass --header-row {line.number} for names, or --header-row 0 for data."
    )
