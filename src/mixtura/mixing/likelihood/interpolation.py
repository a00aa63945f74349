"""Get a smooth function at many points from its values at a few.

Whatever a row says about θ varies on the scale of the row's spread, or more slowly still far out
in a heavy tail. So a table over many θ has far fewer degrees of freedom than columns.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.kernels.mixing.polynomials import STENCIL, interpolate
from mixtura.mixing.lattice import STEPS_PER_SPREAD, power_of_two

_NEIGHBOURS = np.arange(STENCIL)[:, None]
_POINTS_PER_E_FOLD = 16
_TABLE_ERROR = 1e-10


def _angles(count: int) -> Floats:
    return np.pi * (np.arange(count, 0, -1) - 0.5) / count


def chebyshev_nodes(count: int) -> Floats:
    """Rising, within [−1, 1]."""
    return np.cos(_angles(count))


@cache
def chebyshev_coefficients(count: int) -> Floats:
    """The matrix from values at the nodes to the Chebyshev coefficients of their interpolant."""
    matrix: Floats = 2 / count * np.cos(np.outer(np.arange(count), _angles(count)))
    matrix[0] /= 2
    return matrix


def tabulated(
    probabilities: Callable[[Floats], Floats], family: Family, theta: Floats, spread: float
) -> Floats:
    """`probabilities(θ)`, shape (k, θ), to ten places; from fewer θ if these sorted ones crowd."""
    position = family.stabilize(theta)
    radius = float(position[-1] - position[0]) / 2
    count = 4 * math.ceil(min(1.6 * radius / spread, len(theta))) + 8
    while radius > 0 and 2 * count < len(theta):
        nodes = position[0] + radius * (1 + chebyshev_nodes(count))
        table, coefficients = probabilities(family.theta_at(nodes)), chebyshev_coefficients(count)
        if np.abs(table @ coefficients[-2:].T).max() < _TABLE_ERROR:
            angles = np.arccos(np.minimum((position - position[0]) / radius - 1, 1.0))
            return np.asarray(table @ (coefficients.T @ np.cos(np.arange(count)[:, None] * angles)))
        count *= 2
    return probabilities(theta)


class Stencils(NamedTuple):
    """Lagrange interpolation from a lattice to many more points, good to about ten digits."""

    theta: Floats
    first: Ints
    """The first of each point's 12 neighbours in the lattice."""
    offset: Floats
    """How many steps each point lies beyond that neighbour."""

    @classmethod
    def of(cls, family: Family, position: Floats, spread: float) -> "Stencils | None":
        """For functions as smooth as `spread`, or None if that would save little."""
        low, high = family.span
        step = float(power_of_two(np.minimum(spread, (high - low) / 4) / STEPS_PER_SPREAD))
        offset = position / step
        first = np.floor(offset) - (STENCIL // 2 - 1)
        first = np.clip(first, np.ceil(low / step), np.floor(high / step) - (STENCIL - 1))
        lattice = np.unique(np.unique(first) + _NEIGHBOURS)
        if 2 * len(lattice) > len(position) or np.abs(offset).max() > 1e15:
            return None
        return cls(family.theta_at(step * lattice), lattice.searchsorted(first), offset - first)

    def expand(self, values: Floats) -> Floats:
        result = np.zeros(len(self.first))
        interpolate(self.first, self.offset, np.array(values), result, False)
        return result

    def factors(self, points: Ints) -> Floats:
        """The matrix (points, lattice) by which `expand` gets some of its values."""
        size, count = len(self.theta), len(points)
        first, result = self.first[points] + size * np.arange(count), np.zeros(count * size)
        interpolate(first, self.offset[points], result, np.ones(count), True)
        return result.reshape(count, size)

    def contract(self, weights: Floats) -> Floats:
        """The transpose of `expand`: weights on the points as weights on the lattice."""
        result = np.zeros(len(self.theta))
        interpolate(self.first, self.offset, result, np.array(weights), True)
        return result


class Thinning(NamedTuple):
    """Linear interpolation between points that lie ever wider apart, good to about four digits."""

    position: Floats
    kept: Ints

    @classmethod
    def of(cls, position: Floats, low: float, high: float, margin: float) -> "Thinning":
        """For a function that decays with the distance from [low, high], beyond a margin."""
        farthest = max(low - position[0], position[-1] - high, margin)
        distance = margin * np.exp(np.arange(0, np.log(farthest / margin), 1 / _POINTS_PER_E_FOLD))
        after = position.searchsorted(np.r_[low - distance, high + distance])
        near = np.arange(*position.searchsorted([low - margin, high + margin]))
        kept = np.r_[0, near, after - 1, after, len(position)]
        return cls(position, np.unique(np.clip(kept, 0, len(position) - 1)))

    def expand(self, values: Floats) -> Floats:
        return np.asarray(np.interp(self.position, self.position[self.kept], values))


class Skeleton(NamedTuple):
    """A few columns of a table, of which all its columns are fixed mixtures to eleven digits."""

    columns: Ints
    mixtures: Floats
    """Shape (few, all)."""

    @classmethod
    def of(cls, table: Floats) -> "Skeleton | None":
        """None unless the rank is low, as it must be to hold also between the table's lines."""
        if not (np.isfinite(table).all() and table.any()):
            return None
        table = table / np.maximum(table.max(axis=1, keepdims=True), 1e-12)
        triangle, order = qr(table, mode="r", pivoting=True, check_finite=False)
        rank = max(int(np.count_nonzero(np.abs(np.diag(triangle)) > 1e-11)), 1)
        if 2 * rank > min(table.shape):
            return None
        mixtures = solve_triangular(triangle[:rank, :rank], triangle[:rank], check_finite=False)
        return cls(order[:rank], mixtures[:, np.argsort(order)])


@dataclass(frozen=True)
class Interpolated:
    """A table with more lines than it stores, as far as products with a vector can tell."""

    table: Floats
    expansions: Sequence[Stencils | Thinning]
    __array_ufunc__ = None  # makes NumPy leave `vector @ self` to this class

    def __pow__(self, power: int) -> "Interpolated":
        return Interpolated(self.table**power, self.expansions)

    def __getitem__(self, lines: Ints) -> Floats:
        (stencils,) = self.expansions
        assert isinstance(stencils, Stencils)
        return np.asarray(stencils.factors(lines) @ self.table)

    def __rmatmul__(self, vector: Floats) -> Floats:
        (stencils,) = self.expansions
        assert isinstance(stencils, Stencils)
        return np.asarray(stencils.contract(vector) @ self.table)

    def __matmul__(self, vector: Floats) -> Floats:
        values = self.table @ vector
        for expansion in self.expansions:
            values = expansion.expand(values)
        return values
