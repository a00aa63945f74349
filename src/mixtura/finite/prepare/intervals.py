"""What the tied values of a column stand for, read from their neighbours and their counts.

Each distinct value has a *cell*, which reaches halfway to the next value on either side, but not
across a gap far wider than the gaps around it. A tie is then one of four things.

- *Rounded.* It occurs about as often as its neighbours do, and stands for its cell.
- *Heaped.* It occurs more often than they explain. The excess was rounded more coarsely, and
  reaches to the next heaps of its size. A heap with no others like it, such as a price or an
  imputed mean, stands for the rows around it.
- *Censored.* It has neighbours on one side only, like a zero or a cap, and stands for the tail
  of the normal distribution that would continue them.
- *Isolated.* It has neighbours on neither side, and stands for itself.

Counts, unlike gaps, survive any change of scale, so all this holds after a logarithm too.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mixtura.arrays import Bools, Floats, Ints
from mixtura.finite.prepare.levels import Levels

_WIDE_GAP = 2.0  # times the median of the four gaps around it
_APART = 2.5  # the way to the nearest rows, over the length that three times as many then take
_FEWEST_IN_A_MASS = 4.0  # a lighter tie is only ever rounded
_HEAP_DEVIATIONS = 3.0  # Poisson standard deviations by which a heap exceeds its neighbours
_FEWEST_HEAPS = 5
_NEARBY = np.arange(1, 21)[:, None]  # the heaps on each side among which one looks for its like
_BLEND = 0.5  # normals with this standard deviation, one apart, add up to an even density
_HIDDEN = 25.0  # e rows among m on each side are within chance if e² / m is no more
_PARTS = np.array([1.0, 0.5, 0.25, 0.125])
_POPULATIONS = 0.8 ** np.arange(16)  # shares of the rows beside a censored value
_PROBES = np.array([0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9])  # quantiles of those rows
_MISFIT = 0.8  # of a share of the rows by chance, times the root of the number of rows
_CODE = 0.6  # the deviation of a normal whose two halves have their means one apart
_RELIABLE = 40  # rows outside heaps, from which lengths can be compared
_STRAYS = 0.1  # the greatest share of the rows that lie off a grid without being part of it
_SLICE = 0.25  # of a standard normal: so thin that its density is nearly a straight slope


class Pieces(NamedTuple):
    """Slices of normal distributions, each of which holds `weight` rows of one `level`.

    A slice is the distribution of origin + scale · Φ⁻¹(p), for p uniform from `first` to `last`.
    `step` is the length below which its rows show no spread, and `low` and `high` bound the numbers
    that lie nearer to its level than to others. All have shape (m,).
    """

    level: Ints
    weight: Floats
    origin: Floats
    scale: Floats
    first: Floats
    last: Floats
    step: Floats
    low: Floats
    high: Floats


class _Cells:
    """The cells of `levels`, of which every column has at least two."""

    def __init__(self, levels: Levels) -> None:
        self.levels, self.values, self.counts = levels, levels.values, levels.counts
        gaps = levels.gaps
        padded = np.concatenate([[np.nan] * 2, gaps, [np.nan] * 2])
        below, above = padded[1:-3], padded[3:-1]
        # A gap beyond a NaN is another column's. The gap at an end is judged by the next one.
        outer = padded[:-4] + 0 * below, padded[4:] + 0 * above
        below, above = _or_else(below, above), _or_else(above, below)
        lower, upper = _middle_two(outer[0], below, above, outer[1])
        halves = np.fmin(gaps, _WIDE_GAP / 2 * (lower + upper) + 0 * gaps) / 2
        down, up = _or_else(halves[:-1], halves[1:]), _or_else(halves[1:], halves[:-1])
        self.low, self.high = self.values - down, self.values + up
        self.widths = down + up  # not high − low, which is 0 at a fill value such as 1e20
        # Across a wide boundary, or an end, there is no neighbour.
        self.joined: Bools = 2.001 * halves >= gaps
        self.gaps = _or_else(gaps, np.inf)

    def neighbours(self, counts: Floats) -> tuple[Floats, Floats]:
        """The entry of `counts` (m,) below and above each value; 0 where it has no neighbour."""
        padded = np.concatenate([[0.0], counts, [0.0]])
        return padded[:-2] * self.joined[:-1], padded[2:] * self.joined[1:]


class _Surroundings:
    """The rows on one `side` (−1 below, 1 above) of each of some `levels`, in arrays of one shape.

    Distances are measured as if there were no heaps, with `smooth` (m,) counts: the rows of a heap
    all lie at one place, and would make any surroundings look narrow.
    """

    def __init__(self, cells: _Cells, smooth: Floats, levels: Ints, side: Ints) -> None:
        self._cells, self._smooth = cells, smooth
        upward, (self._first, self._last) = side > 0, cells.levels.ends(levels)
        boundary, end = levels + upward, np.where(upward, self._last + 1, self._first)
        self.start: Floats = np.where(upward, cells.high[levels], cells.low[levels])
        ranks = np.concatenate([[0.0], cells.counts.cumsum()])
        self.rows: Floats = np.abs(ranks[end] - ranks[boundary])
        self.farthest: Floats = cells.counts[end - upward]  # the rows of the last value
        self._ranks = np.concatenate([[0.0], smooth.cumsum()])
        self._rank = self._ranks[boundary]
        self.pace = (self._ranks[end] - self._rank) / self.rows

    def distance(self, rows: Floats) -> Floats:
        """How far out so many rows reach, if each value's rows fill its cell evenly."""
        ranks, cells = self._rank + rows * self.pace, self._cells
        cell = _within(self._ranks[1:].searchsorted(ranks), self._first, self._last)
        share = (ranks - self._ranks[cell]) / self._smooth[cell]
        place = cells.low[cell] + share * cells.widths[cell]
        distance: Floats = np.abs(place - self.start)
        return distance

    def length(self, rows: Floats, after: Floats | None = None) -> Floats:
        """The length that `rows` take, next to the value or `after` some others. A sudden stretch
        is a gap between clusters, and does not count."""
        shares = _PARTS.reshape(-1, *[1] * rows.ndim)
        if after is None:
            lengths = self.distance(shares * rows)
        else:
            lengths = self.distance(after + shares * rows) - self.distance(after)
        least: Floats = (lengths / shares**1.5).min(axis=0)
        return least


