"""What memory-mapped files and device arrays share: they are read a slice at a time."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property

from mixtura.arrays import Cut, Ints
from mixtura.data.block import Block, concatenate, sample_by_block
from mixtura.data.device import Array, DeviceBlock, namespace
from mixtura.data.shapes import WEIGHT, check_one_a_row, count_columns
from mixtura.data.source import ExternalSource


class Sliced(ExternalSource):
    """The rows of `X`. `per_row` has their weights and extras, as arrays or single numbers."""

    block_cells: int
    n_rows: int
    n_columns: int

    def __init__(self, X: Array, per_row: Mapping[str, object]) -> None:
        self.n_columns, self.n_rows = count_columns(X.shape), int(X.shape[0])
        self.is_vector = X.ndim == 1
        self._values = X[:, None] if self.is_vector else X
        self._per_row = {name: self._one_a_row(name, given) for name, given in per_row.items()}
        size = max(self.block_cells // self.n_columns, 1)
        self._cuts = [slice(at, min(at + size, self.n_rows)) for at in range(0, self.n_rows, size)]

    @cached_property
    def total_weight(self) -> float:
        is_weighted = WEIGHT in self._per_row
        return float(sum(self.map(_weight, 1, portable=True)) if is_weighted else self.n_rows)

    def sample(self, size: int, seed: int) -> Block:
        chosen = sample_by_block([cut.stop - cut.start for cut in self._cuts], size, seed)
        return concatenate([self._take(self._cuts[at], rows) for at, rows in chosen.items()])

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
