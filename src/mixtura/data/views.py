"""A source seen through a function that changes each block."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from mixtura.data.block import Block, Source
from mixtura.data.device import AnyBlock
from mixtura.data.reductions import Reduction

Result = TypeVar("Result")


@dataclass(frozen=True)
class View:
    """`change` takes `Block` or `DeviceBlock`, and the sizes are those of what it leaves."""

    source: Source
    change: Callable[[Any], Any]
    n_rows: int
    n_columns: int
    total_weight: float

    def map(self, function: Callable[[Block], Result], work_per_row: int) -> Iterable[Result]:
        changed: Callable[[Block], Result] = partial(_after, self.change, function)
        if isinstance(function, Reduction):
            changed = replace(function, of_block=changed)
        return self.source.map(changed, work_per_row)

    def sample(self, size: int, seed: int) -> Block:
        rows: Block = self.change(self.source.sample(size, seed))
        return rows


def _after(change: Callable[[Any], Any], function: Callable[[Any], Result], block: Any) -> Result:
    return function(change(block))


def lighter(source: Source, divisor: float) -> Source:
    """`source` with every weight divided by `divisor`."""
    if isinstance(source, Block):
        return _divide(divisor, source)
    sizes = source.n_rows, source.n_columns, source.total_weight / divisor
    return View(source, partial(_divide, divisor), *sizes)


def _divide(divisor: float, block: AnyBlock) -> AnyBlock:
    return type(block)(block.values, block.counts() / divisor, block.incomplete)
