"""The peaks of the gradient function D(θ) = Σᵢ f(xᵢ; θ) / f_G(xᵢ) − n.

The log-likelihood is concave in G, and D(θ) is its slope towards a point mass at θ. So no
distribution can gain more than max D, and G is the maximum exactly when D ≤ 0 everywhere.
"""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.mixing.lattice import SearchGrid
from mixtura.mixing.likelihood.matrix import Likelihood

# Offsets, in standard deviations, at which each round looks around the peaks found so far.
_ZOOMS = (np.arange(-5, 6) / 24, np.arange(-1, 2) / 256)
_GRID_ERROR = 1e-3  # of a peak interpolated between points of the grid, for each row


class Curve(NamedTuple):
    """Values of D at sorted θ."""

    theta: Floats
    height: Floats

    def joined(self, other: "Curve") -> "Curve":
        """The points of both; where they meet, the other's."""
        theta, first = np.unique(np.append(other.theta, self.theta), return_index=True)
        return Curve(theta, np.append(other.height, self.height)[first])

    def _top_indices(self) -> Ints:
        rises = np.ones(len(self.theta) + 1, dtype=bool)
        rises[1:-1], rises[-1] = self.height[1:] > self.height[:-1], False
        return np.flatnonzero(rises[:-1] & ~rises[1:])

    def tops(self) -> "Curve":
        """The points that are higher than their neighbours."""
        top = self._top_indices()
        return Curve(self.theta[top], self.height[top])

    def peaks(self) -> "Curve":
        """The tops, each moved to the vertex of the parabola through it and its neighbours."""
        (theta, height), top = self, self._top_indices()
        before, after = np.maximum(top - 1, 0), np.minimum(top + 1, len(theta) - 1)
        left, right = theta[top] - theta[before], theta[after] - theta[top]
        with np.errstate(all="ignore"):  # an end, or a flat top, stays where it is
            up, down = (height[top] - height[before]) / left, (height[top] - height[after]) / right
            slope = (up * right - down * left) / (left + right)
            shift = slope * (left + right) / (2 * (up + down))
            gain = slope * shift / 2
        moves = np.isfinite(gain) & (left < 16 * right) & (right < 16 * left)
        return Curve(theta[top] + np.where(moves, shift, 0), height[top] + np.where(moves, gain, 0))


class PeakFinder:
    """Looks for the peaks of D, over all θ or over a given support."""

    def __init__(self, likelihood: Likelihood, support: Floats | None = None) -> None:
        self.likelihood, self.free = likelihood, support is None
        self.grid = SearchGrid(likelihood.family, likelihood.rows)
        self._theta = self._beside_null(self.grid.theta) if support is None else support
        self._columns = (
            likelihood.scan(self._theta, rough=True) if self.free else likelihood.at(self._theta)
        )
        self._latest: tuple[Floats, Curve] | None = None

    def curve(self, density: Floats) -> Curve:
        if self._latest is None or self._latest[0] is not density:
            height = self.likelihood.gradient(self._columns, density)
            self._latest = density, Curve(self._theta, height)
        return self._latest[1]

    def rough_peaks(self, density: Floats) -> Floats:
        """Where D may be positive, judged from the grid alone at the cost of one product."""
        curve = self.curve(density)
        theta, height = curve.peaks() if self.free else curve.tops()
        return theta[height > -_GRID_ERROR * self.likelihood.total]

    def exact_peaks(self, density: Floats, support: Floats) -> Curve:
        """D at the atoms, and on top of every peak that could be the highest."""
        likelihood, curve = self.likelihood, self.curve(density)
        if not self.free:
            return curve
        if likelihood.has_far_field:
            curve = curve._replace(
                height=likelihood.gradient(likelihood.scan(curve.theta), density)
            )
        theta = np.sort(np.append(self._contenders(curve), support))
        # Most atoms lie on a peak, and one look serves both.
        theta = theta[np.diff(theta, prepend=-np.inf) > _ZOOMS[1][-1] * self.grid.resolution(theta)]
        for offsets in _ZOOMS:
            theta = theta[:, None] + self.grid.resolution(theta)[:, None] * offsets
            theta = np.unique(self._beside_null(np.clip(theta, *likelihood.family.bounds)))
            curve = curve.joined(Curve(theta, likelihood.gradient(likelihood.scan(theta), density)))
            theta = self._contenders(curve)
        theta = np.union1d(theta, support)
        return Curve(theta, likelihood.gradient(likelihood.at(theta, once=True), density))

    def _contenders(self, curve: Curve) -> Floats:
        theta, height = curve.peaks()
        return theta[height >= min(height.max(), 0) - 10 * _GRID_ERROR * self.likelihood.total]

    def _beside_null(self, theta: Floats) -> Floats:
        """The pseudo-counts make D jump at the null, which would pass for a peak."""
        null = self.likelihood.null
        if null is None:
            return theta
        side = -1 if null == self.likelihood.family.bounds[1] else 1
        beside = null + side * 1e-3 * self.grid.resolution(np.array(null))
        return np.where(theta == null, beside, theta)
