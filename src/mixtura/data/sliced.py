"""What memory-mapped files and device arrays share: they are read a slice at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from mixtura.arrays import Ints
from mixtura.data.block import Block, concatenate, sample_positions, split_positions
from mixtura.data.device import Array, DeviceBlock, namespace
from mixtura.data.reductions import Reduction
from mixtura.data.shapes import check_one_a_row, count_columns

Result = TypeVar("Result")


class Sliced(ABC):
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

    def sample(self, size: int, seed: int) -> Block:
        chosen = split_positions(sample_positions(self.n_rows, size, seed), self._starts)
        pairs = zip(self._cuts, chosen, strict=True)
        return concatenate([self._take(cut, rows) for cut, rows in pairs if len(rows)])

    @abstractmethod
    def map(self, function: Callable[[Block], Result], work_per_row: int) -> list[Result]: ...

    @abstractmethod
    def _take(self, cut: slice, rows: Ints) -> Block: ...

    @abstractmethod
    def _as_array(self, vector: Any) -> Array: ...

    def _per_row(self, what: str, vector: Any) -> Array:
        array = self._as_array(vector)
        if not array.ndim:
            return namespace(array).broadcast_to(array, (self.n_rows,))
        check_one_a_row(what, array.shape, self.n_rows)
        return array


def _weight(block: Block | DeviceBlock) -> float:
    return float(namespace(block.weights).sum(block.weights))
