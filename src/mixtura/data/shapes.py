"""What every array that a source reads must be, in the same words for all of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from mixtura.arrays import Floats

WEIGHT = "weight"  # the name that the weights go by while they travel with the extras


def as_floats(name: str, given: object) -> Floats:
    """Weights or an extra in memory, with NaN for masked cells."""
    parts = given if isinstance(given, list | tuple) else [given]
    if any(isinstance(part, str) for part in parts):
        raise ValueError(
            f"The {name} argument has the name of a column, which only scan(path) can look up; "
            "give the column's values instead."
        )
    if isinstance(given, Mapping):
        raise ValueError(f"The {name} argument cannot be a dict; give an array or a data frame.")
    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(np.float64), np.nan)
    return np.asarray(given, dtype=np.float64)


def check_one_a_row(name: str, shape: Sequence[float], n_rows: int) -> None:
    """Weights have one number for each row, and an extra may have an array for each."""
    if tuple(shape if name == WEIGHT else shape[:1]) != (n_rows,):
        one = name.removesuffix("s")
        raise ValueError(
            f"The {one}s have shape {tuple(shape)} but the data has {n_rows} rows; "
            f"give one {one} for each row."
        )


def count_columns(shape: Sequence[float]) -> int:
    """Of a table, or 1 for a vector."""
    if len(shape) not in (1, 2) or tuple(shape[1:]) == (0,):
        raise ValueError(
            f"The data has shape {tuple(shape)}; give a table of rows with one or more columns."
        )
    return int(shape[1]) if len(shape) == 2 else 1


def check_real(is_real: bool, dtype: object, what: str = "The data") -> None:
    if not is_real:
        raise ValueError(f"{what} has the type {dtype}; give real numbers only.")
