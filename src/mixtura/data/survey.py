"""Checks of cells and weights, and the one pass that applies them to a source and counts it."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools
from mixtura.data.block import Block
from mixtura.data.columns import Columns
from mixtura.data.device import AnyBlock, Array, namespace, to_host
from mixtura.data.errors import RowError
from mixtura.data.source import Check, Source, checked_map

LARGEST = 1e100  # so that squares and their sums stay finite


class Survey(NamedTuple):
    """A row is informative if it has a positive weight and at least one value."""

    n_rows: int
    total_weight: float
    n_informative: int
    informative_weight: float
    seen: Bools  # (d,): the columns in which an informative row has a value
    incomplete: bool


def survey(source: Source, check: Check) -> Survey:
    """Of a source that has rows. `check` refuses a block, or says whether it is incomplete."""
    work_per_row = 10 * source.n_columns
    return reduce(_merge, checked_map(source, partial(_count, check), work_per_row, portable=True))


def checked_block(block: AnyBlock, columns: Columns) -> AnyBlock:
    """The block, saying truly whether it has NaN, unless a cell or a weight cannot be used."""
    incomplete = block.n_rows > 0 and _check_cells(block.values, columns)
    if block.weights.shape[0]:
        check_weights(block.weights)
    return block if incomplete == block.incomplete else block.with_values(block.values, incomplete)


def check_weights(weights: Array) -> None:
    xp = namespace(weights)
    if (row := _first(~xp.isfinite(weights) | (weights < 0))) is not None:
        weight = float(weights[row])
        cause = "negative" if weight < 0 else "not finite"
        remedy = "a weight counts rows, so make it zero or a positive number"
        raise RowError("The weight of ", row, f" is {cause} ({weight:g}); {remedy}.")


def check_some_weight(any_positive: bool) -> None:
    if not any_positive:
        raise ValueError("All weights are zero; give at least one row a positive weight.")


def _check_cells(values: Array, columns: Columns) -> bool:
    """Whether any of `values` (n, d) is NaN."""
    xp = namespace(values)
    if isinstance(values, np.ndarray):  # one quick look finds every special value
        flat = values.reshape(-1)
        if np.einsum("i,i->", flat, flat) < LARGEST:
            return False
    if xp.max(values) <= LARGEST and xp.min(values) >= -LARGEST:
        return False
    if (cell := _first(xp.abs(values) > LARGEST)) is None:
        return bool(xp.any(xp.isnan(values)))
    row, column = divmod(cell, columns.count)
    value, where = float(values[row, column]), f" of column {columns.label(column)}"
    if np.isinf(value):
        raise RowError(
            "There is an infinity in ", row, f"{where}; correct it or mark it as missing."
        )
    remedy = "correct it, rescale the column or take logarithms"
    raise RowError(f"The value {value:g} in ", row, f"{where} is too large to square; {remedy}.")


def _first(marked: Array) -> int | None:
    """The flat position of the first true cell."""
    xp = namespace(marked)
    return int(xp.argmax(xp.astype(marked, xp.uint8))) if xp.any(marked) else None


def _count(check: Check, unchecked: Block) -> Survey:
    block = check(unchecked)
    xp, n = namespace(block.values), block.n_rows
    seen = np.full(block.n_columns, n > 0)
    if not block.incomplete and not block.weights.shape[0]:  # as in an empty block
        return Survey(n, n, n, n, seen, False)

    weights = block.counts()
    informative = weights > 0
    if block.incomplete:
        present = ~xp.isnan(block.values) & informative[:, None]
        informative, seen = xp.any(present, axis=1), to_host(xp.any(present, axis=0))
    n_informative, kept = int(xp.count_nonzero(informative)), xp.where(informative, weights, 0.0)
    totals = float(xp.sum(weights)), n_informative, float(xp.sum(kept))
    return Survey(n, *totals, seen & (n_informative > 0), block.incomplete)


def _merge(first: Survey, second: Survey) -> Survey:
    return Survey(
        first.n_rows + second.n_rows,
        first.total_weight + second.total_weight,
        first.n_informative + second.n_informative,
        first.informative_weight + second.informative_weight,
        first.seen | second.seen,
        first.incomplete or second.incomplete,
    )
