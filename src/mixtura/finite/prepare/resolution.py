"""How a table's values were recorded: the interval that each tied value stands for.

A density at a point has no bound, so a narrow component gains without limit by sitting on ties.
Spread over their intervals (dequantisation), the ties are gone and a smooth model explains them.
`intervals` says how the intervals are read.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, TypedDict

import numpy as np
from scipy.special import ndtri

from mixtura.arrays import Floats, Ints
from mixtura.data.block import Block
from mixtura.data.device import AnyBlock, Array, beside, namespace
from mixtura.data.uncertainty import error_variances, has_errors
from mixtura.finite.prepare.intervals import Pieces, common_step, read_intervals
from mixtura.kernels.compiler import frozen
from mixtura.kernels.finite.ties import (
    FIRST,
    HIGH,
    LAST,
    LOW,
    ORIGIN,
    SCALE,
    SHARE,
    STEP,
    VALUE,
    spread_column,
)

SAMPLE_SIZE = 40_000  # rows to learn from: as many as a search ever judges at once
_MOST_TIES = 1000  # of a column; any other holds under a thousandth of the rows
_FEWEST_LEVELS = 4  # fewer distinct values are codes, which show no step
_SPIKE = 2e-3  # the step of a code, relative to the gap to the next; absolute if there is none
_TALL_HEAP = 0.002  # the share of the rows from which a heap or a point mass matters
_LIKE = 8  # times the mean count of a value
_BLURRED = 0.9  # the share of a column's cells whose errors must hide its rounding
_SMALLEST = 1e-130  # p-values can lie closer, but the square must not underflow
_KNOTS = 2**13
_SCORES = frozen(ndtri(np.clip(np.arange(_KNOTS + 1), 0.15, _KNOTS - 0.15) / _KNOTS))
_NODES = (np.arange(32) + 0.5) / 32
_NO_PIECES = frozen(np.empty((0, HIGH + 1)))


class ColumnRecord(TypedDict):
    finest: float
    grid: float
    tolerance: float
    is_code: bool
    is_even: bool
    pieces: list[list[float]]


@dataclass(frozen=True, eq=False)
class ColumnResolution:
    """`pieces` is the table of `kernels.finite.ties`, and is empty if no value is tied.

    There, numbers from LOW to HIGH are recorded as the VALUE, and STEP sets its variance floor.
    """

    finest: float  # the step of a value that is not tied
    grid: float = 0.0  # all values differ by multiples of this, unless it is 0
    tolerance: float = 0.0  # values this close differ by floating-point error alone
    is_code: bool = False
    is_even: bool = False  # rounded to one step, with no heavy heap or censored end
    pieces: Floats = field(default_factory=lambda: _NO_PIECES)
    all_distinct: bool = False  # in the sample, so that none of its rows is repeated; not saved

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value if nothing can lie beyond them, or else −∞ and ∞."""
        low, high = -np.inf, np.inf
        if len(self.pieces):
            first, last = self.pieces[0].tolist(), self.pieces[-1].tolist()
            low = first[VALUE] if _is_end(first, 1) else low
            high = last[VALUE] if _is_end(last, -1) else high
        return low, high

    def nearest(self, numbers: Floats) -> Ints:
        """The first piece of the tied value that is nearest to each number."""
        values = self.pieces[:, VALUE]
        return values.searchsorted(values[((values[1:] + values[:-1]) / 2).searchsorted(numbers)])

    def spread(self, cells: Array, seed: int) -> Array:
        """As `spread_column` does, for cells (n,) on a device, and with other draws."""
        if not len(self.pieces):
            return cells
        xp, table = namespace(cells), self.pieces
        pieces, values = beside(cells, table), beside(cells, table[:, VALUE])
        first = xp.clip(xp.searchsorted(values, cells - self.tolerance), max=len(table) - 1)
        places = xp.arange(cells.shape[0], dtype=xp.float64, device=cells.device)
        which, along = (xp.sin(places * (seed + turn)) * 1e6 % 1.0 for turn in (0.61, 0.37))
        at = first + xp.astype(which >= xp.take(pieces[:, SHARE], first), first.dtype)
        piece = xp.take(pieces, at, axis=0)
        share = piece[:, FIRST] + along * (piece[:, LAST] - piece[:, FIRST])
        knot = xp.astype(xp.round(share * _KNOTS), first.dtype)
        drawn = piece[:, ORIGIN] + piece[:, SCALE] * xp.take(beside(cells, _SCORES), knot)
        spread: Array = xp.where(xp.abs(piece[:, VALUE] - cells) <= self.tolerance, drawn, cells)
        return spread

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, variance and entropy of each piece's spread."""
        pieces, shares = self.pieces, self.pieces[:, LAST] - self.pieces[:, FIRST]
        scores = ndtri(pieces[:, [FIRST]] + np.outer(shares, _NODES))
        spans = np.maximum(np.abs(pieces[:, SCALE] * shares), _SMALLEST)
        entropies = np.log(spans * math.sqrt(2 * math.pi)) + (scores**2).mean(axis=1) / 2
        means = pieces[:, ORIGIN] + pieces[:, SCALE] * scores.mean(axis=1)
        return means, pieces[:, SCALE] ** 2 * scores.var(axis=1), entropies

    def centre(self, numbers: Floats) -> Floats:
        first = self.nearest(numbers)
        tied = np.abs(self.pieces[first, VALUE] - numbers) <= self.tolerance
        return np.where(tied, self._moments[0][first], numbers)

    def widening(self, numbers: Floats, precisions: Floats) -> Floats:
        """What a point mass adds to the log-density at its centre, under normal `precisions` (n,).

        Its probability is the density over all its interval, and is shared over one recorded step.
        By Jensen's inequality that adds at least the interval's entropy, less the step's logarithm
        and half the interval's variance times the precision. For other values this is zero.
        """
        pieces, first = self.pieces, self.nearest(numbers)
        _, variances, entropies = self._moments
        gaps = np.diff(pieces[:, VALUE], prepend=-np.inf, append=np.inf)
        # A value with two pieces has no gap between them, and is left alone.
        single = (gaps[1:] > 0) & (gaps[:-1] > 0)
        gains = (entropies - np.log(np.where(single, np.minimum(gaps[1:], gaps[:-1]), np.inf)))[
            first
        ]
        gains -= variances[first] * precisions / 2
        tied = np.abs(pieces[first, VALUE] - numbers) <= self.tolerance
        return np.where(tied, np.maximum(gains, 0), 0.0)

    def record(self, numbers: Floats) -> Floats:
        pieces = self.pieces[self.pieces[:, SHARE] == 1]
        ends, values = pieces[:, [LOW, HIGH]].ravel(), pieces[:, VALUE].repeat(2)
        ends = np.maximum.accumulate(ends)
        recorded: Floats = np.interp(numbers, ends, values)
        recorded = np.clip(recorded + (numbers - np.clip(numbers, ends[0], ends[-1])), *self.bounds)
        if self.grid:
            origin = self.pieces[self.nearest(recorded), VALUE]
            recorded = origin + self.grid * np.round((recorded - origin) / self.grid)
        return recorded

    def steps(self, places: Floats) -> Floats:
        """The step of the values that were recorded around each place."""
        if not len(self.pieces):
            return np.full(len(places), self.finest)
        near = self.pieces[self.nearest(places)]
        within = np.abs(near[:, VALUE] - places) <= near[:, STEP]
        return np.maximum(near[:, STEP] * within, self.finest)


