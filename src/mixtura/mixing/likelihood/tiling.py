"""Cut the table of rows × atoms into tiles, leaving out atoms that a row cannot have come from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.kernels.compiler import frozen
from mixtura.kernels.mixing.exponentials import exponentiate, normalize_columns
from mixtura.mixing.observations import Atoms, Observations, run_starts

_TILE_ROWS, _AMPLE_ROWS, _FEWEST_ROWS = 1000, 248, 32
_WIDEST_TILE, _NARROW_TILE = 48.0, 12.0  # spreads
_FEW_ATOMS = 96  # up to here, sorting the rows costs more than it saves
_TABLE_SIZE = 1 << 18  # smaller tables leave the threads waiting for the interpreter
_BLOCK = 1 << 15


class Extents(NamedTuple):
    """The lowest and highest position and the largest spread of each run of rows."""

    low: Floats
    high: Floats
    spread: Floats

    @classmethod
    def of(cls, position: Floats, spread: Floats, runs: list[slice]) -> "Extents":
        starts = [run.start for run in runs]
        low, high = np.minimum.reduceat(position, starts), np.maximum.reduceat(position, starts)
        return cls(low, high, np.maximum.reduceat(spread, starts))

    def windows(self, atoms: Floats, horizon: float) -> list[slice]:
        """For each run, the sorted positions that matter next to the nearest on either side."""
        low, high, spread = self
        below = atoms[np.maximum(atoms.searchsorted(low, "right") - 1, 0)]
        above = atoms[np.minimum(atoms.searchsorted(high), len(atoms) - 1)]
        firsts = atoms.searchsorted(low - np.hypot(low - below, horizon * spread))
        lasts = atoms.searchsorted(high + np.hypot(above - high, horizon * spread), "right")
        firsts = np.minimum(firsts, atoms.searchsorted(below))
        lasts = np.maximum(lasts, atoms.searchsorted(above, "right"))
        return [slice(a, b) for a, b in zip(firsts.tolist(), lasts.tolist(), strict=True)]


@dataclass(frozen=True)
class Tiling:
    """Runs of rows that lie near each other and are about equally precise."""

    order: Ints | slice
    """The arrangement of the rows that `runs` refers to."""
    runs: list[slice]
    extents: Extents | None
    """None where all is near."""

    @classmethod
    def of(cls, family: Family, rows: Observations) -> "Tiling":
        position, spread = rows.placed(family)
        alike = len(rows) <= _TILE_ROWS or spread.max() < 2 * spread.min()
        if alike and np.ptp(position) < _WIDEST_TILE * spread.min():
            return cls(slice(None), even_runs(len(rows), _TILE_ROWS), None)

        doublings = 1 if len(rows) > 4 * _TILE_ROWS else 2
        level = np.floor(np.log2(spread / spread.min()) / doublings)
        level = np.maximum(level, _last_sparse_level(level, position, spread))
        order = np.lexsort((position, level))
        position, spread = position[order], spread[order]
        fewest = _FEWEST_ROWS if family.horizon < np.inf else _AMPLE_ROWS // 2
        runs, levels = [], run_starts(level[order]).tolist()
        for start, end in zip(levels, [*levels[1:], len(rows)], strict=True):
            while start < end:
                limits = position[start] + spread[start] * np.array([_NARROW_TILE, _WIDEST_TILE])
                narrow, wide = position[start:end].searchsorted(limits).tolist()
                size = min(max(narrow, min(wide, _AMPLE_ROWS), fewest), _TILE_ROWS, end - start)
                runs.append(slice(start, start + size))
                start += size
        return cls(order, runs, Extents.of(position, spread, runs))

    def windows(self, family: Family, support: Floats, horizon: float) -> list[slice]:
        if self.extents is None or horizon == np.inf:
            return [slice(0, len(support))] * len(self.runs)
        return self.extents.windows(family.stabilize(support), horizon)


def _last_sparse_level(level: Floats, position: Floats, spread: Floats) -> float:
    """The most precise rows are few and far apart. Up to this level they share their tiles, which
    would otherwise each span all the atoms."""
    last = 0.0
    for each in np.unique(level)[1:]:
        within = level <= each
        low, high = np.quantile(position[within], [0.25, 0.75])
        if within.sum() > _FEWEST_ROWS and within.sum() * spread[within].max() > 2 * (high - low):
            break
        last = each
    return last


def even_runs(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def log_table(family: Family, rows: Observations, theta: Floats) -> Floats:
    """log f(xᵢ; θⱼ) as a table (m, n), for θ of shape (m, 1) or (m, n)."""
    with np.errstate(over="ignore", divide="ignore"):
        return np.ascontiguousarray(family.log_density(rows.x, theta, rows.known), np.float64)


def own_log_density(family: Family, rows: Observations) -> Floats:
    """log f(xᵢ; θ) at each row's own estimate of θ, which is about its largest."""
    own = family.theta_at(family.position(rows.x, rows.known))
    return np.asarray(log_table(family, rows, own[None])[0])


