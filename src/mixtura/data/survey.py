"""One pass that finds what is wrong with a source's cells."""

from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools
from mixtura.data.block import Block
from mixtura.data.device import Array, DeviceBlock, namespace, to_host
from mixtura.data.source import Source

LARGEST = 1e100  # so that squares and their sums stay finite


class Cell(NamedTuple):
    row: int
    column: int
    value: float


class Survey(NamedTuple):
    """A row is informative if it has a positive weight and at least one value."""

    n_rows: int
    total_weight: float
    n_informative: int
    informative_weight: float
    heaviest: float  # of the informative rows
    seen: Bools  # (d,): the columns in which a informative row has a value
    incomplete: bool
    extreme: Cell | None  # the first that is infinite or too large
    bad_weight: Cell | None  # the first that is negative or not finite


def survey(source: Source) -> Survey:
    """Of a source that has rows."""
    return source.reduce(_survey_block, _merge, 10 * source.n_columns, portable=True)


def inspect_cells(values: Array) -> tuple[bool, Cell | None]:
    """Whether any of `values` (n, d) is NaN, and the first that is infinite or too large."""
    xp = namespace(values)
    if not values.shape[0] or (xp.max(values) <= LARGEST and xp.min(values) >= -LARGEST):
        return False, None
    return bool(xp.any(xp.isnan(values))), _first(xp.abs(values) > LARGEST, values)


def _first(marked: Array, values: Array) -> Cell | None:
    xp = namespace(values)
    if not xp.any(marked):
        return None
    row, column = divmod(int(xp.argmax(xp.astype(marked, xp.uint8))), values.shape[1])
    return Cell(row, column, float(values[row, column]))


def _survey_block(block: Block | DeviceBlock) -> Survey:
    xp, n = namespace(block.values), block.n_rows
    incomplete, extreme = inspect_cells(block.values)
    seen = np.full(block.n_columns, n > 0)
    if not incomplete and not block.weights.shape[0]:  # as in an empty block
        return Survey(n, n, n, n, min(n, 1), seen, False, extreme, None)

    weights = block.counts()
    bad_weight = _first((~xp.isfinite(weights) | (weights < 0))[:, None], weights[:, None])
    informative = weights > 0
    if incomplete:
        present = ~xp.isnan(block.values) & informative[:, None]
        informative, seen = xp.any(present, axis=1), to_host(xp.any(present, axis=0))
    n_informative, kept = int(xp.count_nonzero(informative)), xp.where(informative, weights, 0.0)
    totals = float(xp.sum(weights)), n_informative, float(xp.sum(kept)), float(xp.max(kept))
    return Survey(n, *totals, seen & (n_informative > 0), incomplete, extreme, bad_weight)


def _merge(first: Survey, second: Survey) -> Survey:
    return Survey(
        first.n_rows + second.n_rows,
        first.total_weight + second.total_weight,
        first.n_informative + second.n_informative,
        first.informative_weight + second.informative_weight,
        max(first.heaviest, second.heaviest),
        first.seen | second.seen,
        first.incomplete or second.incomplete,
        first.extreme or _shifted(second.extreme, first.n_rows),
        first.bad_weight or _shifted(second.bad_weight, first.n_rows),
    )


def _shifted(cell: Cell | None, by: int) -> Cell | None:
    return cell and cell._replace(row=cell.row + by)
