"""Rows in memory, and the interface that any source of rows offers."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.kernels.compiler import frozen

Result = TypeVar("Result")

UNWEIGHTED = frozen(np.empty(0))

# Work is counted in multiply-adds. A block takes about 0.2 ms at least, which is worth a thread.
_BLOCK_WORK = 2_500_000
_MOST_BLOCKS = 64


class Source(Protocol):
    """Runs a function over all its rows, block by block, and knows no statistics.

    It may have `columns`, a list of names. Its blocks carry their weights and may be unchecked.
    """

    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def total_weight(self) -> float: ...

    def map(self, function: Callable[["Block"], Result], work_per_row: int) -> Iterable[Result]:
        """The function's result on each block, in row order and with cuts that never vary.

        The function may run in another process, so it must pickle and return all that it finds.
        The results of a `Reduction` may come back already merged.
        """

    def sample(self, size: int, seed: int) -> "Block":
        """About `size` rows drawn evenly, with their own weights; all rows if there are no more."""


class Block:
    """`values` (n, d) and `weights` (n,), empty where every row counts once.

    `incomplete` says that some cells may be NaN.
    """

    __slots__ = ("incomplete", "n_columns", "n_rows", "total_weight", "values", "weights")

    def __init__(
        self, values: Floats, weights: Floats | None = None, incomplete: bool = False
    ) -> None:
        self.values = frozen(values)
        self.weights = frozen(weights) if weights is not None and weights.size else UNWEIGHTED
        self.incomplete = incomplete
        self.n_rows, self.n_columns = self.values.shape
        self.total_weight = float(self.weights.sum() if self.weights.size else self.n_rows)

    def __getitem__(self, chosen: slice | Ints | Bools) -> "Block":
        weights = self.weights[chosen] if self.weights.size else None
        return Block(self.values[chosen], weights, self.incomplete)

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.values, self.weights, self.incomplete)

    def counts(self) -> Floats:
        """Each row's weight, shape (n,)."""
        return self.weights if self.weights.size else np.ones(self.n_rows)

    def cuts(self, work_per_row: int) -> list[slice]:
        """Blocks that depend on the work alone, so that no sum depends on the thread count."""
        worthwhile = min(self.n_rows * work_per_row // _BLOCK_WORK, self.n_rows // 256)
        # Beyond a few blocks, larger ones save more in overhead than they lose in balance.
        n_blocks = min(2 ** (int(worthwhile).bit_length() * 2 // 3), worthwhile, _MOST_BLOCKS)
        size = -(-self.n_rows // max(n_blocks, 1))
        return [slice(start, start + size) for start in range(0, self.n_rows, max(size, 1))]

    def map(self, function: Callable[["Block"], Result], work_per_row: int) -> list[Result]:
        if self.n_rows * work_per_row < 2 * _BLOCK_WORK:
            return [function(self)]
        return map_in_order(lambda cut: function(self[cut]), self.cuts(work_per_row))

    def sample(self, size: int, seed: int) -> "Block":
        return self if size >= self.n_rows else self[sample_positions(self.n_rows, size, seed)]


def sample_positions(n_rows: int, size: int, seed: int) -> Ints:
    """One row from each of `size` equal stretches: in order, and even on a sorted file."""
    size = min(size, n_rows)
    edges = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(seed).integers(edges[:-1], edges[1:])


def split_positions(positions: Ints, starts: Ints) -> list[Ints]:
    """Sorted row numbers as each block's own, given the row at which each block starts."""
    parts = np.split(positions, np.searchsorted(positions, starts[1:]))
    return [part - start for part, start in zip(parts, starts, strict=True)]


def join(first: Block, second: Block) -> Block:
    return concatenate([first, second])


def concatenate(parts: list[Block]) -> Block:
    """The rows of all parts, in order."""
    weighted = any(part.weights.size for part in parts)
    return Block(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.counts() for part in parts]) if weighted else None,
        any(part.incomplete for part in parts),
    )