def scaled_exp(table: Floats, shift: Floats, out: Floats | None = None) -> Floats:
    """exp(table − shift) in `out` or the table's own memory; `shift` has one entry for each row."""
    out = table if out is None else out
    exponentiate(table, frozen(shift[None]), out)
    return out


def normalize(table: Floats, log_weights: Floats | None = None) -> Floats:
    """Turn a table of log-terms into shares of each row's sum, in place; return the log-sums.

    `log_weights` has one entry for each line of the table, and is added to it first.
    """
    sums = np.empty((1, table.shape[1]))
    normalize_columns(
        table, frozen(np.zeros(len(table)) if log_weights is None else log_weights), sums
    )
    return np.asarray(sums[0])


def for_each_tile(
    family: Family, rows: Observations, support: Floats, work: Callable[[Ints | slice, slice], None]
) -> None:
    """Call `work(index of rows, window of atoms)` until all rows are done, on all threads."""

    def do_block(block: slice) -> None:
        if len(support) <= _FEW_ATOMS or family.horizon == np.inf:
            for run in _table_runs(block, len(support)):
                work(run, slice(0, len(support)))
            return
        tiling = Tiling.of(family, rows[block])
        index = np.arange(block.start, block.stop)[tiling.order]
        windows = tiling.windows(family, support, family.horizon)
        for run, window in zip(tiling.runs, windows, strict=True):
            for part in _table_runs(run, window.stop - window.start):
                work(index[part], window)

    map_in_order(do_block, even_runs(len(rows), _BLOCK))


def _table_runs(rows: slice, n_lines: int) -> list[slice]:
    """Tables that stay in cache. An odd multiple of eight rows keeps their lines from colliding."""
    size = max(_TABLE_SIZE // n_lines, _FEWEST_ROWS) // 16 * 16 + 8
    return [
        slice(start, min(start + size, rows.stop)) for start in range(rows.start, rows.stop, size)
    ]


def memberships(
    family: Family, rows: Observations, atoms: Atoms, window: slice
) -> tuple[Floats, Floats]:
    """P(atom j | row i) as a table (atoms in the window, n), and log f_G(xᵢ) of shape (n,)."""
    table = log_table(family, rows, atoms.support[window, None])
    return table, normalize(table, np.log(atoms.weights[window]))


def by_tiles(
    family: Family, rows: Observations, support: Floats,
    answer: Callable[[Observations, slice], Floats],
) -> Floats:  # fmt: skip
    """One number for each row, from `answer(some rows, their window of atoms)`."""
    result = np.empty(len(rows))

    def work(index: Ints | slice, window: slice) -> None:
        result[index] = answer(rows[index], window)

    for_each_tile(family, rows, support, work)
    return result


def log_mixture(family: Family, rows: Observations, atoms: Atoms) -> Floats:
    """log f_G(xᵢ) = log Σⱼ wⱼ f(xᵢ; θⱼ), shape (n,)."""
    return by_tiles(
        family,
        rows,
        atoms.support,
        lambda some, window: memberships(family, some, atoms, window)[1],
    )
