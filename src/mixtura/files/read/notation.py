"""How numbers are spelled in text: one grammar, for samples in Python and whole files in SQL."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from mixtura.files.read.sql import literal

Mark = Literal[".", ","]

_SPACE = "[ \t\u00a0\u2009\u202f]"
_DASHES = "\u2212\u2013\u2014"
_WIDE, _NARROW = (
    "０１２３４５６７８９．，－＋",
    "0123456789.,-+",
)  # as East Asian keyboards type them
_NARROWING = str.maketrans(_WIDE, _NARROW)
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}


def _cell_of(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?i){_SPACE}*(?:{pattern}){_SPACE}*")


def _number(mark: Mark) -> re.Pattern[str]:
    sign = f"[{_DASHES}+-]?"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{_OTHER[mark]}'’]|{_SPACE})[0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return _cell_of(f"{sign}(?:{digits}(?:e{sign}[0-9]+)?|inf|infinity)")


_MISSING = _cell_of(rf"|#?n/?a|n\.a\.|<na>|-?nan|null|none|nil|missing|[.?]|[{_DASHES}-]+|\\n")
_NUMBER: dict[Mark, re.Pattern[str]] = {".": _number("."), ",": _number(",")}


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return _is_spelled(cell, ".") or _is_spelled(cell, ",")


def _is_spelled(cell: str, mark: Mark) -> bool:
    return bool(_NUMBER[mark].fullmatch(cell if cell.isascii() else cell.translate(_NARROWING)))


@dataclass(frozen=True)
class Notation:
    """A file's decimal mark. Marks in `unsettled` could as well separate thousands."""

    mark: Mark = "."
    unsettled: str = ""

    def sql(self, cell: str) -> str:
        """SQL for a text cell's value: NaN where it is missing, NULL where it is no number."""
        # DuckDB's cast takes the common spellings quickly, but would read 1_2 as 12.
        refused = "_" + self.unsettled + ("." if self.mark == "," else "")
        simple = " AND ".join(f"NOT contains({cell}, '{sign}')" for sign in refused)
        pointed = cell if self.mark == "." else f"replace({cell}, ',', '.')"
        quickly = f"CASE WHEN {simple} THEN try_cast({pointed} AS DOUBLE) END"

        missing = f"regexp_full_match({cell}, {literal(_MISSING.pattern)})"
        is_ascii = f"strlen({cell}) = length({cell})"
        text = (
            f"CASE WHEN {is_ascii} THEN {cell} ELSE translate({cell}, '{_WIDE}', '{_NARROW}') END"
        )
        valid = f"regexp_full_match({text}, {literal(_NUMBER[self.mark].pattern)})"
        valid += "".join(f" AND NOT contains({text}, '{sign}')" for sign in self.unsettled)
        digits = f"regexp_replace({text}, '[{_OTHER[self.mark]}''’]|{_SPACE}', '', 'g')"
        carefully = (
            f"CASE WHEN {cell} IS NULL OR {missing} THEN 'NaN'::DOUBLE "
            f"WHEN {valid} THEN try_cast(translate({digits}, ',{_DASHES}', '.---') AS DOUBLE) END"
        )
        return f"coalesce({quickly}, {carefully})"


def find_notation(columns: Iterable[list[str]], delimiter: str) -> Notation:
    """The mark used by the cells that can be read only one way: 1,5 or 0.250, but not 1,250."""
    votes: Counter[Mark] = Counter()
    points_may_group = delimiter == ";"  # as in the countries that write a thousand as 1.000
    for cells in columns:
        for cell in cells:
            point, comma = _is_spelled(cell, "."), _is_spelled(cell, ",")
            if point != comma:
                votes["." if point else ","] += 1
        if delimiter != "," and any(map(str.isdecimal, cells)):
            points_may_group |= any("." in cell and is_number(cell) for cell in cells)  # 487, 1.091
    if votes:
        return Notation(votes.most_common(1)[0][0])
    return Notation(".", unsettled=",." if points_may_group else ",")
