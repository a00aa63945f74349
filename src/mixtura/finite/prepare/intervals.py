"""What the tied values of one column stand for, read from their neighbours and their counts.

Each distinct value has a *cell*, which reaches halfway to the next value on either side, but not
across a gap far wider than the gaps around it. A tie is then one of four things.

- *Rounded.* It occurs about as often as its neighbours do, and stands for its cell.
- *Heaped.* It occurs more often than they explain. The excess was rounded more coarsely, so the
  heaps are read as a column of their own, whose cells are wider. A heap with no others like it
  stands for the rows around it.
- *Censored.* It has neighbours on one side only, like a zero or a cap, and stands for the tail
  of the normal distribution that would continue them.
- *Isolated.* It has neighbours on neither side, and stands for itself.

Counts, unlike gaps, survive any change of scale, so all this holds after a logarithm too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mixtura.arrays import Bools, Floats, Ints

_WIDE_GAP = 2.0  # times the median of the four gaps around it
_APART = 2.5  # the way to the nearest rows, over the length that three times as many then take
_FEWEST_IN_A_MASS = 4.0  # a lighter tie is only ever rounded
_HEAP_DEVIATIONS = 3.0  # Poisson standard deviations by which a heap exceeds its neighbours
_FEWEST_HEAPS = 4  # that show a coarser step
_SLICE = 0.25  # of a standard normal: so thin that its density is nearly a straight slope


class Pieces(NamedTuple):
    """Slices of normal distributions, each of which holds `weight` rows of one `level`.

    A slice is the distribution of origin + scale · Φ⁻¹(p), for p uniform from `first` to `last`.
    `step` is the length below which its rows show no spread. All have shape (m,).
    """

    level: Ints
    weight: Floats
    origin: Floats
    scale: Floats
    first: Floats
    last: Floats
    step: Floats


class _Cells:
    """The cells of at least two sorted, distinct `values` (m,), with their `counts` (m,)."""

    def __init__(self, values: Floats, counts: Floats) -> None:
        self.values, self.counts = values, counts
        gaps = values[1:] - values[:-1]
        padded = np.concatenate([gaps[:2][[-1, -1]], gaps, gaps[-2:][[0, 0]]])
        below, above = _middle_two(padded[:-4], padded[1:-3], padded[3:-1], padded[4:])
        halves = np.minimum(gaps, _WIDE_GAP / 2 * (below + above)) / 2
        self.low = values - np.concatenate([halves[:1], halves])
        self.high = values + np.concatenate([halves, halves[-1:]])
        # Boundary i lies below value i. Across a wide one, or an end, there is no neighbour.
        self.wide: Bools = np.concatenate([[True], 2.001 * halves < gaps, [True]])
        self.gaps = np.concatenate([[np.inf], gaps, [np.inf]])
        self.ranks = np.concatenate([[0.0], counts.cumsum()])

    def neighbours(self, counts: Floats) -> tuple[Floats, Floats]:
        """The entry of `counts` (m,) below and above each value; 0 where it has no neighbour."""
        padded = np.concatenate([[0.0], counts, [0.0]])
        return padded[:-2] * ~self.wide[:-1], padded[2:] * ~self.wide[1:]

    def quantiles(self, ranks: Floats) -> Floats:
        """Where so many rows lie below, if each value's rows fill its cell evenly."""
        cell = self.ranks[1:-1].searchsorted(ranks)
        share = (ranks - self.ranks[cell]) / self.counts[cell]
        places: Floats = self.low[cell] + share * (self.high[cell] - self.low[cell])
        return places

    def beyond(self, boundary: Ints, side: Ints) -> Floats:
        """The rows below (side −1) or above (side 1) each boundary."""
        return np.where(side > 0, self.ranks[-1] - self.ranks[boundary], self.ranks[boundary])

    def length(self, rank: Floats, start: Floats, rows: Floats) -> Floats:
        """The length that `rows` take from `start` on, which has this `rank`; negative rows go
        down. A sudden stretch is a gap between clusters, and does not count."""
        shares = np.array([[1.0], [0.5], [0.25], [0.125]])
        lengths = np.abs(self.quantiles(rank + shares * rows) - start) / shares**1.5
        least: Floats = lengths.min(axis=0)
        return least


def read_intervals(values: Floats, counts: Floats) -> Pieces:
    """The pieces of at least two sorted, distinct `values` (m,) that occur `counts` (m,) times."""
    cells = _Cells(values, counts)
    exposed = _exposed(cells)
    base = np.where(exposed.any(axis=0), counts, _explained(cells))
    levels = np.arange(len(values))
    rounded = _sloping(cells, levels, base)
    censored = np.flatnonzero(exposed[0] != exposed[1])
    if len(censored):
        tails = _tails(cells, censored, np.where(exposed[0, censored], 1, -1))
        for whole, part in zip(rounded, tails, strict=True):
            whole[censored] = part
    rounded.step[exposed.all(axis=0)] = 0.0
    layers, excess = [rounded], counts - base
    while len(heaps := np.flatnonzero(excess)):
        layers.append(_heaped(cells, heaps, excess[heaps]))
        excess[heaps] -= layers[-1].weight
    return Pieces(*map(np.concatenate, zip(*layers, strict=True)))


