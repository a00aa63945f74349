"""What separates the cells of a text file."""

import re

from mixtura.files.read.dialect import ONE_COLUMN
from mixtura.files.read.layout import data_rows, usual_width
from mixtura.files.read.notation import is_amount, is_missing
from mixtura.files.read.options import Mark

_JUDGED_CHARACTERS = 1_000  # of a line
_QUOTED = re.compile(r'(?<![^\s;|,])"((?>[^"]++|"")*+)(?:"|\Z)')  # the text may end in one
_SEPARATING_COMMA = re.compile(r"[^0-9],|,[^0-9]")


def find_delimiter(text: str, mark: Mark | None, name: str) -> str:
    """The delimiter that turns the most of a file's first lines into numbers."""
    # What is quoted cannot separate cells, and matters here only by being a number or not.
    text = _QUOTED.sub(lambda cell: "1" * len(cell[1]) if is_amount(cell[1]) else "x", text)
    filled = [line for line in re.split("[\r\n]", text) if line.strip()]
    body = [line[:_JUDGED_CHARACTERS] for (line,) in data_rows([[line] for line in filled])]
    scores = {one: score for one in "\t;|," if (score := _score(one, filled, body))}
    best = max(scores, key=scores.__getitem__, default=ONE_COLUMN)
    # Spaces are a last resort, but commas that all stand between digits may be decimal marks.
    if not scores or (best == "," and not any(map(_SEPARATING_COMMA.search, body))):
        spaced = _score(" ", filled, body)
        best = " " if spaced and spaced[1] > scores.get(",", (False, 0))[1] else best

    # Under a single name, 1,5 and 9 172 are one number each and not two.
    if best in ", " and all(is_amount(line) or is_missing(line) for line in body):
        words = [line for line in filled if not is_amount(line) and not is_missing(line)]
        is_spaced = all(" " in line.strip() for line in words[-1:] + body)
        if best == "," and mark is None and (is_spaced or not words):
            between = "' '" if is_spaced else ","
            raise ValueError(
                f"Lines of {name} such as {body[0][:30]!r} could be one number or two; pass "
                f"--decimal comma for one, or --delimiter {between} for two."
            )
        if mark == "," or (words and not any(best in line.strip() for line in words)):
            return ONE_COLUMN
    return best


def _score(delimiter: str, lines: list[str], body: list[str]) -> tuple[bool, int] | None:
    """Whether it finds names above numbers, and the length of those; None if it splits nothing."""
    rows = [line.split(delimiter.strip(" ") or None) for line in body]
    if (width := usual_width(rows)) < 2:
        return None
    digits = [sum(len(cell.strip()) for cell in row if is_amount(cell)) for row in rows]
    # A list such as 1;2;3 in one cell holds numbers too, but has no names above it.
    split = (line[:_JUDGED_CHARACTERS].split(delimiter) for line in lines)
    first = next((row for row in split if len(row) == width), ["0"])
    return 2 * digits.count(0) < len(rows) and not any(map(is_amount, first)), sum(digits)
