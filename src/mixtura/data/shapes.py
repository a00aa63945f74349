"""What every array that a source reads must be, in the same words for all of them."""

from typing import Any


def check_one_a_row(what: str, shape: tuple[Any, ...], n_rows: int) -> None:
    if tuple(shape) != (n_rows,):
        raise ValueError(
            f"The {what}s have shape {tuple(shape)} but the data has {n_rows} rows; "
            f"give one {what} for each row."
        )


def count_columns(shape: tuple[Any, ...]) -> int:
    """Of a table, or 1 for a vector."""
    if len(shape) not in (1, 2) or tuple(shape[1:]) == (0,):
        raise ValueError(
            f"The data has shape {tuple(shape)}; give a table of rows with one or more columns."
        )
    return int(shape[1]) if len(shape) == 2 else 1


def check_real(is_real: bool, dtype: Any, what: str = "The data") -> None:
    if not is_real:
        raise ValueError(f"{what} has the type {dtype}; give real numbers only.")
