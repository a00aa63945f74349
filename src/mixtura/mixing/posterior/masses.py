"""The posteriors of a tile of rows, and the questions that they answer.

Each is a mixture of parts. The parts are points if the prior is discrete, normal distributions if
the prior is smooth and the noise is normal or t, and otherwise the narrow cells of a grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.kernels.mixing.normal_mixtures import normal_quantiles
from mixtura.kernels.mixing.quantiles import locate_levels


@dataclass(frozen=True)
class Masses:
    """Masses on points. Arrays of parts have shape (m, 1) if the n rows share them, else (m, n)."""

    theta: Floats
    """The mean of each part."""
    mass: Floats
    """Shape (m, n). With `at_null`, each row's sums to one."""
    at_null: Floats
    """Shape (n,). No method below counts it."""

    def total(self, values: Floats) -> Floats:
        """Σⱼ values[j] · mass[j] for each row."""
        if values.shape[1] == 1:
            return np.asarray(values[:, 0] @ self.mass)
        return np.asarray(np.einsum("jn,jn->n", values, self.mass))

    def squares_about(self, centre: Floats) -> Floats:
        with np.errstate(over="ignore"):
            squares = self.theta - centre
            squares *= squares
        return self.total(np.minimum(squares, 1e300, out=squares))

    def beyond(self, limit: Floats, side: float) -> Floats:
        """The mass above (side 1) or below (side −1) one limit, or each row's."""
        return self.total(np.where(side * self.theta > side * limit, 1.0, 0.0))

    def lesser_side(self, limit: float) -> Floats:
        """The smaller of the masses above and below a limit."""
        return np.minimum(self.beyond(np.array(limit), 1), self.beyond(np.array(limit), -1))

    def invert(self, level: Floats) -> Floats:
        """The θ at which the cumulative mass reaches each row's level, which is above zero."""
        return np.asarray(self.theta[_locate(self.mass, level)[0], 0])

    def draw(self, size: int, random: np.random.Generator) -> Floats:
        """Shape (size, n)."""
        (m, n), cumulative = self.mass.shape, np.cumsum(self.mass, axis=0)
        levels = random.random((n, size)) * cumulative[-1, :, None]
        parts = [cumulative[:, row].searchsorted(levels[row], "right") for row in range(n)]
        return self._draw_within(np.minimum(np.array(parts).T, m - 1), random)

    def _draw_within(self, part: Ints, random: np.random.Generator) -> Floats:
        return _pick(self.theta, part)


@dataclass(frozen=True)
class NormalMasses(Masses):
    sd: Floats

    def squares_about(self, centre: Floats) -> Floats:
        return super().squares_about(centre) + self.total(np.square(self.sd))

    def beyond(self, limit: Floats, side: Floats | float) -> Floats:
        with np.errstate(over="ignore"):
            return self.total(ndtr((self.theta - limit) / (side * self.sd)))

    def lesser_side(self, limit: float) -> Floats:
        side = np.where(self.total(np.sign(self.theta - limit)) > 0, -1.0, 1.0)
        likely_lesser = self.beyond(np.array(limit), side)
        other = np.where(likely_lesser > 1e-9, self.mass.sum(axis=0) - likely_lesser, 1.0)
        return np.minimum(likely_lesser, other)

    def invert(self, level: Floats) -> Floats:
        return normal_quantiles(self.theta, self.sd, self.mass, level)

    def _draw_within(self, part: Ints, random: np.random.Generator) -> Floats:
        return random.normal(_pick(self.theta, part), _pick(self.sd, part))


@dataclass(frozen=True)
class CellMasses(Masses):
    """Each mass is spread evenly over a cell of the stabilised scale."""

    family: Family
    start: Floats
    width: Floats

    def beyond(self, limit: Floats, side: float) -> Floats:
        with np.errstate(over="ignore", divide="ignore"):
            border = self.family.stabilize(np.clip(limit, *self.family.bounds))
            inside = self.start + self.width - border if side > 0 else border - self.start
            return self.total(np.clip(inside / self.width, 0.0, 1.0))

    def invert(self, level: Floats) -> Floats:
        cell, remainder = _locate(self.mass, level)
        mass, start, width = (_pick(a, cell) for a in (self.mass, self.start, self.width))
        position = start + np.minimum(remainder / np.maximum(mass, 1e-300), 1.0) * width
        return self.family.theta_at(position)

    def _draw_within(self, part: Ints, random: np.random.Generator) -> Floats:
        offset = _pick(self.width, part) * random.random(part.shape)
        return self.family.theta_at(_pick(self.start, part) + offset)


def _locate(mass: Floats, level: Floats) -> tuple[Ints, Floats]:
    """The line in which each column's running sum reaches its level, and how far into it."""
    state = np.zeros((3, len(level)))
    state[0] = level
    locate_levels(mass, state)
    return np.minimum(state[1].astype(np.intp), len(mass) - 1), level - state[2]


def _pick(table: Floats, line: Ints) -> Floats:
    """Each row's entries in its own lines (..., n) of a table."""
    return np.asarray(table[line, np.arange(table.shape[1])])
