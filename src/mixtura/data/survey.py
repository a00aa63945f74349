"""One pass that finds what is wrong with a source's cells, and a view without its idle rows."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from mixtura.arrays import Bools
from mixtura.data.device import Array, Block, DeviceRows, namespace, on_host, to_host
from mixtura.data.reductions import Reduction
from mixtura.data.rows import Rows, Source, join
from mixtura.data.views import View

Result = TypeVar("Result")

LARGEST = 1e100  # so that squares and their sums stay finite
_MOST_OVERSAMPLING = 4


class Cell(NamedTuple):
    row: int
    column: int
    value: float


class Survey(NamedTuple):
    """A row is useful if it has a positive weight and at least one value."""

    n_rows: int
    total_weight: float
    n_useful: int
    useful_weight: float
    heaviest: float  # of the useful rows
    seen: Bools  # (d,): the columns in which a useful row has a value
    incomplete: bool
    extreme: Cell | None  # the first that is infinite or too large
    bad_weight: Cell | None  # the first that is negative or not finite


def survey(source: Source) -> Survey:
    """Of a source that has rows."""
    return Reduction(_survey_block, _merge, portable=True).over(source, 10 * source.n_columns)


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


def _survey_block(block: Rows | DeviceRows) -> Survey:
    xp, n = namespace(block.values), block.n_rows
    incomplete, extreme = inspect_cells(block.values)
    seen = np.full(block.n_columns, n > 0)
    if not incomplete and not block.weights.shape[0]:  # as in an empty block
        return Survey(n, n, n, n, min(n, 1), seen, False, extreme, None)

    weights = block.counts()
    bad_weight = _first((~xp.isfinite(weights) | (weights < 0))[:, None], weights[:, None])
    useful = weights > 0
    if incomplete:
        present = ~xp.isnan(block.values) & useful[:, None]
        useful, seen = xp.any(present, axis=1), to_host(xp.any(present, axis=0))
    n_useful, kept = int(xp.count_nonzero(useful)), xp.where(useful, weights, 0.0)
    totals = float(xp.sum(weights)), n_useful, float(xp.sum(kept)), float(xp.max(kept))
    return Survey(n, *totals, seen & (n_useful > 0), incomplete, extreme, bad_weight)


def _merge(first: Survey, second: Survey) -> Survey:
    return Survey(
        first.n_rows + second.n_rows,
        first.total_weight + second.total_weight,
        first.n_useful + second.n_useful,
        first.useful_weight + second.useful_weight,
        max(first.heaviest, second.heaviest),
        first.seen | second.seen,
        first.incomplete or second.incomplete,
        first.extreme or _shifted(second.extreme, first.n_rows),
        first.bad_weight or _shifted(second.bad_weight, first.n_rows),
    )


def _shifted(cell: Cell | None, by: int) -> Cell | None:
    return cell and cell._replace(row=cell.row + by)


def _marked(block: Block) -> Block:
    """The block, saying truly whether its cells may be NaN."""
    xp = namespace(block.values)
    return type(block)(block.values, block.weights, bool(xp.any(xp.isnan(block.values))))


def marked_rows(source: Source, found: Survey) -> Source:
    """All the rows of a surveyed source, fit for a pass."""
    if not found.incomplete:
        return source
    return View(source, _marked, found.n_rows, source.n_columns, found.total_weight)


def useful_part(block: Block) -> Block:
    """The useful rows. In memory, those that lack the same columns are adjacent and share work."""
    xp = namespace(block.values)
    weighted = block.weights.shape[0] > 0
    if not block.incomplete:
        return block[block.weights > 0] if weighted and not xp.all(block.weights > 0) else block
    useful, missing = block.counts() > 0, xp.isnan(block.values)
    if isinstance(block, DeviceRows):
        return block[useful & ~xp.all(missing, axis=1)]
    # NumPy is slow along short rows, so only those with holes are looked at that way.
    holed = np.zeros(block.n_rows, np.bool_)
    holed[np.flatnonzero(missing) // block.n_columns] = True
    rows = np.flatnonzero(useful & holed)
    patterns = np.packbits(missing.take(rows, axis=0), axis=1)
    order = np.lexsort(patterns.T)
    some = (patterns != np.packbits(np.ones(block.n_columns, np.bool_))).any(axis=1)
    rows = np.concatenate([np.flatnonzero(useful & ~holed), rows[order[some[order]]]])
    return Rows(block.values.take(rows, axis=0), block.weights[rows] if weighted else None, True)


@dataclass(frozen=True)
class UsefulRows(View):
    """The useful rows of a surveyed source. Each sample is drawn once."""

    heaviest: float
    _ready: Source | None  # the same rows, where a cluster keeps them
    _samples: dict[tuple[int, int], Rows] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, found: Survey) -> "UsefulRows":
        sizes = found.n_useful, source.n_columns, found.useful_weight
        untidy = found.incomplete or found.n_useful < found.n_rows
        ready = source.kept(_tidied) if untidy and hasattr(source, "kept") else None
        return cls(marked_rows(source, found), useful_part, *sizes, found.heaviest, ready)

    def map(self, function: Callable[[Rows], Result], work_per_row: int) -> Iterable[Result]:
        run = self._ready.map if self._ready else super().map
        return run(function, work_per_row)

    def sample(self, size: int, seed: int) -> Rows:
        if (size, seed) not in self._samples:
            self._samples[size, seed] = self._draw(size, seed)
        return self._samples[size, seed]

    def _draw(self, size: int, seed: int) -> Rows:
        dilution = self.source.n_rows / self.n_rows
        if dilution < _MOST_OVERSAMPLING:
            return super().sample(round(size * dilution), seed)
        draw = partial(_share_of, size / self.n_rows, seed)
        return Reduction(draw, join, portable=True).over(self, self.n_columns)


def _tidied(block: Rows) -> Rows:
    return useful_part(_marked(block))


def _share_of(share: float, seed: int, block: Rows | DeviceRows) -> Rows:
    """Every (1/share)th row, from a place that differs between blocks."""
    first = to_host(block.values[: min(block.n_rows, 1), :])
    offset = np.random.default_rng([seed, zlib.crc32(first.tobytes())]).random()
    rows = np.arange(offset, block.n_rows * min(share, 1)) / min(share, 1)
    positions = np.minimum(rows.astype(np.intp), block.n_rows - 1)
    return on_host(block[positions])
