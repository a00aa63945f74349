"""Memory-mapped files, whose pages are given back after each block."""

import mmap
import sys
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from mixtura.arrays import Cut, Ints
from mixtura.data.block import Block, Result, Work
from mixtura.data.device import Array
from mixtura.data.shapes import WEIGHT, as_floats, check_real
from mixtura.data.source import Answer, Check
from mixtura.data.sources.sliced import Sliced
from mixtura.data.threads import pipelined


class MappedSource(Sliced):
    """A `numpy.memmap` of any real type and layout. Its weights and extras may be mapped too."""

    block_cells = 2**20  # 8 MB for each thread

    def __init__(self, X: Array, per_row: Mapping[str, object]) -> None:
        check_real(X.dtype.kind in "biuf", X.dtype)
        super().__init__(X, per_row)

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> Iterator[Result]:
        return pipelined(lambda cut: self._read(cut, function), self._cuts)

    def map_rows(self, check: Check, answer: Answer, portable: bool = False) -> Array:
        """Filled block by block, since joining the parts would need the memory twice."""
        first = next(parts := self._answers(check, answer, portable))
        joined = np.empty((self.n_rows, *first.shape[1:]), first.dtype)
        for cut, part in zip(self._cuts, chain([first], parts), strict=True):
            joined[cut] = part
        return joined

    def _take(self, cut: Cut, rows: Ints) -> Block:
        return self._read(cut, lambda block: block, rows)

    def _read(self, cut: Cut, function: Work[Result], rows: "Ints | Cut" = slice(None)) -> Result:
        extras = {name: array[cut][rows] for name, array in self._per_row.items()}
        try:
            return function(Block(self._values[cut][rows], extras.pop(WEIGHT, None), False, extras))
        finally:
            for array in (self._values, *self._per_row.values()):
                release(array[cut])

    def _as_array(self, name: str, given: object) -> Array:
        if isinstance(given, np.ndarray) and not np.ma.isMaskedArray(given):
            return given  # which may be mapped, and is converted a block at a time
        return as_floats(name, given)


def release(part: object) -> None:
    """Take a mapped slice's pages out of this process; the system's file cache keeps them."""
    # Changes to a copy-on-write map live only in its pages. Windows has no madvise.
    if sys.platform == "win32" or not isinstance(part, np.memmap) or part.mode in ("c", None):
        return
    whole: object = part
    while isinstance(whole, np.ndarray):
        whole = whole.base
    if isinstance(whole, mmap.mmap):
        origin = np.frombuffer(whole, np.uint8).ctypes.data
        low, high = (address - origin for address in np.lib.array_utils.byte_bounds(part))
        low -= low % mmap.PAGESIZE
        whole.madvise(mmap.MADV_DONTNEED, low, high - low)