def read_intervals(all_levels: Levels, wanted: Bools) -> Pieces:
    """The pieces of the `wanted` (m,) levels. The second pieces of heaps come last."""
    dropped = _strays(all_levels) & ~wanted
    if not dropped.any():
        return _read(all_levels, wanted)
    kept = (~dropped).nonzero()[0]
    pieces = _read(all_levels[kept], wanted[kept])
    return pieces._replace(level=kept[pieces.level])


def _strays(levels: Levels) -> Bools:
    """The few rare values between the points of a grid, such as imputed ones. They would cut the
    cells of their neighbours short, and stand for themselves."""
    rare = levels.counts < _FEWEST_IN_A_MASS
    grid = levels[~rare]
    few = grid.totals(grid.counts) >= (1 - _STRAYS) * levels.totals(levels.counts)
    gridded = few & (grid.sizes >= _FEWEST_HEAPS) & grid.are_even()
    gaps = np.concatenate([[np.nan], grid.gaps, [np.nan]])
    single = grid.gaps < 1.5 * np.fmin(gaps[:-2], gaps[2:])
    strays: Bools = rare & gridded[levels.column] & single[(~rare).cumsum()]
    return strays


def _read(all_levels: Levels, wanted: Bools) -> Pieces:
    cells, levels, counts = _Cells(all_levels), wanted.nonzero()[0], all_levels.counts
    smooth = _explained(cells)
    below, above = _exposed(cells, smooth) & wanted
    base = np.where(below | above, counts, smooth)
    pieces = _sloping(cells, base, levels)
    if len(censored := np.flatnonzero(below != above)):
        _overwrite(pieces, _tails(cells, smooth, censored, np.where(below[censored], 1, -1)))
    if len(alone := np.flatnonzero(below & above)):
        narrow, reach = cells.widths[alone] / 8, cells.gaps[np.array([alone, alone + 1])].min(0) / 3
        _overwrite(pieces, _normals(cells, alone, counts[alone], narrow, 0 * narrow, reach))
    if len(heaps := np.flatnonzero((counts > base) & wanted)):
        excess = _heaped(cells, smooth, heaps, (counts - base)[heaps])
        return Pieces._make(np.concatenate(both) for both in zip(pieces, excess, strict=True))
    return pieces


