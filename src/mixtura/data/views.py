"""A source seen through a function that changes each block."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from mixtura.data.block import Block, Result, Work
from mixtura.data.device import AnyBlock
from mixtura.data.source import Source


@dataclass(frozen=True)
class View(Source):
    """The sizes are those of what `change` leaves. If `portable`, it takes a `DeviceBlock` too."""

    source: Source
    change: Work[Block]
    n_rows: int
    n_columns: int
    total_weight: float
    portable: bool = field(default=True, kw_only=True)

    def map(
        self, function: Work[Result], work_per_row: int, portable: bool = False
    ) -> Iterable[Result]:
        changed = partial(_after, self.change, function)
        return self.source.map(changed, work_per_row, portable and self.portable)

    def sample(self, size: int, seed: int) -> Block:
        return self.change(self.source.sample(size, seed))

    def locate(self, row: int) -> str | None:
        """A view that leaves rows out numbers the rest anew, so it cannot tell."""
        return self.source.locate(row) if self.n_rows == self.source.n_rows else None


def changed(source: Source, change: Work[Block], n_columns: int, portable: bool = False) -> Source:
    """`source` with other columns and the same rows; in memory, changed once and for all."""
    if isinstance(source, Block):
        return change(source)
    return View(source, change, source.n_rows, n_columns, source.total_weight, portable=portable)


def _after(change: Work[Block], function: Work[Result], block: Block) -> Result:
    return function(change(block))


def divide_weights(source: Source, divisor: float) -> Source:
    """`source` with every weight divided by `divisor`."""
    if isinstance(source, Block):
        return _divide(divisor, source)
    sizes = source.n_rows, source.n_columns, source.total_weight / divisor
    return View(source, partial(_divide, divisor), *sizes)


def _divide(divisor: float, block: AnyBlock) -> AnyBlock:
    return block.with_weights(block.counts() / divisor)
