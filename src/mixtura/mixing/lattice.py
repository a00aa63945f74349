"""Points that cover the neighbourhood of every row, and nothing else."""

import math

import numpy as np

from mixtura.arrays import Floats
from mixtura.families import Family
from mixtura.mixing.observations import Atoms, Observations, sums_by

STEPS_PER_SPREAD = 6  # at least
_REACH = 1.5  # spreads: farther out a likelihood is convex, and a sum of convex terms has no peak


def cover(centres: Floats, radius: float, step: float) -> Floats:
    """The sorted integers k for which k · step lies within about `radius` of some centre."""
    count = math.ceil(radius / step)
    nearest = np.unique(np.round(centres / step))
    fresh = np.minimum(np.diff(nearest, prepend=-np.inf), 2 * count + 1).astype(np.intp)
    back = np.repeat(np.cumsum(fresh), fresh) - np.arange(1, fresh.sum() + 1)
    return np.repeat(nearest + count, fresh) - back


def power_of_two(width: Floats) -> Floats:
    """The largest that is no wider. Lattices with such steps nest, and so share their points."""
    return np.asarray(np.exp2(np.floor(np.log2(width))))


class SearchGrid:
    """Where the gradient function may peak: near rows, and as finely as those rows are precise."""

    def __init__(self, family: Family, rows: Observations) -> None:
        self._family = family
        self._position, self._spread = rows.placed(family)
        self._weight = rows.weight
        self._step = power_of_two(self._spread / STEPS_PER_SPREAD)

        points, spreads = [], []
        for step in np.unique(self._step):
            level = self._step == step
            spread = self._spread[level].max()
            points.append(step * cover(self._position[level], _REACH * spread, step))
            spreads.append(np.full(len(points[-1]), spread))
        ends = [end for end in family.span if math.isfinite(end)]
        position = np.clip(np.concatenate([*points, ends]), *family.span)
        spread = np.concatenate([*spreads, np.full(len(ends), self._spread.max())])
        self.theta, finest = np.unique(family.theta_at(position), return_index=True)
        position, half = position[finest], spread[finest] / 2
        self._resolution = family.theta_at(position + half) - family.theta_at(position - half)
        for bound, end in zip(family.bounds, family.span, strict=True):
            if math.isinf(end):  # no step may reach a bound that is not a valid θ
                self._resolution = np.minimum(self._resolution, np.abs(self.theta - bound))

    def resolution(self, theta: Floats) -> Floats:
        """About one standard deviation, in units of θ, of the most precise rows near each θ."""
        floor = 4096 * np.spacing(np.abs(theta))
        return np.asarray(np.maximum(np.interp(theta, self.theta, self._resolution), floor))

    def histogram(self) -> Atoms:
        """A start that explains every row: an atom at the mean of each bin of about two spreads."""
        width = 16 * self._step
        _, bins = np.unique((np.floor(self._position / width) + 0.5) * width, return_inverse=True)
        size = np.abs(self._weight) + 1e-300
        totals = sums_by(bins, size)
        centres = self._family.theta_at(sums_by(bins, size * self._position) / totals)
        return Atoms.pooled(centres, totals)
