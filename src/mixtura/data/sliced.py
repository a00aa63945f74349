"""Arrays that are read a slice at a time: memory-mapped files, and arrays on other devices."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from mixtura.arrays import Ints
from mixtura.data.device import Array, DeviceRows, beside, namespace, on_host, to_host
from mixtura.data.reductions import Reduction, gather
from mixtura.data.rows import Rows, concatenate, sample_positions, split_positions
from mixtura.data.shapes import check_one_a_row, check_real, count_columns
from mixtura.data.threads import map_in_order

Result = TypeVar("Result")

_MAPPED_CELLS = 2**20  # a block of 8 MB for each thread
_DEVICE_CELLS = 2**24
_STRETCHES = 32  # of consecutive blocks, which threads share out


class _Sliced:
    """The columns of `X`, then each of the vectors `extra` as a further column."""

    block_cells: int

    def __init__(self, X: Array, sample_weight: Any, extra: Sequence[Any]) -> None:
        self.n_columns = count_columns(X.shape) + len(extra)
        self.n_rows = int(X.shape[0])
        self._values = X[:, None] if X.ndim == 1 else X
        self._extra = [self._per_row("value", vector) for vector in extra]
        self._weights = None if sample_weight is None else self._per_row("weight", sample_weight)
        size = max(self.block_cells // self.n_columns, 1)
        self._starts = np.arange(0, self.n_rows, size)
        self._cuts = [slice(at, min(at + size, self.n_rows)) for at in self._starts.tolist()]

    @cached_property
    def total_weight(self) -> float:
        if self._weights is None:
            return float(self.n_rows)
        return Reduction(_weight, float.__add__, portable=True).over(self, 1)

    def sample(self, size: int, seed: int) -> Rows:
        chosen = split_positions(sample_positions(self.n_rows, size, seed), self._starts)
        pairs = zip(self._cuts, chosen, strict=True)
        return concatenate([self._take(cut, rows) for cut, rows in pairs if len(rows)])

    def map(self, function: Callable[[Rows], Result], work_per_row: int) -> list[Result]:
        raise NotImplementedError

    def _take(self, cut: slice, rows: Ints) -> Rows:
        raise NotImplementedError

    def _as_array(self, vector: Any) -> Array:
        raise NotImplementedError

    def _per_row(self, what: str, vector: Any) -> Array:
        array = self._as_array(vector)
        if not array.ndim:
            return namespace(array).broadcast_to(array, (self.n_rows,))
        check_one_a_row(what, array.shape, self.n_rows)
        return array


def _weight(block: Rows | DeviceRows) -> float:
    return float(namespace(block.weights).sum(block.weights))


class MappedSource(_Sliced):
    """A `numpy.memmap` of any real type and layout, with weights that may be mapped too."""

    block_cells = _MAPPED_CELLS

    def __init__(self, X: Array, sample_weight: Any, extra: Sequence[Any]) -> None:
        check_real(X.dtype.kind in "biuf", X.dtype)
        super().__init__(X, sample_weight, extra)

    def map(self, function: Callable[[Rows], Result], work_per_row: int) -> list[Result]:
        def work_through(cuts: list[slice]) -> list[Result]:
            return gather(function, (self._read(cut, function) for cut in cuts))

        size = max(-(-len(self._cuts) // _STRETCHES), 1)
        stretches = [self._cuts[at : at + size] for at in range(0, len(self._cuts), size)]
        return [result for part in map_in_order(work_through, stretches) for result in part]

    def map_rows(self, function: Callable[[Rows, int], Array], like: Array) -> Array:
        """`function(block, first row)`, which gives a row shaped as `like`'s for each, joined."""
        joined = np.empty((self.n_rows, *like.shape[1:]), like.dtype)

        def fill(cut: slice) -> None:
            joined[cut] = self._read(cut, lambda block: function(block, cut.start))

        map_in_order(fill, self._cuts)
        return joined

    def _take(self, cut: slice, rows: Ints) -> Rows:
        return self._read(cut, lambda block: block, rows)

    def _read(
        self, cut: slice, function: Callable[[Rows], Result], rows: Ints | slice = slice(None)
    ) -> Result:
        parts = [array[cut] for array in (self._values, *self._extra)]
        weights = None if self._weights is None else self._weights[cut]
        values = np.column_stack([part[rows] for part in parts]) if self._extra else parts[0][rows]
        try:
            return function(Rows(values, None if weights is None else weights[rows]))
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


class DeviceSource(_Sliced):
    """An array of the array API standard. Portable reductions and predictions run where it is."""

    block_cells = _DEVICE_CELLS

    def __init__(self, X: Array, sample_weight: Any, extra: Sequence[Any]) -> None:
        xp = self._xp = namespace(X)
        check_real(not xp.isdtype(X.dtype, "complex floating"), X.dtype)
        if "float64" not in xp.__array_namespace_info__().dtypes(device=X.device):
            raise ValueError(
                f"The device {X.device} has no float64, which a fit needs; move the data to "
                "another device or to NumPy."
            )
        super().__init__(_detached(X), sample_weight, extra)

    def map(self, function: Callable[[Rows], Result], work_per_row: int) -> list[Result]:
        if isinstance(function, Reduction) and function.portable:
            return gather(function, map(function, self._blocks()))
        return gather(function, (function(on_host(block)) for block in self._blocks()))

    def map_rows(self, function: Callable[[DeviceRows, int], Array], like: Array) -> Array:
        return self._xp.concat(list(map(function, self._blocks(), self._starts.tolist())))

    def _blocks(self) -> Iterator[DeviceRows]:
        return map(self._block, self._cuts)

    def _take(self, cut: slice, rows: Ints) -> Rows:
        return on_host(self._block(cut)[rows])

    def _block(self, cut: slice) -> DeviceRows:
        xp = self._xp
        widen = partial(_in_float64, xp)
        parts = [widen(self._values[cut, :]), *(widen(part[cut, None]) for part in self._extra)]
        values = xp.concat(parts, axis=1) if self._extra else parts[0]
        return DeviceRows(values, None if self._weights is None else widen(self._weights[cut]))

    def _as_array(self, vector: Any) -> Array:
        if type(vector) is type(self._values):
            if vector.device == self._values.device:
                return _detached(vector)
            vector = to_host(_detached(vector))
        return beside(self._values, np.asarray(vector, dtype=np.float64))


def _in_float64(xp: Any, array: Array) -> Array:
    return xp.astype(array, xp.float64, copy=False)


def _detached(array: Array) -> Array:
    """PyTorch would record every pass over a tensor that wants gradients, and export none."""
    return array.detach() if getattr(array, "requires_grad", False) else array
