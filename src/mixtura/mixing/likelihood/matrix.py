"""The likelihood of fixed rows, as a matrix with one column for each value of θ.

A row has next to no likelihood at a θ many spreads away, so the matrix is held as a band of tiles.
Heavy tails have no such band. But their far entries are too small to matter to a Newton step, and
so smooth that a few rows of a tile determine those of the rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.mixing.likelihood.interpolation import (
    Interpolated,
    Skeleton,
    Stencils,
    Thinning,
)
from mixtura.mixing.likelihood.tiling import (
    Tiling,
    by_tiles,
    log_table,
    own_log_density,
    scaled_exp,
)
from mixtura.mixing.observations import Atoms, Observations
from mixtura.solvers.banded import KEPT_ENTRIES, Banded, Tile

NULL_PSEUDO_COUNT = 9.0
"""Imaginary rows known to be null. They settle in the null's favour what the data cannot."""

_WORTH_INTERPOLATING = 12  # rows
_NEAR = 12.0  # spreads
_FEW_ATOMS = 64
_MANY_ATOMS, _ATOMS_PER_SPREAD = 400, 4
_LARGE_GRID = 40_000
_MANY_FAR = 150  # columns
_TINY = 1e-140  # its inverse square is still finite


class _Recipe(NamedTuple):
    """A tile is computed at `theta`, and then expanded to its window."""

    window: slice
    theta: Floats
    expansions: Sequence[Stencils | Thinning] = ()
    skeleton: Skeleton | None = None
    """The rows that are computed outside the window."""


