"""Arrays on other devices, such as PyTorch's or CuPy's."""

from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np

from mixtura.arrays import Cut, Ints
from mixtura.data.block import Block, Result, Work
from mixtura.data.device import Array, DeviceBlock, Tensor, beside, namespace, on_host, to_host
from mixtura.data.shapes import WEIGHT, as_floats, check_real
from mixtura.data.source import Answer, Check
from mixtura.data.sources.sliced import Sliced


class DeviceSource(Sliced):
    """An array of the array API standard. Portable functions run where it is.

    Passes need float64. Without it, as in JAX by default, each block is copied to the host.
    """

    block_cells = 2**24

    def __init__(self, X: Array, per_row: Mapping[str, object]) -> None:
        xp = namespace(X)
        check_real(not xp.isdtype(X.dtype, "complex floating"), X.dtype)
        self._has_float64 = "float64" in xp.__array_namespace_info__().dtypes(device=X.device)
        super().__init__(_detached(X), per_row)

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> Iterator[Result]:
        for block in map(self._block, self._cuts):
            yield function(cast(Block, block) if portable else on_host(block))

    def map_rows(self, check: Check, answer: Answer, portable: bool = False) -> Array:
        parts = list(self._answers(check, answer, portable))
        joined: Array = namespace(parts[0]).concat(parts)
        if self._has_float64 or not portable:
            return joined
        narrow = np.float32 if joined.dtype.kind == "f" else np.int32
        return beside(self._values, joined.astype(narrow))

    def _take(self, cut: Cut, rows: Ints) -> Block:
        return on_host(self._block(cut)[rows])

    def _block(self, cut: Cut) -> Block | DeviceBlock:
        extras = {name: self._widened(array[cut, ...]) for name, array in self._per_row.items()}
        kind = DeviceBlock if self._has_float64 else Block
        return kind(self._widened(self._values[cut, :]), extras.pop(WEIGHT, None), False, extras)

    def _widened(self, array: Array) -> Array:
        """In float64, or on the host, where `Block` makes it that."""
        xp = namespace(array)
        if self._has_float64 or xp is np:
            return cast(Array, xp.astype(array, xp.float64, copy=False))
        is_float = xp.isdtype(array.dtype, "real floating")  # NumPy lacks some narrow ones
        return to_host(xp.astype(array, xp.float32) if is_float else array)

    def _as_array(self, name: str, given: object) -> Array:
        if isinstance(given, type(self._values)):
            if given.device == self._values.device:
                return _detached(given)
            given = to_host(given)
        array = as_floats(name, given)
        return beside(self._values, array) if self._has_float64 else array


def _detached(array: Array) -> Array:
    """PyTorch would record every pass over a tensor that wants gradients, and export none."""
    return array.detach() if isinstance(array, Tensor) else array
