"""Blocks of rows in any library of the array API standard, such as PyTorch's or CuPy's."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, Protocol, TypeVar, cast, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixtura.data.block import Block

# The array API standard is a part of NumPy's interface, so NumPy's class describes its arrays to a
# type checker. Their elements may be of any type.
Array = NDArray[Any]  # type: ignore[explicit-any]


@runtime_checkable
class ForeignArray(Protocol):
    """How an array of that standard is known when a caller passes one."""

    @property
    def device(self) -> object: ...
    def __dlpack__(self) -> object: ...


@runtime_checkable
class Tensor(Protocol):
    """What PyTorch's arrays have beyond the standard."""

    def detach(self) -> Array: ...
    def numpy(self, *, force: bool) -> Array: ...


def namespace(array: Array) -> ModuleType:
    """The array API functions that suit `array`."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return cast(ModuleType, array_namespace(array))


def to_host(array: Array) -> Array:
    """A NumPy copy of an array from any device."""
    if isinstance(array, np.ndarray | np.generic):
        return np.array(array)
    if isinstance(array, Tensor):  # in PyTorch 2.8, the export by DLPack cannot change the device
        return np.array(array.numpy(force=True))
    return np.array(np.from_dlpack(array, device="cpu"))


def beside(array: Array, small: ArrayLike) -> Array:
    """A copy of the NumPy array `small` on the device of `array`."""
    return cast(Array, namespace(array).asarray(np.array(small, order="C"), device=array.device))


class DeviceBlock:
    """What `Block` holds, in float64 arrays that stay on their device."""

    def __init__(
        self,
        values: Array,
        weights: Array | None = None,
        incomplete: bool = False,
        extras: Mapping[str, Array] | None = None,
    ) -> None:
        self.xp = namespace(values)
        self.values, self.incomplete, self.extras = values, incomplete, dict(extras or {})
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
        extras = {name: xp.take(part, chosen, axis=0) for name, part in self.extras.items()}
        return DeviceBlock(xp.take(self.values, chosen, axis=0), weights, self.incomplete, extras)

    def with_values(self, values: Array, incomplete: bool | None = None) -> "DeviceBlock":
        incomplete = self.incomplete if incomplete is None else incomplete
        return DeviceBlock(values, self.weights, incomplete, self.extras)

    def with_weights(self, weights: Array | None) -> "DeviceBlock":
        return DeviceBlock(self.values, weights, self.incomplete, self.extras)

    def counts(self) -> Array:
        return self.weights if self.weights.shape[0] else self.xp.ones_like(self.values[:, 0])


def on_host(block: Block | DeviceBlock) -> Block:
    if isinstance(block, Block):
        return block
    extras = {name: to_host(part) for name, part in block.extras.items()}
    return Block(to_host(block.values), to_host(block.weights), block.incomplete, extras)


AnyBlock = TypeVar("AnyBlock", Block, DeviceBlock)