class Likelihood:
    """Lᵢ(θ) = f(xᵢ; θ) over about its largest value, so that what matters never underflows.

    With a null, one more row stands for the pseudo-counts: only the null can have produced it.
    """

    def __init__(
        self,
        family: Family,
        rows: Observations,
        null: float | None = None,
        support: Floats | None = None,
    ) -> None:
        self.family, self.null = family, null
        self._tiling = Tiling.of(family, rows)
        self.rows = rows = rows[self._tiling.order]
        self._parts = [rows[run] for run in self._tiling.runs]
        self._spreads = np.array([family.spread(part.known).min() for part in self._parts])
        crowded = np.array([len(part) >= _WORTH_INTERPOLATING for part in self._parts])
        self._imprecise = crowded & (self._spreads > 2 * self._spreads.min())
        self.has_far_field = family.horizon == np.inf and self._tiling.extents is not None
        self._core = min(0.65 * family.horizon, _NEAR) if support is None else family.horizon
        self._skeletons: dict[int, Skeleton | None] = {}
        self._peak = _peak(family, rows, support)
        self.weight = np.append(rows.weight, [] if null is None else NULL_PSEUDO_COUNT)
        self.total = float(self.weight.sum())

    def at(self, theta: Floats, once: bool = False) -> Banded:
        """The columns for sorted θ (m,), or for groups (m, k) whose first members are sorted.

        Among many atoms, a tile of imprecise rows would make the Hessian dense. It gets no core.
        Columns that are read only `once` are not stored.
        """
        groups = theta.reshape(len(theta), -1)
        k, theta = groups.shape[1], theta.ravel()
        core = self._core if len(groups) > _FEW_ATOMS else self.family.horizon
        windows, cores = (
            [slice(w.start * k, w.stop * k) for w in self._windows(groups[:, 0], horizon)]
            for horizon in (self.family.horizon, core)
        )
        recipes = [
            self._recipe(index, theta, *both)
            for index, both in enumerate(zip(windows, cores, strict=True))
        ]
        if len(groups) > _MANY_ATOMS:
            for index in np.flatnonzero(self._crowding(groups[:, 0]) > _ATOMS_PER_SPREAD):
                cores[index], points = slice(0, 0), self.family.stabilize(recipes[index].theta)
                if stencils := Stencils.of(self.family, points, self._spreads[index]):
                    recipes[index] = recipes[index]._replace(
                        theta=stencils.theta, expansions=[stencils]
                    )
        is_cut = cores != windows if self.has_far_field else slice(0, 0) in cores
        return replace(self._matrix(theta, recipes, once), cores=cores, is_cut=is_cut)

    def scan(self, theta: Floats, rough: bool = False) -> Banded:
        """Columns for many sorted θ, good for `gradient` only; if `rough`, to about four digits.

        Precise rows make a grid far finer than imprecise rows need, so those are interpolated.
        """
        windows = self._windows(theta, self.family.horizon)
        cores = self._windows(theta, self._core) if self.has_far_field and not rough else windows
        position, extents, recipes = self.family.stabilize(theta), self._tiling.extents, []
        for index, (window, core) in enumerate(zip(windows, cores, strict=True)):
            window, points, expansions, skeleton = self._recipe(index, theta, window, core)
            if extents is not None and index < len(self._parts):
                (low, high, spread), places = (v[index] for v in extents), position[window]
                if rough and self.has_far_field:
                    thinning = Thinning.of(places, low, high, _NEAR * spread)
                    points, places = points[thinning.kept], places[thinning.kept]
                    expansions = [thinning]
                if self._imprecise[index] and (
                    stencils := Stencils.of(self.family, places, self._spreads[index])
                ):
                    points, expansions = stencils.theta, [stencils, *expansions]
            recipes.append(_Recipe(window, points, expansions, skeleton))
        # So large a grid means thousands of atoms, whose own columns need the memory.
        return self._matrix(theta, recipes, once=not rough or len(theta) > _LARGE_GRID)

    def _crowding(self, theta: Floats) -> Floats:
        """For each tile, how many of the sorted θ lie in one spread of its rows."""
        if self._tiling.extents is None:
            return np.zeros(len(self._parts))
        low, high, spread = self._tiling.extents
        low, high, position = low - 3 * spread, high + 3 * spread, self.family.stabilize(theta)
        counts = position.searchsorted(high) - position.searchsorted(low)
        return np.asarray(counts * self._spreads / (high - low))

    def _recipe(self, index: int, theta: Floats, window: slice, core: slice) -> _Recipe:
        n_far = len(theta[window]) - len(theta[core])
        if self.has_far_field and n_far > _MANY_FAR and (skeleton := self._skeleton(index)):
            return _Recipe(core, theta[core], (), skeleton)
        return _Recipe(window, theta[window])

    def _skeleton(self, index: int) -> Skeleton | None:
        """Found from θ on both sides of the tile, from just within its core to past all rows."""
        if index not in self._skeletons and (extents := self._tiling.extents) is not None:
            low, high, spread = (values[index] for values in extents)
            nearest = 0.9 * _NEAR * spread
            farthest = extents.high.max() - extents.low.min() + 2 * _NEAR * extents.spread.max()
            distance = np.geomspace(nearest, farthest, 30 + int(8 * np.log(farthest / nearest)))
            theta = self.family.theta_at(np.append(low - distance[::-1], high + distance))
            self._skeletons[index] = Skeleton.of(self._table(index, theta))
        return self._skeletons[index]

    def _table(
        self, index: int, theta: Floats, among: Ints | None = None, out: Floats | None = None
    ) -> Floats:
        rows, peak = self._parts[index], self._peak[self._tiling.runs[index]]
        if among is not None:
            rows, peak = rows[among], peak[among]
        return scaled_exp(log_table(self.family, rows, theta[:, None]), peak, out)

    def _windows(self, theta: Floats, horizon: float) -> list[slice]:
        windows = self._tiling.windows(self.family, theta, horizon)
        if self.null is not None:
            first = min(int(theta.searchsorted(self.null)), len(theta) - 1)
            windows.append(slice(first, first + 1))
        return windows

    def _matrix(self, theta: Floats, recipes: list[_Recipe], once: bool) -> Banded:
        runs, n = self._tiling.runs, len(self.rows)
        pairs = list(zip(self._parts, recipes, strict=False))
        ends = list(accumulate((len(part) * len(each.theta) for part, each in pairs), initial=0))
        entries = ends[-1] + len(theta) * sum(
            len(each.skeleton.columns) for each in recipes if each.skeleton
        )
        # The system hands over one large block much faster than many small ones.
        store = None if once or entries > KEPT_ENTRIES else np.empty(ends[-1])

        def tile(index: int) -> Tile:
            window, points, expansions, skeleton = recipes[index]
            if index == len(runs):
                return Tile(slice(n, n + 1), window, 1.0 * (points[:, None] == self.null))
            shape = len(points), len(self._parts[index])
            out = None if store is None else store[ends[index] : ends[index + 1]].reshape(shape)
            values = self._table(index, points, out=out)
            if expansions:
                values = cast(Floats, Interpolated(values, expansions))
            if skeleton is None:
                return Tile(runs[index], window, values)
            far = self._table(index, theta, skeleton.columns)
            far[window] = 0.0
            return Tile(runs[index], window, values, (far, skeleton.mixtures))

        windows = [recipe.window for recipe in recipes]
        matrix = Banded((len(self.weight), len(theta)), windows, tile, entries)
        return matrix if store is None else matrix.kept()

    def density(self, atoms: Atoms) -> Floats:
        """Σⱼ wⱼ Lᵢ(θⱼ) for each row."""
        return floored(self.at(atoms.support, once=True).times(atoms.weights))

    def gradient(self, columns: Banded, density: Floats) -> Floats:
        """D(θ) = Σᵢ f(xᵢ; θ) / f_G(xᵢ) − n for each column."""
        return columns.transpose_times(self.weight / density) - self.total


def floored(density: Floats) -> Floats:
    return np.maximum(density, _TINY)


def _peak(family: Family, rows: Observations, support: Floats | None) -> Floats:
    """About the largest log-density that each row can reach."""
    if support is None:
        return own_log_density(family, rows)

    def highest(some: Observations, window: slice) -> Floats:
        return np.asarray(log_table(family, some, support[window, None]).max(axis=0))

    return by_tiles(family, rows, support, highest)