@dataclass(frozen=True, eq=False)
class Resolution:
    """What each column's tied values stand for. Other values, and NaN, stand for themselves."""

    columns: tuple[ColumnResolution, ...]

    @classmethod
    def of(cls, sample: Block) -> Self:
        """Learn from about `SAMPLE_SIZE` rows at most, whose weights count observations."""
        columns = np.array(sample.values.T, order="C")
        columns.sort(axis=1)
        found = [_read_column(ordered, sample, j) for j, ordered in enumerate(columns)]
        if has_errors(sample):
            found = list(map(_unless_blurred, found, sample.values.T, error_variances(sample).T))
        return cls(tuple(found))

    @property
    def has_ties(self) -> bool:
        return any(len(column.pieces) for column in self.columns)

    @property
    def has_codes(self) -> bool:
        """Has any column only two or three values?"""
        return any(column.is_code for column in self.columns)

    def without_codes(self) -> Self:
        """The same, but the values of such columns stand for themselves."""
        return self._without([column.is_code for column in self.columns])

    def beyond_floor(self) -> Self:
        """The same for only those columns whose ties could attract a component that keeps to
        `floor()`: it is no guard against heaps, point masses and steps that vary."""
        return self._without([column.is_even for column in self.columns])

    def spread(self, block: AnyBlock, seed: int = 0) -> AnyBlock:
        """The rows with each tied cell drawn from its interval, by its place in the block."""
        if not self.has_ties:
            return block
        if not isinstance(block, Block):
            cells = [c.spread(block.values[:, j], j + seed) for j, c in enumerate(self.columns)]
            return block.with_values(block.xp.stack(cells, axis=1))
        values = block.values.copy()
        for j, column in self._tied():
            spread_column(values, j, column.pieces, column.tolerance, _SCORES, seed % 2**15)
        return block.with_values(values)

    def centre(self, values: Floats) -> Floats:
        """`values` (n, d) with each tied value at the middle of its interval."""
        centred = np.array(values)
        for j, column in self._tied():
            centred[:, j] = column.centre(values[:, j])
        return centred

    def record(self, values: Floats) -> Floats:
        """What would have been recorded for draws (n, d) from a model of the spread rows."""
        recorded = np.array(values)
        for j, column in self._tied():
            recorded[:, j] = column.record(values[:, j])
        return recorded

    def floor(self, means: Floats | None = None) -> Floats:
        """The least variances (k, d) of components at `means` (k, d), or (d,) of any component.

        From a standard deviation of half a step up, components on single values blend into a
        smooth density and gain nothing by their ties.
        """
        if means is None:
            return np.array([(column.finest / 2) ** 2 for column in self.columns])
        steps = [column.steps(at) for column, at in zip(self.columns, means.T, strict=True)]
        floors: Floats = (np.column_stack(steps) / 2) ** 2
        return floors

    def to_record(self) -> list[ColumnRecord]:
        """Finite numbers and lists, for JSON."""
        return [
            ColumnRecord(
                finest=c.finest,
                grid=c.grid,
                tolerance=c.tolerance,
                is_code=c.is_code,
                is_even=c.is_even,
                pieces=c.pieces.tolist(),
            )
            for c in self.columns
        ]

    @classmethod
    def from_record(cls, record: list[ColumnRecord]) -> Self:
        return cls(tuple(map(_restore_column, record)))

    def _without(self, chosen: list[bool]) -> Self:
        pairs = zip(self.columns, chosen, strict=True)
        return type(self)(tuple(ColumnResolution(c.finest) if out else c for c, out in pairs))

    def _tied(self) -> Iterator[tuple[int, ColumnResolution]]:
        return ((j, column) for j, column in enumerate(self.columns) if len(column.pieces))


