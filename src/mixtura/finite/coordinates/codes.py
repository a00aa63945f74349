"""Which columns of numbers hold codes, and which flags spell out one variable between them."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.source import Source

_MOST_CODES = 5  # whole numbers with more values than this are a measurement
_FEWEST_POINTS = 4
_ROWS_PER_CODE = 5  # among fewer rows, any column has few values
_COINCIDENCES = 8.0  # that independent flags would have, from which having none is no chance


def find_codes(source: Source, sample: Block, n_levels: Mapping[int, int]) -> dict[int, Floats]:
    """The levels of the declared columns, and of those with few values in all of `source`."""
    found = {}
    for j, column in enumerate(sample.values.T):
        if j not in n_levels and _may_be_codes(column[:20]) and _may_be_codes(column):
            found[j] = np.unique(column[column == column])
    if found and sample.n_rows < source.n_rows:
        few = partial(_few_values, list(found))
        found = source.reduce(few, _unite, 20 * len(found))
    most = min(sample.total_weight / _ROWS_PER_CODE, _MOST_CODES)
    found = {
        j: values
        for j, values in found.items()
        if _may_be_codes(values) and len(values) <= max(most, 1) and not _is_scale(values)
    }
    # A lone column's values can only be grouped by their distances.
    varied = [j for j in range(sample.n_columns) if j not in found or len(found[j]) > 1]
    if len(varied) < 2:
        found.pop([*varied, 0][0], None)
    return found | {j: np.arange(float(count)) for j, count in n_levels.items()}


def _few_values(columns: list[int], block: Block) -> dict[int, Floats]:
    values = (block.values[:, j] for j in columns)
    return {
        j: np.unique(v[v == v])[: _MOST_CODES + 1] for j, v in zip(columns, values, strict=True)
    }


def _unite(first: dict[int, Floats], second: dict[int, Floats]) -> dict[int, Floats]:
    return {j: np.union1d(first[j], second[j])[: _MOST_CODES + 1] for j in first}


def _may_be_codes(column: Floats) -> bool:
    values = np.unique(column[column == column])
    return len(values) <= 2 or (len(values) <= _MOST_CODES and bool((values % 1 == 0).all()))


def _is_scale(values: Floats) -> bool:
    """Four or more whole numbers in a row are a rating or a count, whose order means something."""
    return len(values) >= _FEWEST_POINTS and bool((np.diff(values) == 1).all())


def find_dummies(cells: Floats, levels: tuple[Floats, ...]) -> Ints:
    """For each categorical column of `cells` (n, c), the first of its set of dummies, or itself.

    Dummies (one-hot columns) are neighbouring flags of which no row has two. Taken for independent
    columns, they would make a cluster of every level of the variable that they stand for.
    """
    firsts, first, taken = np.arange(len(levels)), 0, np.zeros(len(cells), np.bool_)
    expected, in_run = 0.0, False
    for j, own in enumerate(levels):
        is_flag, raised = len(own) == 2, is_raised(cells[:, j], own)
        if not (is_flag and in_run) or (raised & taken).any():
            first, expected, taken = j, 0.0, np.zeros_like(taken)
        expected += float(taken.sum() * raised.mean())
        taken, in_run = taken | raised, is_flag
        if expected > _COINCIDENCES:
            firsts[first : j + 1] = first
    return firsts


def is_raised(cells: Floats, levels: Floats) -> Bools:
    """Where a flag has the higher of its two `levels`."""
    return np.isin(cells, levels[1:])
