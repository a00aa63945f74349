"""Columns of categories as codes: 0 for the first level, 1 for the second, and so on."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow

from mixtura.arrays import Floats
from mixtura.data.columns import Level
from mixtura.files import arrow, limits
from mixtura.files.read.notation import ABSENT, holds_numbers, is_missing
from mixtura.files.read.table import Table

_ABSENT = re.compile(ABSENT, re.IGNORECASE)
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")  # pandas adds .0 in a column with blanks


class Coding:
    """Reads a cell as the position of its level, or as `other` if it is not blank and has none."""

    is_plain = False  # as `Notation` has it

    def __init__(self, levels: Sequence[Level], missing: Iterable[str], other: float) -> None:
        self._other = other
        self._codes = {_level(str(level)): float(code) for code, level in enumerate(levels)}
        self._codes |= dict.fromkeys(map(_level, missing), np.nan)

    def read(self, cells: pyarrow.Array) -> tuple[Floats, None]:
        found = arrow.as_text(cells).dictionary_encode()
        codes = list(map(self._code, found.dictionary.to_pylist()))
        return np.array(codes, float)[np.asarray(found.indices)], None

    def _code(self, cell: str) -> float:
        unknown = np.nan if _ABSENT.fullmatch(cell.strip()) else self._other
        return self._codes.get(_level(cell), unknown)


def holds_categories(table: Table, column: int) -> bool:
    """Whether the column's type or its first cells show words, not numbers."""
    if table.declared.get(column) == "categories" or pyarrow.types.is_boolean(table.types[column]):
        return True
    codes = table.options.missing
    filled = [c for c in table.head[column] if not is_missing(c) and c.strip() not in codes]
    return bool(filled) and not holds_numbers(filled)


def find_levels(table: Table, columns: list[int]) -> list[list[Level]]:
    """The sorted values of each column, in one pass over the file."""
    found: list[set[str]] = [set() for _ in columns]
    with table.reading():
        for batch in table.batches(columns) if columns else []:
            for j, seen, cells in zip(columns, found, batch.columns, strict=True):
                seen.update(arrow.as_text(cells).unique().to_pylist())
                if len(seen) > limits.LEVELS:
                    raise ValueError(
                        f"Column {table.names[j]!r} has more than {limits.LEVELS:,} different "
                        "values, too many for categories; group them, or use other columns."
                    )
    missing = set(map(_level, table.options.missing))
    return [
        _in_order({_level(c) for c in seen if not _ABSENT.fullmatch(c.strip())} - missing)
        for seen in found
    ]


def _level(cell: str) -> Level:
    """What a data frame would hold, so that a model fitted on either applies to the other."""
    cell = cell.strip()
    if whole := _WHOLE.fullmatch(cell):
        return int(whole[1])
    return {"true": True, "false": False}.get(cell.lower(), cell)


def _in_order(levels: set[Level]) -> list[Level]:
    if len(set(map(type, levels))) > 1:
        levels = set(map(str, levels))
    return sorted(levels, key=lambda level: level if isinstance(level, str) else float(level))
