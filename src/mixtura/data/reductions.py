"""Block functions whose results merge, so that a source need not keep one for every block."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

from mixtura.data.block import Source

Result = TypeVar("Result")


@dataclass(slots=True)
class Reduction(Generic[Result]):
    """`merge` makes one result from those of consecutive blocks, and may reuse their arrays.

    A `portable` function takes `DeviceBlock` too; any other gets its blocks copied to the host.
    """

    of_block: Callable[[Any], Result]
    merge: Callable[[Result, Result], Result]
    portable: bool = False

    def __call__(self, block: Any) -> Result:
        return self.of_block(block)

    def over(self, source: Source, work_per_row: int) -> Result:
        return reduce(self.merge, source.map(self, work_per_row))


def gather(function: Callable[[Any], Result], results: Iterable[Result]) -> list[Result]:
    """The results of `function` on consecutive blocks; a reduction's are merged as they come."""
    return [reduce(function.merge, results)] if isinstance(function, Reduction) else list(results)
