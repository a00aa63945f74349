"""The fitting points and candidate atoms of a segment: its rows, thinned to one for each cell."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.mixing.distance.segments import Segment
from mixtura.mixing.lattice import cover
from mixtura.mixing.observations import is_constant, run_starts

_UNTHINNED = 300
_FINEST_CELL, _WIDEST_CELL = 1 / 20, 2 / 5  # spreads
DENSE_LIMIT = 600
"""The most points that a criterion solves as one dense system."""


class FittingPoints(NamedTuple):
    """Fitting points in rising order. Each stands for `weight` rows with about this `spread`."""

    estimate: Floats
    weight: Floats
    spread: Floats

    def part(self, run: slice) -> "FittingPoints":
        return FittingPoints(self.estimate[run], self.weight[run], self.spread[run])


def fitting_points(segment: Segment, limit: int | None) -> FittingPoints:
    """The median row of each occupied cell, so that an isolated row is always kept.

    Cells widen while there are too many. Past `limit`, sparse neighbours are pooled.
    """
    starts = run_starts(segment.estimate)
    if len(starts) > _UNTHINNED:
        width = _FINEST_CELL
        offset = (segment.position - segment.position[len(segment.position) // 2]) / _small_spread(
            segment
        )
        starts = run_starts(np.floor(offset / width))
        while len(starts) > DENSE_LIMIT // 2 and width < _WIDEST_CELL:
            width *= 2
            starts = starts[run_starts(np.floor(offset[starts] / width))]
    if limit is not None and len(starts) > limit:
        importance = np.cumsum(np.cbrt(_counts(segment, starts)))
        starts = starts[run_starts(np.floor(importance * ((limit - 1) / importance[-1])))]

    count = _counts(segment, starts)
    middle = segment.cumulative.searchsorted(segment.cumulative[starts] + count / 2) - 1
    middle = np.clip(middle, starts, np.append(starts[1:], len(segment.rows)) - 1)
    spread = segment.spread[middle]
    if not is_constant(segment.spread):
        spread = np.add.reduceat(segment.spread * segment.rows.weight, starts) / count
    return FittingPoints(segment.estimate[middle], count, spread)


def candidates(segment: Segment, points: FittingPoints, support: Floats | None) -> Floats:
    """The sorted values of θ that may get weight."""
    family = segment.family
    position = np.clip(family.stabilize(points.estimate), *family.span)
    if support is not None:
        return _within_reach(
            family.stabilize(support), position, family.reach * points.spread, support
        )
    theta = np.clip(points.estimate, *family.bounds)
    if family.discrete and len(theta) <= _UNTHINNED:  # counts are too far apart to be the only ones
        spread = float(np.median(points.spread))
        step = spread * max(_FINEST_CELL, min(np.ptp(position) / spread, len(theta)) / _UNTHINNED)
        between = step * cover(position, spread, step)
        between = between[(position[0] < between) & (between < position[-1])]
        theta = np.append(theta, family.theta_at(between))
    return np.unique(theta)


def _within_reach(atoms: Floats, position: Floats, reach: Floats, support: Floats) -> Floats:
    """Keep the atoms near some point or, failing any, the nearest.

    An atom whose mass lies outside all intervals could take any weight unnoticed.
    """
    opened = np.bincount(atoms.searchsorted(position - reach), minlength=len(atoms) + 1)
    closed = np.bincount(atoms.searchsorted(position + reach), minlength=len(atoms) + 1)
    kept = np.cumsum(opened - closed)[:-1] > 0
    if not kept.any():
        kept[((atoms[1:] + atoms[:-1]) / 2).searchsorted(position)] = True
    return np.asarray(support[kept])


def _counts(segment: Segment, starts: Ints) -> Floats:
    return np.add.reduceat(segment.rows.weight, starts)


def _small_spread(segment: Segment) -> float:
    spread = segment.spread
    return float(spread[0] if is_constant(spread) else np.quantile(spread, 0.25))
