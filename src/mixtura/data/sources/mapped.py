"""Memory-mapped files, whose pages are given back after each block."""

import functools
import mmap
import sys
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from mixtura.arrays import Cut, Ints
from mixtura.data.block import Block
from mixtura.data.device import Array
from mixtura.data.shapes import WEIGHT, as_floats, check_real
from mixtura.data.source import Answer, Check, locating
from mixtura.data.sources.sliced import Sliced
from mixtura.data.threads import map_in_order

Result = TypeVar("Result")

_STRETCHES = 32  # of consecutive blocks, which threads share out


class MappedSource(Sliced):
    """A `numpy.memmap` of any real type and layout. Its weights and extras may be mapped too."""

    block_cells = 2**20  # 8 MB for each thread

    def __init__(self, X: Array, per_row: Mapping[str, object]) -> None:
        check_real(X.dtype.kind in "biuf", X.dtype)
        super().__init__(X, per_row)

    def map(self, function: Callable[[Block], Result], work_per_row: int) -> list[Result]:
        return map_in_order(lambda cut: self._read(cut, function), self._cuts)

    def reduce(
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        work_per_row: int,
        portable: bool = False,
    ) -> Result:
        def work_through(cuts: list[Cut]) -> Result:
            return functools.reduce(merge, (self._read(cut, function) for cut in cuts))

        size = max(-(-len(self._cuts) // _STRETCHES), 1)
        stretches = [self._cuts[at : at + size] for at in range(0, len(self._cuts), size)]
        return functools.reduce(merge, map_in_order(work_through, stretches))

    def map_rows(self, check: Check, answer: Answer, portable: bool = False) -> Array:
        like = self._read(slice(1), lambda block: answer(check(block)))
        joined = np.empty((self.n_rows, *like.shape[1:]), like.dtype)

        def fill(cut: Cut) -> None:
            with locating(self, cut.start):
                joined[cut] = self._read(cut, lambda block: answer(check(block)))

        map_in_order(fill, self._cuts)
        return joined

    def _take(self, cut: Cut, rows: Ints) -> Block:
        return self._read(cut, lambda block: block, rows)

    def _read(
        self, cut: Cut, function: Callable[[Block], Result], rows: "Ints | Cut" = slice(None)
    ) -> Result:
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
