"""The likelihood of fixed rows, as a matrix with one column for each value of θ."""

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.families import Family
from mixtura.mixing.lattice import Stencils
from mixtura.mixing.rows import Atoms, Rows
from mixtura.mixing.tiling import Tiling, for_each_tile, log_table, scaled_exp
from mixtura.solvers.banded import Banded, Tile

NULL_PSEUDO_COUNT = 9.0
"""Imaginary rows known to be null. They settle in the null's favour what the data cannot."""

_WORTH_INTERPOLATING = 64  # rows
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
        self._peak = _peak(family, rows, support)
        self.weight = np.append(rows.weight, [] if null is None else NULL_PSEUDO_COUNT)
        self.total = float(self.weight.sum())
        self.offset = float(rows.weight @ self._peak)
        """What the scaling takes from the log-likelihood."""

    def at(self, theta: Floats) -> Banded:
        """The columns for sorted θ (m,), or for groups (m, k) whose first members are sorted."""
        groups = theta.reshape(len(theta), -1)
        k, theta = groups.shape[1], theta.ravel()
        windows = [slice(w.start * k, w.stop * k) for w in self._windows(groups[:, 0])]
        return self._matrix(theta, windows, [None] * len(windows))

    def scan(self, theta: Floats) -> Banded:
        """Columns for many sorted θ, good for `gradient` only.

        Precise rows make a grid far finer than imprecise rows need, so those are interpolated.
        """
        windows = self._windows(theta)
        stencils: list[Stencils | None] = [None] * len(windows)
        if self._spreads.max() > 2 * self._spreads.min():
            position = self.family.stabilize(theta)
            for index, spread in enumerate(self._spreads):
                if len(self._parts[index]) >= _WORTH_INTERPOLATING:
                    stencils[index] = Stencils.of(self.family, position[windows[index]], spread)
        return self._matrix(theta, windows, stencils)

    def _windows(self, theta: Floats) -> list[slice]:
        windows = self._tiling.windows(self.family, theta)
        if self.null is not None:
            first = min(int(theta.searchsorted(self.null)), len(theta) - 1)
            windows.append(slice(first, first + 1))
        return windows

    def _matrix(
        self, theta: Floats, windows: list[slice], stencils: list[Stencils | None]
    ) -> Banded:
        runs, n = self._tiling.runs, len(self.rows)
        points = [
            theta[w] if s is None else s.theta for w, s in zip(windows, stencils, strict=True)
        ]

        def tile(index: int) -> Tile:
            if index == len(runs):
                return Tile(slice(n, n + 1), windows[-1], 1.0 * (points[-1][:, None] == self.null))
            table = log_table(self.family, self._parts[index], points[index][:, None])
            table, stencil = scaled_exp(table, self._peak[runs[index]]), stencils[index]
            return Tile(runs[index], windows[index], stencil.times(table) if stencil else table)

        entries = sum(len(p) * len(t) for p, t in zip(self._parts, points, strict=False))
        return Banded.build((len(self.weight), len(theta)), windows, tile, entries)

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
        own = family.theta_at(family.position(rows.x, rows.known))
        return np.asarray(log_table(family, rows, own[None])[0])
    peak = np.empty(len(rows))

    def work(index: Ints | slice, window: slice) -> None:
        peak[index] = log_table(family, rows[index], support[window, None]).max(axis=0)

    for_each_tile(family, rows, support, work)
    return peak