def isolated(values: Floats, counts: Floats) -> Bools:
    """Which of at least two sorted, distinct `values` (m,) are point masses that lie apart."""
    below, above = _exposed(_Cells(values, counts))
    apart: Bools = below & above
    return apart


def _middle_two(a: Floats, b: Floats, c: Floats, d: Floats) -> tuple[Floats, Floats]:
    """The second and third in order of four arrays, cell by cell."""
    one = np.maximum(np.minimum(a, b), np.minimum(c, d))
    other = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.minimum(one, other), np.maximum(one, other)


def _exposed(cells: _Cells) -> Bools:
    """Which heavy values end the column or lie apart from the rest, below and above: (2, m)."""
    exposed = np.array([cells.wide[:-1], cells.wide[1:]]) & (cells.counts >= _FEWEST_IN_A_MASS)
    above, level = np.nonzero(exposed)
    inner = np.isfinite(cells.gaps[level + above])
    if inner.any():
        above, level = above[inner], level[inner]
        side, rank = 2 * above - 1, cells.ranks[level + above]
        rows = side * np.minimum(cells.counts[level], cells.beyond(level + above, side) / 2)
        nearest = cells.quantiles(rank + rows / 4)
        way = np.abs(nearest - np.where(above, cells.high[level], cells.low[level]))
        exposed[above, level] = way > _APART * cells.length(rank + rows / 4, nearest, rows * 0.75)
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
    return np.where(heaped, expected, counts)


def _sloping(cells: _Cells, levels: Ints, counts: Floats) -> Pieces:
    """Pieces that fill the cells, and slope and bend as the neighbours' log-densities do."""
    widths = cells.high - cells.low
    rises = np.diff(np.log((counts + 0.5) / widths)) * ~cells.wide[1:-1]
    rises = np.concatenate([[0.0], rises, [0.0]])
    before, after = rises[:-1], rises[1:]
    # A sudden rise on one side is an edge or a mass, which says nothing about this cell.
    limit = np.minimum(2 * np.minimum(np.abs(before), np.abs(after)), 2.0)
    rise = np.minimum(np.maximum((before + after) / 2, -limit), limit)
    bend = np.minimum(np.maximum(before - after, _SLICE**2), limit + 1)
    thickness = np.maximum(np.abs(rise) / 2, np.sqrt(bend))
    start = -rise / thickness - thickness / 2  # the log-density rises by −z Δz across a slice
    scale = widths / thickness
    ends = ndtr(start), ndtr(start + thickness)
    return Pieces(levels, counts.copy(), cells.low - scale * start, scale, *ends, widths)


def _tails(cells: _Cells, levels: Ints, inward: Ints) -> Pieces:
    """For values with neighbours above (`inward` 1) or below (−1) only: a normal's tail."""
    counts, boundary = cells.counts[levels], levels + (inward > 0)
    start = np.where(inward > 0, cells.high[levels], cells.low[levels])
    beyond = cells.beyond(boundary, inward)
    others = np.minimum(beyond, 4 * counts)  # farther rows may be of other clusters
    # The last value on that side may be censored too, and then tells nothing about lengths.
    measured = np.minimum(others / 2, beyond - np.where(inward > 0, *cells.counts[[-1, 0]]))
    share = counts / (counts + others)
    edge = ndtri(share)
    rise = ndtri(share + measured / (counts + others)) - edge
    length = cells.length(cells.ranks[boundary], start, np.copysign(measured, inward))
    widths = cells.high[levels] - cells.low[levels]
    scale = np.divide(length, rise, out=widths / 2, where=rise > 1e-9)
    room = cells.gaps[boundary - inward] / 3  # so as not to fill the gap to another cluster
    scale = inward * np.minimum(scale, room / (edge - ndtri(share / 100)))
    return Pieces(levels, counts, start - scale * edge, scale, 0 * share, share, widths)


def _heaped(cells: _Cells, heaps: Ints, excess: Floats) -> Pieces:
    """Pieces for the `excess` rows of some values, or for the part that the other heaps explain."""
    values, lengths = cells.values[heaps], []
    for side, start in ((-1, cells.low[heaps]), (1, cells.high[heaps])):
        boundary = heaps + (side > 0)
        rows = np.minimum(2 * excess, cells.beyond(boundary, np.array(side)) * 0.7)
        lengths.append(cells.length(cells.ranks[boundary], start, side * rows))
    reach = np.maximum((lengths[0] + lengths[1]) / 2, cells.high[heaps] - cells.low[heaps])
    lone = Pieces(heaps, excess, values, reach, 0 * reach, 0 * reach + 1, reach)
    if len(heaps) < _FEWEST_HEAPS:
        return lone
    coarse = _Cells(values, excess)
    regular = _sloping(coarse, heaps, _explained(coarse))
    plausible = (regular.step < 16 * reach) & (regular.weight > 0)
    return Pieces(*(np.where(plausible, *pair) for pair in zip(regular, lone, strict=True)))
