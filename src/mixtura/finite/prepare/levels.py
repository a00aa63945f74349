"""The distinct values of each column, their *levels*, and how often each occurs.

The levels of all columns lie end to end, so that reading ten columns costs little more than one.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block

SMALLEST = 1e-130  # p-values can lie closer, but the square must not underflow
FEWEST_LEVELS = 4  # fewer distinct values are codes, which show no step
_UNEVEN = 0.55  # median |log ratio| of adjacent gaps: 1.1 for random points, 0 on a grid


class Tally(NamedTuple):
    """One column's sorted distinct `values` (m,), their numbers of `rows`, and their weights."""

    values: Floats
    rows: Ints
    counts: Floats
    least_gap: float  # ∞ if there is none
    tolerance: float  # values this close differ by floating-point error alone

    @property
    def is_distinct(self) -> bool:
        """Has every row a value of its own?"""
        return not len(self.values) and self.least_gap < np.inf


def tally(sample: Block, untied: bool = False) -> list[Tally]:
    """Of each column's cells that are not NaN. One without ties lists values only if `untied`."""
    columns = np.array(sample.values.T, order="C")
    columns.sort(axis=1)
    return [_tally(ordered, sample, j, untied) for j, ordered in enumerate(columns)]


def _tally(ordered: Floats, sample: Block, j: int, untied: bool) -> Tally:
    ordered = ordered[: ordered.searchsorted(np.nan)]
    gaps = ordered[1:] - ordered[:-1]
    least = float(gaps.min(initial=np.inf))
    distinct = len(ordered) >= FEWEST_LEVELS and least > 1e-14 * max(-ordered[0], ordered[-1])
    if not len(ordered) or (distinct and not untied):
        return Tally(ordered[:0], np.empty(0, np.intp), ordered[:0], least, 0.0)
    ends = (gaps > 0).nonzero()[0]
    gaps = gaps[ends]
    tolerance = _tolerance(ordered, gaps) if len(ends) else 0.0
    apart = gaps > tolerance
    edges = np.concatenate([[0], ends[apart] + 1, [len(ordered)]])
    rows = edges[1:] - edges[:-1]
    counts = rows.astype(np.float64)
    if sample.weights.size:
        weights = sample.weights[sample.values[:, j].argsort()]
        counts = np.add.reduceat(weights[: len(ordered)], edges[:-1])
    least = float(gaps[apart].min(initial=np.inf))
    return Tally(ordered[edges[:-1]], rows, counts, least, tolerance)


def _tolerance(ordered: Floats, gaps: Floats) -> float:
    """A distance that is tiny against both the values and the wider gaps between them."""
    wide = len(gaps) * 9 // 10
    size = max(-ordered[len(ordered) // 20], ordered[-1 - len(ordered) // 20])
    tolerance = min(1e-10 * size, 1e-7 * np.partition(gaps, wide)[wide])
    return float(max(tolerance, SMALLEST**2))  # a count over a smaller gap would overflow


class Levels:
    """`values`, `counts` and the `column` of each, shape (m,), column by column and sorted within.

    Boundary i lies below level i. Its entry in `gaps` (m + 1,) is NaN at the end of a column.
    """

    def __init__(self, values: Floats, counts: Floats, column: Ints, n_columns: int) -> None:
        self.values, self.counts, self.column, self.n_columns = values, counts, column, n_columns
        self.starts: Ints = column.searchsorted(np.arange(n_columns + 1))
        self.gaps: Floats = np.empty(len(values) + 1)
        np.subtract(values[1:], values[:-1], out=self.gaps[1:-1])
        self.gaps[self.starts] = np.nan

    @staticmethod
    def of(tallies: list[Tally]) -> "Levels":
        values = np.concatenate([one.values for one in tallies])
        counts = np.concatenate([one.counts for one in tallies])
        column = np.arange(len(tallies)).repeat([len(one.values) for one in tallies])
        return Levels(values, counts, column, len(tallies))

    def __getitem__(self, chosen: Bools | Ints) -> "Levels":
        parts = self.values[chosen], self.counts[chosen], self.column[chosen]
        return Levels(*parts, self.n_columns)

    @property
    def sizes(self) -> Ints:
        """Each column's number of levels."""
        return self.starts[1:] - self.starts[:-1]

    def totals(self, terms: Floats | Bools) -> Floats:
        """The sums of `terms` (m,) over each column."""
        return np.asarray(np.bincount(self.column, terms, self.n_columns), np.float64)

    def ends(self, levels: Ints) -> tuple[Ints, Ints]:
        """The first and the last level in the column of each of these."""
        column = self.column[levels]
        return self.starts[column], self.starts[column + 1] - 1

    def are_even(self) -> Bools:
        """In which columns are the gaps mostly like the next, as on a grid?"""
        logs = np.log(self.gaps)
        return 2 * self.totals(np.abs(logs[1:] - logs[:-1]) < _UNEVEN) > self.sizes - 2

    def common_steps(self, least: Floats) -> Floats:
        """Each column's `least` gap if all its gaps are multiples of it, and otherwise 0."""
        with np.errstate(over="ignore"):
            multiples = np.minimum(self.gaps[1:] / least[self.column], 1e9 + 0.5)
        steps: Floats = least * (self.totals(np.abs(multiples - multiples.round()) > 1e-3) == 0)
        return steps

    def deviations(self) -> Floats:
        """Each column's standard deviation."""
        shares = self.counts / self.totals(self.counts)[self.column]
        means = self.totals(shares * self.values)[self.column]
        return np.sqrt(self.totals(shares * (self.values - means) ** 2))
