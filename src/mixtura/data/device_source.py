"""Arrays on other devices, such as PyTorch's or CuPy's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from mixtura.arrays import Ints
from mixtura.data.block import Block
from mixtura.data.device import Array, DeviceBlock, beside, namespace, on_host, to_host
from mixtura.data.reductions import Reduction, gather
from mixtura.data.shapes import check_real
from mixtura.data.sliced import Sliced

Result = TypeVar("Result")


class DeviceSource(Sliced):
    """An array of the array API standard. Portable reductions and predictions run where it is."""

    block_cells = 2**24

    def __init__(self, X: Array, sample_weight: Any, extra: Sequence[Any]) -> None:
        xp = self._xp = namespace(X)
        check_real(not xp.isdtype(X.dtype, "complex floating"), X.dtype)
        if "float64" not in xp.__array_namespace_info__().dtypes(device=X.device):
            raise ValueError(
                f"The device {X.device} has no float64, which a fit needs; move the data to "
                "another device or to NumPy."
            )
        super().__init__(_detached(X), sample_weight, extra)

    def map(self, function: Callable[[Block], Result], work_per_row: int) -> list[Result]:
        if isinstance(function, Reduction) and function.portable:
            return gather(function, map(function, self._blocks()))
        return gather(function, (function(on_host(block)) for block in self._blocks()))

    def map_rows(self, function: Callable[[DeviceBlock, int], Array], like: Array) -> Array:
        return self._xp.concat(list(map(function, self._blocks(), self._starts.tolist())))

    def _blocks(self) -> Iterator[DeviceBlock]:
        return map(self._block, self._cuts)

    def _take(self, cut: slice, rows: Ints) -> Block:
        return on_host(self._block(cut)[rows])

    def _block(self, cut: slice) -> DeviceBlock:
        xp = self._xp
        widen = partial(_in_float64, xp)
        parts = [widen(self._values[cut, :]), *(widen(part[cut, None]) for part in self._extra)]
        values = xp.concat(parts, axis=1) if self._extra else parts[0]
        return DeviceBlock(values, None if self._weights is None else widen(self._weights[cut]))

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
