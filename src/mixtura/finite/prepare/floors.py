"""Variance floors that follow the data's own rounding.

Values recorded to a step h say nothing about spreads much below h, and a narrower component gains
likelihood without limit by sitting on ties. From a standard deviation of h/2 up, components on
single values blend into a smooth density and gain nothing, so that is the floor.
"""

import numpy as np

from mixtura.arrays import Floats

_FEWEST_LEVELS = 4  # fewer distinct values are categories, not a rounded measurement
_SPIKE_WIDTH = 1e-3  # of a category, relative to the gap to the next; absolute if there is none
_MINORITY = 0.02  # where no more rows differ from a column's usual value, they are a cluster
_MASS_TIE = 0.2
_SMALLEST = 1e-130  # p-values can lie closer, but the square must not underflow


def gaps(column: Floats) -> Floats:
    """The sorted distances between neighbouring distinct values, NaN and rounding error aside."""
    values = np.sort(column)
    steps = values[1:] - values[:-1]
    return np.sort(steps[steps > 1e-14 * np.abs(values[1:])])


def variance_floor(values: Floats) -> Floats:
    """The least variance that each column of `values` (n, d) can show, shape (d,)."""
    return np.array([_least_deviation(gaps(column)) ** 2 for column in values.T])


def blunt_floor(values: Floats, pooled: bool) -> Floats | None:
    """A floor (d,) under which ties in some columns of `values` (n, d) attract no component.

    A column of categories, such as sex or year, gains so much from a spike on each that a search
    would see nothing else. Where a variance is `pooled`, so does one value that many rows share.
    None if there is no such column, or no other.
    """
    blunt = np.array([_blunt_deviation(column, pooled) ** 2 for column in values.T])
    return np.maximum(blunt, variance_floor(values)) if blunt.any() and not blunt.all() else None


def _blunt_deviation(column: Floats, pooled: bool) -> float:
    counts = np.unique(column[column == column], return_counts=True)[1]
    tied = counts.max() / counts.sum() if len(counts) else 1.0
    if tied > 1 - _MINORITY:
        return 0.0
    if len(counts) < _FEWEST_LEVELS:
        return float(gaps(column)[:1].sum() / 2)
    return covered_length(column) / 4 if pooled and tied > _MASS_TIE else 0.0


def covered_length(column: Floats) -> float:
    """The length that a column's values cover, not counting wide gaps between clusters."""
    steps = gaps(column)
    return float(steps[len(steps) // 2] * len(steps)) if len(steps) else 0.0


def lattice_share(column: Floats) -> float:
    """The share of its lattice's points that a column's values take."""
    steps = gaps(column)
    if len(steps) < _FEWEST_LEVELS - 1:
        return 1.0
    return (_count_alike(steps, _step(steps)) - 1) / (len(steps) - 1)


def _least_deviation(steps: Floats) -> float:
    if len(steps) < _FEWEST_LEVELS - 1:
        return _SPIKE_WIDTH * float(steps[0] if len(steps) else 1.0)
    return max(_step(steps) / 2, _SMALLEST)


def _step(steps: Floats) -> float:
    """The least gap, unless many short gaps are alike. Then some values merely lie off the
    lattice: imputed ones, or seconds written as minutes to three decimals."""
    usual = float(steps[len(steps) // 4])
    common = _count_alike(steps, usual) >= max(len(steps) / 3, _FEWEST_LEVELS - 1)
    return usual if common else float(steps[0])


def _count_alike(steps: Floats, step: float) -> int:
    return int(np.count_nonzero(np.abs(steps - step) < 0.1 * step))
