"""The likelihood of fixed rows, as a matrix with one column for each value of θ.

A row has next to no likelihood at a θ many spreads away, so the matrix is held as a band of tiles.
Heavy tails have no such band, but their far entries are too small to matter to a Newton step and
too smooth to need more than a few points in a search.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.mixing.interpolation import Expansion, Interpolated, Stencils, Thinning
from mixtura.mixing.rows import Atoms, Rows
from mixtura.mixing.tiling import Tiling, for_each_tile, log_table, own_log_density, scaled_exp
from mixtura.solvers.banded import Banded, Tile

NULL_PSEUDO_COUNT = 9.0
"""Imaginary rows known to be null. They settle in the null's favour what the data cannot."""

_WORTH_INTERPOLATING = 64  # rows
_NEAR = 12.0  # spreads
_TINY = 1e-140  # its inverse square is still finite


class Likelihood:
    """Lᵢ(θ) = f(xᵢ; θ) over about its largest value, so that what matters never underflows.

    With a null, one more row stands for the pseudo-counts: only the null can have produced it.
    """

    def __init__(
        self, family: Family, rows: Rows, null: float | None = None, support: Floats | None = None
    ) -> None:
        self.family, self.null = family, null
        self._tiling = Tiling.of(family, rows)
        self.rows = rows = rows[self._tiling.order]
        self._parts = [rows[run] for run in self._tiling.runs]
        self._spreads = np.array([family.spread(part.known).min() for part in self._parts])
        crowded = np.array([len(part) >= _WORTH_INTERPOLATING for part in self._parts])
        self._imprecise = crowded & (self._spreads > 2 * self._spreads.min())
        self.has_far_field = family.horizon == np.inf and self._tiling.extents is not None
        """Whether a rough scan is any less exact than another."""
        self._core = min(0.65 * family.horizon, _NEAR) if support is None else family.horizon
        self._peak = _peak(family, rows, support)
        self.weight = np.append(rows.weight, [] if null is None else NULL_PSEUDO_COUNT)
        self.total = float(self.weight.sum())
        self.offset = float(rows.weight @ self._peak)
        """What the scaling takes from the log-likelihood."""

    def at(self, theta: Floats) -> Banded:
        """The columns for sorted θ (m,), or for groups (m, k) whose first members are sorted."""
        groups = theta.reshape(len(theta), -1)
        k, theta = groups.shape[1], theta.ravel()
        windows, cores = (
            [slice(w.start * k, w.stop * k) for w in self._windows(groups[:, 0], horizon)]
            for horizon in (self.family.horizon, self._core)
        )
        matrix = self._matrix(len(theta), windows, [(theta[window], []) for window in windows])
        return replace(matrix, cores=cores)

    def scan(self, theta: Floats, rough: bool = False) -> Banded:
        """Columns for many sorted θ, good for `gradient` only; if `rough`, to about four digits.

        Precise rows make a grid far finer than imprecise rows need, so those are interpolated.
        """
        windows, extents = self._windows(theta, self.family.horizon), self._tiling.extents
        position, sources = self.family.stabilize(theta), []
        for index, window in enumerate(windows):
            points, places, expansions = theta[window], position[window], list[Expansion]()
            if extents is not None and index < len(self._parts):
                low, high, spread = (values[index] for values in extents)
                if rough and self.has_far_field:
                    thinning = Thinning.of(places, low, high, _NEAR * spread)
                    points, places = points[thinning.kept], places[thinning.kept]
                    expansions.append(thinning.expand)
                if self._imprecise[index] and (
                    stencils := Stencils.of(self.family, places, self._spreads[index])
                ):
                    points, expansions = stencils.theta, [stencils.expand, *expansions]
            sources.append((points, expansions))
        return self._matrix(len(theta), windows, sources)

    def _windows(self, theta: Floats, horizon: float) -> list[slice]:
        windows = self._tiling.windows(self.family, theta, horizon)
        if self.null is not None:
            first = min(int(theta.searchsorted(self.null)), len(theta) - 1)
            windows.append(slice(first, first + 1))
        return windows

    def _matrix(
        self, n_columns: int, windows: list[slice], sources: list[tuple[Floats, list[Expansion]]]
    ) -> Banded:
        """Each tile's source is the θ at which it is computed, and how it expands to its window."""
        runs, n = self._tiling.runs, len(self.rows)

        def tile(index: int) -> Tile:
            theta, expansions = sources[index]
            if index == len(runs):
                return Tile(slice(n, n + 1), windows[-1], 1.0 * (theta[:, None] == self.null))
            table = log_table(self.family, self._parts[index], theta[:, None])
            values: Any = scaled_exp(table, self._peak[runs[index]])
            if expansions:
                values = Interpolated(values, expansions)
            return Tile(runs[index], windows[index], values)

        entries = sum(len(part) * len(s[0]) for part, s in zip(self._parts, sources, strict=False))
        return Banded.build((len(self.weight), n_columns), windows, tile, entries)

    def density(self, atoms: Atoms) -> Floats:
        """Σⱼ wⱼ Lᵢ(θⱼ) for each row."""
        return floored(self.at(atoms.support).times(atoms.weights))

    def gradient(self, columns: Banded, density: Floats) -> Floats:
        """D(θ) = Σᵢ f(xᵢ; θ) / f_G(xᵢ) − n for each column."""
        return columns.transpose_times(self.weight / density) - self.total


def floored(density: Floats) -> Floats:
    return np.maximum(density, _TINY)


def _peak(family: Family, rows: Rows, support: Floats | None) -> Floats:
    """About the largest log-density that each row can reach."""
    if support is None:
        return own_log_density(family, rows)
    peak = np.empty(len(rows))

    def work(index: Ints | slice, window: slice) -> None:
        peak[index] = log_table(family, rows[index], support[window, None]).max(axis=0)

    for_each_tile(family, rows, support, work)
    return peak
