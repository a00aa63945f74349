"""Grids on which to integrate a row's likelihood against the prior's kernels.

The stabilised scale is cut into panels no wider than the row's spread, or than any kernel that
matters there, and each panel gets a Gauss–Legendre rule. A point's weight is also the width of the
cell over which its mass is spread. Neighbouring rows share a grid, which is much the cheaper.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.legendre import leggauss

from mixtura.arrays import Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.mixing.likelihood.tiling import even_runs
from mixtura.mixing.observations import is_constant, run_starts
from mixtura.mixing.prior.cases import Cases
from mixtura.mixing.prior.kernels import Kernels

_NODES, _WEIGHTS = (
    (values[:, None] + end) / 2 for values, end in zip(leggauss(5), (1, 0), strict=True)
)
_REACH = 7.0  # standard deviations
_PANEL, _SKEWED_PANEL = 1.15, 0.8  # standard deviations
_KERNEL_EDGES = np.array([-7, -5, -3.6, -2.4, -1.2, 0, 1.2, 2.4, 3.6, 5, 7])[:, None, None]
_HEAVY_TAIL_EDGES = _REACH * np.geomspace(1.25, 100, 16)[:, None]
_BOUND_EDGES = np.array([0.3, 0.7])[:, None]
_ROUNDING = 4.0  # spreads
_FEWEST_SHARING = 6
_TABLE_SIZE = 1 << 18
_BLOCK = 1 << 16

Work = Callable[[Ints, Kernels, Floats, Floats, Floats], None]
"""Takes the index of some rows, their kernels (k, n), and the points, the cells' starts and the
cells' widths (m, n); n is 1 where the rows share them."""


def for_each_grid(
    family: Family, kernels: Kernels, cases: Cases, null: float | None, work: Work
) -> None:
    border = [] if null is None else [float(family.stabilize(np.array(null)))]

    def do_block(block: slice) -> None:
        part = cases[block]
        spread = np.minimum(family.spread(part.rows.known), np.ptp(family.span) / 6)
        low, high = _extents(family, kernels, part, spread)
        # Rounded, so that a grid is the same whichever other rows are asked about.
        spread = np.exp2(np.floor(2 * np.log2(spread)) / 2)
        step = _ROUNDING * spread
        low, high = step * np.floor(low / step), step * np.ceil(high / step)
        for index, shared in _tiles(part, low, high, spread, len(kernels.weights)):
            own = index[:1] if shared else index
            moved = kernels.moved(part.shift[own], part.stretch[own]).mirrored(family.span)
            grid = _grid(family, moved, low[own], high[own], spread[own], border)
            for run in even_runs(len(index), _TABLE_SIZE // len(grid[0]) if shared else len(index)):
                work(block.start + index[run], moved, *grid)

    map_in_order(do_block, even_runs(len(cases), _BLOCK))


def _extents(
    family: Family, kernels: Kernels, cases: Cases, spread: Floats
) -> tuple[Floats, Floats]:
    """Where each posterior lies, judged as if the noise were normal: about the row, unless even
    its likeliest kernel is far away and pulls it off."""
    own = np.clip(family.position(cases.rows.x, cases.rows.known), *family.span)
    own = np.clip(own, -1e120, 1e120)
    best, anchor = np.full(len(own), np.inf), own
    for centre, width, weight in zip(*kernels, strict=True):
        total, distance = (
            np.hypot(width * cases.stretch, spread),
            cases.shift + centre * cases.stretch - own,
        )
        cost = np.square(distance / total) / 2 + np.log(total / weight)
        anchor = np.where(cost < best, own + distance * np.square(spread / total), anchor)
        best = np.minimum(best, cost)
    anchor = np.clip(anchor, *family.span)
    own = np.clip(own, anchor - _REACH * spread, anchor + _REACH * spread)
    return np.minimum(own, anchor) - _REACH * spread, np.maximum(own, anchor) + _REACH * spread


def _tiles(
    cases: Cases, low: Floats, high: Floats, spread: Floats, n_kernels: int
) -> list[tuple[Ints, bool]]:
    """Sets of rows, and whether each shares one grid."""
    tiles, alone = [], np.arange(len(cases))
    if is_constant(cases.shift) and is_constant(cases.stretch):
        order = np.lexsort((high, low, spread))
        starts = run_starts(spread[order], low[order], high[order])
        sizes = np.diff(starts, append=len(order))
        crowded = sizes >= _FEWEST_SHARING
        tiles = [
            (order[a : a + n], True) for a, n in zip(starts[crowded], sizes[crowded], strict=True)
        ]
        alone = order[np.repeat(~crowded, sizes)]
    return tiles + [(alone[run], False) for run in even_runs(len(alone), 8 + 512 // n_kernels)]


def _grid(
    family: Family, kernels: Kernels, low: Floats, high: Floats, spread: Floats, border: list[float]
) -> tuple[Floats, Floats, Floats]:
    first, last = np.maximum(low, family.span[0]), np.minimum(high, family.span[1])
    panel = _PANEL if family.horizon < math.inf else _SKEWED_PANEL
    count = math.ceil(((high - low) / spread).max() / panel) + 1
    edges = [np.minimum(low + panel * spread * np.arange(count + 1)[:, None], high)]
    centres, widths, _ = kernels
    if family.horizon == math.inf:  # a heavy tail reaches the kernels from anywhere
        outwards = (_HEAVY_TAIL_EDGES - _REACH) * spread
        edges += [low - outwards, high + outwards]
        needed = (widths < 2 * spread) | (centres < low) | (centres > high)
        first, last = (np.full(1, end) for end in family.span)
    else:
        near = (centres + _REACH * widths > first) & (centres - _REACH * widths < last)
        needed = near & (widths < 0.8 * spread)
    chosen = needed.any(axis=1)
    around = np.where(needed[chosen], centres[chosen] + widths[chosen] * _KERNEL_EDGES, low)
    edges.append(around.reshape(-1, len(low)))
    for end, inwards in zip(family.span, (1, -1), strict=True):  # a likelihood is steep there
        edges += [end + inwards * spread * _BOUND_EDGES] if math.isfinite(end) else []
    edges += [np.full((1, len(low)), value) for value in border if math.isfinite(value)]
    panels = np.sort(np.clip(np.concatenate(edges), first, last), axis=0)
    sizes = np.diff(panels, axis=0)
    kept = sizes.max(axis=1) > 0
    kept[0] |= not kept.any()
    starts, sizes = panels[:-1][kept, None], np.maximum(sizes[kept, None], 1e-290)
    offsets = (_NODES, np.cumsum(_WEIGHTS, axis=0) - _WEIGHTS)
    points, start = ((starts + sizes * offset).reshape(-1, len(low)) for offset in offsets)
    return points, start, (sizes * _WEIGHTS).reshape(-1, len(low))
