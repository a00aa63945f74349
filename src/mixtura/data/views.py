"""A source seen through a function that changes each block."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from mixtura.data.block import Block
from mixtura.data.device import AnyBlock
from mixtura.data.source import Source

Result = TypeVar("Result")


@dataclass(frozen=True)
class View:
    """`change` takes a `DeviceBlock` too, and the sizes are those of what it leaves."""

    source: Source
    change: Callable[[Block], Block]
    n_rows: int
    n_columns: int
    total_weight: float

    columns = None

    def map(self, function: Callable[[Block], Result], work_per_row: int) -> Iterable[Result]:
        return self.source.map(partial(_after, self.change, function), work_per_row)

    def reduce(
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        work_per_row: int,
        portable: bool = False,
    ) -> Result:
        changed = partial(_after, self.change, function)
        return self.source.reduce(changed, merge, work_per_row, portable)

    def sample(self, size: int, seed: int) -> Block:
        return self.change(self.source.sample(size, seed))

    def locate(self, row: int) -> str | None:
        """A view that leaves rows out numbers the rest anew, so it cannot tell."""
        return self.source.locate(row) if self.n_rows == self.source.n_rows else None


class _HostView(View):
    """A view whose `change` takes only blocks in memory."""

    def reduce(
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        work_per_row: int,
        portable: bool = False,
    ) -> Result:
        return super().reduce(function, merge, work_per_row, False)


def changed(source: Source, change: Callable[[Block], Block], n_columns: int) -> Source:
    """`source` with other columns and the same rows; in memory, changed once and for all."""
    if isinstance(source, Block):
        return change(source)
    return _HostView(source, change, source.n_rows, n_columns, source.total_weight)


def _after(
    change: Callable[[Block], Block], function: Callable[[Block], Result], block: Block
) -> Result:
    return function(change(block))


def divide_weights(source: Source, divisor: float) -> Source:
    """`source` with every weight divided by `divisor`."""
    if isinstance(source, Block):
        return _divide(divisor, source)
    sizes = source.n_rows, source.n_columns, source.total_weight / divisor
    return View(source, partial(_divide, divisor), *sizes)


def _divide(divisor: float, block: AnyBlock) -> AnyBlock:
    return block.with_weights(block.counts() / divisor)
