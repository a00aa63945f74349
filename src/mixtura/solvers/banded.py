"""Matrices that are zero away from a band, held as tiles so that products run on all threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order

Result = TypeVar("Result")

KEPT_ENTRIES = 1 << 23
_THREADED_ENTRIES = 1 << 18
_TILE_WORTH_A_THREAD = 1 << 14
_SMOOTH_REACH = 128  # columns; wider blocks would resist a ripple too little
_BATCH, _BATCH_ENTRIES = 16, 1 << 21


class Tile(NamedTuple):
    """The part `A[rows, columns]` of a matrix, transposed: `values` has one line a column."""

    rows: slice
    columns: slice
    values: Floats
    far: tuple[Floats, Floats] | None = None
    """What these rows hold in all other columns, as a product (columns, r) · (r, rows)."""


@dataclass(frozen=True)
class Banded:
    """A matrix A whose tiles cover each row once; what lies outside them is zero or of low rank."""

    shape: tuple[int, int]
    windows: list[slice]
    """The columns of each tile."""
    tile: Callable[[int], Tile]
    entries: int
    cores: list[slice] | None = None
    """The columns of each tile that are large enough to count in `gram`, if not all."""
    is_cut: bool = False
    """Whether what `gram` leaves out can matter."""

    @classmethod
    def of(cls, tiles: list[Tile], n_columns: int) -> "Banded":
        windows, entries = [tile.columns for tile in tiles], sum(tile.values.size for tile in tiles)
        return cls((tiles[-1].rows.stop, n_columns), windows, tiles.__getitem__, entries)

    def kept(self) -> "Banded":
        """With all tiles made now, instead of anew each time that they are read."""
        return replace(self, tile=list(self._each(self.tile)).__getitem__)

    def core(self, index: int) -> tuple[slice, Floats]:
        """The rows of a tile, and its values within its core."""
        (rows, columns, values, _), core = self.tile(index), (self.cores or self.windows)[index]
        if core.start == core.stop:
            return rows, np.empty((0, rows.stop - rows.start))
        return rows, values[core.start - columns.start : core.stop - columns.start]

    def times(self, vector: Floats) -> Floats:
        """A · vector."""

        def product(index: int) -> None:
            rows, columns, values, far = self.tile(index)
            result[rows] = vector[columns] @ values + (vector @ far[0] @ far[1] if far else 0.0)

        result = np.zeros(self.shape[0])
        list(self._each(product, cheap=True))
        return result

    def transpose_times(self, vector: Floats) -> Floats:
        """Aᵀ · vector."""

        def product(index: int) -> tuple[slice, Floats]:
            rows, columns, values, far = self.tile(index)
            if far is None:
                return columns, values @ vector[rows]
            everywhere = far[0] @ (far[1] @ vector[rows])
            everywhere[columns] = values @ vector[rows]
            return slice(None), everywhere

        result = np.zeros(self.shape[1])
        for columns, part in self._each(product, cheap=True):
            result[columns] += part
        return result

    def gram(self, weights: Floats) -> "Hessian":
        """Aᵀ · diag(weights) · A."""
        cores = self.cores or self.windows
        roots, signed = np.sqrt(np.abs(weights)), weights.min() < 0
        hessian = Hessian.zeros(self.shape[1], max(core.stop - core.start for core in cores) or 1)

        def product(index: int) -> Floats:
            rows, values = self.core(index)
            values = values * roots[rows]  # a table times its own transpose costs half as much
            if not signed:
                return np.asarray(values @ values.T)
            negative = values[:, weights[rows] < 0]
            return np.asarray(values @ values.T - 2 * (negative @ negative.T))

        batch = min(max(_BATCH_ENTRIES // hessian.band**2, 2), _BATCH)
        for columns, part in zip(cores, self._each(product, batch=batch), strict=True):
            hessian.matrix[columns, columns] += part
        return hessian

    def gram_times(self, weights: Floats, vector: Floats) -> Floats:
        """Aᵀ · diag(weights) · A · vector, in which every entry counts."""
        return self.transpose_times(weights * self.times(vector))

    def coreless_sums(self, weights: Floats) -> Floats:
        """The row sums and the diagonal, (2, columns), of what `gram` lacks from coreless tiles."""
        result = np.zeros((2, self.shape[1]))
        for index, core in enumerate(self.cores or ()):
            if core.start == core.stop:
                rows, columns, values, _ = self.tile(index)
                totals = np.ones(columns.stop - columns.start) @ values
                result[0, columns] += values @ (weights[rows] * totals)
                result[1, columns] += values**2 @ weights[rows]
        return np.maximum(result, 0.0)

    def coreless_gram(self, weights: Floats, chosen: Ints) -> Floats:
        """What `gram` lacks from coreless tiles, among a few sorted columns."""
        result = np.zeros((len(chosen), len(chosen)))
        for index, core in enumerate(self.cores or ()):
            within = slice(
                *chosen.searchsorted([self.windows[index].start, self.windows[index].stop])
            )
            if core.start == core.stop and within.start < within.stop:
                rows, columns, values, _ = self.tile(index)
                lines = values[chosen[within] - columns.start]
                result[within, within] += (lines * weights[rows]) @ lines.T
        return result

    def _each(
        self, work: Callable[[int], Result], cheap: bool = False, batch: int = _BATCH
    ) -> Iterator[Result]:
        """The work on each tile in order, on all threads where that pays."""
        indices = range(len(self.windows))
        threaded = self.entries > (KEPT_ENTRIES if cheap else _THREADED_ENTRIES)
        if not threaded or self.entries < _TILE_WORTH_A_THREAD * len(indices):
            yield from map(work, indices)
            return
        for start in indices[::batch]:
            yield from map_in_order(work, indices[start : start + batch])


@dataclass(frozen=True)
class Hessian:
    """A symmetric matrix. Only entries with |i − j| < band exist: the rest alias them."""

    matrix: Floats
    band: int

    @classmethod
    def zeros(cls, size: int, band: int) -> "Hessian":
        # At least 2 × 2 and never contiguous, so that the kernel is compiled for one layout only.
        size = max(size, 2)
        stride = min(size, 2 * band + 1) + 1
        stride += stride == size
        return cls(as_strided(np.zeros(size * (stride + 1)), (size, size), (8 * stride, 8)), band)

    def add_among(self, chosen: Ints, part: Floats) -> None:
        """Add a matrix over some sorted columns, in diagonal blocks that fit within the band."""
        start = 0
        while start < len(chosen):
            block = slice(start, int(chosen.searchsorted(chosen[start] + self.band)))
            self.matrix[np.ix_(chosen[block], chosen[block])] += part[block, block]
            start = block.stop

    def add_smooth(self, row_sums: Floats) -> None:
        """Stand in for a wide, smooth matrix with these row sums, by overlapping rank-one blocks.

        Like that matrix, they resist a change of many neighbours together, but hardly an exchange
        between neighbours. That is near enough to lead `minimize_by_products`.
        """
        if not row_sums.any():
            return
        roots, half = np.sqrt(row_sums), min(max(self.band // 2, 1), _SMOOTH_REACH)
        for start in range(-half, len(roots), half):
            block = slice(max(start, 0), min(start + min(2 * half, self.band), len(roots)))
            part = roots[block]
            self.matrix[block, block] += np.outer(part, part / (2 * max(len(part), 1)))
