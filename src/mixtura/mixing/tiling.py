"""Cut the table of rows × atoms into tiles, leaving out atoms that a row cannot have come from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.kernels.compiler import frozen
from mixtura.kernels.exponentials import exponentiate
from mixtura.mixing.rows import Atoms, Rows, run_starts

_TILE_ROWS = 1024
_FEWEST_ROWS = 32
_TILE_SPAN = 48.0  # spreads
_FEW_ATOMS = 96  # up to here, sorting the rows costs more than it saves
_TABLE_SIZE = 1 << 16
_BLOCK = 1 << 15
_LOWEST = -1e300


@dataclass(frozen=True)
class Tiling:
    """Runs of rows that lie near each other and are about equally precise."""

    order: Ints | slice
    """The arrangement of the rows that `runs` refers to."""
    runs: list[slice]
    extents: Floats | None
    """Each run's lowest and highest position and its horizon, (3, runs); None where all is near."""

    @classmethod
    def of(cls, family: Family, rows: Rows) -> "Tiling":
        position = np.clip(family.position(rows.x, rows.known), *family.span)
        spread = family.spread(rows.known)
        span = _TILE_SPAN if family.horizon < np.inf else np.inf
        alike = len(rows) <= _TILE_ROWS or spread.max() < 2 * spread.min()
        if alike and np.ptp(position) < span * spread.min():
            return cls(slice(None), even_runs(len(rows), _TILE_ROWS), None)

        doublings = 1 if len(rows) > 4 * _TILE_ROWS else 2
        level = np.floor(np.log2(spread / spread.min()) / doublings)
        order = np.lexsort((position, level))
        position, spread = position[order], spread[order]
        starts = []
        levels = run_starts(level[order])
        for start, end in zip(levels, [*levels[1:], len(rows)], strict=True):
            while start < end:
                starts.append(start)
                near = position[start:end].searchsorted(position[start] + span * spread[start])
                start += min(max(near, _FEWEST_ROWS), _TILE_ROWS)
        ends = np.array([*starts[1:], len(rows)])
        horizon = family.horizon * np.maximum.reduceat(spread, starts)
        runs = [slice(start, end) for start, end in zip(starts, ends, strict=True)]
        return cls(order, runs, np.array([position[starts], position[ends - 1], horizon]))

    def windows(self, family: Family, support: Floats) -> list[slice]:
        """For each run, the sorted atoms that matter next to the nearest on either side of it."""
        if self.extents is None:
            return [slice(0, len(support))] * len(self.runs)
        low, high, horizon = self.extents
        atoms = family.stabilize(support)
        below = atoms[np.maximum(atoms.searchsorted(low, "right") - 1, 0)]
        above = atoms[np.minimum(atoms.searchsorted(high), len(atoms) - 1)]
        firsts = atoms.searchsorted(low - np.hypot(low - below, horizon))
        lasts = atoms.searchsorted(high + np.hypot(above - high, horizon), "right")
        firsts = np.minimum(firsts, atoms.searchsorted(below))
        lasts = np.maximum(lasts, atoms.searchsorted(above, "right"))
        return [slice(a, b) for a, b in zip(firsts.tolist(), lasts.tolist(), strict=True)]


def even_runs(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def log_table(family: Family, rows: Rows, theta: Floats) -> Floats:
    """log f(xᵢ; θⱼ) as a table (m, n), for θ of shape (m, 1) or (m, n)."""
    with np.errstate(over="ignore", divide="ignore"):
        return np.ascontiguousarray(family.log_density(rows.x, theta, rows.known), np.float64)


def scaled_exp(table: Floats, shift: Floats) -> Floats:
    """exp(table − shift) in the table's own memory; `shift` has one entry for each row."""
    exponentiate(table, frozen(shift[None]))
    return table


def normalize(table: Floats) -> Floats:
    """Turn a table of log-terms into shares of each row's sum, in place; return the log-sums."""
    top = table.max(axis=0)
    if top.min() < _LOWEST:  # so far from every atom that the square overflowed
        top = np.maximum(table, _LOWEST, out=table).max(axis=0)
    total = scaled_exp(table, top).sum(axis=0)
    table *= 1 / total
    return np.asarray(top + np.log(total))


def for_each_tile(
    family: Family, rows: Rows, support: Floats, work: Callable[[Ints | slice, slice], None]
) -> None:
    """Call `work(index of rows, window of atoms)` until all rows are done, on all threads."""

    def do_block(block: slice) -> None:
        if len(support) <= _FEW_ATOMS or family.horizon == np.inf:
            size = max(_TABLE_SIZE // len(support), _FEWEST_ROWS)
            for start in range(block.start, block.stop, size):
                work(slice(start, min(start + size, block.stop)), slice(0, len(support)))
            return
        tiling = Tiling.of(family, rows[block])
        index = np.arange(block.start, block.stop)[tiling.order]
        for run, window in zip(tiling.runs, tiling.windows(family, support), strict=True):
            work(index[run], window)

    map_in_order(do_block, even_runs(len(rows), _BLOCK))


def memberships(family: Family, rows: Rows, atoms: Atoms, window: slice) -> tuple[Floats, Floats]:
    """P(atom j | row i) as a table (atoms in the window, n), and log f_G(xᵢ) of shape (n,)."""
    table = log_table(family, rows, atoms.support[window, None])
    table += np.log(atoms.weights[window, None])
    return table, normalize(table)


def log_mixture(family: Family, rows: Rows, atoms: Atoms) -> Floats:
    """log f_G(xᵢ) = log Σⱼ wⱼ f(xᵢ; θⱼ), shape (n,)."""
    result = np.empty(len(rows))

    def work(index: Ints | slice, window: slice) -> None:
        result[index] = memberships(family, rows[index], atoms, window)[1]

    for_each_tile(family, rows, atoms.support, work)
    return result