def _overwrite(pieces: Pieces, others: Pieces) -> None:
    places = pieces.level.searchsorted(others.level)
    for whole, part in zip(pieces, others, strict=True):
        whole[places] = part


def _normals(
    cells: _Cells, levels: Ints, counts: Floats, deviations: Floats, steps: Floats, reach: Floats
) -> Pieces:
    means, ends = cells.values[levels], (np.zeros(len(levels)), np.ones(len(levels)))
    return Pieces(levels, counts, means, deviations, *ends, steps, means - reach, means + reach)


def isolated(levels: Levels) -> Bools:
    """Which levels (m,) are point masses that lie apart."""
    cells = _Cells(levels)
    below, above = _exposed(cells, _explained(cells))
    apart: Bools = below & above
    return apart


def _or_else(numbers: Floats, others: Floats | float) -> Floats:
    return np.where(numbers == numbers, numbers, others)


def _within(places: Ints, first: Ints, last: Ints) -> Ints:
    return np.minimum(np.maximum(places, first), last)


def _middle_two(a: Floats, b: Floats, c: Floats, d: Floats) -> tuple[Floats, Floats]:
    """The second and third in order of four arrays, cell by cell. NaN counts as its pair."""
    one, other = np.fmax(np.fmin(a, b), np.fmin(c, d)), np.fmin(np.fmax(a, b), np.fmax(c, d))
    return np.fmin(one, other), np.fmax(one, other)


def _exposed(cells: _Cells, smooth: Floats) -> Bools:
    """Which heavy values end the column or lie apart from the rest, below and above: (2, m)."""
    exposed = ~np.array([cells.joined[:-1], cells.joined[1:]]) & (cells.counts >= _FEWEST_IN_A_MASS)
    above, level = np.nonzero(exposed)
    inner = np.isfinite(cells.gaps[level + above])
    if inner.any():
        above, level = above[inner], level[inner]
        around = _Surroundings(cells, smooth, level, 2 * above - 1)
        # It must lie apart from as many rows as it has, and from a good part of all.
        part = np.maximum(
            around.rows / 4, np.minimum(_RELIABLE / abs(around.pace), 0.8 * around.rows)
        )
        rows = np.array([np.minimum(cells.counts[level], around.rows / 2), part])
        apart = around.distance(rows / 4) > _APART * around.length(rows * 0.75, after=rows / 4)
        exposed[above, level] = apart.all(axis=0)
    return exposed


def _explained(cells: _Cells) -> Floats:
    """Each count, or for a heap the part of it that the neighbours' counts explain."""
    counts = cells.counts
    below, above = cells.neighbours(counts)
    second_below, second_above = cells.neighbours(below)[0], cells.neighbours(above)[1]
    level = _middle_two(second_below, below, above, second_above)[1]
    # A smooth peak is log-concave, so it stays under the line through either pair of neighbours.
    peak = np.minimum(below**2 / (second_below + 0.5), above**2 / (second_above + 0.5))
    expected = np.maximum(np.minimum(level, np.maximum(below, above)), peak)
    heaped = counts > expected + _HEAP_DEVIATIONS * np.sqrt(expected + 1)
    heaped &= cells.gaps[1:] + cells.gaps[:-1] < np.inf  # the ends are censored instead
    return np.where(heaped, np.maximum(expected, 0.5), counts)


def _sloping(cells: _Cells, counts: Floats, levels: Ints) -> Pieces:
    """Pieces that fill the cells, and slope and bend as the neighbours' log-densities do."""
    logs = np.log((counts + 0.5) / cells.widths)
    rises = np.concatenate([[0.0], (logs[1:] - logs[:-1]) * cells.joined[1:-1], [0.0]])
    before, after, widths = rises[levels], rises[levels + 1], cells.widths[levels]
    # A sudden rise on one side is an edge or a mass, which says nothing about this cell.
    limit = np.minimum(2 * np.minimum(np.abs(before), np.abs(after)) + 0.5, 3.0)
    rise = np.minimum(np.maximum((before + after) / 2, -limit), limit)
    bend = np.minimum(np.maximum(before - after, _SLICE**2), limit + 1)
    thickness = np.maximum(np.abs(rise) / 3, np.sqrt(bend))
    start = -rise / thickness - thickness / 2  # the log-density rises by −z Δz across a slice
    scale = widths / thickness
    ends = ndtr(start), ndtr(start + thickness)
    low, high = cells.low[levels], cells.high[levels]
    return Pieces(levels, counts[levels], low - scale * start, scale, *ends, widths, low, high)


