"""Each row's posterior as masses on a few dozen values of θ.

A discrete prior supplies the values itself. A smooth one is laid on a lattice finer than both its
kernel and the row's likelihood. Rows that share a lattice are much the cheaper; a row gets its own
only if it is far more precise than the kernel, or lies beyond the shared lattice's ends.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.arrays import Bools, Floats, Ints
from mixtura.data.threads import map_in_order
from mixtura.families import Family, Normal
from mixtura.mixing.integration import KERNEL_TAILS, SHARPEST_SHARED, kernel_lattice, own_points
from mixtura.mixing.rows import Atoms, Rows, is_constant
from mixtura.mixing.smoothing import Prior
from mixtura.mixing.tiling import even_runs, for_each_tile, log_mixture, log_table, normalize

_BLOCK = 1 << 19
_FAR = 4.5  # from the nearest kernel, in standard deviations of a row drawn from it


@dataclass(frozen=True)
class Masses:
    """The posteriors of n rows. Arrays of points have shape (m, 1) if shared, else (m, n)."""

    theta: Floats
    mass: Floats
    """Shape (m, n). With `at_null`, each row's sums to one."""
    at_null: Floats
    """Shape (n,)."""
    position: Floats | None = None
    """The middle of the cell over which each mass is spread; None for atoms."""
    step: Floats | float = 0.0


class _Points(NamedTuple):
    """A prior as masses on sorted values of θ, (m,), for all rows to share."""

    theta: Floats
    log_weights: Floats
    position: Floats | None = None
    step: float = 0.0


Visit = Callable[[Ints | slice, Masses], None]


def for_each_posterior(
    family: Family, prior: Prior, rows: Rows, steps_per_sd: float, visit: Visit
) -> None:
    """Call `visit(index of rows, their masses)` until all rows are done, on all threads."""
    for block in even_runs(len(rows), _BLOCK):
        within = _within(np.arange(block.start, block.stop), visit)
        _visit_block(family, prior, rows[block], steps_per_sd, within)


def _within(index: Ints, visit: Visit) -> Visit:
    """A visit to a selection of the rows."""
    return lambda part, masses: visit(index[part], masses)


def _visit_block(
    family: Family, prior: Prior, rows: Rows, steps_per_sd: float, visit: Visit
) -> None:
    support, weights = prior.atoms
    others = support != prior.null
    if prior.bandwidth == 0 or not others.any():
        # Where all is null, the table keeps one empty line.
        theta = support[others] if others.any() else support
        log_weights = np.log(weights[others]) if others.any() else np.full(1, -np.inf)
        _visit_shared(family, prior, rows, _Points(theta, log_weights), visit)
        return

    kernels = Atoms(family.stabilize(support[others]), weights[others])
    sds, own = _plan(family, prior.bandwidth, kernels.support, rows)
    for sd in np.unique(sds[~own]):
        chosen = np.flatnonzero((sds == sd) & ~own)
        position, step = kernel_lattice(family, kernels.support, prior.bandwidth, sd / steps_per_sd)
        log_weights = _log_prior(family, kernels, prior.bandwidth, position) + math.log(step)
        points = _Points(family.theta_at(position), log_weights, position, step)
        _visit_shared(family, prior, rows[chosen], points, _within(chosen, visit))

    def visit_own(index: Ints) -> None:
        visit(index, _own_masses(family, prior, kernels, rows[index], steps_per_sd))

    index = np.flatnonzero(own)
    map_in_order(visit_own, [index[run] for run in even_runs(len(index), 512)])


def _plan(family: Family, bandwidth: float, centres: Floats, rows: Rows) -> tuple[Floats, Bools]:
    """Each row's posterior sd within one kernel, rounded, and whether it needs its own lattice."""
    spread = family.spread(rows.known[:1] if is_constant(rows.known) else rows.known)
    sharpness = np.hypot(1.0, bandwidth / spread)
    halvings = np.ceil(2 * np.log2(sharpness) - 0.3) / 2
    sds = np.broadcast_to(bandwidth / np.exp2(halvings), len(rows))
    own = np.broadcast_to(bandwidth > SHARPEST_SHARED * spread, len(rows))
    if family.horizon == math.inf:  # a heavy tail reaches the kernels from anywhere
        return sds, own
    position = family.position(rows.x, rows.known)
    distance = np.abs(position - _nearest(centres, position))
    return sds, own | (distance > _FAR * sharpness * spread)


def _nearest(centres: Floats, position: Floats) -> Floats:
    return centres[((centres[1:] + centres[:-1]) / 2).searchsorted(position)]


def _log_prior(family: Family, kernels: Atoms, bandwidth: float, position: Floats) -> Floats:
    centres, weights = [kernels.support], [kernels.weights]
    for end in filter(math.isfinite, family.span):
        near = np.abs(kernels.support - end) < KERNEL_TAILS * bandwidth
        centres.append(2 * end - kernels.support[near])
        weights.append(kernels.weights[near])
    support, weight = np.concatenate(centres), np.concatenate(weights)
    order = np.argsort(support, kind="stable")
    points = Rows.of(position.ravel(), bandwidth)
    return log_mixture(Normal(), points, Atoms(support[order], weight[order])).reshape(
        position.shape
    )


def _visit_shared(family: Family, prior: Prior, rows: Rows, points: _Points, visit: Visit) -> None:
    def work(part: Ints | slice, window: slice) -> None:
        theta, log_weights = points.theta[window, None], points.log_weights[window, None]
        position = None if points.position is None else points.position[window, None]
        mass, at_null = _weigh(family, prior, rows[part], theta, log_weights)
        visit(part, Masses(theta, mass, at_null, position, points.step))

    for_each_tile(family, rows, points.theta, work)


def _own_masses(
    family: Family, prior: Prior, kernels: Atoms, rows: Rows, steps_per_sd: float
) -> Masses:
    nearest = _nearest(kernels.support, family.position(rows.x, rows.known))
    position, step = own_points(family, rows, nearest, prior.bandwidth, steps_per_sd)
    log_weights = _log_prior(family, kernels, prior.bandwidth, position) + np.log(step)
    theta = family.theta_at(position)
    return Masses(theta, *_weigh(family, prior, rows, theta, log_weights), position, step)


def _weigh(
    family: Family, prior: Prior, rows: Rows, theta: Floats, log_weights: Floats
) -> tuple[Floats, Floats]:
    """Bayes' rule: the masses on θ, and on the null."""
    table = log_table(family, rows, theta)
    table += log_weights
    null_weight = prior.atoms.weights[prior.atoms.support == prior.null].sum()
    if null_weight == 0:
        normalize(table)
        return table, np.zeros(len(rows))
    sharp = log_table(family, rows, np.array([[prior.null]])) + math.log(null_weight)
    table = np.vstack([table, np.maximum(sharp, -1e299)])
    normalize(table)
    return table[:-1], table[-1]
