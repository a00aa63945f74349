"""Grids on which to integrate a row's likelihood against the prior's kernels.

The stabilised scale is cut into panels about as wide as the row's spread, or as any narrower kernel
that matters there, and each panel gets a Gauss–Legendre rule. A point's weight is also the width of
the cell over which its mass is spread. Neighbouring rows share a grid, which is much the cheaper.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.mixing.lattice import power_of_two
from mixtura.mixing.likelihood.tiling import even_runs, log_table
from mixtura.mixing.observations import run_starts
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.kernels import Kernels

_REACH, _KERNEL_REACH = 6.5, 5.5  # standard deviations
_SKEWED = 0.7  # times the panel, for a likelihood with a heavy tail
_HEAVY_TAIL_EDGES = np.geomspace(2, 1000, 13)[:, None]
_BOUND_EDGES = np.array([0.25, 0.5])[:, None]
_ROUNDING = 8  # panels
_NEGLIGIBLE = 36.0  # units of log-mass
_FEWEST_SHARING = 6
_TABLE_SIZE = 1 << 17
_BLOCK = 1 << 16


class Rule(NamedTuple):
    panel: float
    """Its largest width, in spreads."""
    nodes: Floats
    weights: Floats

    @classmethod
    def of(cls, panel: float, n_nodes: int) -> "Rule":
        nodes, weights = leggauss(n_nodes)
        return cls(panel, (1 + nodes[:, None]) / 2, weights[:, None] / 2)


# Sums over whole panels converge far faster than the interpolation within a cell does.
FOR_SUMS, FOR_QUANTILES = Rule.of(2.6, 5), Rule.of(1.4, 6)

Work = Callable[[Ints, Floats, Floats, Floats, Floats], None]
"""Takes the index of some rows, and the log of the cells' prior masses, their points, starts and
widths (m, n); n is 1 where the rows share them."""


def for_each_grid(
    family: Family, kernels: Kernels, cases: Cases, null: float | None, rule: Rule, work: Work
) -> None:
    border = [] if null is None else [float(family.stabilize(np.array(null)))]

    def do_block(block: slice) -> None:
        part = cases[block]
        spread = np.minimum(family.spread(part.rows.known), np.ptp(family.span) / 6)
        low, high = _extents(family, kernels, part, spread)
        step = power_of_two(rule.panel * spread * (1 if family.horizon < math.inf else _SKEWED))
        for index, shared in _tiles(part, low, high, step, len(kernels.weights)):
            own = index[:1] if shared else index
            moved = kernels.moved(part.shift[own], part.stretch[own], part.blur[own])
            moved, ends = moved.mirrored(family.span), _rounded(low[own], high[own], step[own])
            grid = _grid(family, moved, *ends, step[own], border, rule)
            tables = moved.log_density(grid[0]) + np.log(grid[2]), *grid
            if not shared:
                work(block.start + index, *tables)
                continue
            theta = family.theta_at(grid[0])
            for run in even_runs(len(index), _TABLE_SIZE // len(theta)):
                rows = index[run]
                outermost = part.rows[rows[[low[rows].argmin(), high[rows].argmax()]]]
                cells = _likely(log_table(family, outermost, theta) + tables[0], theta)
                work(block.start + rows, *(table[cells] for table in tables))

    map_in_order(do_block, even_runs(len(cases), _BLOCK))


def _extents(
    family: Family, kernels: Kernels, cases: Cases, spread: Floats
) -> tuple[Floats, Floats]:
    """Where each posterior lies, judged as if the noise were normal: about the row, unless even
    its likeliest kernel is far away and pulls it off."""
    own = np.clip(cases.rows.placed(family)[0], -1e120, 1e120)
    best, anchor = np.full(len(own), np.inf), own
    blurred = np.hypot(spread, cases.blur)
    for centre, width, weight in zip(*kernels, strict=True):
        total = np.hypot(width * cases.stretch, blurred)
        distance = cases.shift + centre * cases.stretch - own
        cost = np.square(distance / total) / 2 + np.log(total / weight)
        anchor = np.where(cost < best, own + distance * np.square(spread / total), anchor)
        best = np.minimum(best, cost)
    anchor = np.clip(anchor, *family.span)
    own = np.clip(own, anchor - _REACH * spread, anchor + _REACH * spread)
    return np.minimum(own, anchor) - _REACH * spread, np.maximum(own, anchor) + _REACH * spread


def _rounded(low: Floats, high: Floats, step: Floats) -> tuple[Floats, Floats]:
    """Ends that many rows share, and that are the same whichever other rows are asked about."""
    unit = _ROUNDING * step
    first = unit * np.floor(low / unit)
    return first, first + unit * (1 + np.ceil((high - low) / unit))


def _likely(table: Floats, theta: Floats) -> slice:
    """The cells from the first to the last that matter to any of these log-posteriors (m, n).

    A far tail can rule the variance with next to no mass.
    """
    table = np.hstack([table, table + 2 * np.log(np.abs(theta) + 1e-300)])
    matters = np.flatnonzero((table >= table.max(axis=0) - _NEGLIGIBLE).any(axis=1))
    return slice(matters[0], matters[-1] + 1)


def _tiles(
    cases: Cases, low: Floats, high: Floats, step: Floats, n_kernels: int
) -> list[tuple[Ints, bool]]:
    """Sets of rows, and whether each shares one grid."""
    tiles, alone = [], np.arange(len(cases))
    if cases.share_a_prior:
        first, last = _rounded(low, high, step)
        order = np.lexsort((low, last, first, step))
        starts = run_starts(step[order], first[order], last[order])
        sizes = np.diff(starts, append=len(order))
        crowded = sizes >= _FEWEST_SHARING
        tiles = [
            (order[a : a + n], True) for a, n in zip(starts[crowded], sizes[crowded], strict=True)
        ]
        alone = order[np.repeat(~crowded, sizes)]
    return tiles + [(alone[run], False) for run in even_runs(len(alone), 8 + 512 // n_kernels)]


def _grid(
    family: Family,
    kernels: Kernels,
    low: Floats,
    high: Floats,
    step: Floats,
    border: list[float],
    rule: Rule,
) -> tuple[Floats, Floats, Floats]:
    first, last = np.maximum(low, family.span[0]), np.minimum(high, family.span[1])
    edges = [np.minimum(low + step * np.arange(((high - low) / step).max() + 2)[:, None], high)]
    centres, widths, _ = kernels
    finer = power_of_two(rule.panel * widths)
    if family.horizon == math.inf:  # a heavy tail reaches the kernels from anywhere
        edges += [low - step * _HEAVY_TAIL_EDGES, high + step * _HEAVY_TAIL_EDGES]
        needed = (finer <= 2 * step) | (centres < low) | (centres > high)
        first, last = (np.full(1, end) for end in family.span)
    else:
        near = (centres + _REACH * widths > first) & (centres - _REACH * widths < last)
        needed = near & (finer < step)
    chosen, count = needed.any(axis=1), math.ceil(2 * _KERNEL_REACH / rule.panel)
    offsets = np.arange(-count, count + 1)[:, None, None]
    centres, widths, finer = centres[chosen], widths[chosen], finer[chosen]
    reach = np.ceil(_KERNEL_REACH * widths / finer + 0.5)
    around = finer * (np.round(centres / finer) + np.clip(offsets, -reach, reach))
    edges.append(np.where(needed[chosen], around, low).reshape(-1, len(low)))
    for end, inwards in zip(family.span, (1, -1), strict=True):  # a likelihood is steep there
        edges += [end + inwards * step * _BOUND_EDGES] if math.isfinite(end) else []
    edges += [np.full((1, len(low)), value) for value in border if math.isfinite(value)]
    panels = np.sort(np.clip(np.concatenate(edges), first, last), axis=0)
    sizes = np.diff(panels, axis=0)
    kept = sizes.max(axis=1) > 0
    kept[0] |= not kept.any()
    starts, sizes = panels[:-1][kept, None], np.maximum(sizes[kept, None], 1e-290)
    within = (rule.nodes, np.cumsum(rule.weights, axis=0) - rule.weights)
    points, start = ((starts + sizes * offset).reshape(-1, len(low)) for offset in within)
    return points, start, (sizes * rule.weights).reshape(-1, len(low))
