"""Checks of what a caller passes to the methods that treat a fitted mixture as a distribution."""

from collections.abc import Iterable, Mapping
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from mixtura.arrays import Floats, Ints
from mixtura.data.columns import Columns


def column_positions(columns: Columns, chosen: Iterable[int | str] | int | str) -> Ints:
    """Of one or more distinct columns, given by position or by name."""
    d, names = columns.count, list(columns.names or ())
    chosen = [chosen] if isinstance(chosen, int | np.integer | str) else list(chosen)
    positions = []
    for column in chosen:
        if isinstance(column, Integral) and -d <= int(column) < d:
            positions.append(int(column) % d)
        elif isinstance(column, str) and column in names:
            positions.append(names.index(column))
        else:
            choices = f" or one of {names}" * bool(names)
            raise ValueError(f"There is no column {column!r}; give 0 to {d - 1}{choices}.")
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"The columns are {chosen}; name one or more, each once.")
    return np.array(positions)


def given_cells(columns: Columns, given: Mapping[int | str, float]) -> tuple[Ints, Floats]:
    """The positions of some columns, but not all, and the value that each is given."""
    if not isinstance(given, Mapping):
        raise ValueError("Give a dictionary from columns to their values, such as {0: 1.5}.")
    values = np.array(list(given.values()), dtype=np.float64)
    known = column_positions(columns, given)
    if len(known) == columns.count:
        raise ValueError("Every column is given a value; leave at least one column free.")
    if values.ndim != 1 or not np.isfinite(values).all():
        raise ValueError(f"The given values are {values}; give one finite number a column.")
    return known, values


def as_numbers(x: ArrayLike) -> Floats:
    """Of any shape, with one column taken as a list."""
    values = np.asarray(x, dtype=np.float64)
    return values[:, 0] if values.shape[1:] == (1,) else values


def as_levels(q: ArrayLike) -> Floats:
    levels = as_numbers(q)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError("A quantile's level is a probability; give numbers from 0 to 1.")
    return levels
