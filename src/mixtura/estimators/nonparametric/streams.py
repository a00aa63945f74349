"""Check the rows of a source that is too large to hold, in one pass over its blocks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from mixtura.data import block as data
from mixtura.data.places import renumbered
from mixtura.data.reductions import Reduction
from mixtura.estimators.checks import check_some_weight
from mixtura.estimators.nonparametric import input as check
from mixtura.families import Family
from mixtura.mixing.compress.streams import WORK_PER_ROW, Stream, counted_rows
from mixtura.mixing.observations import Observations, is_constant

if TYPE_CHECKING:
    from mixtura.files.scan import Scan

Result = TypeVar("Result")

SAMPLED_ROWS = 50_000


class Training(NamedTuple):
    rows: Observations | Stream  # valid, and of positive weight
    sample: Observations  # all of them if they are in memory
    n_rows: int  # those of no weight too
    total_weight: float
    known: float | None  # if it is common


@dataclass(frozen=True)
class WithKnown:
    """A scan whose scale, exposure or trials is a second column."""

    scan: "Scan"
    role: str | None

    @property
    def n_rows(self) -> int:
        return self.scan.n_rows

    @property
    def n_columns(self) -> int:
        return 1 + bool(self.role)

    @property
    def total_weight(self) -> float:
        return self.scan.total_weight

    def map(self, function: Callable[[data.Block], Result], work_per_row: int) -> Iterable[Result]:
        return self.scan.map(function, work_per_row, self.role)

    def sample(self, size: int, seed: int) -> data.Block:
        return self.scan.sample(size, seed, self.role)


class _Survey(NamedTuple):
    n_rows: int
    fault: str | None = None  # the first
    total_weight: float = 0.0
    low: float = np.inf  # of `known`
    high: float = -np.inf
    example: Observations | None = None


def streamed(family: Family, source: data.Source, number: Any) -> Training:
    if not source.n_rows:
        raise ValueError("The data has no rows; give at least one.")
    found = Reduction(partial(_survey, family, number), _merge).over(source, WORK_PER_ROW)
    if found.fault:
        raise ValueError(found.fault)
    check_some_weight(found.example is not None)
    common = found.low if found.low == found.high else None
    stream = Stream(source, common, found.n_rows, found.total_weight)
    sample = stream.sample(SAMPLED_ROWS) if common is None else None
    assert found.example is not None
    return Training(stream, sample or found.example, found.n_rows, found.total_weight, common)


def _survey(family: Family, number: Any, block: data.Block) -> _Survey:
    """The checks of rows in memory, on one block."""
    if not block.n_rows:
        return _Survey(0)
    x, known = block.values[:, 0], block.values[:, 1] if block.n_columns > 1 else number
    try:
        if block.weights.size and not block.weights.any():
            check.checked_rows(family, x, 1.0 if known is None else known)
            return _Survey(block.n_rows)
        checked = check.training_rows(
            family, x, known, block.weights if block.weights.size else None
        )
    except ValueError as error:
        return _Survey(block.n_rows, str(error))
    rows = counted_rows(block, float(checked.known[0]) if is_constant(checked.known) else None)
    low, high = float(rows.known.min()), float(rows.known.max())
    return _Survey(block.n_rows, None, block.total_weight, low, high, rows[:1].copy())


def _merge(before: _Survey, after: _Survey) -> _Survey:
    return _Survey(
        before.n_rows + after.n_rows,
        before.fault or (after.fault and renumbered(after.fault, before.n_rows)),
        before.total_weight + after.total_weight,
        min(before.low, after.low),
        max(before.high, after.high),
        before.example or after.example,
    )
