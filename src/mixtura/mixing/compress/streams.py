"""Rows that are not in memory: each block is reduced to its occupied cells, and those merge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import NamedTuple

from mixtura.data.block import Block
from mixtura.data.progress import advance
from mixtura.data.source import Source
from mixtura.mixing.observations import Observations

WORK_PER_ROW = 200
_MERGED_ROWS = 1 << 19

Convert = Callable[[Block], Observations]


class _Heap(NamedTuple):
    """Reduced blocks that wait to be reduced together."""

    parts: list[Observations]
    settled: int  # the length that the last such reduction left


@dataclass(frozen=True)
class Stream:
    """The valid rows of a source, which `convert` reads from its blocks."""

    source: Source
    convert: Convert
    common: bool
    """Whether all rows have the same `known`."""

    @property
    def total_weight(self) -> float:
        return self.source.total_weight

    def __len__(self) -> int:
        return self.source.n_rows

    def reduced(self, reduce: Callable[[Observations], Observations]) -> Observations:
        """One pass. `reduce` gives fewer rows that stand for the same; they may need it again."""
        advance("Summarising the rows")
        heap, merge = partial(_heap, self.convert, reduce), partial(_merge, reduce)
        return Observations.join(self.source.reduce(heap, merge, WORK_PER_ROW).parts)

    def total(self, term: Callable[[Observations], float]) -> float:
        """The sum of `term` over blocks, in one pass."""
        summed: float = self.source.reduce(partial(_term, self.convert, term), add, WORK_PER_ROW)
        return summed


def _counted(convert: Convert, block: Block) -> Observations:
    """Those of positive weight."""
    return convert(block[block.weights > 0] if not block.weights.all() else block)


def _term(convert: Convert, term: Callable[[Observations], float], block: Block) -> float:
    rows = _counted(convert, block)
    return term(rows) if len(rows) else 0.0


def _heap(convert: Convert, reduce: Callable[[Observations], Observations], block: Block) -> _Heap:
    rows = _counted(convert, block)
    return _Heap([reduce(rows)] if len(rows) else [], 0)


def _merge(reduce: Callable[[Observations], Observations], before: _Heap, after: _Heap) -> _Heap:
    parts, settled = before.parts + after.parts, max(before.settled, after.settled)
    if sum(map(len, parts)) < max(_MERGED_ROWS, 2 * settled) and len(parts) < 1000:
        return _Heap(parts, settled)
    merged = reduce(Observations.join(parts))
    return _Heap([merged], len(merged))
