"""Rows in memory: their values, weights and extras, which always travel together."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from mixtura.arrays import Bools, Cut, Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.kernels.compiler import frozen

Result = TypeVar("Result")
Work = Callable[["Block"], Result]  # what a pass finds in one block
Merge = Callable[[Result, Result], Result]  # joins the findings in consecutive rows

UNWEIGHTED = frozen(np.empty(0))

# Work is counted in multiply-adds. A block takes about 0.2 ms at least, which is worth a thread.
_BLOCK_WORK = 2_500_000
_MOST_BLOCKS = 64


class Block:
    """Rows in memory, which are also the simplest `Source`. All arrays are read-only float64.

    `values` has shape (n, d), and `incomplete` says that some of its cells may be NaN. `weights`
    has shape (n,), or is empty where every row counts once. `extras` holds, by name, whatever else
    is known of each row, such as its label or its errors, in arrays of shape (n, ...).
    """

    __slots__ = ("extras", "incomplete", "n_columns", "n_rows", "total_weight", "values", "weights")

    columns: Sequence[str] | None = None

    def __init__(
        self,
        values: Floats,
        weights: Floats | None = None,
        incomplete: bool = False,
        extras: Mapping[str, Floats] | None = None,
    ) -> None:
        self.values = frozen(values)
        self.weights = frozen(weights) if weights is not None and weights.size else UNWEIGHTED
        self.incomplete = incomplete
        self.extras = {name: frozen(part) for name, part in extras.items()} if extras else {}
        self.n_rows, self.n_columns = self.values.shape
        # Kernels read these by row number, and would read past a short one without a word.
        for part in (self.weights if self.weights.size else self.values, *self.extras.values()):
            if len(part) != self.n_rows:
                raise ValueError(f"{self.n_rows} rows cannot have {len(part)} weights or extras.")
        self.total_weight = float(self.weights.sum() if self.weights.size else self.n_rows)

    def __getitem__(self, chosen: "Cut | Ints | Bools") -> "Block":
        weights = self.weights[chosen] if self.weights.size else None
        extras = self.extras and {name: part[chosen] for name, part in self.extras.items()}
        numbered = isinstance(chosen, np.ndarray) and chosen.dtype == np.intp
        # For rows by their numbers, `take` is several times as fast as an index.
        values = self.values.take(np.asarray(chosen), axis=0) if numbered else self.values[chosen]
        return Block(values, weights, self.incomplete, extras)

    def __reduce__(self) -> tuple[object, ...]:
        return Block, (self.values, self.weights, self.incomplete, self.extras)

    def with_values(self, values: Floats, incomplete: bool | None = None) -> "Block":
        """The same rows with other cells, as incomplete as before unless that is given."""
        incomplete = self.incomplete if incomplete is None else incomplete
        return Block(values, self.weights, incomplete, self.extras)

    def with_weights(self, weights: Floats | None) -> "Block":
        return Block(self.values, weights, self.incomplete, self.extras)

    def counts(self) -> Floats:
        """Each row's weight, shape (n,)."""
        return self.weights if self.weights.size else np.ones(self.n_rows)

    def cuts(self, work_per_row: int) -> list[Cut]:
        """Blocks that depend on the work alone, so that no sum depends on the thread count."""
        worthwhile = min(self.n_rows * work_per_row // _BLOCK_WORK, self.n_rows // 256)
        # Beyond a few blocks, larger ones save more in overhead than they lose in balance.
        n_blocks = min(2 ** (int(worthwhile).bit_length() * 2 // 3), worthwhile, _MOST_BLOCKS)
        size = -(-self.n_rows // max(n_blocks, 1))
        return [slice(start, start + size) for start in range(0, self.n_rows, max(size, 1))]

    def is_small(self, work_per_row: int) -> bool:
        """Is the work too little to share between threads?"""
        return bool(self.n_rows * work_per_row < 2 * _BLOCK_WORK)

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> list[Result]:
        if self.is_small(work_per_row):
            return [function(self)]
        return map_in_order(lambda cut: function(self[cut]), self.cuts(work_per_row))

    def reduce(
        self,
        function: Work[Result],
        merge: Merge[Result],
        work_per_row: int,
        portable: bool = False,
    ) -> Result:
        return functools.reduce(merge, self.map(function, work_per_row))

    def locate(self, row: int) -> None:
        return None

    def sample(self, size: int, seed: int) -> "Block":
        return self if size >= self.n_rows else self[sample_positions(self.n_rows, size, seed)]


def sample_positions(n_rows: int, size: int, seed: int) -> Ints:
    """One row from each of `size` equal stretches: in order, and even on a sorted file."""
    size = min(size, n_rows)
    edges = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(seed).integers(edges[:-1], edges[1:])


def sample_by_block(lengths: Sequence[int], size: int, seed: int) -> dict[int, Ints]:
    """`sample_positions` in consecutive blocks: by a block's number, its own rows, if any."""
    edges = np.cumsum([0, *lengths])
    positions = sample_positions(int(edges[-1]), size, seed)
    parts = np.split(positions, positions.searchsorted(edges[1:-1]))
    return {number: part - edges[number] for number, part in enumerate(parts) if len(part)}


def join(first: Block, second: Block) -> Block:
    return concatenate([first, second])


def concatenate(parts: list[Block]) -> Block:
    """The rows of all parts, in order."""
    weighted = any(part.weights.size for part in parts)
    return Block(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.counts() for part in parts]) if weighted else None,
        any(part.incomplete for part in parts),
        {name: np.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras},
    )
