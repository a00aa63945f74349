"""Memory-mapped files, whose pages are given back after each block."""

import mmap
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from mixtura.arrays import Ints
from mixtura.data.block import Block
from mixtura.data.device import Array
from mixtura.data.reductions import gather
from mixtura.data.shapes import check_real
from mixtura.data.sliced import Sliced
from mixtura.data.threads import map_in_order

Result = TypeVar("Result")

_STRETCHES = 32  # of consecutive blocks, which threads share out


class MappedSource(Sliced):
    """A `numpy.memmap` of any real type and layout, with weights that may be mapped too."""

    block_cells = 2**20  # 8 MB for each thread

    def __init__(self, X: Array, sample_weight: Any, extra: Sequence[Any]) -> None:
        check_real(X.dtype.kind in "biuf", X.dtype)
        super().__init__(X, sample_weight, extra)

    def map(self, function: Callable[[Block], Result], work_per_row: int) -> list[Result]:
        def work_through(cuts: list[slice]) -> list[Result]:
            return gather(function, (self._read(cut, function) for cut in cuts))

        size = max(-(-len(self._cuts) // _STRETCHES), 1)
        stretches = [self._cuts[at : at + size] for at in range(0, len(self._cuts), size)]
        return [result for part in map_in_order(work_through, stretches) for result in part]

    def map_rows(self, function: Callable[[Block, int], Array], like: Array) -> Array:
        """`function(block, first row)`, which gives a row shaped as `like`'s for each, joined."""
        joined = np.empty((self.n_rows, *like.shape[1:]), like.dtype)

        def fill(cut: slice) -> None:
            joined[cut] = self._read(cut, lambda block: function(block, cut.start))

        map_in_order(fill, self._cuts)
        return joined

    def _take(self, cut: slice, rows: Ints) -> Block:
        return self._read(cut, lambda block: block, rows)

    def _read(
        self, cut: slice, function: Callable[[Block], Result], rows: Ints | slice = slice(None)
    ) -> Result:
        parts = [array[cut] for array in (self._values, *self._extra)]
        weights = None if self._weights is None else self._weights[cut]
        values = np.column_stack([part[rows] for part in parts]) if self._extra else parts[0][rows]
        try:
            return function(Block(values, None if weights is None else weights[rows]))
        finally:
            for part in (*parts, weights):
                release(part)

    def _as_array(self, vector: Any) -> Array:
        return vector if isinstance(vector, np.ndarray) else np.asarray(vector, dtype=np.float64)


def release(part: Array) -> None:
    """Take a mapped slice's pages out of this process; the system's file cache keeps them."""
    # Changes to a copy-on-write map live only in its pages. Windows has no madvise.
    if getattr(part, "mode", None) not in ("r", "r+", "w+") or not hasattr(mmap, "MADV_DONTNEED"):
        return
    whole = part
    while isinstance(whole, np.ndarray):
        whole = whole.base
    if isinstance(whole, mmap.mmap):
        origin = np.frombuffer(whole, np.uint8).ctypes.data
        low, high = (address - origin for address in np.lib.array_utils.byte_bounds(part))
        low -= low % mmap.PAGESIZE
        whole.madvise(mmap.MADV_DONTNEED, low, high - low)
