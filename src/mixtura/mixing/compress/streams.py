"""Rows that are not in memory: each block is reduced to its occupied cells, and those merge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import NamedTuple

from mixtura.data import block as data
from mixtura.data.progress import advance
from mixtura.data.source import Source
from mixtura.mixing.observations import Observations

WORK_PER_ROW = 200
_MERGED_ROWS = 1 << 19


class _Heap(NamedTuple):
    """Reduced blocks that wait to be reduced together."""

    parts: list[Observations]
    settled: int  # the length that the last such reduction left


@dataclass(frozen=True)
class Stream:
    """The valid rows of a source of x, with `known` as its extra unless that is common."""

    source: Source
    known: float | None
    n_rows: int
    total_weight: float

    def __len__(self) -> int:
        return self.n_rows

    def reduced(self, reduce: Callable[[Observations], Observations]) -> Observations:
        """One pass. `reduce` gives fewer rows that stand for the same; they may need it again."""
        advance("Summarising the rows")
        heap, merge = partial(_heap, self.known, reduce), partial(_merge, reduce)
        return Observations.join(self.source.reduce(heap, merge, WORK_PER_ROW).parts)

    def total(self, term: Callable[[Observations], float]) -> float:
        """The sum of `term` over blocks, in one pass."""
        summed: float = self.source.reduce(partial(_term, self.known, term), add, WORK_PER_ROW)
        return summed

    def sample(self, size: int) -> Observations:
        return counted_rows(self.source.sample(size, 0), self.known)


def counted_rows(block: data.Block, known: float | None) -> Observations:
    """Those of positive weight."""
    if block.weights.size and not block.weights.all():
        block = block[block.weights > 0]
    x, own = block.values[:, 0], list(block.extras.values())
    return Observations.of(
        x, own[0] if known is None else known, block.weights if block.weights.size else 1.0
    )


def _term(known: float | None, term: Callable[[Observations], float], block: data.Block) -> float:
    rows = counted_rows(block, known)
    return term(rows) if len(rows) else 0.0


def _heap(
    known: float | None, reduce: Callable[[Observations], Observations], block: data.Block
) -> _Heap:
    rows = counted_rows(block, known)
    return _Heap([reduce(rows)] if len(rows) else [], 0)


def _merge(reduce: Callable[[Observations], Observations], before: _Heap, after: _Heap) -> _Heap:
    parts, settled = before.parts + after.parts, max(before.settled, after.settled)
    if sum(map(len, parts)) < max(_MERGED_ROWS, 2 * settled) and len(parts) < 1000:
        return _Heap(parts, settled)
    merged = reduce(Observations.join(parts))
    return _Heap([merged], len(merged))
