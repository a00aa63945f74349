"""What memory-mapped files and device arrays share: they are read a slice at a time."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from mixtura.arrays import Cut, Ints
from mixtura.data.block import Block, concatenate, sample_positions, split_positions
from mixtura.data.device import Array, DeviceBlock, namespace
from mixtura.data.shapes import WEIGHT, check_one_a_row, count_columns
from mixtura.data.source import ExternalSource


class Sliced(ExternalSource):
    """The rows of `X`. `per_row` has their weights and extras, as arrays or single numbers."""

    block_cells: int

    def __init__(self, X: Array, per_row: Mapping[str, object]) -> None:
        self._n_columns = count_columns(X.shape)
        self.is_vector = X.ndim == 1
        self._values = X[:, None] if self.is_vector else X
        self._per_row = {name: self._one_a_row(name, given) for name, given in per_row.items()}
        size = max(self.block_cells // self.n_columns, 1)
        self._starts = np.arange(0, self.n_rows, size)
        self._cuts = [slice(at, min(at + size, self.n_rows)) for at in self._starts.tolist()]

    @property
    def n_rows(self) -> int:
        return int(self._values.shape[0])

    @property
    def n_columns(self) -> int:
        return self._n_columns

    @cached_property
    def total_weight(self) -> float:
        if WEIGHT not in self._per_row:
            return float(self.n_rows)
        return self.reduce(_weight, float.__add__, 1, portable=True)

    def sample(self, size: int, seed: int) -> Block:
        chosen = split_positions(sample_positions(self.n_rows, size, seed), self._starts)
        pairs = zip(self._cuts, chosen, strict=True)
        return concatenate([self._take(cut, rows) for cut, rows in pairs if len(rows)])

    @abstractmethod
    def _take(self, cut: Cut, rows: Ints) -> Block: ...

    @abstractmethod
    def _as_array(self, name: str, given: object) -> Array: ...

    def _one_a_row(self, name: str, given: object) -> Array:
        array = self._as_array(name, given)
        if not array.ndim:
            array = namespace(array).broadcast_to(array, (self.n_rows,))
        check_one_a_row(name, array.shape, self.n_rows)
        return array


def _weight(block: Block | DeviceBlock) -> float:
    return float(namespace(block.weights).sum(block.weights))
