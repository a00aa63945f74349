"""Check the rows of a source that is too large to hold, in one pass over its blocks."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixtura.data import block as data
from mixtura.data.source import Source, checked_reduce
from mixtura.data.survey import check_some_weight
from mixtura.estimators.nonparametric import input as check
from mixtura.families import Family
from mixtura.mixing.compress.streams import WORK_PER_ROW, Stream, counted_rows
from mixtura.mixing.observations import Observations, is_constant

SAMPLED_ROWS = 50_000


class Training(NamedTuple):
    rows: Observations | Stream  # valid, and of positive weight
    sample: Observations  # all of them if they are in memory
    n_rows: int  # those of no weight too
    total_weight: float
    known: float | None  # if it is common


class _Survey(NamedTuple):
    n_rows: int
    total_weight: float = 0.0
    low: float = np.inf  # of `known`
    high: float = -np.inf
    example: Observations | None = None


def streamed(family: Family, source: Source, number: Any) -> Training:
    if not source.n_rows:
        raise ValueError("The data has no rows; give at least one.")
    found = checked_reduce(source, partial(_survey, family, number), _merge, WORK_PER_ROW)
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
    x, known = block.values[:, 0], next(iter(block.extras.values()), number)
    if block.weights.size and not block.weights.any():
        check.checked_rows(family, x, 1.0 if known is None else known)
        return _Survey(block.n_rows)
    checked = check.training_rows(family, x, known, block.weights if block.weights.size else None)
    rows = counted_rows(block, float(checked.known[0]) if is_constant(checked.known) else None)
    low, high = float(rows.known.min()), float(rows.known.max())
    return _Survey(block.n_rows, block.total_weight, low, high, rows[:1].copy())


def _merge(before: _Survey, after: _Survey) -> _Survey:
    return _Survey(
        before.n_rows + after.n_rows,
        before.total_weight + after.total_weight,
        min(before.low, after.low),
        max(before.high, after.high),
        before.example or after.example,
    )
