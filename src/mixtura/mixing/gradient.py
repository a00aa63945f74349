"""The peaks of the gradient function D(θ) = Σᵢ f(xᵢ; θ) / f_G(xᵢ) − n.

The log-likelihood is concave in G, and D(θ) is its slope towards a point mass at θ. So no
distribution can gain more than max D, and G is the maximum exactly when D ≤ 0 everywhere.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats
from mixtura.mixing.lattice import SearchGrid
from mixtura.mixing.likelihood import Likelihood

# Offsets, in standard deviations, at which each round looks around the peaks found so far.
_ZOOMS = (np.arange(-5, 6) / 24, np.arange(-1, 2) / 256, np.zeros(1))


class Curve(NamedTuple):
    """Values of D at sorted θ."""

    theta: Floats
    height: Floats

    def peaks(self) -> "Curve":
        """The local maxima, each moved to the top of the parabola through its neighbours."""
        theta, height = self
        rises = np.ones(len(theta) + 1, dtype=bool)
        rises[1:-1], rises[-1] = height[1:] > height[:-1], False
        top = np.flatnonzero(rises[:-1] & ~rises[1:])
        before, after = np.maximum(top - 1, 0), np.minimum(top + 1, len(theta) - 1)
        left, right = theta[top] - theta[before], theta[after] - theta[top]
        with np.errstate(all="ignore"):  # an end, or a flat top, stays where it is
            up, down = (height[top] - height[before]) / left, (height[top] - height[after]) / right
            slope = (up * right - down * left) / (left + right)
            shift = slope * (left + right) / (2 * (up + down))
            gain = slope * shift / 2
        moves = np.isfinite(gain) & (left < 16 * right) & (right < 16 * left)
        return Curve(theta[top] + np.where(moves, shift, 0), height[top] + np.where(moves, gain, 0))


class Search:
    """Looks for the peaks of D, over all θ or over a given support."""

    def __init__(self, likelihood: Likelihood, support: Floats | None = None) -> None:
        self.likelihood, self.free = likelihood, support is None
        self.grid = SearchGrid(likelihood.family, likelihood.rows)
        self._theta = self._beside_null(self.grid.theta) if support is None else support
        self._columns = likelihood.at(self._theta)

    def curve(self, density: Floats) -> Curve:
        return Curve(self._theta, self.likelihood.gradient(self._columns, density))

    def rough_peaks(self, density: Floats) -> Curve:
        """Peaks interpolated between the points of the grid, at the cost of one product."""
        curve = self.curve(density)
        return curve.peaks() if self.free else _tops(curve)

    def exact_peaks(self, density: Floats, support: Floats) -> Curve:
        """D at the atoms and on top of every peak that could be the highest."""
        curve = self.curve(density)
        if not self.free:
            return curve
        theta = support
        for offsets in _ZOOMS:
            peaks = curve.peaks()
            near_top = peaks.height > min(peaks.height.max(), 0) - 0.01 * self.likelihood.total
            centres = np.append(peaks.theta[near_top], theta)
            theta = centres[:, None] + self.grid.resolution(centres)[:, None] * offsets
            theta = np.unique(self._beside_null(np.clip(theta, *self.likelihood.family.bounds)))
            both, first = np.unique(np.append(curve.theta, theta), return_index=True)
            curve = Curve(both, np.append(curve.height, self._evaluate(theta, density))[first])
            theta = theta[:0]
        tops = _tops(curve)
        return Curve(
            np.append(tops.theta, support), np.append(tops.height, self._evaluate(support, density))
        )

    def _evaluate(self, theta: Floats, density: Floats) -> Floats:
        return self.likelihood.gradient(self.likelihood.at(theta), density)

    def _beside_null(self, theta: Floats) -> Floats:
        """The pseudo-counts make D jump at the null, which would pass for a peak."""
        null = self.likelihood.null
        if null is None:
            return theta
        side = -1 if null == self.likelihood.family.bounds[1] else 1
        beside = null + side * 1e-3 * self.grid.resolution(np.array(null))
        return np.where(theta == null, beside, theta)


def _tops(curve: Curve) -> Curve:
    padded = np.r_[-np.inf, curve.height, -np.inf]
    top = (curve.height > padded[:-2]) & (curve.height >= padded[2:])
    return Curve(curve.theta[top], curve.height[top])
