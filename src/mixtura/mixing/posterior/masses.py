"""The posteriors of a tile of rows, as masses on values of θ, and the questions they answer.

There are three kinds. Masses on atoms come from a discrete prior. Masses spread over the cells of
a lattice come from a smooth one. Where that lattice is far finer than the rows' likelihoods, each
group of cells is summed by a Gauss rule, and only the group that holds an answer is looked into.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.kernels.mixing.quantiles import locate_levels


@dataclass(frozen=True)
class Masses:
    """Arrays of points have shape (m, 1) if the n rows share them, else (m, n)."""

    theta: Floats
    mass: Floats
    """Shape (m, n). With `at_null`, each row's sums to one."""
    at_null: Floats
    """Shape (n,). No method below counts it."""

    def total(self, values: Floats) -> Floats:
        """Σⱼ values[j] · mass[j] for each row."""
        return _dot(values, self.mass)

    def beyond(self, limit: Floats, side: float) -> Floats:
        """The mass above (side 1) or below (side −1) one limit, or each row's."""
        return self.total(np.where(side * self.theta > side * limit, 1.0, 0.0))

    def invert(self, level: Floats, widen: int) -> Floats:
        """The θ at which the cumulative mass reaches each row's level, which is above zero.

        With `widen` −1 or 1, one that lies right beside the lower or upper bound moves onto it.
        """
        return np.asarray(self.theta[_locate(self.mass, level)[0], 0])


@dataclass(frozen=True)
class LatticeMasses(Masses):
    family: Family
    position: Floats
    """The middle of the cell over which each mass is spread."""
    step: Floats | float

    def beyond(self, limit: Floats, side: float) -> Floats:
        with np.errstate(over="ignore"):
            inside = side * (self.position - _border(self.family, limit)) / self.step
        return self.total(np.clip(0.5 + inside, 0.0, 1.0))

    def invert(self, level: Floats, widen: int) -> Floats:
        line, remainder = _locate(self.mass, level)
        mass, middle, step = (_pick(a, line) for a in (self.mass, self.position, self.step))
        position = middle + (np.minimum(remainder / np.maximum(mass, 1e-300), 1.0) - 0.5) * step
        if widen:  # θ may sit exactly on a bound, where a smooth prior has no mass
            bound = self.family.span[widen > 0]
            position = np.where(widen * (bound - position) < step / 2, bound, position)
        return self.family.theta_at(position)


@dataclass(frozen=True)
class GroupedMasses(Masses):
    """Its points are the Gauss nodes of each group in turn."""

    family: Family
    starts: Floats
    """The position at which each group begins, (groups,)."""
    look_into: Callable[[Ints, Floats], LatticeMasses]
    """From a group for all rows (1,) or for each (n,), and each row's mass in it."""

    @cached_property
    def _by_group(self) -> Floats:
        return np.asarray(self.mass.reshape(len(self.starts), -1, self.mass.shape[1]).sum(axis=1))

    def beyond(self, limit: Floats, side: float) -> Floats:
        group = self.starts[1:].searchsorted(np.atleast_1d(_border(self.family, limit)))
        past = np.where(side * (np.arange(len(self.starts))[:, None] - group) > 0, 1.0, 0.0)
        return _dot(past, self._by_group) + self._within(group).beyond(limit, side)

    def invert(self, level: Floats, widen: int) -> Floats:
        group, remainder = _locate(self._by_group, level)
        return self._within(group).invert(remainder * (1 - 1e-13), widen)

    def _within(self, group: Ints) -> LatticeMasses:
        return self.look_into(group, self._by_group[group, np.arange(self.mass.shape[1])])


def _border(family: Family, limit: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return family.stabilize(np.clip(limit, *family.bounds))


def _locate(mass: Floats, level: Floats) -> tuple[Ints, Floats]:
    """The line in which each column's running sum reaches its level, and how far into it."""
    state = np.zeros((3, len(level)))
    state[0] = level
    locate_levels(mass, state)
    return np.minimum(state[1].astype(np.intp), len(mass) - 1), level - state[2]


def _pick(values: Floats | float, line: Ints) -> Floats:
    """Each row's entry in its own line of a table; what has no lines holds for them all."""
    values = np.asarray(values)
    if values.ndim < 2:
        return values
    return np.asarray(values[line, np.arange(values.shape[1])] if len(values) > 1 else values[0])


def _dot(values: Floats, mass: Floats) -> Floats:
    return np.asarray(
        values[:, 0] @ mass if values.shape[1] == 1 else np.einsum("jn,jn->n", values, mass)
    )
