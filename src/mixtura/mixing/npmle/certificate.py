"""What can be said of an estimate on the real rows, from the nodes that stand for them.

Both the log-likelihood and the gradient function are sums over rows, so `Cells.error` bounds how
far the nodes' sums can be off. That error is added to the gap.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.mixing.compress.cells import Cells
from mixtura.mixing.compress.streams import Stream
from mixtura.mixing.likelihood.tiling import Extents, even_runs, log_mixture, log_table, scaled_exp
from mixtura.mixing.npmle.gradient import Curve
from mixtura.mixing.npmle.newton import Ascent
from mixtura.mixing.observations import Atoms, Observations

_CURVE_POINTS = 600
_ROUNDING = 1e-10  # of the height of a peak of D, for each row
_NODES_AT_ONCE = 1000


class Certificate(NamedTuple):
    gap: float
    """No mixing distribution has a log-likelihood higher by more than this."""
    curve: Curve
    """The gradient function, for display."""


def certify(cells: Cells, ascent: Ascent) -> Certificate:
    """max D on the real rows: the height of each peak on the nodes, plus the nodes' error there."""
    search, point, peaks = ascent.search, ascent.point, ascent.peaks
    height = peaks.height + _peak_errors(search.likelihood.family, cells, point.atoms, peaks.theta)
    gap = 1.001 * max(float(height.max()), 0.0) + _ROUNDING * cells.rows.total_weight
    at_atoms = np.isin(peaks.theta, point.atoms.support)
    curve = _thin(search.curve(point.density))
    return Certificate(gap, curve.joined(Curve(peaks.theta[at_atoms], peaks.height[at_atoms])))


def log_likelihood(
    family: Family, rows: Observations | Stream, atoms: Atoms, cells: Cells | None = None
) -> float:
    """From the rows' `cells` if they give ten digits, else from the rows themselves."""
    if cells is not None:
        terms, n_nodes = log_mixture(family, cells.rows, atoms), len(cells.patches)
        if not n_nodes or cells.error(terms[-n_nodes:]) <= 1e-10 * cells.rows.total_weight:
            return float(cells.rows.weight @ terms)
    if isinstance(rows, Stream):
        return rows.total(partial(log_likelihood, family, atoms=atoms))
    return float(np.sum(rows.weight * log_mixture(family, rows, atoms)))


def _peak_errors(family: Family, cells: Cells, atoms: Atoms, theta: Floats) -> Floats:
    patches, total = cells.patches, np.zeros(len(theta))
    if not len(patches):
        return total
    log_density, patch = log_mixture(family, patches, atoms), cells.shape[0] * cells.shape[1]
    runs = even_runs(len(patches), patch * max(1, _NODES_AT_ONCE // patch))
    extents = Extents.of(*patches.placed(family), runs)
    windows = extents.windows(family.stabilize(theta), family.horizon)

    def error(index: int) -> Floats:
        run = runs[index]
        table = log_table(family, patches[run], theta[windows[index], None])
        return cells.error(scaled_exp(table, log_density[run]), run.start)

    for window, part in zip(windows, map_in_order(error, range(len(runs))), strict=True):
        total[window] += part
    return total


def _thin(curve: Curve) -> Curve:
    """Keep the highest and the lowest point of each stretch."""
    size = -(-2 * len(curve.theta) // _CURVE_POINTS)
    if size <= 2:
        return curve
    stretches = np.pad(curve.height, (0, -len(curve.height) % size), "edge").reshape(-1, size)
    firsts = size * np.arange(len(stretches))
    kept = np.union1d(firsts + stretches.argmax(axis=1), firsts + stretches.argmin(axis=1))
    return Curve(curve.theta[kept], curve.height[kept])