def _is_end(piece: list[float], inward: int) -> bool:
    """Is it a whole tail that points outwards, or a value that was not rounded at all?"""
    is_tail = piece[FIRST] == 0 and piece[LAST] < 1
    return inward * piece[SCALE] > 0 if is_tail else piece[STEP] == 0


def _restore_column(record: ColumnRecord) -> ColumnResolution:
    pieces = frozen(np.array(record["pieces"], np.float64).reshape(-1, HIGH + 1))
    shares = pieces[:, [SHARE, FIRST, LAST]]
    # The kernel finds its way by these shares, and checks no bounds.
    if not ((shares >= 0) & (shares <= 1)).all() or (pieces[-1:, SHARE] != 1).any():
        raise ValueError("The intervals of a column's tied values are damaged.")
    sizes = float(record["finest"]), float(record["grid"]), float(record["tolerance"])
    return ColumnResolution(*sizes, bool(record["is_code"]), bool(record["is_even"]), pieces)


def _read_column(ordered: Floats, sample: Block, j: int) -> ColumnResolution:
    """From column j of `sample`, which is also given sorted."""
    ordered = ordered[: ordered.searchsorted(np.nan)]
    gaps = ordered[1:] - ordered[:-1]
    least = float(gaps.min()) if len(gaps) else 0.0
    if len(ordered) >= _FEWEST_LEVELS and least > 1e-14 * max(-ordered[0], ordered[-1]):
        return ColumnResolution(max(least, _SMALLEST), all_distinct=True)

    ends = np.flatnonzero(gaps > 0)
    if not len(ends):
        return ColumnResolution(_SPIKE)
    tolerance = _tolerance(ordered, gaps[ends])
    edges = np.concatenate([[0], ends[gaps[ends] > tolerance] + 1, [len(ordered)]])
    values, rows = ordered[edges[:-1]], edges[1:] - edges[:-1]
    gaps = values[1:] - values[:-1]
    least, is_code = float(gaps.min()), len(values) < _FEWEST_LEVELS
    finest = max(least * _SPIKE if is_code else least, _SMALLEST)
    # Light ties that are all much alike come from a step too fine for any component to see.
    if rows.max() <= max(min(len(ordered) / _MOST_TIES, _LIKE * rows.mean()), 1):
        return ColumnResolution(finest)

    counts = rows.astype(np.float64)
    if sample.weights.size:
        weights = sample.weights[sample.values[:, j].argsort()]
        counts = np.add.reduceat(weights[: len(ordered)], edges[:-1])
    listed = rows > (0 if is_code else 1)
    if np.count_nonzero(listed) > _MOST_TIES:
        heaviest = np.argpartition(counts * listed, -_MOST_TIES)[-_MOST_TIES:]
        listed = np.bincount(heaviest, minlength=len(values)) > 0
    table, level = _tabulate(read_intervals(values, counts, listed), values, counts)
    if is_code:
        table[:, STEP] = 0.0
    tall = counts[level] > _TALL_HEAP * counts.sum()
    heaped = (counts[level] * (1 - table[:, SHARE])).max() > _TALL_HEAP * counts.sum()
    if heaped:
        # Heaps overlap their neighbours, so numbers are recorded by rank: each value takes as
        # large a share of the spread rows as it has of the recorded ones.
        spread = ordered[:, None].copy()
        spread_column(spread, 0, frozen(table), tolerance, _SCORES, 0)
        spread.sort(axis=0)
        for side, ranks in ((LOW, edges[level]), (HIGH, edges[level + 1])):
            bounds = spread[:, 0].take([ranks - 1, ranks], mode="clip").mean(axis=0)
            table[:, side] = np.where(table[:, STEP] > 0, bounds, table[:, side])
    uneven = (table[:, FIRST] == 0) | (np.abs(table[:, STEP] - least) > least / 2)
    is_even = not (heaped or is_code or (uneven & tall & (table[:, LAST] < 1)).any())
    grid = common_step(gaps)
    return ColumnResolution(finest, grid, tolerance, is_code, is_even and grid > 0, frozen(table))


