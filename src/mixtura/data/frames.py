"""Data frames in memory as numbers, with a code for each level of a column of categories."""

from collections.abc import Iterable
from itertools import repeat
from typing import cast

import narwhals as nw
import numpy as np
from narwhals.typing import IntoDataFrame, IntoSeries

from mixtura.arrays import Floats, Objects
from mixtura.data.columns import UNSEEN, Level, Levels

Frame = nw.DataFrame[IntoDataFrame]

_CATEGORIES = (nw.String, nw.Categorical, nw.Enum, nw.Boolean)
_BLANKS = frozenset(["None", "nan", "<NA>", "NaT"])  # as `str` writes them


def is_frame(X: object) -> bool:
    return nw.dependencies.is_into_dataframe(X)


def is_series(X: object) -> bool:
    return nw.dependencies.is_into_series(X)


def as_frame(table: object) -> Frame:
    """A frame of pandas, polars or Arrow behind one interface. A series is one column."""
    native = cast(IntoDataFrame, table)
    frame: Frame | nw.Series[IntoSeries] = nw.from_native(native, allow_series=True)
    return frame.to_frame() if isinstance(frame, nw.Series) else frame


def find_levels(frame: Frame) -> Levels:
    """The values that occur in each categorical, text or boolean column."""
    return {
        position: in_order(map(as_level, _present(column)))
        for position, column in enumerate(frame.iter_columns())
        if column.dtype in _CATEGORIES or (column.dtype == nw.Object and _has_labels(column))
    }


def in_order(levels: Iterable[Level]) -> tuple[Level, ...]:
    """Sorted, so that codes depend neither on the rows' order nor on the frame's library."""
    return tuple(sorted(set(levels), key=lambda level: (isinstance(level, str), level)))


def frame_values(frame: Frame, levels: Levels) -> Floats:
    """Shape (n, d), with NaN for a missing cell and `UNSEEN` for a category not among `levels`."""
    if not levels and all(dtype.is_numeric() for dtype in frame.schema.dtypes()):
        return np.asarray(frame.to_numpy(), dtype=np.float64)
    values = np.empty(frame.shape)
    for position, column in enumerate(frame.iter_columns()):
        known = levels.get(position)
        values[:, position] = _numbers(column) if known is None else _codes(column, known)
    return values


def object_values(table: Objects, levels: Levels) -> Floats:
    """`frame_values` for an array of objects (n, d)."""
    coded = table.copy()
    for position, known in levels.items():
        codes = {level: code for code, level in enumerate(known)}
        coded[:, position] = [_code(codes, cell) for cell in table[:, position]]
    return coded.astype(np.float64)


def _numbers(column: nw.Series[IntoSeries]) -> Floats:
    present = ~column.is_null().to_numpy().astype(np.bool_)
    numbers, cells = np.full(len(column), np.nan), column.drop_nulls()
    try:
        plain = column.dtype.is_numeric()
        numbers[present] = cells.to_numpy() if plain else [float(cell) for cell in cells.to_list()]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {column.name!r} is not all numbers ({error}); convert it or leave it out."
        ) from None
    return numbers


def _codes(column: nw.Series[IntoSeries], levels: tuple[Level, ...]) -> Floats:
    position = {level: code for code, level in enumerate(levels)}
    code = {cell: _code(position, cell) for cell in _present(column)}
    return np.fromiter(map(code.get, column.to_list(), repeat(np.nan)), np.float64, len(column))


def _code(codes: dict[Level, int], cell: object) -> float:
    return codes.get(as_level(cell), np.nan if is_blank(cell) else UNSEEN)


def is_blank(cell: object) -> bool:
    return not cell if isinstance(cell, str) else str(cell) in _BLANKS


def _present(column: nw.Series[IntoSeries]) -> set[object]:
    return set(column.drop_nulls().to_list())


def _has_labels(column: nw.Series[IntoSeries]) -> bool:
    """pandas keeps text of mixed kinds, and booleans with gaps, as Python objects."""
    return any(isinstance(cell, str | bool | np.bool_) for cell in column.to_list())


def as_level(cell: object) -> Level:
    """A value that a model file can hold: intervals, dates and the like become their text."""
    plain = cell.item() if isinstance(cell, np.generic) else cell
    return plain if isinstance(plain, Level) else str(plain)
