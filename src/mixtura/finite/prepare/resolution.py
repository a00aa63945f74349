"""How a table's values were recorded: the interval that each tied value stands for.

A density at a point has no bound, so a narrow component gains without limit by sitting on ties.
Spread over their intervals (dequantisation), the ties are gone and a smooth model explains them.
`intervals` says how the intervals are read.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypedDict

import numpy as np
from scipy.special import ndtri

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.block import Block
from mixtura.data.device import AnyBlock, Array, beside, namespace
from mixtura.data.uncertainty import error_variances, has_errors
from mixtura.finite.prepare.intervals import read_intervals
from mixtura.finite.prepare.levels import FEWEST_LEVELS, SMALLEST, Levels, Tally, tally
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
_SPIKE = 2e-3  # the step of a code, relative to the gap to the next; absolute if there is none
_TALL_HEAP = 0.002  # the share of the rows from which a heap or a point mass matters
_LIKE = 8  # times the mean count of a value
_BLURRED = 0.9  # the share of a column's cells whose errors must hide its rounding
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
    is_censored: bool = False  # many of the sample's rows stand for a tail; not saved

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
        spans = np.maximum(np.abs(pieces[:, SCALE] * shares), SMALLEST)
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

    def steps(self, means: Floats, deviations: Floats) -> Floats:
        """The widest step of the ties that lie within each of `deviations` (k,) of its mean."""
        among = np.abs(self.pieces[:, VALUE] - means[:, None]) <= deviations[:, None]
        steps: Floats = (among * self.pieces[:, STEP]).max(axis=1, initial=self.finest)
        return steps


@dataclass(frozen=True, eq=False)
class Resolution:
    """What each column's tied values stand for. Other values, and NaN, stand for themselves."""

    columns: tuple[ColumnResolution, ...]

    @classmethod
    def of(cls, sample: Block, tallies: list[Tally] | None = None) -> Self:
        """Learn from about `SAMPLE_SIZE` rows at most, whose weights count observations."""
        tallies = tallies or tally(sample)
        found = [ColumnResolution(_finest(one)) for one in tallies]
        if tied := [j for j, one in enumerate(tallies) if _has_heavy_ties(one)]:
            for j, column in zip(tied, _read_columns([tallies[j] for j in tied]), strict=True):
                found[j] = column
        if has_errors(sample):
            found = list(map(_unless_blurred, found, sample.values.T, error_variances(sample).T))
        return cls(tuple(found))

    def by_rank(self, sample: Block) -> Self:
        """The same, fit to `record` heaps. These overlap their neighbours, so each value takes as
        large a share of the spread rows as it has of the recorded ones."""
        columns = list(self.columns)
        for j, column in self._tied():
            if column.is_even or column.pieces[:, SHARE].min() == 1:
                continue
            cells, table = sample.values[:, j], column.pieces.copy()
            before, values, slack = (
                np.sort(cells[cells == cells]),
                table[:, VALUE],
                column.tolerance,
            )
            after = np.sort(type(self)((column,)).spread(Block(before[:, None])).values[:, 0])
            for side, edges in (
                (LOW, values - slack),
                (HIGH, np.nextafter(values + slack, np.inf)),
            ):
                ranks = before.searchsorted(edges)
                bounds = after.take([ranks - 1, ranks], mode="clip").mean(axis=0)
                table[:, side] = np.where(table[:, STEP] > 0, bounds, table[:, side])
            columns[j] = replace(column, pieces=frozen(table))
        return type(self)(tuple(columns))

    @property
    def has_ties(self) -> bool:
        return any(len(column.pieces) for column in self.columns)

    def readings(self) -> Iterator[Self]:
        """This one; then, if there are codes, one in which they stand for themselves."""
        yield self
        if any(column.is_code for column in self.columns):
            yield self._only([not column.is_code for column in self.columns])

    def of_masses(self) -> Self:
        """The same for only those columns in which many rows stand for a tail. Spreading them
        moves the moments of a component, as spreading other ties hardly does."""
        return self._only([column.is_censored for column in self.columns])

    def spread(self, block: AnyBlock) -> AnyBlock:
        """The rows with each tied cell drawn from its interval, in the same way every time."""
        if not self.has_ties:
            return block
        if not isinstance(block, Block):
            cells = [c.spread(block.values[:, j], j) for j, c in enumerate(self.columns)]
            return block.with_values(block.xp.stack(cells, axis=1))
        values = block.values.copy()
        for j, column in self._tied():
            spread_column(values, j, column.pieces, column.tolerance, _SCORES)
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

    def floor(self) -> Floats:
        """The least variances (d,) of any component.

        From a standard deviation of half a step up, components on single values blend into a
        smooth density and gain nothing by their ties.
        """
        return np.array([(column.finest / 2) ** 2 for column in self.columns])

    def floors_at(self, means: Floats, variances: Floats) -> Floats:
        """Those (k, d) of components with these parameters (k, d), by the ties that they sit on."""
        floors, deviations = np.tile(self.floor(), (len(means), 1)), np.sqrt(variances)
        for j, column in self._tied():
            floors[:, j] = (column.steps(means[:, j], deviations[:, j]) / 2) ** 2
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

    def _only(self, chosen: list[bool]) -> Self:
        pairs = zip(self.columns, chosen, strict=True)
        return type(self)(tuple(c if kept else ColumnResolution(c.finest) for c, kept in pairs))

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


