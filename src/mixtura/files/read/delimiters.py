"""What separates the cells of a text file."""

import csv
import re
from collections import Counter

from mixtura.files.read.notation import Mark, is_missing, is_number

ONE_COLUMN = "\x1f"  # a delimiter that text does not contain
LINES_TO_JUDGE = 30
_DELIMITERS = ("\t", ";", "|", ",", " ")


def find_delimiter(lines: list[str], mark: Mark | None) -> str:
    """The delimiter that turns the most text into numbers."""
    filled = [line.strip("\r\n") for line in lines if line.strip()]
    body = [line for (line,) in data_rows([[line] for line in filled])]
    scores: dict[str, int] = {}
    for delimiter in _DELIMITERS:
        rows = data_rows(_split(filled, delimiter))
        width = usual_width(rows)
        if width > 1 and not (delimiter == " " and scores):
            score = sum(len(cell.strip()) for row in rows for cell in row if is_number(cell))
            if score or delimiter != " ":
                scores[delimiter] = score
    if not scores:
        return ONE_COLUMN
    best = max(scores, key=lambda delimiter: scores[delimiter])

    # Under a single name, 1,5 and 9 172 are one number each and not two.
    if best in ", " and all(is_number(line) or is_missing(line) for line in body):
        words = [line for line in filled if not is_number(line) and not is_missing(line)]
        if mark == "," or (words and all(len(row) == 1 for row in _split(words, best))):
            return ONE_COLUMN
    return best


def data_rows(rows: list[list[str]]) -> list[list[str]]:
    """Rows that have digits and are far enough down to be data."""
    rows = [row for row in rows if re.search("[0-9]", "".join(row))] or rows
    return rows[len(rows) // 2 :][-LINES_TO_JUDGE:]


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        return [line.split() for line in lines]
    try:
        return list(csv.reader(lines, delimiter=delimiter))
    except csv.Error:  # a quotation mark swallowed more than a cell can hold
        return [line.split(delimiter) for line in lines]


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)
