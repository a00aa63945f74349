"""The nonparametric maximum-likelihood estimate, and a certificate for any estimate.

The work is done on the nodes of `cells`. Their error is bounded afterwards and added to the gap;
where it is not negligible the cells are made smaller, and at last the rows stand for themselves.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mixtura.arrays import Floats
from mixtura.data.threads import map_in_order
from mixtura.families import Family
from mixtura.mixing.cells import COARSE, FINE, Cells, summarize
from mixtura.mixing.gradient import Curve, Search
from mixtura.mixing.likelihood import Likelihood
from mixtura.mixing.newton import Point, Summit, climb
from mixtura.mixing.rows import Atoms, Rows
from mixtura.mixing.settings import Fit, Settings
from mixtura.mixing.streams import Stream
from mixtura.mixing.tiling import log_mixture, log_table, scaled_exp

_WARM_START_ABOVE = 1500  # nodes
_CURVE_POINTS = 600
_ROUNDING = 1e-10  # of the height of a peak of D, for each row


def maximize_likelihood(family: Family, rows: Rows | Stream, settings: Settings) -> Fit:
    """The NPMLE. With a null, the likelihood includes its pseudo-counts, and so does the gap."""
    tol = settings.tolerance(rows.total_weight)
    start, n_iter = None, 0
    for cells in _ever_finer(family, rows):
        sketch = _sketch(family, cells)
        if start is None and 2 * len(sketch) < len(cells.rows):
            rough = solve(family, sketch, settings, 10 * tol)[1]
            start, n_iter = rough.point.atoms, rough.n_iter
        remaining = replace(settings, max_iter=max(settings.max_iter - n_iter, 1))
        search, summit = solve(family, cells.rows, remaining, tol / 4, start)
        start, n_iter = summit.point.atoms, n_iter + summit.n_iter
        gap = _certified_gap(family, cells, summit)
        if gap <= tol or summit.gap > tol / 4:  # smaller cells help only if they are to blame
            break
    return _fit(search, summit.point, rows, cells, gap, gap <= tol, n_iter, sketch)


def assess(
    family: Family, rows: Rows | Stream, atoms: Atoms, settings: Settings, converged: bool
) -> Fit:
    """The log-likelihood and optimality gap of an estimate found in some other way."""
    cells = next(_ever_finer(family, rows))
    search = Search(Likelihood(family, cells.rows, support=settings.support), settings.support)
    point = replace(Point.of(search.likelihood, atoms), atoms=atoms)
    summit = Summit(point, search.exact_peaks(point.density, atoms.support), 1)
    gap = _certified_gap(family, cells, summit)
    return _fit(search, point, rows, cells, gap, converged, 1, _sketch(family, cells))


def solve(
    family: Family,
    rows: Rows,
    settings: Settings,
    tol: float,
    start: Atoms | None = None,
    goal: float | None = None,
) -> tuple[Search, Summit]:
    """Climb on exactly these rows."""
    support = settings.support
    if support is not None and settings.null is not None:
        support = np.union1d(support, settings.null)
    search = Search(Likelihood(family, rows, settings.null, support), support)
    goal = None if goal is None else goal - search.likelihood.offset
    return search, climb(search, start or _start(search, support), tol, settings.max_iter, goal)


def _start(search: Search, support: Floats | None) -> Atoms:
    theta, weights = search.grid.histogram()
    if support is not None and len(support) <= 2 * len(theta):
        theta, weights = support, np.ones(len(support))
    elif support is not None:  # the given points on both sides of each bin
        above = support.searchsorted(theta)
        theta = support[np.clip(np.r_[above - 1, above], 0, len(support) - 1)]
        weights = np.tile(weights, 2)
    if search.likelihood.null is not None:
        theta, weights = np.append(theta, search.likelihood.null), np.append(weights, weights.sum())
    return Atoms.pooled(theta, weights)


def _ever_finer(family: Family, rows: Rows | Stream) -> Iterator[Cells]:
    for shrink in (1, 2, 8):
        cells = summarize(
            family, rows, FINE._replace(width=FINE.width / shrink, height=FINE.height / shrink)
        )
        if not _has_density(family, cells.patches):
            break
        yield cells
    else:
        if isinstance(rows, Stream):  # its rows could not all be held
            return
    yield summarize(family, rows, FINE._replace(along=len(rows)))


def _sketch(family: Family, cells: Cells) -> Rows:
    """Fewer nodes, good to about five digits."""
    if len(cells.rows) <= _WARM_START_ABOVE:
        return cells.rows
    coarse = summarize(family, cells.rows, COARSE)
    return coarse.rows if _has_density(family, coarse.patches) else cells.rows


def _has_density(family: Family, nodes: Rows) -> bool:
    """A user's family of counts may have none between the integers."""
    own = family.theta_at(family.position(nodes.x, nodes.known))
    return not len(nodes) or bool(np.isfinite(log_table(family, nodes, own[None])).all())


def _certified_gap(family: Family, cells: Cells, summit: Summit) -> float:
    """max D on the real rows: the height of each peak on the nodes, plus the nodes' error there."""
    theta, height = summit.peaks
    n, patches = float(cells.rows.weight.sum()), cells.patches
    if len(patches):
        log_density = log_mixture(family, patches, summit.point.atoms)
        patch = cells.shape[0] * cells.shape[1]
        size = patch * max(1, (1 << 17) // (patch * len(theta)))

        def error(first: int) -> Floats:
            part = slice(first, first + size)
            ratios = scaled_exp(log_table(family, patches[part], theta[:, None]), log_density[part])
            return cells.error(ratios, first)

        height = height + sum(map_in_order(error, range(0, len(patches), size)))
    highest = max(float(height.max()), 0.0)
    return 1.001 * highest + _ROUNDING * n


def _fit(
    search: Search,
    point: Point,
    rows: Rows | Stream,
    cells: Cells,
    gap: float,
    converged: bool,
    n_iter: int,
    sketch: Rows,
) -> Fit:
    total = _log_likelihood(search.likelihood.family, rows, cells, point.atoms)
    curve = _thin(search.curve(point.density)).joined(
        search.curve_at(point.atoms.support, point.density)
    )
    return Fit(point.atoms, total, gap, converged, n_iter, curve, sketch)


def log_likelihood(family: Family, rows: Rows | Stream, atoms: Atoms) -> float:
    """From the rows themselves."""
    if isinstance(rows, Stream):
        return rows.total(partial(log_likelihood, family, atoms=atoms))
    return float(np.sum(rows.weight * log_mixture(family, rows, atoms)))


def _log_likelihood(family: Family, rows: Rows | Stream, cells: Cells, atoms: Atoms) -> float:
    """From the nodes if they give ten digits, else from the rows."""
    log_density = log_mixture(family, cells.rows, atoms)
    if len(cells.patches):
        error = cells.error(log_density[-len(cells.patches) :])
        if not error <= 1e-10 * cells.rows.weight.sum():
            return log_likelihood(family, rows, atoms)
    return float(cells.rows.weight @ log_density)


def _thin(curve: Curve) -> Curve:
    """Keep the highest and the lowest point of each stretch."""
    size = -(-2 * len(curve.theta) // _CURVE_POINTS)
    if size <= 2:
        return curve
    stretches = np.pad(curve.height, (0, -len(curve.height) % size), "edge").reshape(-1, size)
    firsts = size * np.arange(len(stretches))
    kept = np.union1d(firsts + stretches.argmax(axis=1), firsts + stretches.argmin(axis=1))
    return Curve(curve.theta[kept], curve.height[kept])