def _tails(cells: _Cells, smooth: Floats, levels: Ints, inward: Ints) -> Pieces:
    """For values with neighbours above (`inward` 1) or below (−1) only: a normal's tail."""
    counts, around = cells.counts[levels], _Surroundings(cells, smooth, levels, inward)
    # The tail joins the rows beside it, even if half of a detection limit was written for it.
    around.start = np.where(inward > 0, cells.low[levels + inward], cells.high[levels + inward])
    # Farther rows may be of other clusters, so several numbers of them are tried as the rest of
    # the normal. The right one also foretells their other quantiles, as few rows can by chance.
    others = np.minimum(around.rows, 32 * counts) * _POPULATIONS[:, None]
    # The last value on that side may be censored too, and then tells nothing about lengths.
    measured = np.minimum(others, (around.rows - around.farthest) / _PROBES[-1])
    rows, totals = measured * _PROBES[:, None, None], counts + others
    distances, edges, middle = around.distance(rows), ndtri(counts / totals), len(_PROBES) // 2
    rises = ndtri((counts + rows[middle]) / totals) - edges
    scales = np.where(
        rises > 1e-9, distances[middle] / (rises + 1e-12), _CODE * cells.widths[levels]
    )
    foretold = totals * ndtr(edges + distances / (scales + 1e-300)) - counts
    misfits = np.abs(foretold - rows).max(axis=0) / others + _MISFIT / np.sqrt(others)
    best = misfits.argmin(axis=0), np.arange(len(levels))
    scale, share = scales[best], counts / totals[best]
    edge = ndtri(share)
    room = cells.gaps[levels + (inward < 0)] / 3  # so as not to fill the gap to another cluster
    scale = np.minimum(scale, room / (edge - ndtri(share / 100)))
    hazard = np.exp(-(edge**2) / 2) / (share * math.sqrt(2 * math.pi))
    steps = 2 * scale * np.sqrt(1 - hazard * (edge + hazard))  # twice the tail's deviation
    scale = inward * scale
    far = around.start + scale * (ndtri(share / 100) - edge)
    bounds = np.minimum(far, around.start), np.maximum(far, around.start)
    origin = around.start - scale * edge
    return Pieces(levels, counts, origin, scale, 0 * share, share, steps, *bounds)


def _heaped(cells: _Cells, smooth: Floats, heaps: Ints, excess: Floats) -> Pieces:
    """Normals for the `excess` rows of heaps, wide enough to blend with the next heap of their
    size. Without one, they need only be so wide that the rows around them hide them."""
    pattern, side, places = cells.levels[heaps], np.array([[-1], [1]]), np.arange(len(heaps))
    values, others = (
        pattern.values,
        _within(places + side[:, None] * _NEARBY, *pattern.ends(places)),
    )
    sizes = excess[others] * (values[others] != values)
    # The heap at a sharp peak has none half its size, and makes do with the next largest.
    alike = sizes >= np.clip(sizes.max(axis=(0, 1)), excess / 6, excess / 2)
    spacing = np.where(alike, np.abs(values[others] - values), np.inf).min(axis=(0, 1))

    around = _Surroundings(cells, smooth, heaps, side)
    wanted = np.array([excess / 2, np.maximum(2 * excess, excess**2 / _HIDDEN)])[:, None]
    least, most = around.length(np.minimum(wanted, 0.7 * around.rows))
    least, most = least.mean(axis=0), most.min(axis=0)  # the longer side may reach another cluster
    # A few heaps may be narrow clusters, and uneven ones prices. Even ones show a coarser step.
    patterned = ((pattern.sizes >= _FEWEST_HEAPS) & pattern.are_even())[pattern.column]
    least = np.maximum(least * ~patterned, cells.widths[heaps] / 2)
    deviations = np.maximum(np.minimum(_BLEND * spacing, most), least)
    return _normals(cells, heaps, excess, deviations, 2 * deviations, cells.widths[heaps] / 2)
