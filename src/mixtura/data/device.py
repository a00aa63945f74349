"""Blocks of rows in any library of the array API standard, such as PyTorch's or CuPy's."""

from typing import Any, TypeVar

import numpy as np

from mixtura.data.block import Block

Array = Any


def namespace(array: Array) -> Any:
    """The array API functions that suit `array`."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def to_host(array: Array) -> Any:
    """A NumPy copy of a small array from any device."""
    if isinstance(array, np.ndarray | np.generic):
        return np.array(array)
    return np.array(np.from_dlpack(array, device="cpu"))


def beside(array: Array, small: Any) -> Array:
    """A copy of the NumPy array `small` on the device of `array`."""
    return namespace(array).asarray(np.array(small, order="C"), device=array.device)


class DeviceBlock:
    """What `Block` holds, in float64 arrays that stay on their device."""

    def __init__(self, values: Array, weights: Array | None = None, incomplete: bool = False):
        self.xp = namespace(values)
        self.values, self.incomplete = values, incomplete
        self.weights = beside(values, np.empty(0)) if weights is None else weights
        self.n_rows, self.n_columns = values.shape

    def __getitem__(self, chosen: Array) -> "DeviceBlock":
        """The rows that a mask marks or that positions name, given on the device or in NumPy."""
        xp = self.xp
        if isinstance(chosen, np.ndarray):
            chosen = beside(self.values, chosen)
        if chosen.dtype == xp.bool:
            chosen = xp.nonzero(chosen)[0]
        weights = xp.take(self.weights, chosen) if self.weights.shape[0] else None
        return DeviceBlock(xp.take(self.values, chosen, axis=0), weights, self.incomplete)

    def counts(self) -> Array:
        return self.weights if self.weights.shape[0] else self.xp.ones_like(self.values[:, 0])


def on_host(block: Block | DeviceBlock) -> Block:
    if isinstance(block, Block):
        return block
    return Block(to_host(block.values), to_host(block.weights), block.incomplete)


AnyBlock = TypeVar("AnyBlock", Block, DeviceBlock)