def _finest(column: Tally) -> float:
    if column.least_gap == np.inf:
        return _SPIKE
    is_code = 0 < len(column.values) < FEWEST_LEVELS
    return max(column.least_gap * (_SPIKE if is_code else 1), SMALLEST)


def _has_heavy_ties(column: Tally) -> bool:
    """Light ties that are all much alike come from a step too fine for any component to see."""
    n_levels, n_rows = len(column.rows), int(column.rows.sum())
    return n_levels > 1 and column.rows.max() > max(n_rows / max(_MOST_TIES, n_levels / _LIKE), 1)


def _listed(column: Tally) -> Bools:
    """Which values get pieces."""
    listed = column.rows > (len(column.rows) >= FEWEST_LEVELS)
    if np.count_nonzero(listed) <= _MOST_TIES:
        return listed
    heaviest = np.argpartition(column.counts * listed, -_MOST_TIES)[-_MOST_TIES:]
    return np.bincount(heaviest, minlength=len(listed)) > 0


def _read_columns(tallies: list[Tally]) -> Iterator[ColumnResolution]:
    levels = Levels.of(tallies)
    table, rows = _tabulate(levels, np.concatenate([_listed(one) for one in tallies]))
    least = np.array([one.least_gap for one in tallies])
    is_code, grids = levels.sizes < FEWEST_LEVELS, levels.common_steps(least)

    tall = _TALL_HEAP * levels.totals(levels.counts)[rows.column]
    heaps, masses = rows.counts * (1 - table[:, SHARE]) > tall, rows.counts > tall
    masses &= table[:, LAST] < 1
    is_censored = rows.totals(masses & (table[:, FIRST] == 0)) > 0
    uneven = heaps | masses & (np.abs(table[:, STEP] / least[rows.column] - 1) > 0.5)
    is_even = (grids > 0) & (rows.totals(uneven) == 0) & ~is_censored & ~is_code
    # One component for a whole column sits on no tie, however far its tails are taken to reach.
    widest = np.maximum(2 * levels.deviations(), least) * ~is_code
    table[:, STEP] = np.minimum(table[:, STEP], widest[rows.column])
    for j, one in enumerate(tallies):
        pieces = frozen(table[rows.starts[j] : rows.starts[j + 1]])
        kinds = bool(is_code[j]), bool(is_even[j]), pieces, bool(is_censored[j])
        yield ColumnResolution(_finest(one), float(grids[j]), one.tolerance, *kinds)


def _unless_blurred(column: ColumnResolution, values: Floats, errors: Floats) -> ColumnResolution:
    """Errors of half a step or more bound the density by themselves, and the true values behind
    them may lie closer together than the step. `errors` are variances."""
    seen = values == values
    errors = errors[seen]
    steps = np.full(len(errors), column.finest)
    if len(column.pieces):
        near = column.pieces[column.nearest(values[seen])]
        steps = np.where(near[:, VALUE] == values[seen], near[:, STEP], steps)
    blurred = errors >= (steps / 2) ** 2
    if np.count_nonzero(blurred) <= _BLURRED * len(errors):
        return column
    return ColumnResolution(min(column.finest, _SPIKE * float(np.sqrt(np.median(errors)))))


def _tabulate(levels: Levels, listed: Bools) -> tuple[Floats, Levels]:
    """The table of the pieces of the `listed` levels, and the level of each of its rows."""
    pieces, values, counts = read_intervals(levels, listed), levels.values, levels.counts
    order = pieces.level.argsort(kind="stable")
    level = pieces.level[order]
    table = np.empty((len(level), HIGH + 1))
    table[:, VALUE], table[:, SHARE] = values[level], 1.0
    table[:, ORIGIN:] = np.array(pieces[2:]).T[order]
    heaps = np.flatnonzero(level[1:] == level[:-1])
    share = table[heaps, SHARE] = pieces.weight[order[heaps]] / counts[level[heaps]]
    squares = share * table[heaps, STEP] ** 2 + (1 - share) * table[heaps + 1, STEP] ** 2
    table[heaps, STEP] = table[heaps + 1, STEP] = np.sqrt(squares)
    return table, levels[level]