def _unless_blurred(column: ColumnResolution, values: Floats, errors: Floats) -> ColumnResolution:
    """Errors of half a step or more bound the density by themselves, and the true values behind
    them may lie closer together than the step. `errors` are variances."""
    seen = values == values
    errors, halves = errors[seen], column.steps(values[seen]) / 2
    blurred = errors >= halves**2
    if np.count_nonzero(blurred) <= _BLURRED * len(errors):
        return column
    return ColumnResolution(min(column.finest, _SPIKE * float(np.sqrt(np.median(errors)))))


def _tolerance(ordered: Floats, gaps: Floats) -> float:
    """A distance that is tiny against both the values and the wider gaps between them."""
    wide = len(gaps) * 9 // 10
    size = max(-ordered[len(ordered) // 20], ordered[-1 - len(ordered) // 20])
    tolerance = min(1e-10 * size, 1e-7 * np.partition(gaps, wide)[wide])
    return float(max(tolerance, _SMALLEST**2))  # a count over a smaller gap would overflow


def _tabulate(pieces: Pieces, values: Floats, counts: Floats) -> tuple[Floats, Ints]:
    """The table of `pieces`, and each row's position in `values`."""
    order = pieces.level.argsort(kind="stable")
    level = pieces.level[order]
    table = np.empty((len(level), HIGH + 1))
    table[:, VALUE], table[:, SHARE] = values[level], 1.0
    table[:, ORIGIN:] = np.array(pieces[2:]).T[order]
    heaps = np.flatnonzero(level[1:] == level[:-1])
    share = table[heaps, SHARE] = pieces.weight[order[heaps]] / counts[level[heaps]]
    squares = share * table[heaps, STEP] ** 2 + (1 - share) * table[heaps + 1, STEP] ** 2
    table[heaps, STEP] = table[heaps + 1, STEP] = np.sqrt(squares)
    return table, level
